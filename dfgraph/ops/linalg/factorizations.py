"""Matrices as products of simpler ones. Vectors that are fixed only up to sign follow LAPACK."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.array.joining import concat
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    index_type,
    op,
)
from dfgraph.ops.linalg.bands import (
    eye_like,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
)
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
from dfgraph.ops.linalg.solvers import matrix_triangular_solve
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import real
from dfgraph.ops.math.division import reciprocal_no_nan
from dfgraph.ops.math.products import matmul


@op("Cholesky", inputs="input:T", outputs="output:T")
class Cholesky(MatrixOp):
    def compute(self, input: Array) -> Array:
        return np.linalg.cholesky(input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        inverse = matrix_triangular_solve(out, eye_like(out))
        middle = matrix_band_part(matmul(out, g, adjoint_a=True), -1, 0)
        middle = matrix_set_diag(middle, 0.5 * matrix_diag_part(middle))
        return [_hermitian_part(adjoint(inverse) @ middle @ inverse)]


def _real_part(x: Tensor) -> Tensor:
    return cast(real(x), x.dtype)


def _hermitian_part(x: Tensor) -> Tensor:
    return 0.5 * (x + adjoint(x))


@op("CholeskyGrad", inputs="l:T grad:T", outputs="output:T")
class CholeskyGrad(MatrixOp):
    """How TensorFlow's first releases differentiated `Cholesky`."""

    def shapes(self, factor: Dims, g: Dims) -> Dims:
        return square_dims(dims.merge(factor, g))

    def compute(self, factor: Array, g: Array) -> Any:
        inverse = np.linalg.inv(np.tril(factor))
        middle = np.tril(adjoint_array(np.tril(factor)) @ np.tril(g))
        middle = middle + adjoint_array(np.tril(middle, -1))
        return adjoint_array(inverse) @ middle @ inverse / 2


