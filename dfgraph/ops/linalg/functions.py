"""Functions of whole matrices: exponential, logarithm, square root, pseudo-inverse and rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.dtypes import COMPLEX
from dfgraph.ops.array import measuring
from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import reshape
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.kit import (
    Array,
    DType,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.linalg.bands import matrix_diag_part
from dfgraph.ops.linalg.factorizations import cholesky, svd
from dfgraph.ops.linalg.matrices import MatrixOp, adjoint, each_matrix, scipy_linalg
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import real
from dfgraph.ops.math.exponential import log
from dfgraph.ops.math.products import matmul
from dfgraph.ops.math.reductions import reduce_max, reduce_sum


@op("MatrixExponential", inputs="input:T", outputs="output:T")
class MatrixExponential(MatrixOp):
    def compute(self, input: Array) -> Any:
        return scipy_linalg().expm(input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [_slope(MatrixExponential, input, g)]


@op("MatrixSquareRoot", inputs="input:T", outputs="output:T")
class MatrixSquareRoot(MatrixOp):
    def compute(self, input: Array) -> Array:
        def root(matrix: Array) -> Any:
            found = scipy_linalg().sqrtm(matrix)
            return found if self.T.is_complex else np.where(found.imag.any(), np.nan, found.real)

        return each_matrix(root, input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [_slope(MatrixSquareRoot, input, g)]


@op("MatrixLogarithm", inputs="input:T", outputs="output:T")
class MatrixLogarithm(MatrixOp):
    T: DType = one_of(COMPLEX)

    def compute(self, input: Array) -> Array:
        return each_matrix(lambda x: scipy_linalg().logm(x.astype(np.complex128)), input)


def _slope(function: type[MatrixOp], x: Tensor, g: Tensor) -> Tensor:
    """A function of the blocks `[[x, g], [0, x]]` has its derivative along `g` at the top right."""
    flipped, side = adjoint(x), measuring.shape(x)[-1]
    blocks = concat([concat([flipped, g], -1), concat([zeros_like(x), flipped], -1)], -2)
    return reshape(apply(function, blocks)[..., :side, side:], measuring.shape(x))


def expm(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the exponential of each square matrix."""
    return apply(MatrixExponential, input, name=name)


def logm(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the principal logarithm of each square, complex matrix."""
    return apply(MatrixLogarithm, input, name=name)


def matrix_square_root(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the principal square root of each matrix, or NaN if a real one has none."""
    return apply(MatrixSquareRoot, input, name=name)


def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Return the logarithm of the determinant of each positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * reduce_sum(log(real(matrix_diag_part(cholesky(matrix)))), -1)


def _rounding_error(a: Tensor) -> Tensor:
    """Return the fraction of the largest singular value below which others are noise."""
    dtype = a.dtype.real_dtype
    return cast(reduce_max(measuring.shape(a)[-2:]), dtype) * float(np.finfo(dtype.numpy).eps)


def matrix_rank(
    a: TensorLike, tol: TensorLike = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return how many singular values of each matrix exceed `tol`. `a` is always checked."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a = convert_to_tensor(a, name="a", preferred_dtype=dtypes.float32)
        s = svd(a, compute_uv=False)
        tol = _rounding_error(a) * s[..., :1] if tol is None else tol
        return reduce_sum(cast(s > tol, dtypes.int32), -1)


def pinv(
    a: TensorLike, rcond: TensorLike = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """Return the pseudo-inverse, without singular values under `rcond` times the largest."""
    with name_scope(name, "pinv", [a, rcond]):
        a = convert_to_tensor(a, name="a")
        s, u, v = svd(a)
        rcond = 10 * _rounding_error(a) if rcond is None else convert_to_tensor(rcond, s.dtype)
        kept = where_v2(s > rcond[..., None] * s[..., :1], s, np.inf)
        return matmul(v * cast(1 / kept, a.dtype)[..., None, :], u, adjoint_b=True)
