"""`control_flow_ops`, `smart_cond` and `layers.utils`."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api.contrib.framework.branching import smart_cond as smart_cond
from dfgraph.api.contrib.framework.branching import smart_constant_value
from dfgraph.api.layers.arguments import one_choice, op_format, per_axis
from dfgraph.core.tensor import Tensor, TensorLike

constant_value = smart_constant_value
cond_v2 = tf.cond


def with_dependencies(
    dependencies: Any, output_tensor: TensorLike, name: str | None = None
) -> Tensor:
    """Return `output_tensor`, once `dependencies` have run."""
    with tf.control_dependencies(dependencies):
        return tf.identity(output_tensor, name or "control_dependency")


def switch(data: TensorLike, pred: TensorLike, dtype: Any = None, name: str | None = None) -> Any:
    """Return `data` twice: live if `pred` is false, and live if it is true."""
    return tf.raw_ops.Switch(data=tf.convert_to_tensor(data, dtype), pred=pred, name=name)


def merge(inputs: list[TensorLike], name: str | None = None) -> Any:
    """Return whichever of `inputs` is live, and its position."""
    return tf.raw_ops.Merge(inputs=inputs, name=name)


def normalize_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    """Return `n` sizes, given one or all."""
    return per_axis(name, value, n)


def normalize_data_format(value: str) -> str:
    return one_choice("data_format", value, "channels_first", "channels_last")


def normalize_padding(value: str) -> str:
    return one_choice("padding", value, "valid", "same")


def convert_data_format(data_format: str, ndim: int) -> str:
    """Return what ops call a layout of inputs with `ndim` axes."""
    return op_format(normalize_data_format(data_format), ndim - 2)


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    """Return the size of one axis after a convolution."""
    if input_length is None:
        return None
    return -(-(input_length + _growth(padding) * (filter_size - 1) * dilation) // stride)


def deconv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int
) -> int | None:
    """Return the size of one axis after a transposed convolution."""
    if input_length is None:
        return None
    extra = {"valid": max(filter_size - stride, 0), "same": 0, "full": 2 - stride - filter_size}
    return input_length * stride + extra[padding]


def _growth(padding: str) -> int:
    return {"valid": -1, "same": 0, "full": 1}[padding]