def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the lower triangle whose product with its adjoint is a positive definite matrix."""
    return apply(Cholesky, input, name=name)


@op("Lu", inputs="input:T", outputs="lu:T p:output_idx_type")
class Lu(MatrixOp):
    output_idx_type: DType = index_type()

    def shapes(self, input: Dims) -> list[Dims]:
        shape = square_dims(input)
        return [shape, shape and shape[:-1]]

    def compute(self, input: Array) -> tuple[Array, Array]:
        if not input.size:
            return input, np.empty(input.shape[:-1])
        rows, lower, upper = scipy_linalg().lu(input, p_indices=True, check_finite=False)
        if not upper.diagonal(0, -2, -1).all():
            raise ValueError("the input is not invertible")
        return np.tril(lower, -1) + upper, np.argsort(rows)


class LuFactors(NamedTuple):
    """What `lu` returns."""

    lu: Tensor
    p: Tensor


def lu(
    input: TensorLike, output_idx_type: DTypeLike = dtypes.int32, name: str | None = None
) -> LuFactors:
    """Return both triangular factors in one matrix, and the order of the rows that they give."""
    return LuFactors(*apply_op(Lu, input, output_idx_type=output_idx_type, name=name).outputs)


@op("Qr", inputs="input:T", outputs="q:T r:T")
class Qr(MatrixOp):
    full_matrices: bool = False

    def shapes(self, input: Dims) -> list[Dims]:
        batch, rows, columns = matrix_dims(input)
        inner = rows if self.full_matrices else shorter(rows, columns)
        return [batch_of(batch, rows, inner), batch_of(batch, inner, columns)]

    def compute(self, input: Array) -> Any:
        return np.linalg.qr(input, "complete" if self.full_matrices else "reduced")

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor) -> list[Tensor]:
        (dq, dr), (q, r) = g, out
        _, rows, columns = matrix_dims(input.dims)
        if rows is None or columns is None or (self.full_matrices and rows > columns):
            raise NotImplementedError("The gradient of Qr needs known sizes, and a reduced `q`.")
        if rows >= columns:
            return [_qr_gradient(q, r, dq, dr)]
        dq += matmul(input[..., rows:], dr[..., rows:], adjoint_b=True)
        return [
            concat([_qr_gradient(q, r[..., :rows], dq, dr[..., :rows]), q @ dr[..., rows:]], -1)
        ]


def _qr_gradient(q: Tensor, r: Tensor, dq: Tensor, dr: Tensor) -> Tensor:
    """Return the gradient of a matrix whose `r` is square."""
    mixed = r @ adjoint(dr) - adjoint(dq) @ q
    lower = matrix_band_part(mixed, -1, 0)
    mirrored = matrix_set_diag(lower + adjoint(lower), _real_part(matrix_diag_part(mixed)))
    return adjoint(matrix_triangular_solve(r, adjoint(dq + q @ mirrored), lower=False))


class QrFactors(NamedTuple):
    """What `qr` returns."""

    q: Tensor
    r: Tensor


def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> QrFactors:
    """Return orthonormal columns and an upper triangle whose product is each matrix."""
    return QrFactors(*apply_op(Qr, input, full_matrices=full_matrices, name=name).outputs)


def _inverse_gaps(values: Tensor) -> Tensor:
    """Return `1 / (values[j] - values[i])` at `[i, j]`, and zero where the two are equal."""
    return reciprocal_no_nan(values[..., None, :] - values[..., None])


def _weighted(left: Tensor, weights: Tensor, right: Tensor) -> Tensor:
    return matmul(left * weights[..., None, :], right, adjoint_b=True)


@op("Svd", inputs="input:T", outputs="s:T u:T v:T")
class Svd(MatrixOp):
    compute_uv: bool = True
    full_matrices: bool = False

    def shapes(self, input: Dims) -> list[Dims]:
        batch, *sides = matrix_dims(input)
        count = shorter(*sides)
        vectors = [batch_of(batch, n, n if self.full_matrices else count) for n in sides]
        return [batch_of(batch, count), *(vectors if self.compute_uv else [None, None])]

    def compute(self, input: Array) -> Sequence[Any]:
        finite = np.where(bad := spoiled(input), 0, input)
        if not self.compute_uv:
            return np.where(bad[..., 0], np.nan, np.linalg.svdvals(finite)), 0, 0
        u, s, vh = np.linalg.svd(finite, self.full_matrices)
        u, v = (np.where(bad, np.nan, each) for each in (u, adjoint_array(vh)))
        return np.where(bad[..., 0], np.nan, s), u, v

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor) -> list[Tensor]:
        if not self.compute_uv:
            _, u, v = apply_op(Svd, input).outputs
            return [_weighted(u, _real_part(g[0]), v)]
        _, rows, columns = matrix_dims(input.dims)
        if self.full_matrices and (rows is None or rows != columns):
            raise NotImplementedError(
                "The full singular vectors of a matrix that is not square have no gradient."
            )
        ds, (du, dv), (s, u, v) = _real_part(g[0]), g[1:], out
        gaps, inverse = _inverse_gaps(s * s), reciprocal_no_nan(s)
        turn_u, turn_v = adjoint(u) @ du, adjoint(v) @ dv
        within = (turn_u - adjoint(turn_u)) * s[..., None, :] + s[..., None] * (
            turn_v - adjoint(turn_v)
        )
        beyond = _weighted(du - u @ turn_u, inverse, v) + _weighted(u, inverse, dv - v @ turn_v)
        if self.T.is_complex:
            phases = matrix_diag_part(turn_u - adjoint(turn_u))
            ds += 0.5 * phases * inverse
        return [u @ (matrix_diag(ds) + gaps * within) @ adjoint(v) + beyond]


def svd(
    tensor: TensorLike,
    full_matrices: bool = False,
    compute_uv: bool = True,
    name: str | None = None,
) -> Any:
    """Return the falling singular values `s`, or `(s, u, v)` with the vectors as columns."""
    s, u, v = apply_op(
        Svd, tensor, full_matrices=full_matrices, compute_uv=compute_uv, name=name
    ).outputs
    return (real(s), u, v) if compute_uv else real(s)


@op("SelfAdjointEigV2", inputs="input:T", outputs="e:T v:T")
class SelfAdjointEigV2(MatrixOp):
    compute_v: bool = True

    def shapes(self, input: Dims) -> list[Dims]:
        shape = square_dims(input)
        return [shape and shape[:-1], shape if self.compute_v else None]

    def compute(self, input: Array) -> Any:
        return np.linalg.eigh(input) if self.compute_v else (np.linalg.eigvalsh(input), 0)

    def grad(self, g: list[Tensor], out: list[Tensor], input: Tensor) -> list[Tensor]:
        e, v = out if self.compute_v else self_adjoint_eig(input)
        middle = matrix_diag(_real_part(g[0]))
        if self.compute_v:
            middle += _inverse_gaps(e) * (adjoint(v) @ g[1])
        # Only the lower triangle is read, so it answers for the upper one too.
        lower = matrix_band_part(2 * _hermitian_part(v @ middle @ adjoint(v)), -1, 0)
        return [matrix_set_diag(lower, 0.5 * matrix_diag_part(lower))]


@op("SelfAdjointEig", inputs="input:T", outputs="output:T")
class SelfAdjointEig(MatrixOp):
    """The first version gives the values as one row, above a row for each vector."""

    def shapes(self, input: Dims) -> Dims:
        batch, side, _ = matrix_dims(square_dims(input))
        return batch_of(batch, dims.total([side, 1]), side)

    def compute(self, input: Array) -> Array:
        values, vectors = np.linalg.eigh(input)
        return np.concatenate([values[..., None, :], vectors.swapaxes(-1, -2)], -2)


def self_adjoint_eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the rising eigenvalues of each Hermitian matrix, and its eigenvectors as columns."""
    values, vectors = apply_op(SelfAdjointEigV2, tensor, name=name).outputs
    return values, vectors


def self_adjoint_eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """Return the rising eigenvalues of each Hermitian matrix."""
    return apply(SelfAdjointEigV2, tensor, compute_v=False, name=name)


old_names(Cholesky, CholeskyGrad, Svd, SelfAdjointEig, SelfAdjointEigV2)
