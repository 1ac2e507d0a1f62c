"""Ops between a tensor and its main diagonal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dfgraph.core.dims import Ranked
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
    dtypes,
    one_of,
    op,
)
from dfgraph_proto.limits import limits


@op("Diag", inputs="diagonal:T", outputs="output:T")
class Diag(Op):
    T: DType = one_of(dtypes.NUMERIC)

    allocates_outputs = True

    def infer_shape(self, diagonal: Tensor) -> Dims:
        sizes = dims.at_least_rank(diagonal.dims, 1, "the diagonal")
        return None if sizes is None else sizes * 2

    def kernel(self) -> Kernel:
        def spread(diagonal: Array) -> Array:
            dims.at_least_rank(diagonal.shape, 1, "the diagonal")
            limits.check("tensor_bytes", diagonal.nbytes * diagonal.size, "the result")
            return np.diag(diagonal.ravel()).reshape(diagonal.shape * 2)

        return spread

    def grad(self, g: Tensor, out: Tensor, diagonal: Tensor) -> list[Tensor]:
        return [diag_part(g)]


def diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    """Return a tensor of twice the rank that is zero except for this diagonal."""
    return apply(Diag, diagonal, name=name)


def _half(sizes: Ranked) -> Any:
    middle, odd = divmod(len(sizes), 2)
    if odd or not middle:
        raise ValueError(f"the rank must be even and positive, got {len(sizes)}")
    return dims.merge(sizes[:middle], sizes[middle:])


@op("DiagPart", inputs="input:T", outputs="diagonal:T")
class DiagPart(Op):
    T: DType = one_of(dtypes.NUMERIC)

    allocates_outputs = True

    def infer_shape(self, input: Tensor) -> Dims:
        return None if input.dims is None else _half(input.dims)

    def kernel(self) -> Kernel:
        def extract(input: Array) -> Any:
            sizes = _half(input.shape)
            count = math.prod(sizes)
            return input.reshape(count, count).diagonal().copy().reshape(sizes)

        return extract

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [diag(g)]


def diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the diagonal of a tensor whose shape is one shape twice."""
    return apply(DiagPart, input, name=name)
