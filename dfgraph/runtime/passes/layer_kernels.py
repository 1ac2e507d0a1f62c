"""The kernel of a joined layer: a product whose tiles get their bias and rectifier at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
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
Route = tuple[Shape, Callable[[Array, Array, Finish], Array]]
"""For inputs of one shape: the result's shape, and a function of the input, weights and finish."""

_LONG_ROW = 8192  # Elements. NumPy copies a shorter vector into its buffer for every row.
_SHAPES_KEPT = 4


class FixedWeights:
    """Constant weights with a scale folded in. All plans that need them share one copy."""

    _in_use: ClassVar[WeakValueDictionary[object, FixedWeights]] = WeakValueDictionary()

    def __init__(self, head: Op, stored: Array, scale: Array | None) -> None:
        self._stored = stored  # Held, so that no other array gets its `id`.
        self._scale = None if scale is None else _along_outputs(head, stored, scale)
        self._derived: tuple[object, Array] = None, stored
        self.shape = stored.shape

    @classmethod
    def of(cls, head: Op, stored: Array, scale: Array | None) -> FixedWeights:
        key = (head, id(stored), None if scale is None else scale.tobytes())
        return cls._in_use.get(key) or cls._in_use.setdefault(key, cls(head, stored, scale))

    @cached_property
    def array(self) -> Array:
        return self._stored if self._scale is None else self._stored * self._scale

    def derived(self, make: Callable[..., Array], *arguments: object) -> Array:
        """Return `make(array, *arguments)`, which takes the place of the copies kept so far."""
        form, kept = self._derived
        if form is not make:
            kept = make(self.array, *arguments)
            self._derived = make, kept
            vars(self).pop("array", None)
        return kept


class Layer(NamedTuple):
    """`clip(head(x, weights) + bias + addends, *bounds)`."""

    head: Op
    fixed: FixedWeights | None
    bias: Array | None
    bounds: Bounds | None


def layer_kernel(layer: Layer) -> Kernel:
    """Return a kernel of the input, the weights unless they are fixed, and any addends."""
    head, fixed, bias, bounds = layer
    plain, routes = head.shared_kernel, _router(head, fixed)
    biases = [] if bias is None else [bias]
    adders = [_with_each_row(np.add, bias) for bias in biases]
    clamps = [] if bounds is None else [_clamp(bounds, head.output_dtypes[0].numpy)]

    def kernel(x: Array, *addends: Array) -> Array:
        weights, addends = (fixed.array, addends) if fixed else (addends[0], addends[1:])
        route = routes(x.shape, weights.shape)
        if route is None or any(a.shape not in (route[0], route[0][-1:]) for a in addends):
            result = sum([*biases, *addends], plain(x, weights))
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


def _router(head: Op, fixed: FixedWeights | None) -> Callable[[Shape, Shape], Route | None]:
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
            return (shape, _depthwise(fixed, windows)) if filter[3] == 1 else None
        if winograd.suits(image[0], filter, windows, is_fixed=fixed is not None):
            return shape, _winograd(fixed, windows)
        return shape, lambda x, weights, finish: im2col.convolve(x, weights, windows, finish)

    return route


def _matrix_route(head: MatMul, a: Shape, b: Shape) -> Route | None:
    flip = head.transpose_b
    if head.transpose_a or len(a) != 2 or len(b) != 2 or a[1] != b[flip]:
        return None
    return (a[0], b[not flip]), lambda x, w, finish: product(x, w.T if flip else w, finish)


def _winograd(
    fixed: FixedWeights | None, windows: Windows
) -> Callable[[Array, Array, Finish], Array]:
    transform = winograd.filter_at_points

    def convolve(x: Array, weights: Array, finish: Finish) -> Array:
        if not im2col.is_finite(x):
            return im2col.convolve(x, weights, windows, finish)
        at_points = fixed.derived(transform) if fixed else transform(weights)
        return winograd.convolve(x, at_points, windows, finish)

    return convolve


def _depthwise(
    fixed: FixedWeights | None, windows: Windows
) -> Callable[[Array, Array, Finish], Array]:
    ready = None if fixed is None else depthwise.along_lines(fixed.array[..., 0], windows)

    def convolve(x: Array, weights: Array, finish: Finish) -> Array:
        lines = depthwise.along_lines(weights[..., 0], windows) if ready is None else ready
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
    repeated = vector[None].repeat(-(-_LONG_ROW // len(vector)), 0).ravel()
    length = len(repeated)

    def apply(block: Array, rows: slice) -> None:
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
