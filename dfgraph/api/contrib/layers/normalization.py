"""Layers that normalize over the batch, over each example, or over each of its channels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.layers import utils
from dfgraph.api.contrib.layers.utils import Activation, Keys, VariableKeys
from dfgraph.api.layers.arguments import choose, known_size, static_flag
from dfgraph.api.layers.base import Scope
from dfgraph.api.layers.core import ZEROS
from dfgraph.api.layers.normalization import ONES, Normalized
from dfgraph.api.train.averages import assign_moving_average
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops.naming import named
from dfgraph.variables.scopes import Reuse
from dfgraph.variables.variable import Variable

ByName = Mapping[str, Any] | None
_INITIALIZERS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


def _parameters(
    x: Tensor,
    shape: Any,
    wanted: Mapping[str, bool],
    trainable: bool,
    variables_collections: VariableKeys,
    initializers: ByName = None,
    regularizers: ByName = None,
) -> list[Any]:
    """Return a variable for each name that is wanted, and None for each other."""

    def create(name: str) -> Variable:
        initializer = (initializers or {}).get(name, _INITIALIZERS[name])
        regularizer = (regularizers or {}).get(name)
        learns = trainable and not name.startswith("moving")
        scope = tf.get_variable_scope()
        with tf.variable_scope(scope, auxiliary_name_scope=False) as whole:
            if name.startswith("moving"):  # Its parts could not be updated as one.
                whole.set_partitioner(None)
            return utils.layer_variable(
                name, shape, x, initializer, regularizer, learns, variables_collections
            )

    return [create(name) if is_wanted else None for name, is_wanted in wanted.items()]


def _channel_shape(x: Tensor, data_format: str) -> tuple[int, list[int]]:
    """Return the number of channels, and the shape in which a value for each meets `x`."""
    axis = 1 if utils.channels_first(data_format) else -1
    size = known_size(x.shape, axis, tf.get_variable_scope().name)
    shape = [1] * len(x.shape)
    shape[axis] = size
    return size, shape


def _normalized(
    x: Tensor, shape: list[int], statistics: Iterable[Any], epsilon: float, name: str
) -> Tensor:
    mean, variance, beta, gamma = (
        tf.reshape(each, shape, "spread") if each is not None and each.shape.ndims == 1 else each
        for each in statistics
    )
    return nn.batch_normalization(x, mean, variance, beta, gamma, epsilon, name)


@add_arg_scope
def batch_norm(
    inputs: TensorLike,
    decay: TensorLike = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Activation = None,
    param_initializers: ByName = None,
    param_regularizers: ByName = None,
    updates_collections: Keys = tf.GraphKeys.UPDATE_OPS,
    is_training: TensorLike = True,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    batch_weights: TensorLike = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Scope = None,
    renorm: bool = False,
) -> Tensor:
    """Normalize by the batch in training, and by moving averages otherwise.

    The averages move with the ops in `updates_collections` or, given None, with the output.
    """
    if renorm or batch_weights is not None:
        raise NotImplementedError("renorm and batch_weights are unsupported.")
    with tf.variable_scope(scope, "BatchNorm", [inputs], reuse=reuse) as own:
        is_layer = updates_collections is tf.GraphKeys.UPDATE_OPS and not zero_debias_moving_mean
        if is_layer:
            utils.claim_layer_name(own.name)
        x = tf.convert_to_tensor(inputs)
        size, shape = _channel_shape(x, data_format)
        # TensorFlow's layer object makes gamma first, but fused matrices do not go through it.
        gamma_first = is_layer and (x.rank != 2 or fused is False)
        learned = (
            {"gamma": scale, "beta": center} if gamma_first else {"beta": center, "gamma": scale}
        )
        wanted = learned | {"moving_mean": True, "moving_variance": True}
        first, second, moving_mean, moving_variance = _parameters(
            x,
            [size],
            wanted,
            trainable,
            variables_collections,
            param_initializers,
            param_regularizers,
        )
        gamma, beta = (first, second) if gamma_first else (second, first)

        def normalize_fused(mean: Any = None, variance: Any = None) -> Normalized:
            images, layout = x, data_format
            if x.rank == 2:
                images, layout = tf.reshape(x, [-1, 1, 1, size]), "NHWC"
            factor = tf.ones([size]) if gamma is None else gamma
            offset = tf.zeros([size]) if beta is None else beta
            y, batch_mean, batch_variance = nn.fused_batch_norm(
                images, factor, offset, mean, variance, epsilon, layout, is_training=mean is None
            )
            y = tf.reshape(y, [-1, size], "rows") if x.rank == 2 else y
            return (y, batch_mean, batch_variance) if mean is None else (y, mean, variance)

        def normalize_plain(mean: Any = None, variance: Any = None) -> Normalized:
            if mean is None:
                axes = list(range(len(shape)))
                del axes[1 if utils.channels_first(data_format) else -1]
                mean, variance = nn.moments(x, axes)
            y = _normalized(x, shape, (mean, variance, beta, gamma), epsilon, "batchnorm")
            return y, mean, variance

        can_fuse = fused is not False and x.rank in (2, 4) and x.dtype.base_dtype is tf.float32
        normalize = normalize_fused if can_fuse else normalize_plain
        outputs, mean, variance = choose(
            is_training, normalize, lambda: normalize(moving_mean.value(), moving_variance.value())
        )

        def update() -> list[Tensor]:
            return [
                assign_moving_average(moving_mean, mean, decay, zero_debias_moving_mean),
                assign_moving_average(moving_variance, variance, decay, zero_debias=False),
            ]

        if static_flag(is_training) is not False:
            updates = choose(is_training, update, lambda: [mean, variance])
            if updates_collections is None:
                with tf.control_dependencies(updates):
                    outputs = tf.identity(outputs)
            else:
                for each in updates:
                    tf.add_to_collections(updates_collections, each)
        outputs = named(outputs, "Reshape_1") if can_fuse and x.rank == 2 else outputs
        outputs.set_shape(x.shape)
        return utils.finish(outputs, activation_fn, outputs_collections)


@add_arg_scope
def layer_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    activation_fn: Activation = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Scope = None,
) -> Tensor:
    """Normalize over the axes from `begin_norm_axis` on."""
    with tf.variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as own:
        x = tf.convert_to_tensor(inputs)
        axes = list(range(len(x.shape)))
        if max(begin_norm_axis, begin_params_axis) >= len(axes):
            raise ValueError(f"begin_norm_axis and begin_params_axis must be axes of {x.shape}.")
        shape = [known_size(x.shape, axis, own.name) for axis in axes[begin_params_axis:]]
        wanted = {"beta": center, "gamma": scale}
        beta, gamma = _parameters(x, shape, wanted, trainable, variables_collections)
        mean, variance = nn.moments(x, axes[begin_norm_axis:], keepdims=True)
        epsilon = 1e-3 if x.dtype.base_dtype is tf.float16 else 1e-12
        outputs = nn.batch_normalization(x, mean, variance, beta, gamma, epsilon)
        return utils.finish(outputs, activation_fn, outputs_collections)


@add_arg_scope
def instance_norm(
    inputs: TensorLike,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Activation = None,
    param_initializers: ByName = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Tensor:
    """Normalize each channel of each example over its spatial axes."""
    with tf.variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse):
        x = tf.convert_to_tensor(inputs)
        size, shape = _channel_shape(x, data_format)
        wanted = {"beta": center, "gamma": scale}
        beta, gamma = _parameters(
            x, [size], wanted, trainable, variables_collections, param_initializers
        )
        first = 2 if utils.channels_first(data_format) else 1
        mean, variance = nn.moments(x, list(range(first, first + len(shape) - 2)), keepdims=True)
        outputs = _normalized(x, shape, (mean, variance, beta, gamma), epsilon, "instancenorm")
        return utils.finish(outputs, activation_fn, outputs_collections)


@add_arg_scope
def group_norm(
    inputs: TensorLike,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Iterable[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Activation = None,
    param_initializers: ByName = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalize each group of each example's channels, over the group and `reduction_axes`."""
    with tf.variable_scope(scope, "GroupNorm", [inputs], reuse=reuse):
        x = tf.convert_to_tensor(inputs)
        size, rank = known_size(x.shape, channels_axis, "group_norm"), len(x.shape)
        if size % groups:
            raise ValueError(f"{size} channels cannot be split into {groups} groups.")
        axis, sizes = channels_axis % rank, tf.unstack(tf.shape(x))
        grouped = tf.reshape(x, [*sizes[:axis], groups, size // groups, *sizes[axis + 1 :]])
        axes = [each % rank + (each % rank > axis) for each in reduction_axes]
        mean, variance = nn.moments(grouped, [axis + 1, *axes], keepdims=True)
        wanted = {"beta": center, "gamma": scale}
        learnt = _parameters(
            x, [size], wanted, trainable, variables_collections, param_initializers
        )
        shape = [*[1] * axis, groups, -1, *[1] * (rank - axis - 1)]
        outputs = _normalized(grouped, shape, (mean, variance, *learnt), epsilon, "groupnorm")
        outputs = tf.reshape(outputs, sizes, "Reshape_2")  # TensorFlow's name for the result.
        outputs.set_shape(x.shape)
        return utils.finish(outputs, activation_fn, outputs_collections)


@add_arg_scope
def unit_norm(
    inputs: TensorLike, dim: int, epsilon: float = 1e-7, scope: str | None = None
) -> Tensor:
    """Scale the vectors along `dim` to a length of one."""
    with tf.name_scope(scope, "UnitNorm", [inputs]):
        lengths = tf.sqrt(epsilon + tf.reduce_sum(tf.square(inputs), dim, keepdims=True))
        return tf.divide(inputs, lengths, "div")
