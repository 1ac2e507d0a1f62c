"""Products of tensors and vectors, other than that of two matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.dtypes import REAL
from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.gathering import gather
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import reshape, squeeze, transpose
from dfgraph.ops.array.sets import setdiff1d
from dfgraph.ops.checking import from_front
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_ints,
    constant_value,
    convert_alike,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.products import matmul
from dfgraph.ops.math.reductions import reduce_prod


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    """Sum products over two lists of axes, or over so many that end `a` and start `b`."""
    with name_scope(name, "Tensordot", [a, b, axes]) as scope:
        a, b = convert_alike(a, b, names="ab")
        if isinstance(axes, Tensor) and (known := constant_value(axes)) is not None:
            axes = known.tolist()
        if isinstance(axes, int | np.integer):
            if axes < 0:
                raise ValueError(f"axes must not be negative, got {axes}")
            axes = np.arange(-axes, 0), np.arange(axes)
        elif not isinstance(axes, Tensor) and len(axes) != 2:
            raise ValueError(f"axes must be a number or a pair, got {axes}")
        (a_free, a_summed), (b_free, b_summed) = _split_axes(a, axes[0]), _split_axes(b, axes[1])
        dims.merge(a_summed.dims, b_summed.dims)
        product = matmul(_as_matrix(a, a_free, a_summed), _as_matrix(b, b_summed, b_free))
        return reshape(product, concat([_sizes(a, a_free), _sizes(b, b_free)], 0), scope)


def _split_axes(x: Tensor, axes: TensorLike) -> tuple[Tensor, Tensor]:
    """Return the axes of `x` that are not among `axes`, and those that are."""
    given = reshape(cast(axes, dtypes.int32), [-1])
    known = constant_ints(given)
    if known is None or x.rank is None:
        summed = from_front(given, measuring.rank(x), "an axis")
        return setdiff1d(ranges.range(measuring.rank(x)), summed).out, summed
    chosen = [dims.normalize_axis(axis, x.rank) for axis in known]
    free = [axis for axis in range(x.rank) if axis not in chosen]
    return convert_to_tensor(free, dtypes.int32), convert_to_tensor(chosen, dtypes.int32)


def _sizes(x: Tensor, axes: Tensor) -> Tensor:
    return gather(measuring.shape(x), axes)


def _as_matrix(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    shape = [reduce_prod(_sizes(x, rows)), reduce_prod(_sizes(x, columns))]
    return reshape(transpose(x, concat([rows, columns], 0)), shape)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return each matrix of `a` times a vector of `b`. The sparse hints change no result."""
    with name_scope(name, "MatVec", [a, b]):
        a, b = convert_alike(a, b, names="ab")
        return squeeze(matmul(a, b[..., None], transpose_a, adjoint_a=adjoint_a), [-1])


@op("Cross", inputs="a:T b:T", outputs="product:T")
class Cross(Op):
    T: DType = one_of(REAL)

    allocates_outputs = True

    def infer_shape(self, a: Tensor, b: Tensor) -> Dims:
        return _triples(a.dims, b.dims)

    def kernel(self) -> Kernel:
        def multiply(a: Array, b: Array) -> Array:
            _triples(a.shape, b.shape)
            return np.cross(a, b)

        return multiply

    def grad(self, g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        return [cross(b, g), cross(g, a)]


def _triples(a: Dims, b: Dims) -> Dims:
    shape = dims.at_least_rank(dims.merge(a, b), 1)
    return shape and (*shape[:-1], dims.merge_dim(shape[-1], 3, "a vector's length and 3"))


def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    """Return the cross products of the 3-vectors along the last axis."""
    return apply(Cross, a, b, name=name)
