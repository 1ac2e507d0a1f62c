"""Matrix products, convolutions, pooling and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.quantization import (
    Operand,
    Product,
    accumulate,
    cast,
    clip,
    real_product,
    rescale,
    rescale_wide,
    round_away,
    shift_right,
)
from dfgraph.converters.tflite.rules import BUILTIN, PADDINGS, Node, Rule, builtin
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor

_WINDOW = "padding:i1 stride_w:i4 stride_h:i4"
_DILATION = "activation:i1 dilation_w:i4=1 dilation_h:i4=1"
_POOL = f"{_WINDOW} width:i4 height:i4 activation:i1"
_VOLUME = (
    "padding:i1 stride_d:i4 stride_w:i4 stride_h:i4 activation:i1 "
    "dilation_d:i4=1 dilation_w:i4=1 dilation_h:i4=1"
)
_IMAGE_AXES = 1, 2, 3


def _window(node: Node, axes: str = "hw") -> dict[str, Any]:
    def along_axes(field: str) -> list[int]:
        return [1, *[getattr(node.options, f"{field}_{axis}") for axis in axes], 1]

    attrs = {"padding": PADDINGS[node.options.padding], "strides": along_axes("stride")}
    return attrs | ({"dilations": along_axes("dilation")} if "dilation_h" in node.options else {})


def times_transposed(x: Tensor, weights: Tensor) -> Tensor:
    return apply("MatMul", x, weights, transpose_b=True)


def _with_bias(y: Tensor, bias: Operand | None) -> Tensor:
    if bias is None:
        return y
    values = cast(bias.raw, y.dtype)
    return apply("BiasAdd", y, values) if len(bias.info.shape) == 1 else y + values


def _weighted(
    node: Node,
    product: Product,
    operands: tuple[Operand, Operand, Operand | None],
    asymmetric: bool,
    axes: Sequence[int] = (-1,),
    rounds_once: bool = False,
) -> Tensor:
    """Return `product(x, weights) + bias`, in whichever arithmetic the operands' types ask for."""
    x, weights, bias = operands
    if not x.info.is_quantized:
        return _with_bias(real_product(product, x.raw, weights, asymmetric, axes), bias)
    total = _with_bias(accumulate(product, x, weights), bias)
    if rounds_once:
        return node.store(round_away(total * (x.scale * weights.scale / node.output.scale)))
    # Only the kernels for uint8 multiply the two scales in single precision.
    scale = (
        x.info.scale * weights.info.scale if x.raw.dtype == tf.uint8 else x.scale * weights.scale
    )
    factor = np.float64(scale) / node.output.scale
    is_wide = x.raw.dtype.size == 2 and (bias is None or bias.raw.dtype == tf.int64)
    return node.store((rescale_wide if is_wide else rescale)(total, factor))


@builtin("FULLY_CONNECTED", "activation:i1 is_shuffled:b1 keep_dims:b1 asymmetric:b1")
def _fully_connected(
    node: Node, x: Operand, weights: Operand, bias: Operand | None = None
) -> Tensor:
    if node.options.is_shuffled:
        raise NotImplementedError
    units, depth = (
        apply("Shape", weights.raw)[axis] if size is None else size
        for axis, size in enumerate(weights.raw.dims or (None, None))
    )
    is_matrix = x.raw.dims is not None and x.raw.dims[1:] == (depth,)
    rows = x if is_matrix else x.reshaped([-1, depth])
    operands = rows, weights, bias
    y = _weighted(node, times_transposed, operands, node.options.asymmetric, rounds_once=True)
    if is_matrix or not node.options.keep_dims:
        return y
    return apply("Reshape", y, tf.concat([apply("Shape", x.raw)[:-1], [units]], 0))


@builtin("BATCH_MATMUL", "adjoint_x:b1 adjoint_y:b1 asymmetric:b1")
def _batch_matmul(node: Node, x: Operand, y: Operand) -> Tensor:
    if node.options.adjoint_x:
        x = Operand(tf.matrix_transpose(x.raw), x.info)
    product = partial(apply, "BatchMatMulV2", adj_y=node.options.adjoint_y)
    if node.output.dtype == tf.int32:
        return product(x.steps(), y.steps())
    return _weighted(node, product, (x, y, None), node.options.asymmetric)


@builtin("CONV_2D", f"{_WINDOW} {_DILATION}")
def _conv_2d(node: Node, x: Operand, weights: Operand, bias: Operand | None = None) -> Tensor:
    product, filters = partial(apply, "Conv2D", **_window(node)), weights.transposed([1, 2, 3, 0])
    return _weighted(node, product, (x, filters, bias), weights.scale.size > 1, _IMAGE_AXES)


