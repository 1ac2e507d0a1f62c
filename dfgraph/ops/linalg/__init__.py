"""Matrix algebra and tensor products. `__all__` is what `tf` has at its top level."""

from __future__ import annotations

from dfgraph.ops.linalg import tridiagonal  # noqa: F401
from dfgraph.ops.linalg.bands import (
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    trace,
)
from dfgraph.ops.linalg.contractions import cross, tensordot
from dfgraph.ops.linalg.einsum import einsum
from dfgraph.ops.linalg.factorizations import (
    cholesky,
    qr,
    self_adjoint_eig,
    self_adjoint_eigvals,
    svd,
)
from dfgraph.ops.linalg.functions import matrix_square_root
from dfgraph.ops.linalg.norms import norm
from dfgraph.ops.linalg.solvers import (
    cholesky_solve,
    matrix_determinant,
    matrix_inverse,
    matrix_solve,
    matrix_solve_ls,
    matrix_triangular_solve,
)

# The 0.x spellings.
batch_matrix_band_part = matrix_band_part
batch_matrix_determinant = matrix_determinant
batch_matrix_diag = matrix_diag
batch_matrix_diag_part = matrix_diag_part
batch_matrix_inverse = matrix_inverse
batch_matrix_set_diag = matrix_set_diag
batch_matrix_solve = matrix_solve
batch_matrix_solve_ls = matrix_solve_ls
batch_matrix_triangular_solve = matrix_triangular_solve
batch_cholesky = cholesky
batch_cholesky_solve = cholesky_solve
batch_self_adjoint_eig = self_adjoint_eig
batch_self_adjoint_eigvals = self_adjoint_eigvals
batch_svd = svd

__all__ = [
    "batch_cholesky",
    "batch_cholesky_solve",
    "batch_matrix_band_part",
    "batch_matrix_determinant",
    "batch_matrix_diag",
    "batch_matrix_diag_part",
    "batch_matrix_inverse",
    "batch_matrix_set_diag",
    "batch_matrix_solve",
    "batch_matrix_solve_ls",
    "batch_matrix_triangular_solve",
    "batch_self_adjoint_eig",
    "batch_self_adjoint_eigvals",
    "batch_svd",
    "cholesky",
    "cholesky_solve",
    "cross",
    "einsum",
    "eye",
    "matrix_band_part",
    "matrix_determinant",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_inverse",
    "matrix_set_diag",
    "matrix_solve",
    "matrix_solve_ls",
    "matrix_square_root",
    "matrix_triangular_solve",
    "norm",
    "qr",
    "self_adjoint_eig",
    "self_adjoint_eigvals",
    "svd",
    "tensordot",
    "trace",
]
