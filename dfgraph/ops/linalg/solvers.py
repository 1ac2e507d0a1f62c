"""Linear systems, inverses and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_alike,
    convert_to_tensor,
    dims,
    name_scope,
    op,
)
from dfgraph.ops.linalg.bands import eye_like, matrix_band_part
from dfgraph.ops.linalg.matrices import (
    MatrixOp,
    adjoint,
    adjoint_array,
    batch_of,
    matrix_dims,
    old_names,
    scipy_linalg,
    shorter,
    spoiled,
    square_dims,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import unbroadcast
from dfgraph.ops.math.products import matmul


@op("MatrixInverse", inputs="input:T", outputs="output:T")
class MatrixInverse(MatrixOp):
    adjoint: bool = False

    def compute(self, input: Array) -> Array:
        return np.linalg.inv(adjoint_array(input) if self.adjoint else input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        slope = -(adjoint(out) @ g @ adjoint(out))
        return [adjoint(slope) if self.adjoint else slope]


def matrix_inverse(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Return the inverse of each matrix, or of its adjoint."""
    return apply(MatrixInverse, input, adjoint=adjoint, name=name)


@op("MatrixDeterminant", inputs="input:T", outputs="output:T")
class MatrixDeterminant(MatrixOp):
    def shapes(self, input: Dims) -> Dims:
        return matrix_dims(square_dims(input))[0]

    def compute(self, input: Array) -> Any:
        return np.linalg.det(input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [(g * conj(out))[..., None, None] * matrix_inverse(input, adjoint=True)]


def matrix_determinant(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the determinant of each matrix."""
    return apply(MatrixDeterminant, input, name=name)


@op("LogMatrixDeterminant", inputs="input:T", outputs="sign:T log_abs_determinant:T")
class LogMatrixDeterminant(MatrixOp):
    def shapes(self, input: Dims) -> list[Dims]:
        return [matrix_dims(square_dims(input))[0]] * 2

    def compute(self, input: Array) -> Any:
        return np.linalg.slogdet(input)

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor) -> list[Tensor]:
        return [g[1][..., None, None] * matrix_inverse(input, adjoint=True)]


class SignedLog(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    log_abs_determinant: Tensor


def slogdet(input: TensorLike, name: str | None = None) -> SignedLog:
    """Return the sign of each determinant, and the logarithm of its magnitude."""
    return SignedLog(*apply_op(LogMatrixDeterminant, input, name=name).outputs)


def _solution_dims(matrix: Dims, rhs: Dims) -> Dims:
    (batch, rows, unknowns), (rhs_batch, rhs_rows, count) = matrix_dims(matrix), matrix_dims(rhs)
    dims.merge_dim(rows, rhs_rows, "the rows of the matrix and of the right-hand side")
    return batch_of(dims.broadcast(batch, rhs_batch), unknowns, count)


@op("MatrixSolve", inputs="matrix:T rhs:T", outputs="output:T")
class MatrixSolve(MatrixOp):
    adjoint: bool = False

    def shapes(self, matrix: Dims, rhs: Dims) -> Dims:
        shape = _solution_dims(square_dims(matrix), rhs)
        return shape and rhs and (*shape[:-2], dims.merge_dim(shape[-2], rhs[-2]), shape[-1])

    def compute(self, matrix: Array, rhs: Array) -> Any:
        return np.linalg.solve(adjoint_array(matrix) if self.adjoint else matrix, rhs)

    def part_read(self, matrix: Tensor) -> Tensor:
        return matrix

    def grad(self, g: Tensor, out: Tensor, matrix: Tensor, rhs: Tensor) -> list[Tensor | None]:
        flipped: dict[str, Any] = {**self.attrs, "adjoint": not self.adjoint}
        d_rhs = apply(type(self), matrix, g, **flipped)
        left, right = (out, d_rhs) if self.adjoint else (d_rhs, out)
        d_matrix = self.part_read(-matmul(left, right, adjoint_b=True))
        return unbroadcast([d_matrix, d_rhs], [matrix, rhs])


def matrix_solve(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Return the `x` for which `matrix @ x`, or the same with its adjoint, is `rhs`."""
    return apply(MatrixSolve, matrix, rhs, adjoint=adjoint, name=name)


@op("MatrixTriangularSolve", inputs="matrix:T rhs:T", outputs="output:T")
class MatrixTriangularSolve(MatrixSolve):
    lower: bool = True

    def compute(self, matrix: Array, rhs: Array) -> Any:
        if matrix.ndim == rhs.ndim == 2:
            return self.substitute(matrix, rhs)
        result = super().compute(np.tril(matrix) if self.lower else np.triu(matrix), rhs)
        if np.isfinite(result).all():
            return result
        # The general solver takes a whole batch at once, but spreads a NaN to every unknown.
        return np.vectorize(self.substitute, signature="(n,n),(n,k)->(n,k)")(matrix, rhs)

    def substitute(self, matrix: Array, rhs: Array) -> Any:
        form = "C" if self.adjoint else "N"
        return scipy_linalg().solve_triangular(matrix, rhs, form, self.lower, check_finite=False)

    def part_read(self, matrix: Tensor) -> Tensor:
        return matrix_band_part(matrix, -1, 0) if self.lower else matrix_band_part(matrix, 0, -1)


def matrix_triangular_solve(
    matrix: TensorLike,
    rhs: TensorLike,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
) -> Tensor:
    """Like `matrix_solve`, but read only the lower or upper triangle of `matrix`."""
    return apply(MatrixTriangularSolve, matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """Like `matrix_solve`, given the matrix's Cholesky factor."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


@op("MatrixSolveLs", inputs="matrix:T rhs:T l2_regularizer:float64", outputs="output:T")
class MatrixSolveLs(MatrixOp):
    fast: bool = True

    def shapes(self, matrix: Dims, rhs: Dims, l2_regularizer: Dims) -> Dims:
        dims.with_rank(l2_regularizer, 0, "l2_regularizer")
        return _solution_dims(matrix, rhs)

    def compute(self, matrix: Array, rhs: Array, l2_regularizer: Array) -> Any:
        if not self.fast:  # As in TensorFlow, this way has no regularizer.
            noise = max(matrix.shape[-2:]) * float(np.finfo(matrix.dtype).eps)
            finite = np.where(bad := spoiled(matrix), 0, matrix)
            return np.where(bad, np.nan, np.linalg.pinv(finite, noise) @ rhs)
        flipped, ridge = adjoint_array(matrix), l2_regularizer * np.eye(min(matrix.shape[-2:]))
        if matrix.shape[-2] >= matrix.shape[-1]:
            return np.linalg.solve(flipped @ matrix + ridge, flipped @ rhs)
        return flipped @ np.linalg.solve(matrix @ flipped + ridge, rhs)

    def grad(self, g: Tensor, out: Tensor, a: Tensor, rhs: Tensor, l2: Tensor) -> list[Tensor]:
        if not self.fast:
            raise ValueError("MatrixSolveLs has a gradient only if it is `fast`.")
        if a.dims is None or None in a.dims[-2:]:
            raise ValueError("The gradient of MatrixSolveLs needs the size of the matrix.")
        is_tall = shorter(*a.dims[-2:]) == a.dims[-1]
        gram = adjoint(a) @ a if is_tall else a @ adjoint(a)
        gram += cast(l2, a.dtype) * eye_like(gram)
        if is_tall:
            z = matrix_solve(gram, g)
            d_rhs, first = a @ z, (rhs - a @ out) @ adjoint(z)
            pull = adjoint(z) @ out
        else:
            d_rhs = matrix_solve(gram, a @ g)
            y = matrix_solve(gram, rhs)
            first, pull = y @ adjoint(g - adjoint(a) @ d_rhs), adjoint(d_rhs) @ y
        diagonals = apply("Reshape", apply("MatrixDiagPart", pull), [-1])
        return [first - d_rhs @ adjoint(out), d_rhs, -cast(apply("Sum", diagonals, 0), l2.dtype)]


def matrix_solve_ls(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return the smallest least-squares solution. Unless `fast`, `matrix` may lack full rank."""
    if not fast:
        return apply(MatrixSolveLs, matrix, rhs, l2_regularizer, fast=False, name=name)
    with name_scope(name, "matrix_solve_ls", [matrix, rhs]):
        matrix, rhs = convert_alike(matrix, rhs, names=("matrix", "rhs"))
        l2_regularizer = cast(convert_to_tensor(l2_regularizer, dtype_hint="float64"), "float64")
        _, rows, columns = matrix_dims(matrix.dims)
        is_wide = rows is not None and columns is not None and rows < columns
        name = "MatMul_1" if is_wide else "cholesky_solve/MatrixTriangularSolve_1"
        return apply(MatrixSolveLs, matrix, rhs, l2_regularizer, name=name)


old_names(MatrixInverse, MatrixDeterminant, MatrixSolve, MatrixTriangularSolve, MatrixSolveLs)
