"""Ways to come by a `SparseTensor`: a placeholder, or conversion of an argument."""

from __future__ import annotations

from dfgraph.core.composites import IndexedSlices, SparseTensor, SparseTensorValue
from dfgraph.core.shapes import as_dims
from dfgraph.ops.array import gather, setdiff1d
from dfgraph.ops.basic import placeholder
from dfgraph.ops.kit import (
    DTypeLike,
    Tensor,
    TensorLike,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)

SparseLike = SparseTensor | SparseTensorValue


def as_sparse_tensor(value: SparseLike) -> SparseTensor:
    """Convert the sparse argument of a public function."""
    if isinstance(value, SparseTensorValue):
        return SparseTensor.from_value(value)
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Input must be a SparseTensor, got {type(value).__name__}.")
    return value


def parts_of(value: SparseLike) -> list[Tensor]:
    """Return the indices, values and shape of a sparse argument."""
    return as_sparse_tensor(value).components()


def sparse_placeholder(
    dtype: DTypeLike, shape: TensorLike = None, name: str | None = None
) -> SparseTensor:
    """Return a sparse tensor that each run must feed, as `(indices, values, dense_shape)`."""

    def named(part: str) -> str | None:
        return None if name is None else f"{name}/{part}"

    if isinstance(shape, Tensor):
        dense_shape = shape
    elif dims.fully_known(sizes := as_dims(shape)):
        dense_shape = convert_to_tensor(sizes, dtypes.int64, named("shape"))
    else:
        length = None if sizes is None else len(sizes)
        dense_shape = placeholder(dtypes.int64, [length], named("shape"))
    (rank,) = dims.with_rank(dense_shape.dims, 1)
    values = placeholder(dtype, [None], named("values"))
    indices = placeholder(dtypes.int64, [None, rank], named("indices"))
    return SparseTensor(indices, values, dense_shape)


def sparse_mask(
    a: IndexedSlices, mask_indices: TensorLike, name: str | None = None
) -> IndexedSlices:
    """Return `a` without the rows at `mask_indices`."""
    with name_scope(name, "sparse_mask", [a, mask_indices]) as name:
        indices, kept = setdiff1d(a.indices, mask_indices)
        return IndexedSlices(gather(a.values, kept, name=name), indices, a.dense_shape)
