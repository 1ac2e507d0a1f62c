"""The kernel of a joined layer: a product whose tiles get their bias and ReLU at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core.registry import Kernel, Op
from dfgraph.ops.math.blas import Epilogue, product
from dfgraph.ops.math.products import MatMul
from dfgraph.ops.nn import depthwise, im2col, winograd
from dfgraph.ops.nn.conv import Convolution
from dfgraph.ops.nn.windows import Windows
from dfgraph.runtime.passes.weights import FixedWeights, Weights, allow_winograd, as_stored, in_form
from dfgraph_proto.tensors import Array

Bounds = tuple[float, float]
Shape = tuple[int, ...]

_LONG_ROW = 8192  # Elements. NumPy copies a shorter vector into its buffer for every row.
_SHAPES_KEPT = 4


Linear = Callable[[Array, Weights, Epilogue], Array]
Route = tuple[Shape, Linear]
"""For inputs of one shape: the result's shape, and what computes it."""
Arithmetic = Callable[..., Array]
"""A back end's own `blas.product` or `im2col.convolve`, whichever the layer needs."""


class FusedLayer(NamedTuple):
    """`clip((head(x, weights) + bias) * scale + shift + addends, *bounds)`, in that order."""

    head: Op
    fixed: FixedWeights | None = None
    bias: Array | None = None
    scale: Array | None = None
    shift: Array | None = None
    bounds: Bounds | None = None


def layer_kernel(layer: FusedLayer, arithmetic: Arithmetic | None = None) -> Kernel:
    """Return a kernel of the input, the weights unless they are fixed, and any addends."""
    head, fixed, bias, scale, shift, bounds = layer
    plain, routes = head.shared_kernel, _router(head, fixed is not None, arithmetic)
    slots = (np.add, bias), (np.multiply, scale), (np.add, shift)
    constants = [(combine, vector) for combine, vector in slots if vector is not None]
    affine = [_with_each_row(*each) for each in constants]
    dtype, has_minus_zeros = head.output_dtypes[0].numpy, scale is not None and shift is None
    clamps = [] if bounds is None else [_clamp(bounds, dtype, has_minus_zeros)]

    def kernel(x: Array, *addends: Array) -> Array:
        weights, addends = (fixed, addends) if fixed else (addends[0], addends[1:])
        route = routes(x.shape, weights.shape)
        if route is None or any(a.shape not in (route[0], route[0][-1:]) for a in addends):
            result: Array = plain(x, as_stored(weights))
            for combine, operand in (*constants, *[(np.add, addend) for addend in addends]):
                result = combine(result, operand)
            return result if bounds is None else result.clip(*bounds)
        stages = [*affine, *map(_adder, addends), *clamps]

        def epilogue(block: Array, rows: slice) -> None:
            for stage in stages:
                stage(block, rows)

        return route[1](x, weights, epilogue)

    return kernel


def usual_fit(head: Op, image: Shape, filter: Shape) -> tuple[Windows, Shape] | None:
    """Return a convolution's windows and result's shape, unless the shapes are unusual or wrong."""
    assert isinstance(head, Convolution)
    if len(image) != 4 or len(filter) != 4 or image[-1] != filter[2]:
        return None
    windows, channels = head.fit(image, filter)
    shape = (image[0], *windows.steps, channels)
    multiplies = isinstance(head, depthwise.Depthwise) and filter[3] != 1
    return (windows, shape) if all(shape + image) and not multiplies else None


def _router(
    head: Op, is_fixed: bool, arithmetic: Arithmetic | None
) -> Callable[[Shape, Shape], Route | None]:
    """Return what picks a route by the shapes. Unusual and wrong shapes get none."""

    @lru_cache(_SHAPES_KEPT)
    def route(image: Shape, filter: Shape) -> Route | None:
        if isinstance(head, MatMul):
            return _matrix_route(head, image, filter, arithmetic or product)
        if (fit := usual_fit(head, image, filter)) is None:
            return None
        windows, shape = fit
        if isinstance(head, depthwise.Depthwise):
            return shape, _depthwise(windows)
        if not arithmetic and winograd.suits(image[0], filter, windows, is_fixed):
            return shape, _winograd(windows)
        convolve = arithmetic or im2col.convolve
        return shape, lambda x, w, epilogue: convolve(x, as_stored(w), windows, epilogue)

    return route


def _matrix_route(head: MatMul, a: Shape, b: Shape, product: Arithmetic) -> Route | None:
    flip_a, flip_b = head.transpose_a, head.transpose_b
    if len(a) != 2 or len(b) != 2 or a[not flip_a] != b[flip_b]:
        return None

    def multiply(x: Array, weights: Weights, epilogue: Epilogue) -> Array:
        matrix = as_stored(weights)
        return product(x.T if flip_a else x, matrix.T if flip_b else matrix, epilogue)

    return (a[flip_a], b[not flip_b]), multiply


def _winograd(windows: Windows) -> Linear:
    def convolve(x: Array, weights: Weights, epilogue: Epilogue) -> Array:
        if allow_winograd(x, weights):
            at_points = in_form(weights, "at points", winograd.filter_at_points)
            return winograd.convolve(x, at_points, windows, epilogue)
        return im2col.convolve(x, as_stored(weights), windows, epilogue)

    return convolve


def _depthwise(windows: Windows) -> Linear:
    def convolve(x: Array, weights: Weights, epilogue: Epilogue) -> Array:
        lines = in_form(weights, windows, lambda w: depthwise.along_lines(w[..., 0], windows))
        return depthwise.convolve(x, lines, windows, epilogue)

    return convolve


def _adder(addend: Array) -> Epilogue:
    if addend.ndim == 1:
        return _with_each_row(np.add, addend)
    matrix = addend.reshape(-1, addend.shape[-1])

    def add(block: Array, rows: slice) -> None:
        block += matrix[rows]

    return add


def _with_each_row(combine: np.ufunc, vector: Array) -> Epilogue:
    repeated = vector

    def apply(block: Array, rows: slice) -> None:
        nonlocal repeated
        if block.size < _LONG_ROW:
            combine(block, vector, out=block)
            return
        if len(repeated) < _LONG_ROW:
            repeated = vector[None].repeat(-(-_LONG_ROW // len(vector)), 0).ravel()
        length = len(repeated)
        flat, rest = block.reshape(-1), block.size % length
        if rest < block.size:
            long_rows = flat[rest:].reshape(-1, length)
            combine(long_rows, repeated, out=long_rows)
        if rest:
            combine(flat[:rest], repeated[:rest], out=flat[:rest])

    return apply


def _clamp(bounds: Bounds, dtype: np.dtype[Any], has_minus_zeros: bool) -> Epilogue:
    if bounds[1] == np.inf and not has_minus_zeros:  # Quicker, but a zero would lose its sign.
        return _with_each_row(np.maximum, np.full(1, bounds[0], dtype))

    def clip(block: Array, rows: slice) -> None:
        block.clip(*bounds, block)

    return clip