@builtin("DEPTHWISE_CONV_2D", f"{_WINDOW} _ {_DILATION}")
def _depthwise(node: Node, x: Operand, weights: Operand, bias: Operand | None = None) -> Tensor:
    _, height, width, _ = weights.info.shape
    depth = (x.raw.dims and x.raw.dims[-1]) or x.info.shape[-1]
    filters = weights.reshaped([height, width, depth, -1])
    product = partial(apply, "DepthwiseConv2dNative", **_window(node))
    return _weighted(node, product, (x, filters, bias), True, _IMAGE_AXES)


def _transposed_conv(shape: Tensor, x: Tensor, filters: Tensor, **window: Any) -> Tensor:
    return apply("Conv2DBackpropInput", shape, filters, x, **window)


@builtin("TRANSPOSE_CONV", f"{_WINDOW} activation:i1")
def _transpose_conv(
    node: Node, shape: Operand, weights: Operand, x: Operand, bias: Operand | None = None
) -> Tensor:
    product = partial(_transposed_conv, shape.raw, **_window(node))
    return _weighted(node, product, (x, weights.transposed([1, 2, 0, 3]), bias), True, _IMAGE_AXES)


@builtin("CONV_3D", _VOLUME)
def _conv_3d(node: Node, x: Operand, weights: Operand, bias: Operand | None = None) -> Tensor:
    return _with_bias(apply("Conv3D", x.real(), weights.real(), **_window(node, "dhw")), bias)


@builtin("CONV_3D_TRANSPOSE", _VOLUME)
def _conv_3d_transpose(
    node: Node, shape: Operand, weights: Operand, x: Operand, bias: Operand | None = None
) -> Tensor:
    inputs = shape.raw, weights.real(), x.real()
    return _with_bias(apply("Conv3DBackpropInputV2", *inputs, **_window(node, "dhw")), bias)


def _pooled(op_type: str, node: Node, x: Tensor) -> Tensor:
    return apply(op_type, x, ksize=[1, node.options.height, node.options.width, 1], **_window(node))


def _pool(op_type: str, node: Node, x: Operand) -> Tensor:
    y = _pooled(op_type, node, cast(x.raw, tf.float32))
    if not x.info.is_quantized:
        return y
    # The stored integers are averaged. The excess decides the halves that a float32 just misses.
    y = y if op_type == "MaxPool" else apply("Round", y * (1 + 2.0**-22))
    return node.store(y - float(node.output.zero_point))


@builtin("L2_POOL_2D", _POOL)
def _l2_pool(node: Node, x: Operand) -> Tensor:
    return apply("Sqrt", _pooled("AvgPool", node, apply("Square", x.real())))


@builtin("LOCAL_RESPONSE_NORMALIZATION", "radius:i4 bias:f4 alpha:f4 beta:f4")
def _local_response_normalization(node: Node, x: Operand) -> Tensor:
    given = node.options
    return tf.nn.lrn(x.real(), given.radius, given.bias, given.alpha, given.beta)


def _interpolated(node: Node, x: Tensor, axis: int, size: Tensor) -> Tensor:
    """Resize along one axis, with ten bits after the point in the positions and the result."""
    length, count = apply("Shape", x)[axis], size[axis - 1]
    ends = cast(count > 1, tf.int32) if node.options.align_corners else 0
    step = (1024 * (length - ends) + (count - ends) // 2) // (count - ends)
    places = tf.range(count) * step + (step // 2 - 512 if node.options.half_pixel_centers else 0)
    places = clip(places, 0, 1024 * (length - 1))
    low, high = (apply("GatherV2", x, (places + up) // 1024, axis) for up in (0, 1023))
    weights = tf.reshape(cast(places % 1024, x.dtype), [-1, *[1] * (3 - axis)])
    return low * 1024.0 + (high - low) * weights


def _resize(op_type: str, node: Node, x: Operand, size: Operand) -> Tensor:
    if op_type == "ResizeBilinear" and x.raw.dtype in (tf.int8, tf.int16):
        rows = _interpolated(node, cast(x.raw, tf.float64), 1, size.raw)
        return cast(shift_right(_interpolated(node, rows, 2, size.raw), 20), x.raw.dtype)
    aligned, centered = node.options.align_corners, node.options.half_pixel_centers
    values = cast(x.raw, tf.float32)
    y = apply(op_type, values, size.raw, align_corners=aligned, half_pixel_centers=centered)
    return y if x.raw.dtype.is_floating else cast(round_away(y), x.raw.dtype)


_CORNERS = "align_corners:b1 half_pixel_centers:b1"
BUILTIN |= {
    "AVERAGE_POOL_2D": Rule(partial(_pool, "AvgPool"), _POOL),
    "MAX_POOL_2D": Rule(partial(_pool, "MaxPool"), _POOL),
    "RESIZE_BILINEAR": Rule(partial(_resize, "ResizeBilinear"), f"_ _ {_CORNERS}"),
    "RESIZE_NEAREST_NEIGHBOR": Rule(partial(_resize, "ResizeNearestNeighbor"), _CORNERS),
}
