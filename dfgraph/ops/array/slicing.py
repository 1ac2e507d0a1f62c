"""Ops that take a box out of a tensor, or reverse it."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from dfgraph.core.building import operands_in
from dfgraph.core.dims import Ranked
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import int_vector, known_vector, unknown_sizes
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_ints,
    dims,
    dtypes,
    index_type,
    one_of,
    op,
)


def _box(sizes: Dims, begin: Sequence[Dim], lengths: Sequence[Dim]) -> Ranked:
    """Return the shape of a slice, which must lie within `sizes`."""
    dims.merge_dim(len(begin), len(lengths), "the lengths of begin and size")
    sizes = dims.with_rank(sizes, len(begin), f"an input with {len(begin)} offsets")
    result = []
    for axis, (whole, start, length) in enumerate(zip(sizes, begin, lengths, strict=True)):
        rest = None if whole is None or start is None else whole - start
        taken = rest if length == -1 else length
        if min(start or 0, taken or 0) < 0 or (rest is not None and (taken or 0) > rest):
            raise ValueError(
                f"a slice of size {length} at {start} does not fit in axis {axis} of size {whole}"
            )
        result.append(taken)
    return tuple(result)


@op("Slice", inputs="input:T begin:Index size:Index", outputs="output:T")
class Slice(Op):
    Index: DType = one_of(dtypes.INDEX)

    moves_elements_of = (0,)

    def infer_shape(self, input: Tensor, begin: Tensor, size: Tensor) -> Dims:
        starts, lengths = known_vector(begin, "begin"), known_vector(size, "size")
        if lengths is None:
            return unknown_sizes(input.rank if starts is None else len(starts))
        return _box(input.dims, (None,) * len(lengths) if starts is None else starts, lengths)

    def kernel(self) -> Kernel:
        @lru_cache(256)
        def key(sizes: Ranked, begin: Ranked, lengths: Ranked) -> tuple[Any, ...]:
            spans = zip(begin, _box(sizes, begin, lengths), strict=True)
            return (*(builtins.slice(span[0], dims.total(span)) for span in spans), ...)

        return lambda input, begin, size: input[
            key(input.shape, tuple(int_vector(begin, "begin")), tuple(int_vector(size, "size")))
        ]

    def grad(
        self, g: Tensor, out: Tensor, input: Tensor, begin: Tensor, size: Tensor
    ) -> list[Tensor]:
        whole, part = (measuring.shape(each, out_type=self.Index) for each in (input, out))
        return [apply("Pad", g, apply("Pack", [begin, whole - part - begin], axis=1))]


def slice(
    input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None
) -> Tensor:
    """Return the box of `input_` that starts at `begin`. A size of -1 reaches to the end."""
    return apply(Slice, input_, begin, size, name=name)


def _distinct_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    found = tuple([dims.normalize_axis(axis, rank) for axis in axes])
    if len(set(found)) != len(found):
        raise ValueError(f"each axis may be given once, got {list(axes)}")
    return found


class Reversing(Op):
    """An op that reverses some axes, and so is its own gradient."""

    moves_elements_of = (0,)

    def grad(self, g: Tensor, out: Tensor, tensor: Tensor, axes: Tensor) -> list[Tensor]:
        return [apply(type(self), g, axes)]


@op("ReverseV2", inputs="tensor:T axis:Tidx", outputs="output:T")
class ReverseV2(Reversing):
    Tidx: DType = index_type()

    def infer_shape(self, tensor: Tensor, axis: Tensor) -> Dims:
        dims.with_rank(axis.dims, 1, "the axes")
        if tensor.rank:
            _distinct_axes(constant_ints(axis) or (), tensor.rank)
        return tensor.dims

    def kernel(self) -> Kernel:
        return lambda x, axis: (
            np.flip(x, _distinct_axes(int_vector(axis, "the axes"), x.ndim)) if x.ndim else x
        )


@op("Reverse", inputs="tensor:T dims:bool", outputs="output:T")
class Reverse(Reversing):
    def infer_shape(self, tensor: Tensor, flags: Tensor) -> Dims:
        (count,) = dims.with_rank(flags.dims, 1, "the flags")
        return dims.merge(tensor.dims, unknown_sizes(count))

    def kernel(self) -> Kernel:
        def flip(x: Array, flags: Array) -> Array:
            dims.merge(flags.shape, (x.ndim,))
            return np.flip(x, tuple(np.flatnonzero(flags).tolist())) if x.ndim else x

        return flip


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """Reverse the listed axes. As in 0.x, `axis` may instead hold one bool for every axis."""
    first = next(operands_in(axis), None)
    is_flags = np.asarray(axis).dtype == bool if first is None else first.dtype.is_bool
    return apply(Reverse if is_flags else ReverseV2, tensor, axis, name=name)
