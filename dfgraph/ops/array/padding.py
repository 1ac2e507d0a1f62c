"""Ops that put a border around a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import (
    known_margins,
    margins,
    require_sizes,
    unknown_sizes,
    zero_of,
)
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    index_type,
    one_of,
    op,
)
from dfgraph_proto.limits import limits


def padded(input: Array, pairs: Sequence[Sequence[int]], value: Array) -> Array:
    """Return a new array of `input` with a border of `value`, as wide as `pairs` say."""
    spans = [(low, low + size, high) for size, (low, high) in zip(input.shape, pairs, strict=True)]
    sizes = [stop + high for _, stop, high in spans]
    limits.check("tensor_bytes", math.prod(sizes) * input.itemsize, "the result")
    # Only the border is filled: it is thin, and the input is often a whole feature map.
    result = np.empty(sizes, value.dtype)
    inside: tuple[Any, ...] = ()
    for start, stop, high in spans:
        if start:
            result[*inside, :start] = value
        if high:
            result[*inside, stop:] = value
        inside += (slice(start, stop),)
    result[*inside, ...] = input
    return result


class Padding(Op):
    """An op that widens each axis by a `[before, after]` row of its second input."""

    T: DType
    Tpaddings: DType = index_type()

    allocates_outputs = True

    def infer_shape(self, input: Tensor, paddings: Tensor, *value: Tensor) -> Dims:
        for each in value:
            dims.with_rank(each.dims, 0, "constant_values")
        extra = known_margins(paddings, input.rank, "paddings")
        if extra is None:
            return None
        return tuple(
            map(dims.total, zip(dims.with_rank(input.dims, len(extra)), extra, strict=True))
        )

    def grad(
        self, g: Tensor, out: Tensor, input: Tensor, paddings: Tensor, *_: Tensor
    ) -> list[Tensor]:
        return [apply("Slice", g, paddings[:, 0], measuring.shape(input, out_type=self.Tpaddings))]


@op("Pad", inputs="input:T paddings:Tpaddings", outputs="output:T")
class Pad(Padding):
    def kernel(self) -> Kernel:
        zero = zero_of(self.T)
        return lambda x, paddings: padded(x, margins(paddings, x.ndim, "paddings"), zero)


@op("PadV2", inputs="input:T paddings:Tpaddings constant_values:T", outputs="output:T")
class PadV2(Padding):
    def kernel(self) -> Kernel:
        def pad(x: Array, paddings: Array, value: Array) -> Array:
            dims.with_rank(value.shape, 0, "constant_values")
            return padded(x, margins(paddings, x.ndim, "paddings"), value)

        return pad


class Mirroring(Padding):
    """Padding by reflection. SYMMETRIC repeats the edge element and REFLECT does not."""

    mode: str = one_of(("REFLECT", "SYMMETRIC"))

    def _sources(self, size: int, low: int, high: int) -> Array:
        """Return the index that each place along a padded axis is copied from."""
        widest = max(size - (self.mode == "REFLECT"), 0)
        if max(low, high) > widest:
            raise ValueError(
                f"{self.mode} paddings of an axis of size {size} can be at most {widest}, "
                f"got {low} and {high}"
            )
        return np.pad(
            np.arange(size), (low, high), "reflect" if self.mode == "REFLECT" else "symmetric"
        )


@op("MirrorPad", inputs="input:T paddings:Tpaddings", outputs="output:T")
class MirrorPad(Mirroring):
    def kernel(self) -> Kernel:
        def mirror(x: Array, paddings: Array) -> Array:
            result = x
            for axis, (low, high) in enumerate(margins(paddings, x.ndim, "paddings")):
                if low or high:
                    result = result.take(self._sources(x.shape[axis], low, high), axis)
            return x.copy() if result is x else result

        return mirror

    def grad(
        self, g: Tensor, out: Tensor, input: Tensor, paddings: Tensor, *_: Tensor
    ) -> list[Tensor]:
        return [apply(MirrorPadGrad, g, paddings, mode=self.mode)]


@op("MirrorPadGrad", inputs="input:T paddings:Tpaddings", outputs="output:T")
class MirrorPadGrad(Mirroring):
    def infer_shape(self, input: Tensor, paddings: Tensor, *_: Tensor) -> Dims:
        extra = known_margins(paddings, input.rank, "paddings")
        if extra is None or input.dims is None:
            return None if extra is None else unknown_sizes(len(extra))
        pairs = zip(input.dims, extra, strict=True)
        sizes = tuple([None if size is None or n is None else size - n for size, n in pairs])
        require_sizes(sizes, "sizes without their paddings")
        return sizes

    def kernel(self) -> Kernel:
        def fold(x: Array, paddings: Array) -> Array:
            for axis, (low, high) in enumerate(margins(paddings, x.ndim, "paddings")):
                size = x.shape[axis] - low - high
                skipped: tuple[Any, ...] = (slice(None),) * axis
                sources = self._sources(size, low, high)
                inside = x[*skipped, low : low + size].copy()
                for border in (slice(low), slice(low + size, None)):
                    inside[*skipped, sources[border]] += x[*skipped, border]
                x = inside
            return x if x.ndim else x.copy()

        return fold

    def grad(
        self, g: Tensor, out: Tensor, input: Tensor, paddings: Tensor, *_: Tensor
    ) -> list[Tensor]:
        return [apply(MirrorPad, g, paddings, mode=self.mode)]


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    """Widen axis `i` by the pair `paddings[i]`, with a constant or by reflection."""
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return apply(MirrorPad, tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, got {mode!r}.")
    if isinstance(constant_values, int | float) and constant_values == 0:
        return apply(Pad, tensor, paddings, name=name)
    return apply(PadV2, tensor, paddings, constant_values, name=name)
