"""What the ops on batches of matrices share. The last two axes are the matrix."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from dfgraph.core.dtypes import INEXACT
from dfgraph.ops.array.reshaping import matrix_transpose
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    dims,
    name_scope,
    one_of,
    op,
)


class MatrixOp(Op):
    """An op with one shape rule, which also checks the arrays of each run."""

    T: DType = one_of(INEXACT)

    def shapes(self, *inputs: Any, **_: Any) -> Any:
        """Given the `Dims` of the inputs, return those of the outputs. This keeps a square."""
        return square_dims(inputs[0])

    def compute(self, *inputs: Any, **_: Any) -> Any:
        """Return the outputs. 16-bit floats arrive as float32, and any precision may go back."""
        raise NotImplementedError

    def infer_shape(self, *inputs: Tensor) -> Any:
        return self.shapes(*[each.dims for each in inputs])

    def kernel(self) -> Kernel:
        types = [each.numpy for each in self.output_dtypes]

        def run(*inputs: Array) -> Any:
            self.shapes(*[x.shape for x in inputs])
            wide = [x.astype(np.float32) if x.itemsize == 2 else x for x in inputs]
            try:
                result = self.compute(*wide)
            except np.linalg.LinAlgError as error:
                singular = "singular" in str(error).lower()
                raise ValueError("the input is not invertible" if singular else error) from None
            if not self.signature.returns_list:
                return np.asarray(result, types[0])
            return list(map(np.asarray, result, types))

        return run


def matrix_dims(shape: Dims) -> tuple[Dims, Dim, Dim]:
    """Split a shape into its batch, rows and columns."""
    dims.at_least_rank(shape, 2, "a matrix")
    return (None, None, None) if shape is None else (shape[:-2], shape[-2], shape[-1])


def batch_of(batch: Dims, *sizes: Dim) -> Dims:
    """Return the shape of a batch of items that have these sizes."""
    return None if batch is None else batch + sizes


def square_dims(shape: Dims) -> Dims:
    """Return what is known of a shape that must end in a square."""
    batch, rows, columns = matrix_dims(shape)
    side = dims.merge_dim(rows, columns, "the rows and columns of a square matrix")
    return batch_of(batch, side, side)


def shorter(rows: Dim, columns: Dim) -> Dim:
    return None if rows is None or columns is None else min(rows, columns)


def adjoint_array(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def spoiled(x: Array) -> Array:
    """Mark the matrices with a NaN or an infinity, on which LAPACK's SVD may never end."""
    return np.asarray(~np.isfinite(x).all((-2, -1), keepdims=True))


def each_matrix(function: Kernel, x: Array) -> Array:
    """Apply a function that takes no batches, and whose result is shaped like its input."""
    result = np.empty_like(x)
    for index in np.ndindex(x.shape[:-2]) if x.size else ():
        result[index] = function(x[index])
    return result


def scipy_linalg() -> Any:
    """Return `scipy.linalg`, which is slow to import."""
    import scipy.linalg

    return scipy.linalg


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Return the conjugate transpose of each matrix."""
    with name_scope(name, "adjoint", [matrix]):
        return matrix_transpose(matrix, conjugate=True)


def old_names(*op_types: type[Op]) -> None:
    """Register op types a second time, under their 0.x names, which have no gradient."""
    for cls in op_types:
        name = f"Batch{cls.signature.type}"
        twin: type[Op] = op(name)(type(name, (cls,), {"grad": Op.grad}))
        twin.signature = copy.copy(cls.signature)
        twin.signature.type = name
        twin.signature.shared, twin.signature.by_input_kinds = {}, {}
