"""Sums, products and extremes of a sparse tensor and another tensor."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from dfgraph.core import registry
from dfgraph.core.composites import SparseTensor
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    dims,
    dtypes,
    index_type,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.sparse.indices import check_parts, count_and_rank, group_rows, values_at
from dfgraph.ops.sparse.tensors import SparseLike, parts_of
from dfgraph_proto.limits import limits

_TWO_SPARSE = "a_indices:int64 a_values:T a_shape:int64 b_indices:int64 b_values:T b_shape:int64"
_SPARSE_AND_DENSE = "sp_indices:int64 sp_values:T sp_shape:int64 dense:T"


def _aligned(*parts: Array) -> tuple[Array, Array, Array, Array]:
    """Return the union of two tensors' indices, each one's values there, and where they meet."""
    a_indices, a_values, a_shape, b_indices, b_values, b_shape = parts
    if not np.array_equal(a_shape, b_shape):
        raise ValueError(f"the shapes {a_shape.tolist()} and {b_shape.tolist()} must be equal")
    check_parts(a_indices, a_values, a_shape)
    check_parts(b_indices, b_values, b_shape)
    union, groups = group_rows(np.concatenate([a_indices, b_indices]))
    a, b = np.zeros((2, len(union)), a_values.dtype)
    np.add.at(a, groups[: len(a_values)], a_values)
    np.add.at(b, groups[len(a_values) :], b_values)
    return union, a, b, np.bincount(groups, minlength=len(union)) > 1


class Union(Op):
    """An op whose result has values where either of two sparse tensors has one."""

    allocates_outputs = True

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        ranks = [count_and_rank(*(x.dims for x in inputs[at : at + 3]))[1] for at in (0, 3)]
        rank = dims.merge_dim(ranks[0], ranks[1], "ranks")
        shapes: list[Dims] = [(None, rank), (None,), (rank,)]
        return shapes[: len(self.output_dtypes)]


@op(
    "SparseAdd",
    inputs=f"{_TWO_SPARSE} thresh:Treal",
    outputs="sum_indices:int64 sum_values:T sum_shape:int64",
)
class SparseAdd(Union):
    T: DType = one_of(dtypes.NUMERIC)
    Treal: DType = one_of(dtypes.REAL)

    def kernel(self) -> Kernel:
        def add(*inputs: Array) -> tuple[Array, Array, Array]:
            indices, a, b, in_both = _aligned(*inputs[:6])
            total = a + b
            kept = ~in_both | (np.abs(total) >= inputs[6])
            return indices[kept], total[kept], inputs[2].copy()

        return add

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor | None]:
        of_a, of_b = apply_op(SparseAddGrad, g[1], inputs[0], inputs[3], out[0]).outputs
        return [None, of_a, None, None, of_b]


@op(
    "SparseAddGrad",
    inputs="backprop_val_grad:T a_indices:int64 b_indices:int64 sum_indices:int64",
    outputs="a_val_grad:T b_val_grad:T",
)
class SparseAddGrad(Op):
    T: DType = one_of(dtypes.NUMERIC)

    allocates_outputs = True

    def infer_shape(self, g: Tensor, a: Tensor, b: Tensor, _: Tensor) -> list[Dims]:
        return [count_and_rank(each.dims)[:1] for each in (a, b)]

    def kernel(self) -> Kernel:
        return lambda g, a, b, summed: (values_at(a, summed, g), values_at(b, summed, g))


@op("SparseSparseMaximum", inputs=_TWO_SPARSE, outputs="output_indices:int64 output_values:T")
class SparseSparseMaximum(Union):
    T: DType = one_of(dtypes.REAL)

    ufunc: ClassVar[np.ufunc] = np.maximum

    def kernel(self) -> Kernel:
        def choose(*inputs: Array) -> tuple[Array, Array]:
            indices, a, b, _ = _aligned(*inputs)
            return indices, self.ufunc(a, b)

        return choose


@op("SparseSparseMinimum", inputs=_TWO_SPARSE, outputs="output_indices:int64 output_values:T")
class SparseSparseMinimum(SparseSparseMaximum):
    ufunc = np.minimum


@op(
    "SparseTensorDenseAdd",
    inputs="a_indices:Tindices a_values:T a_shape:Tindices b:T",
    outputs="output:T",
)
class SparseTensorDenseAdd(Op):
    T: DType = one_of(dtypes.NUMERIC)
    Tindices: DType = one_of(dtypes.INDEX)

    allocates_outputs = True

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, b: Tensor) -> Dims:
        count_and_rank(indices.dims, values.dims, shape.dims)
        return b.dims

    def kernel(self) -> Kernel:
        def add(indices: Array, values: Array, shape: Array, b: Array) -> Array:
            check_parts(indices, values, shape)
            dims.merge(tuple(shape.tolist()), b.shape)
            total = np.array(b)
            np.add.at(total, tuple(indices.T), values)
            return total

        return add

    def grad(self, g: Tensor, out: Tensor, indices: Tensor, *_: Tensor) -> list[Tensor | None]:
        return [None, apply("GatherNd", g, indices), None, g]


class WithDense(Op):
    """An op that combines each value with its element of a dense tensor, which may broadcast."""

    T: DType = one_of(dtypes.NUMERIC)

    dense_op: ClassVar[str]
    allocates_outputs = True

    def partials(self, g: Tensor, out: Tensor, values: Tensor, picked: Tensor) -> list[Tensor]:
        """Return the gradients of the values and of the dense elements that they met."""
        raise NotImplementedError

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor) -> Dims:
        return count_and_rank(indices.dims, values.dims, shape.dims)[:1]

    def kernel(self) -> Kernel:
        combine = registry.lookup(self.dense_op).of(T=self.T).shared_kernel

        def each_value(indices: Array, values: Array, shape: Array, dense: Array) -> Any:
            check_parts(indices, values, shape)
            sizes = tuple(shape.tolist())
            if dims.broadcast(sizes, dense.shape) != sizes:
                raise ValueError(
                    f"shape {dims.show(dense.shape)} does not broadcast to {dims.show(sizes)}"
                )
            met = indices[:, len(sizes) - dense.ndim :] % np.array(dense.shape, np.int64)
            return combine(values, dense[tuple(met.T)])

        return each_value

    def grad(
        self, g: Tensor, out: Tensor, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor
    ) -> list[Tensor | None]:
        # A leading axis of size 1 spares a scalar from being a special case.
        sizes = apply("ConcatV2", [[1], apply("Shape", dense, out_type=dtypes.int64)], 0)
        met = apply("Pad", indices, [[0, 0], [1, 0]])[:, -apply("Size", sizes) :] % sizes
        picked = apply("GatherNd", apply("Reshape", dense, sizes), met)
        of_values, of_picked = self.partials(g, out, values, picked)
        return [None, of_values, None, apply("ScatterNd", met, of_picked, sizes)[0]]


@op("SparseDenseCwiseAdd", inputs=_SPARSE_AND_DENSE, outputs="output:T")
class SparseDenseCwiseAdd(WithDense):
    dense_op = "Add"

    def partials(self, g: Tensor, out: Tensor, values: Tensor, picked: Tensor) -> list[Tensor]:
        return [g, g]


@op("SparseDenseCwiseMul", inputs=_SPARSE_AND_DENSE, outputs="output:T")
class SparseDenseCwiseMul(WithDense):
    dense_op = "Mul"

    def partials(self, g: Tensor, out: Tensor, values: Tensor, picked: Tensor) -> list[Tensor]:
        return [g * conj(picked), g * conj(values)]


@op("SparseDenseCwiseDiv", inputs=_SPARSE_AND_DENSE, outputs="output:T")
class SparseDenseCwiseDiv(WithDense):
    dense_op = "Div"

    def partials(self, g: Tensor, out: Tensor, values: Tensor, picked: Tensor) -> list[Tensor]:
        return [g / conj(picked), -g * conj(out / picked)]


@op(
    "SparseTensorDenseMatMul",
    inputs="a_indices:Tindices a_values:T a_shape:int64 b:T",
    outputs="product:T",
)
class SparseTensorDenseMatMul(Op):
    T: DType
    Tindices: DType = index_type(dtypes.int64)
    adjoint_a: bool = False
    adjoint_b: bool = False

    allocates_outputs = True

    def _product_shape(self, a: Dims, b: Dims) -> tuple[Any, Any]:
        rows, left = dims.with_rank(a, 2, "a")[:: -1 if self.adjoint_a else 1]
        right, columns = dims.with_rank(b, 2, "b")[:: -1 if self.adjoint_b else 1]
        dims.merge_dim(left, right, "inner dimensions")
        return rows, columns

    def infer_shape(self, indices: Tensor, values: Tensor, shape: Tensor, b: Tensor) -> Dims:
        count_and_rank(indices.dims, values.dims, shape.dims)
        return self._product_shape(constant_dims(shape), b.dims)

    def kernel(self) -> Kernel:
        from scipy.sparse import coo_array

        dtype = self.T.numpy
        working = np.dtype(np.float32) if self.T in HALVES else dtype

        def multiply(indices: Array, values: Array, shape: Array, b: Array) -> Array:
            check_parts(indices, values, shape)
            rows, columns = self._product_shape(tuple(shape.tolist()), b.shape)
            limits.check("tensor_bytes", rows * columns * dtype.itemsize, "the product")
            values, b = values.astype(working, copy=False), b.astype(working, copy=False)
            if self.adjoint_a:
                indices, values = indices[:, ::-1], values.conj()
            if self.adjoint_b:
                b = b.T.conj()
            a = coo_array((values, tuple(indices.T)), (rows, len(b)))
            return np.asarray(a @ b, dtype).reshape(rows, columns)

        return multiply

    def grad(
        self, g: Tensor, out: Tensor, indices: Tensor, values: Tensor, shape: Tensor, b: Tensor
    ) -> list[Tensor | None]:
        def adjoint_if_asked(x: Tensor) -> Tensor:
            return conj(apply("Transpose", x, [1, 0])) if self.adjoint_b else x

        of_b = apply(
            SparseTensorDenseMatMul, indices, values, shape, g, adjoint_a=not self.adjoint_a
        )
        rows, inner = indices[:, int(self.adjoint_a)], indices[:, int(not self.adjoint_a)]
        met = conj(apply("GatherV2", adjoint_if_asked(b), inner, 0))
        of_values = apply("Sum", apply("GatherV2", g, rows, 0) * met, 1)
        return [
            None,
            conj(of_values) if self.adjoint_a else of_values,
            None,
            adjoint_if_asked(of_b),
        ]


def sparse_add(
    a: TensorLike, b: TensorLike, threshold: TensorLike = None, thresh: TensorLike = None
) -> SparseTensor | Tensor:
    """Add two tensors. If both are sparse so is the result, without sums below `threshold`."""
    threshold = renamed_argument("threshold", threshold, "thresh", thresh)
    if not isinstance(a, SparseLike):
        a, b = b, a
    indices, values, shape = parts_of(a)
    if not isinstance(b, SparseLike):
        return apply(SparseTensorDenseAdd, indices, values, shape, b)
    total = apply_op(
        SparseAdd,
        indices,
        values,
        shape,
        *parts_of(b),
        0 if threshold is None else threshold,
        Treal=values.dtype.real_dtype,
    )
    return SparseTensor(total.outputs[0], total.outputs[1], shape)


def _choose(op_type: type[Op], a: SparseLike, b: SparseLike, name: str | None) -> SparseTensor:
    parts = parts_of(a)
    indices, values = apply_op(op_type, *parts, *parts_of(b), name=name).outputs
    return SparseTensor(indices, values, parts[2])


def sparse_maximum(sp_a: SparseLike, sp_b: SparseLike, name: str | None = None) -> SparseTensor:
    """Return the elementwise maximum of two sparse tensors of one shape."""
    return _choose(SparseSparseMaximum, sp_a, sp_b, name)


def sparse_minimum(sp_a: SparseLike, sp_b: SparseLike, name: str | None = None) -> SparseTensor:
    """Return the elementwise minimum of two sparse tensors of one shape."""
    return _choose(SparseSparseMinimum, sp_a, sp_b, name)


def sparse_tensor_dense_matmul(
    sp_a: SparseLike,
    b: TensorLike,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply a sparse matrix by a dense one."""
    parts = parts_of(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [*parts, b]):
        return apply(SparseTensorDenseMatMul, *parts, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


def _with_dense(op_type: type[Op], sparse: SparseTensor, dense: TensorLike) -> SparseTensor:
    values = apply(op_type, *sparse.components(), dense)
    return SparseTensor(sparse.indices, values, sparse.dense_shape)


def _multiply(sparse: SparseTensor, dense: TensorLike) -> SparseTensor:
    return _with_dense(SparseDenseCwiseMul, sparse, dense)


def _true_divide(sparse: SparseTensor, dense: TensorLike) -> SparseTensor:
    if sparse.dtype.is_integer:
        wide = dtypes.float32 if sparse.dtype.numpy.itemsize < 4 else dtypes.float64
        dense = apply("Cast", dense, SrcT=sparse.dtype, DstT=wide)
        values = apply("Cast", sparse.values, DstT=wide)
        sparse = SparseTensor(sparse.indices, values, sparse.dense_shape)
    return _with_dense(SparseDenseCwiseDiv, sparse, dense)


# Core cannot name these ops, and no other operand needs a table for its operators.
SparseTensor.__mul__ = _multiply  # type: ignore[operator]
SparseTensor.__rmul__ = _multiply  # type: ignore[attr-defined]
SparseTensor.__truediv__ = _true_divide  # type: ignore[operator]
