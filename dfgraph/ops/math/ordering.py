"""Putting elements in order, and finding places in what is ordered."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dtypes import REAL
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import one_int
from dfgraph.ops.array.gathering import check_indices
from dfgraph.ops.array.reshaping import reshape, transpose
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    convert_alike,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.math.bitwise import invert
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import reduce_all, reduce_sum
from dfgraph.ops.math.search import top_k


def _sorted(
    values: TensorLike, axis: int, direction: str, name: str | None, as_places: bool
) -> Tensor:
    """Return the sorted values, or where they came from."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be ASCENDING or DESCENDING, got {direction!r}")
    with name_scope(name, "sort", [values]):
        x = convert_to_tensor(values, name="values")
        if axis != -1 and x.rank is None:
            raise ValueError("Only the last axis of a tensor of unknown rank can be sorted.")

        def swapped(t: Tensor) -> Tensor:
            if axis == -1:
                return t
            order = list(range(x.rank or 0))
            index = dims.normalize_axis(axis, len(order))
            order[index], order[-1] = order[-1], index
            return transpose(t, order)

        def flipped(t: Tensor) -> Tensor:
            if direction == "DESCENDING":
                return t
            return invert(t, "Neg") if t.dtype.is_integer else -t  # Negation could overflow.

        ordered, places = top_k(flipped(swapped(x)), measuring.shape(x)[axis])
        return swapped(places) if as_places else flipped(swapped(ordered))


def sort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """Return `values` in order along an axis."""
    return _sorted(values, axis, direction, name, as_places=False)


def argsort(
    values: TensorLike,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the positions that would sort `values`. It is always stable."""
    return _sorted(values, axis, direction, name or "argsort", as_places=True)


class Bound(Op):
    """An op that finds, row by row, where values would go in sorted inputs."""

    out_type: DType = index_type()

    side: ClassVar[Any]
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, sorted_inputs: Tensor, values: Tensor) -> Dims:
        return _searched_shape(sorted_inputs.dims, values.dims)

    def kernel(self) -> Kernel:
        def search(sorted_inputs: Array, values: Array) -> Array:
            _searched_shape(sorted_inputs.shape, values.shape)
            is_nan = values != values
            if len(values) > 64 > values.shape[1] and not is_nan.any():
                return self._bisect(sorted_inputs, values).astype(self.out_type.numpy)
            places = np.empty(values.shape, self.out_type.numpy)
            for row, sequence in enumerate(sorted_inputs):
                places[row] = sequence.searchsorted(values[row], self.side)
            if self.side == "left":  # No number is below a NaN, which NumPy sorts last.
                places[is_nan] = 0
            return places

        return search

    def _bisect(self, sorted_inputs: Array, values: Array) -> Array:
        """Search all rows at once. Each step halves the length that is left."""
        left, flat = sorted_inputs.shape[1], sorted_inputs.ravel()
        starts = np.arange(len(values))[:, None] * left
        places = starts.repeat(values.shape[1], 1)
        while left:
            step = max(left // 2, 1)
            met = flat.take(places + (step - 1))
            is_before = met < values if self.side == "left" else met <= values
            places += step * is_before
            left -= step
        found: Array = places - starts
        return found


def _searched_shape(sequences: Dims, values: Dims) -> Dims:
    rows, count = dims.with_rank(values, 2, "the values")
    return dims.merge_dim(dims.with_rank(sequences, 2)[0], rows, "the numbers of rows"), count


@op("LowerBound", inputs="sorted_inputs:T values:T", outputs="output:out_type")
class LowerBound(Bound):
    side = "left"


@op("UpperBound", inputs="sorted_inputs:T values:T", outputs="output:out_type")
class UpperBound(Bound):
    side = "right"


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Return where each value would go along the last axis, on this side of any equal ones."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', got {side!r}")
    inputs = convert_alike(sorted_sequence, values)
    rows = [reshape(each, [-1, measuring.shape(each)[-1]]) for each in inputs]
    kind = LowerBound if side == "left" else UpperBound
    return reshape(apply(kind, *rows, out_type=out_type, name=name), measuring.shape(inputs[1]))


@op("NthElement", inputs="input:T n:int32", outputs="values:T")
class NthElement(Op):
    reverse: bool = False
    T: DType = one_of(REAL)

    def infer_shape(self, input: Tensor, n: Tensor) -> Dims:
        sizes = dims.at_least_rank(input.dims, 1, "the input")
        dims.with_rank(n.dims, 0, "n")
        if sizes and sizes[-1] is not None and (place := constant_int(n)) is not None:
            check_indices(np.array([place]), sizes[-1], "n")
        return sizes and sizes[:-1]

    def kernel(self) -> Kernel:
        def nth(input: Array, n: Array) -> Array:
            dims.at_least_rank(input.shape, 1, "the input")
            check_indices(n.ravel(), input.shape[-1], "n")
            place = ~one_int(n, "n") if self.reverse else one_int(n, "n")
            return np.partition(input, place)[..., place]

        return nth

    def grad(self, g: Tensor, out: Tensor, input: Tensor, n: Tensor) -> list[Tensor]:
        """Elements that tie share the gradient equally."""
        chosen = cast(equal(input, out[..., None]), g.dtype)
        return [chosen * (g / reduce_sum(chosen, -1))[..., None]]


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Return whether no element, in row-major order, is less than the one before."""
    with name_scope(name, "is_non_decreasing", [x]):
        flat = reshape(x, [-1])
        return reduce_all(flat[:-1] <= flat[1:])


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Return whether each element, in row-major order, is more than the one before."""
    with name_scope(name, "is_strictly_increasing", [x]):
        flat = reshape(x, [-1])
        return reduce_all(flat[:-1] < flat[1:])
