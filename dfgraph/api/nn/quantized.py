"""Layers on quantized tensors. Each returns its result, and the floats at the ends of its range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from dfgraph.ops.kit import DTypeLike, Tensor, TensorLike, apply_op, dtypes


class Quantized(NamedTuple):
    output: Tensor
    min_output: Tensor
    max_output: Tensor


def _apply(op_type: str, *inputs: TensorLike, **attrs: Any) -> Quantized:
    return Quantized(*apply_op(op_type, *inputs, **attrs).outputs)


def quantized_avg_pool(
    input: TensorLike,
    min_input: TensorLike,
    max_input: TensorLike,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Quantized:
    """Return the mean of each window."""
    attrs = {"ksize": ksize, "strides": strides, "padding": padding, "name": name}
    return _apply("QuantizedAvgPool", input, min_input, max_input, **attrs)


def quantized_max_pool(
    input: TensorLike,
    min_input: TensorLike,
    max_input: TensorLike,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Quantized:
    """Return the maximum of each window."""
    attrs = {"ksize": ksize, "strides": strides, "padding": padding, "name": name}
    return _apply("QuantizedMaxPool", input, min_input, max_input, **attrs)


def quantized_conv2d(
    input: TensorLike,
    filter: TensorLike,
    min_input: TensorLike,
    max_input: TensorLike,
    min_filter: TensorLike,
    max_filter: TensorLike,
    strides: Sequence[int],
    padding: str,
    out_type: DTypeLike = dtypes.qint32,
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Quantized:
    """Return the convolution of images with filters."""
    inputs = input, filter, min_input, max_input, min_filter, max_filter
    attrs = {"strides": strides, "padding": padding, "dilations": dilations}
    return _apply("QuantizedConv2D", *inputs, out_type=out_type, name=name, **attrs)
