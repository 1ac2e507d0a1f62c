"""Functions of whole matrices: exponential, logarithm, square root, pseudo-inverse and rank."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from dfgraph.core.dtypes import COMPLEX
from dfgraph.ops.array import measuring
from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import reshape
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.flow.looping import while_loop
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
from dfgraph.ops.linalg.bands import eye_like, matrix_diag_part
from dfgraph.ops.linalg.factorizations import cholesky, svd
from dfgraph.ops.linalg.matrices import MatrixOp, adjoint, each_matrix, scipy_linalg, square_dims
from dfgraph.ops.linalg.norms import norm
from dfgraph.ops.linalg.solvers import matrix_solve
from dfgraph.ops.math.arithmetic import abs, ceil, maximum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import real
from dfgraph.ops.math.exponential import log
from dfgraph.ops.math.logic import is_finite
from dfgraph.ops.math.products import matmul
from dfgraph.ops.math.reductions import reduce_any, reduce_max, reduce_sum
from dfgraph.ops.naming import named

_PADE = (1, 56, 1512, 25200, 277200, 1995840, 8648640, 17297280)
"""The numerator of the exponential's approximant of degree 7, highest power first."""


@op("MatrixExponential", inputs="input:T", outputs="output:T")
class MatrixExponential(MatrixOp):
    """TensorFlow has retired this op type, so `expm` builds none."""

    def compute(self, input: Array) -> Any:
        return scipy_linalg().expm(input)


@op("MatrixSquareRoot", inputs="input:T", outputs="output:T")
class MatrixSquareRoot(MatrixOp):
    def compute(self, input: Array) -> Array:
        def root(matrix: Array) -> Any:
            found = scipy_linalg().sqrtm(matrix)
            return found if self.T.is_complex else np.where(found.imag.any(), np.nan, found.real)

        return each_matrix(root, input)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        # A function of the blocks `[[x, g], [0, x]]` has its derivative along `g` at the top right.
        x, shape = adjoint(input), measuring.shape(input)
        blocks = concat([concat([x, g], -1), concat([zeros_like(x), x], -1)], -2)
        return [reshape(matrix_square_root(blocks)[..., : shape[-1], shape[-1] :], shape)]


@op("MatrixLogarithm", inputs="input:T", outputs="output:T")
class MatrixLogarithm(MatrixOp):
    T: DType = one_of(COMPLEX)

    def compute(self, input: Array) -> Array:
        def logarithm(x: Array) -> Array:
            # In complex numbers, rounding puts negative eigenvalues on both sides of the cut.
            wide = x.astype(np.complex128)
            return np.asarray(scipy_linalg().logm(wide if wide.imag.any() else wide.real))

        return each_matrix(logarithm, input)


def expm(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the exponential of each square matrix."""
    with name_scope(name, "matrix_exponential", [input]):
        x = convert_to_tensor(input, name="input")
        square_dims(x.dims)
        # Halve each matrix until a Padé approximant is exact for it, then square as often.
        size = apply("StopGradient", norm(abs(x), 1, (-2, -1), keepdims=True))
        halvings = where_v2(is_finite(size), maximum(ceil(log(2 * size) / np.log(2)), 0), 0)
        small, unit = x * cast(0.5**halvings, x.dtype), eye_like(x)
        above, below = (
            reduce(lambda total, c: total @ each + c * unit, _PADE[1:], unit)
            for each in (small, -small)
        )

        def square_again(left: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
            return left - 1, where_v2(left > 0, power @ power, power)

        start = halvings, matrix_solve(below, above)
        result: Tensor = while_loop(lambda left, _: reduce_any(left > 0), square_again, start)[1]
        return named(result, "Reshape_1")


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
