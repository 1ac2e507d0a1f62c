"""`tf.contrib.layers`: layer functions whose defaults can come from an `arg_scope`."""

import inspect
from functools import partial

from dfgraph.api import nn
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.layers import utils
from dfgraph.api.contrib.layers.initializers import (
    variance_scaling_initializer,
    xavier_initializer,
    xavier_initializer_conv2d,
)
from dfgraph.api.contrib.layers.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    unit_norm,
)
from dfgraph.api.contrib.layers.optimizers import (
    OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES,
    optimize_loss,
)
from dfgraph.api.contrib.layers.plain import (
    avg_pool2d,
    dense_to_sparse,
    dropout,
    flatten,
    max_pool2d,
    maxout,
    one_hot_encoding,
    repeat,
    softmax,
    stack,
)
from dfgraph.api.contrib.layers.regularizers import (
    apply_regularization,
    l1_l2_regularizer,
    l1_regularizer,
    l2_regularizer,
    sum_regularizer,
)
from dfgraph.api.contrib.layers.summaries import (
    summarize_activation,
    summarize_activations,
    summarize_collection,
    summarize_tensor,
    summarize_tensors,
)
from dfgraph.api.contrib.layers.utils import collect_named_outputs, convert_collection_to_dict
from dfgraph.api.contrib.layers.weighted import (
    bias_add,
    conv2d_in_plane,
    conv2d_transpose,
    convolution2d,
    embed_sequence,
    fully_connected,
    separable_conv2d,
)

# Each takes any rank, but an `arg_scope` for one leaves the others alone.
convolution, convolution1d, convolution3d = map(add_arg_scope, [inspect.unwrap(convolution2d)] * 3)
conv1d, conv2d, conv3d = convolution1d, convolution2d, convolution3d
convolution2d_transpose = conv2d_transpose
separable_convolution2d = separable_conv2d
linear = partial(fully_connected, activation_fn=None)
elu = partial(fully_connected, activation_fn=nn.elu)
relu = partial(fully_connected, activation_fn=nn.relu)
relu6 = partial(fully_connected, activation_fn=nn.relu6)

__all__ = [
    "OPTIMIZER_CLS_NAMES",
    "OPTIMIZER_SUMMARIES",
    "apply_regularization",
    "avg_pool2d",
    "batch_norm",
    "bias_add",
    "collect_named_outputs",
    "conv1d",
    "conv2d",
    "conv2d_in_plane",
    "conv2d_transpose",
    "conv3d",
    "convert_collection_to_dict",
    "convolution",
    "convolution1d",
    "convolution2d",
    "convolution2d_transpose",
    "convolution3d",
    "dense_to_sparse",
    "dropout",
    "elu",
    "embed_sequence",
    "flatten",
    "fully_connected",
    "group_norm",
    "instance_norm",
    "l1_l2_regularizer",
    "l1_regularizer",
    "l2_regularizer",
    "layer_norm",
    "linear",
    "max_pool2d",
    "maxout",
    "one_hot_encoding",
    "optimize_loss",
    "relu",
    "relu6",
    "repeat",
    "separable_conv2d",
    "separable_convolution2d",
    "softmax",
    "stack",
    "sum_regularizer",
    "summarize_activation",
    "summarize_activations",
    "summarize_collection",
    "summarize_tensor",
    "summarize_tensors",
    "unit_norm",
    "utils",
    "variance_scaling_initializer",
    "xavier_initializer",
    "xavier_initializer_conv2d",
]
