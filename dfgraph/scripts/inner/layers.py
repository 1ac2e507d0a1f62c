"""The older names of layers and cells, and the helpers that cells of one's own borrow."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api import layers
from dfgraph.api.rnn.cell import batched_zeros, check_cell, sizes_of
from dfgraph.core import nest
from dfgraph.core.tensor import Tensor

BatchNorm, batch_norm = layers.BatchNormalization, layers.batch_normalization
Convolution1D, convolution1d = layers.Conv1D, layers.conv1d
Convolution2D, convolution2d = layers.Conv2D, layers.conv2d
Convolution3D, convolution3d = layers.Conv3D, layers.conv3d
Convolution2DTranspose = Deconvolution2D = Deconv2D = layers.Conv2DTranspose
Convolution3DTranspose = Deconvolution3D = Deconv3D = layers.Conv3DTranspose
SeparableConvolution1D, SeparableConvolution2D = layers.SeparableConv1D, layers.SeparableConv2D
FullyConnected, fully_connected = layers.Dense, layers.dense
AvgPool2D, avg_pool2d = layers.AveragePooling2D, layers.average_pooling2d
MaxPool2D, max_pool2d = layers.MaxPooling2D, layers.max_pooling2d

LayerRNNCell = _LayerRNNCell = _RNNCell = tf.nn.rnn_cell.RNNCell
_WEIGHTS_VARIABLE_NAME, _BIAS_VARIABLE_NAME = "kernel", "bias"
_zero_state_tensors = batched_zeros
assert_like_rnncell = check_cell


def _like_rnncell(cell: object) -> bool:
    return callable(cell) and hasattr(cell, "state_size") and hasattr(cell, "output_size")


def _transpose_batch_time(x: Tensor) -> Tensor:
    if x.rank is None:
        return tf.transpose(x, tf.concat([[1, 0], tf.range(2, tf.rank(x))], 0))
    return x if x.rank < 2 else tf.transpose(x, [1, 0, *range(2, x.rank)])


def _concat(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """Join two sizes or shapes into a vector, or with `static` into what is known of it."""
    parts = [
        tf.reshape(each, [-1]) if isinstance(each, Tensor) else tf.TensorShape(each)
        for each in (prefix, suffix)
    ]
    if not static:
        return tf.concat([x if isinstance(x, Tensor) else tf.to_int32(x) for x in parts], 0)
    first, second = (
        tf.TensorShape(tf.get_static_value(x)) if isinstance(x, Tensor) else x for x in parts
    )
    shape = first.concatenate(second)
    return None if shape.ndims is None else shape.as_list()


def _state_size_with_prefix(state_size: Any, prefix: list[Any] | None = None) -> list[Any]:
    return [*(prefix or ()), *sizes_of(state_size)]


def _maybe_tensor_shape_from_tensor(shape: Any) -> Any:
    return tf.TensorShape(tf.get_static_value(shape)) if isinstance(shape, Tensor) else shape


class _Linear:
    """One dense layer over several matrices side by side, with variables in the open scope."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        inputs = nest.flatten(args)
        sizes = [each.shape.with_rank(2).as_list()[1] for each in inputs]
        if not inputs or None in sizes:
            raise ValueError(f"A linear map needs matrices of known width, got {inputs}.")
        dtype = inputs[0].dtype
        shape = [sum(sizes), output_size]
        self._weights = tf.get_variable(_WEIGHTS_VARIABLE_NAME, shape, dtype, kernel_initializer)
        self._biases = None
        if build_bias:
            start = bias_initializer or tf.zeros_initializer()
            self._biases = tf.get_variable(_BIAS_VARIABLE_NAME, [output_size], dtype, start)

    def __call__(self, args: Any) -> Tensor:
        product = tf.matmul(tf.concat(nest.flatten(args), 1), self._weights)
        return product if self._biases is None else tf.nn.bias_add(product, self._biases)


def _linear(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Tensor:
    return _Linear(args, output_size, bias, bias_initializer, kernel_initializer)(args)
