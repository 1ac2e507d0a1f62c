"""The kernel of a joined layer: a product whose tiles get their bias and rectifier at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from dfgraph.core.registry import Kernel, Op
from dfgraph.ops.math.blas import Finish, product
from dfgraph.ops.math.products import MatMul
from dfgraph.ops.nn import depthwise, im2col, winograd
from dfgraph.ops.nn.conv import Convolution
from dfgraph.ops.nn.windows import Windows
from dfgraph_proto.tensors import Array

Bounds = tuple[float, float]
Shape = tuple[int, ...]

_LONG_ROW = 8192  # Elements. NumPy copies a shorter vector into its buffer for every row.
_SHAPES_KEPT = 4


class FixedWeights:
    """Constant weights with a scale folded in. All plans that need them share one copy."""

    _in_use: ClassVar[WeakValueDictionary[object, FixedWeights]] = WeakValueDictionary()

    def __init__(self, head: Op, stored: Array, scale: Array | None) -> None:
        self._stored = stored  # Held, so that no other array gets its `id`.
        self._scale = None if scale is None else _along_outputs(head, stored, scale)
        self._latest: tuple[object, Array] | None = None
        self.shape = stored.shape

    @classmethod
    def of(cls, head: Op, stored: Array, scale: Array | None) -> FixedWeights:
        key = (head, id(stored), None if scale is None else scale.tobytes())
        return cls._in_use.get(key) or cls._in_use.setdefault(key, cls(head, stored, scale))

    def kept(self, form: object = None, make: Callable[[Array], Array] = np.asarray) -> Array:
        """Return `make(weights)`, which `form` names. Only the latest form takes up memory."""
        latest = self._latest
        if latest is None or latest[0] != form:
            scaled = self._stored if self._scale is None else self._stored * self._scale
            latest = self._latest = form, make(scaled)
        return latest[1]


Weights = FixedWeights | Array
Linear = Callable[[Array, Weights, Finish], Array]
Route = tuple[Shape, Linear]
"""For inputs of one shape: the result's shape, and what computes it."""


def in_form(
    weights: Weights, form: object = None, make: Callable[[Array], Array] = np.asarray
) -> Array:
    """Return `make(weights)`, which for fixed weights is done once."""
    return weights.kept(form, make) if isinstance(weights, FixedWeights) else make(weights)


class Layer(NamedTuple):
    """`clip(head(x, weights) + bias + addends, *bounds)`."""

    head: Op
    fixed: FixedWeights | None
    bias: Array | None
    bounds: Bounds | None


def layer_kernel(layer: Layer) -> Kernel:
    """Return a kernel of the input, the weights unless they are fixed, and any addends."""
    head, fixed, bias, bounds = layer
    plain, routes = head.shared_kernel, _router(head, fixed is not None)
    biases = [] if bias is None else [bias]
    adders = [_with_each_row(np.add, bias) for bias in biases]
    clamps = [] if bounds is None else [_clamp(bounds, head.output_dtypes[0].numpy)]

    def kernel(x: Array, *addends: Array) -> Array:
        weights, addends = (fixed, addends) if fixed else (addends[0], addends[1:])
        route = routes(x.shape, weights.shape)
        if route is None or any(a.shape not in (route[0], route[0][-1:]) for a in addends):
            result = sum([*biases, *addends], plain(x, in_form(weights)))
            return result if bounds is None else result.clip(*bounds)
        stages = [*adders, *map(_adder, addends), *clamps]

        def finish(block: Array, rows: slice) -> None:
            for stage in stages:
                stage(block, rows)

        return route[1](x, weights, finish)

    return kernel


def _along_outputs(head: Op, weights: Array, vector: Array) -> Array:
    """Shape a value per output channel so that it broadcasts against the weights."""
    if isinstance(head, depthwise.Depthwise):
        return vector.reshape(weights.shape[2:])
    return vector[:, None] if isinstance(head, MatMul) and head.transpose_b else vector


def _router(head: Op, is_fixed: bool) -> Callable[[Shape, Shape], Route | None]:
    """Return what picks a route by the shapes. Unusual and wrong shapes get none."""

    @lru_cache(_SHAPES_KEPT)
    def route(image: Shape, filter: Shape) -> Route | None:
        if isinstance(head, MatMul):
            return _matrix_route(head, image, filter)
        assert isinstance(head, Convolution)
        if len(image) != 4 or len(filter) != 4 or image[-1] != filter[2]:
            return None
        windows, channels = head.fit(image, filter)
        shape = (image[0], *windows.steps, channels)
        if not all(shape + image):
            return None
        if isinstance(head, depthwise.Depthwise):
            return (shape, _depthwise(windows)) if filter[3] == 1 else None
        if winograd.suits(image[0], filter, windows, is_fixed):
            return shape, _winograd(windows, winograd.block_size(image[0], windows))
        return shape, lambda x, weights, finish: im2col.convolve(
            x, in_form(weights), windows, finish
        )

    return route


def _matrix_route(head: MatMul, a: Shape, b: Shape) -> Route | None:
    flip = head.transpose_b
    if head.transpose_a or len(a) != 2 or len(b) != 2 or a[1] != b[flip]:
        return None
    return (a[0], b[not flip]), lambda x, w, finish: product(
        x, in_form(w).T if flip else in_form(w), finish
    )


def _winograd(windows: Windows, block: int) -> Linear:
    transform = partial(winograd.filter_at_points, block=block)

    def convolve(x: Array, weights: Weights, finish: Finish) -> Array:
        if im2col.is_finite(x):
            return winograd.convolve(x, in_form(weights, block, transform), windows, finish)
        return im2col.convolve(x, in_form(weights), windows, finish)

    return convolve


def _depthwise(windows: Windows) -> Linear:
    def convolve(x: Array, weights: Weights, finish: Finish) -> Array:
        lines = in_form(weights, windows, lambda w: depthwise.along_lines(w[..., 0], windows))
        return depthwise.convolve(x, lines, windows, finish)

    return convolve


def _adder(addend: Array) -> Finish:
    if addend.ndim == 1:
        return _with_each_row(np.add, addend)
    matrix = addend.reshape(-1, addend.shape[-1])

    def add(block: Array, rows: slice) -> None:
        block += matrix[rows]

    return add


def _with_each_row(combine: np.ufunc, vector: Array) -> Finish:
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


def _clamp(bounds: Bounds, dtype: np.dtype[Any]) -> Finish:
    if bounds[1] == np.inf:
        return _with_each_row(np.maximum, np.full(1, bounds[0], dtype))

    def clip(block: Array, rows: slice) -> None:
        block.clip(*bounds, block)

    return clip
