"""Activations, convolution, pooling, normalisation and losses. `tf.nn` has their functions."""

from dfgraph.ops.nn import activations as activations
from dfgraph.ops.nn import batch_norm as batch_norm
from dfgraph.ops.nn import bias as bias
from dfgraph.ops.nn import conv as conv
from dfgraph.ops.nn import depthwise as depthwise
from dfgraph.ops.nn import losses as losses
from dfgraph.ops.nn import normalization as normalization
from dfgraph.ops.nn import pool as pool
from dfgraph.ops.nn import softmax as softmax

__all__: list[str] = []
