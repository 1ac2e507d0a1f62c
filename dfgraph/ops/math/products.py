"""Matrix products, single and in batches."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dtypes import NUMERIC
from dfgraph.core.operators import OVERLOADS
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.blas import batch_product, product
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import HALVES, in_float32, unbroadcast


def _product_shape(a: dims.Ranked, b: dims.Ranked, flip_a: bool, flip_b: bool) -> dims.Ranked:
    """Return the rows and columns of the product of the last two axes."""
    rows, left = (a[-1], a[-2]) if flip_a else a[-2:]
    right, columns = (b[-1], b[-2]) if flip_b else b[-2:]
    dims.merge_dim(left, right, "inner dimensions")
    return rows, columns


@op("MatMul", inputs="a:T b:T", outputs="product:T")
class MatMul(Op):
    transpose_a: bool = False
    transpose_b: bool = False
    T: DType = one_of(NUMERIC)

    allocates_outputs = parallel = True
    product = staticmethod(product)

    def infer_shape(self, a: Tensor, b: Tensor) -> Dims:
        return self._shape(a.dims, b.dims)

    def _shape(self, a: Dims, b: Dims) -> Dims:
        a, b = dims.with_rank(a, 2), dims.with_rank(b, 2)
        return _product_shape(a, b, self.transpose_a, self.transpose_b)

    def kernel(self) -> Kernel:
        transpose_a, transpose_b, product = self.transpose_a, self.transpose_b, self.product

        def multiply(a: Array, b: Array) -> Any:
            left, right = a.T if transpose_a else a, b.T if transpose_b else b
            if a.ndim != 2 or b.ndim != 2 or left.shape[1] != len(right):
                self._shape(a.shape, b.shape)  # Raises, and says what is wrong.
            return product(left, right)

        return in_float32(multiply, self.T) if self.T in HALVES else multiply

    def grad(self, g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        ta, tb = self.transpose_a, self.transpose_b
        a, b = conj(a), conj(b)
        da = _matmul(b, g, tb, True) if ta else _matmul(g, b, False, not tb)
        db = _matmul(g, a, True, ta) if tb else _matmul(a, g, not ta, False)
        return [da, db]


def _matmul(a: Tensor, b: Tensor, ta: bool, tb: bool, name: str | None = None) -> Tensor:
    return apply(MatMul, a, b, transpose_a=ta, transpose_b=tb, name=name)


@op("SparseMatMul", inputs="a:Ta b:Tb", outputs="product:float32")
class SparseMatMul(Op):
    """A product of dense matrices, with hints that they hold many zeros."""

    transpose_a: bool = False
    transpose_b: bool = False
    a_is_sparse: bool = False
    b_is_sparse: bool = False
    Ta: DType = one_of({dtypes.float32, dtypes.bfloat16}, dtypes.float32)
    Tb: DType = one_of({dtypes.float32, dtypes.bfloat16}, dtypes.float32)

    allocates_outputs = True

    @property
    def plain(self) -> MatMul:
        flips = {"transpose_a": self.transpose_a, "transpose_b": self.transpose_b}
        return MatMul.of(T=dtypes.float32, **flips)

    def infer_shape(self, a: Tensor, b: Tensor) -> Dims:
        return self.plain.infer_shape(a, b)

    def kernel(self) -> Kernel:
        return in_float32(self.plain.shared_kernel, dtypes.float32)

    def grad(self, g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        da, db = self.plain.grad(g, out, cast(a, g.dtype), cast(b, g.dtype))
        return [cast(da, a.dtype), cast(db, b.dtype)]


def sparse_matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the float32 product of two dense matrices. The sparse hints change no result."""
    hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
    return apply(
        SparseMatMul, a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name, **hints
    )


class BatchProduct(Op):
    adj_x: bool = False
    adj_y: bool = False

    broadcasts: ClassVar[bool] = True
    allocates_outputs = parallel = True

    def infer_shape(self, x: Tensor, y: Tensor) -> Dims:
        return self._shape(x.dims, y.dims)

    def _shape(self, x: Dims, y: Dims) -> Dims:
        x, y = dims.at_least_rank(x, 2), dims.at_least_rank(y, 2)
        matrix = _product_shape(x or (None, None), y or (None, None), self.adj_x, self.adj_y)
        batch = (dims.broadcast if self.broadcasts else dims.merge)(x and x[:-2], y and y[:-2])
        return None if batch is None else batch + matrix

    def kernel(self) -> Kernel:
        result = self.output_dtypes[0]
        dtype = result.numpy
        working = np.dtype(np.float32) if result in HALVES else dtype

        def operand(x: Array, adjoint: bool) -> Array:
            x = x.astype(working, copy=False)
            if adjoint and result.is_complex:
                x = x.conj()
            return x.swapaxes(-1, -2) if adjoint else x

        def multiply(x: Array, y: Array) -> Any:
            self._shape(x.shape, y.shape)
            x, y = operand(x, self.adj_x), operand(y, self.adj_y)
            return batch_product(x, y).astype(dtype, copy=False)

        return multiply

    def grad(self, g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> list[Tensor | None]:
        ax, ay = self.adj_x, self.adj_y
        a, b = cast(x, g.dtype), cast(y, g.dtype)
        dx = _batched(b, g, ay, True) if ax else _batched(g, b, False, not ay)
        dy = _batched(g, a, True, ax) if ay else _batched(a, g, not ax, False)
        return unbroadcast([cast(dx, x.dtype), cast(dy, y.dtype)], [x, y])


@op("BatchMatMul", inputs="x:T y:T", outputs="output:T")
class BatchMatMul(BatchProduct):
    T: DType = one_of(NUMERIC)

    broadcasts = False


@op("BatchMatMulV2", inputs="x:T y:T", outputs="output:T")
class BatchMatMulV2(BatchProduct):
    T: DType = one_of(NUMERIC)


@op("BatchMatMulV3", inputs="x:Ta y:Tb", outputs="output:Tout")
class BatchMatMulV3(BatchProduct):
    Ta: DType = one_of(NUMERIC)
    Tb: DType = one_of(NUMERIC)
    Tout: DType = one_of(NUMERIC)


def _batched(x: Tensor, y: Tensor, adj_x: bool, adj_y: bool, name: str | None = None) -> Tensor:
    return apply(BatchMatMulV2, x, y, adj_x=adj_x, adj_y=adj_y, name=name)


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the matrix product. Leading axes broadcast; the sparse hints change no result."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("A matrix can be transposed or adjoint, but not both.")
    flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_alike(a, b, names="ab")
        if {a.dtype.base_dtype, b.dtype.base_dtype} == {dtypes.bfloat16, dtypes.float32}:
            a, b = (apply("Cast", each, DstT=dtypes.float32) for each in (a, b))
        # MatMul transposes and the batch op takes adjoints; conjugating turns one into the other.
        if all(x.dims is not None and len(x.dims) <= 2 for x in (a, b)):
            a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
            return _matmul(a, b, flip_a, flip_b, scope)
        a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
        return _batched(a, b, flip_a, flip_b, scope)


def batch_matmul(
    x: TensorLike, y: TensorLike, adj_x: bool = False, adj_y: bool = False, name: str | None = None
) -> Tensor:
    """Return the products of matching matrices in two batches of one shape."""
    return apply(BatchMatMul, x, y, adj_x=adj_x, adj_y=adj_y, name=name)


OVERLOADS.update(matmul=lambda a, b: matmul(a, b, name="matmul"))
