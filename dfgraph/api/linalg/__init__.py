"""`tf.linalg`: matrix algebra."""

from __future__ import annotations

from dfgraph.api.importing import declare_namespace
from dfgraph.api.linalg.circulant import (
    LinearOperatorCirculant,
    LinearOperatorCirculant2D,
    LinearOperatorCirculant3D,
)
from dfgraph.api.linalg.combined import (
    LinearOperatorAdjoint,
    LinearOperatorBlockDiag,
    LinearOperatorComposition,
    LinearOperatorInversion,
    LinearOperatorKronecker,
    LinearOperatorLowRankUpdate,
)
from dfgraph.api.linalg.operator import LinearOperator
from dfgraph.api.linalg.structured import (
    LinearOperatorDiag,
    LinearOperatorFullMatrix,
    LinearOperatorHouseholder,
    LinearOperatorIdentity,
    LinearOperatorLowerTriangular,
    LinearOperatorScaledIdentity,
    LinearOperatorToeplitz,
    LinearOperatorZeros,
)
from dfgraph.api.toplevel.clipping import global_norm
from dfgraph.ops.array.diagonals import diag as tensor_diag
from dfgraph.ops.array.diagonals import diag_part as tensor_diag_part
from dfgraph.ops.array.reshaping import matrix_transpose
from dfgraph.ops.array.reshaping import matrix_transpose as transpose
from dfgraph.ops.linalg.bands import eye, trace
from dfgraph.ops.linalg.bands import matrix_band_part as band_part
from dfgraph.ops.linalg.bands import matrix_diag as diag
from dfgraph.ops.linalg.bands import matrix_diag_part as diag_part
from dfgraph.ops.linalg.bands import matrix_set_diag as set_diag
from dfgraph.ops.linalg.contractions import cross, matvec, tensordot
from dfgraph.ops.linalg.einsum import einsum
from dfgraph.ops.linalg.factorizations import cholesky, lu, qr, svd
from dfgraph.ops.linalg.factorizations import self_adjoint_eig as eigh
from dfgraph.ops.linalg.factorizations import self_adjoint_eigvals as eigvalsh
from dfgraph.ops.linalg.functions import expm, logdet, logm, matrix_rank, pinv
from dfgraph.ops.linalg.functions import matrix_square_root as sqrtm
from dfgraph.ops.linalg.matrices import adjoint
from dfgraph.ops.linalg.norms import norm, normalize
from dfgraph.ops.linalg.solvers import cholesky_solve, slogdet
from dfgraph.ops.linalg.solvers import matrix_determinant as det
from dfgraph.ops.linalg.solvers import matrix_inverse as inv
from dfgraph.ops.linalg.solvers import matrix_solve as solve
from dfgraph.ops.linalg.solvers import matrix_solve_ls as lstsq
from dfgraph.ops.linalg.solvers import matrix_triangular_solve as triangular_solve
from dfgraph.ops.linalg.tridiagonal import tridiagonal_matmul, tridiagonal_solve
from dfgraph.ops.math.products import matmul
from dfgraph.ops.nn.normalization import l2_normalize

__all__ = [
    "LinearOperator",
    "LinearOperatorAdjoint",
    "LinearOperatorBlockDiag",
    "LinearOperatorCirculant",
    "LinearOperatorCirculant2D",
    "LinearOperatorCirculant3D",
    "LinearOperatorComposition",
    "LinearOperatorDiag",
    "LinearOperatorFullMatrix",
    "LinearOperatorHouseholder",
    "LinearOperatorIdentity",
    "LinearOperatorInversion",
    "LinearOperatorKronecker",
    "LinearOperatorLowRankUpdate",
    "LinearOperatorLowerTriangular",
    "LinearOperatorScaledIdentity",
    "LinearOperatorToeplitz",
    "LinearOperatorZeros",
    "adjoint",
    "band_part",
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eigh",
    "eigvalsh",
    "einsum",
    "expm",
    "eye",
    "global_norm",
    "inv",
    "l2_normalize",
    "logdet",
    "logm",
    "lstsq",
    "lu",
    "matmul",
    "matrix_rank",
    "matrix_transpose",
    "matvec",
    "norm",
    "normalize",
    "pinv",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "sqrtm",
    "svd",
    "tensor_diag",
    "tensor_diag_part",
    "tensordot",
    "trace",
    "transpose",
    "triangular_solve",
    "tridiagonal_matmul",
    "tridiagonal_solve",
]

declare_namespace(__name__)
