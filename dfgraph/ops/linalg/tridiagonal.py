"""Systems and products with matrices that have three diagonals.

The compact form of such a matrix has three rows: the diagonals above, on and below the main one.
The last entry of the first row and the first entry of the last are ignored.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.array import concat, matrix_transpose, stack, unstack, zeros_like
from dfgraph.ops.kit import (
    Array,
    Dims,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    convert_to_tensor,
    dims,
    name_scope,
    op,
    since_v2,
)
from dfgraph.ops.linalg.bands import matrix_diag_part
from dfgraph.ops.linalg.matrices import MatrixOp, matrix_dims, scipy_linalg
from dfgraph.ops.math import add, conj, reduce_sum


def _next(x: Tensor) -> Tensor:
    """Return the row after each row, with zeros after the last."""
    return concat([x[..., 1:, :], zeros_like(x[..., :1, :])], -2)


def _previous(x: Tensor) -> Tensor:
    return concat([zeros_like(x[..., :1, :]), x[..., :-1, :]], -2)


def _transposed(diagonals: Tensor) -> Tensor:
    above, main, below = unstack(diagonals[..., None], 3, -3)
    return stack([_next(below), main, _previous(above)], -3)[..., 0]


@op("TridiagonalSolve", inputs="diagonals:T rhs:T", outputs="output:T")
class TridiagonalSolve(MatrixOp):
    partial_pivoting: bool = True  # Rows are always exchanged, which changes only the rounding.
    perturb_singular: bool = since_v2(False)

    def shapes(self, diagonals: Dims, rhs: Dims) -> Dims:
        (batch, count, side), (rhs_batch, rows, _) = matrix_dims(diagonals), matrix_dims(rhs)
        dims.merge_dim(count, 3, "the number of diagonals")
        dims.merge_dim(side, rows, "the rows of the matrix and of the right-hand side")
        dims.merge(batch, rhs_batch)
        return rhs

    def compute(self, diagonals: Array, rhs: Array) -> Array:
        if self.perturb_singular:
            raise NotImplementedError("perturb_singular is not supported")
        if rhs.shape[-2] == 1 and not diagonals[..., 1, 0].all():  # SciPy would just divide.
            raise np.linalg.LinAlgError("singular")
        solve, result = scipy_linalg().solve_banded, np.empty_like(rhs)
        for index in np.ndindex(rhs.shape[:-2]) if rhs.size else ():
            above, main, below = diagonals[index]
            bands = np.stack([np.roll(above, 1), main, np.roll(below, -1)])
            result[index] = solve((1, 1), bands, rhs[index], check_finite=False)
        return result

    def grad(self, g: Tensor, out: Tensor, diagonals: Tensor, rhs: Tensor) -> list[Tensor]:
        slope, x = apply(TridiagonalSolve, conj(_transposed(diagonals)), g), conj(out)
        rows = [reduce_sum(slope * each, -1) for each in (_next(x), x, _previous(x))]
        return [-stack(rows, -2), slope]


def _compact(diagonals: Any, form: str) -> Tensor:
    if form == "compact":
        return convert_to_tensor(diagonals)
    if form == "matrix":
        matrix = convert_to_tensor(diagonals)
        diagonals = map(matrix_diag_part, (matrix[..., :-1, 1:], matrix, matrix[..., 1:, :-1]))
    elif form != "sequence":
        raise ValueError(f"diagonals_format must be compact, sequence or matrix, got {form!r}")
    above, main, below = convert_alike(*diagonals)
    zero = zeros_like(main[..., :1])
    if form == "matrix" or _is_shorter(above, main):
        above = concat([above, zero], -1)
    if form == "matrix" or _is_shorter(below, main):
        below = concat([zero, below], -1)
    return stack([above, main, below], -2)


def _is_shorter(x: Tensor, main: Tensor) -> bool:
    return bool(x.dims and main.dims and not dims.compatible(x.dims[-1:], main.dims[-1:]))


def tridiagonal_solve(
    diagonals: Any,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """Solve each system. `rhs` holds a matrix for each, or a vector.

    With `transpose_rhs` the result is transposed too, as in TensorFlow 1.15.
    """
    compact, known = convert_alike(_compact(diagonals, diagonals_format), rhs)
    is_vector = bool(compact.dims and known.dims and len(known.dims) < len(compact.dims))
    if is_vector:
        known = known[..., None]
    elif transpose_rhs:
        known = matrix_transpose(known)
    known = conj(known) if conjugate_rhs else known
    solution = apply(TridiagonalSolve, compact, known, partial_pivoting=partial_pivoting, name=name)
    if is_vector:
        return solution[..., 0]
    return matrix_transpose(solution) if transpose_rhs else solution


def tridiagonal_matmul(
    diagonals: Any, rhs: TensorLike, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """Return the product of each tridiagonal matrix and a matrix of `rhs`."""
    with name_scope(name, "TridiagonalMatMul", [rhs]) as name:
        compact, x = convert_alike(_compact(diagonals, diagonals_format), rhs)
        above, main, below = unstack(compact[..., None], 3, -3)
        return add(above * _next(x) + main * x, below * _previous(x), name)
