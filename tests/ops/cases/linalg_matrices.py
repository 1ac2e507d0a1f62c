import numpy as np

from tests.ops.cases.array_shapes import BAD, X
from tests.ops.harness import case, complexes, floats

SQUARES = floats(2, 3, 3, dtype=np.float64) + 4 * np.eye(3)
COMPLEX = complexes(3, 3, dtype=np.complex128) + 4 * np.eye(3)
RHS, COMPLEX_RHS = floats(2, 3, 2, dtype=np.float64), complexes(3, 2, dtype=np.complex128)
WIDE, TALL = floats(2, 3, 4, dtype=np.float64), floats(2, 3, 2, dtype=np.float64, seed=1)
ALIGNMENTS = ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT")


def positive(tf, x):
    return tf.matmul(x, x, adjoint_b=True)


def diagonals(tf, x):
    return [
        tf.matrix_diag(x),
        tf.matrix_diag_part(x),
        tf.matrix_set_diag(x, x[..., 0]),
        tf.trace(x),
    ]


def first_versions(tf, x):
    ops = tf.raw_ops
    part = ops.MatrixDiagPart(input=x)
    return [ops.MatrixDiag(diagonal=part), ops.MatrixSetDiag(input=x, diagonal=-part)]


def second_versions(tf, x):
    ops, k = tf.raw_ops, [-2, 2]
    part = ops.MatrixDiagPartV2(input=x, k=k, padding_value=7)
    spread = ops.MatrixDiagV2(diagonal=part, k=k, num_rows=3, num_cols=4, padding_value=9)
    return [part, spread, ops.MatrixSetDiagV2(input=x, diagonal=-part, k=k)]


def aligned(align):
    def build(tf, x):
        band = {"k": (-2, 2), "align": align}
        part = tf.linalg.diag_part(x, padding_value=7, **band)
        return [part, tf.linalg.diag(part, **band), tf.linalg.set_diag(x, -part, **band)]

    return build


def off_diagonal(tf, x):
    return [
        tf.linalg.diag(x, k=1),
        tf.linalg.diag(x, k=-1, num_cols=6),
        tf.linalg.diag_part(x, k=2),
    ]


def band_parts(tf, x):
    return [tf.matrix_band_part(x, *counts) for counts in ((0, -1), (-1, 0), (1, 2), (0, 0))]


def eyes(tf, n):
    return [tf.eye(2), tf.eye(n, 2, dtype=tf.int32), tf.eye(2, batch_shape=[n, 1], dtype=tf.bool)]


def inverses(tf, x):
    return [tf.matrix_inverse(x), tf.matrix_inverse(x, adjoint=True), tf.matrix_determinant(x)]


def solutions(tf, a, b):
    flags = (False, True)
    return [
        *(tf.matrix_solve(a, b, adjoint) for adjoint in flags),
        *(tf.matrix_triangular_solve(a, b, lower, adjoint) for lower in flags for adjoint in flags),
    ]


def least_squares(tf, a, b):
    return [tf.matrix_solve_ls(a, b), tf.matrix_solve_ls(a, b, 0.5)]


def with_cholesky(tf, x, b):
    factor = tf.cholesky(positive(tf, x))
    return [factor, tf.cholesky_solve(factor, b), tf.real(tf.linalg.logdet(positive(tf, x)))]


def cholesky_grad(tf, factor, g):
    return tf.raw_ops.CholeskyGrad(l=tf.matrix_band_part(factor, -1, 0), grad=g)


def magnitudes(factorize):
    """Vectors are fixed only up to sign, so only their magnitudes can be compared."""
    return lambda tf, x: [tf.abs(each) for each in factorize(tf, x)]


def by_svd(tf, x):
    s, u, v = tf.svd(x)
    return tf.matmul(v / tf.cast(s, x.dtype), u, adjoint_b=True)


def full_shapes(tf, x):
    return [tf.shape(each) for each in (*tf.svd(x, full_matrices=True), *tf.qr(x, True))]


CASES = [
    case("diagonals", diagonals, X),
    case("diagonals_v1", first_versions, X),
    case("diagonals_v2", second_versions, X),
    *(case(align, aligned(align), X) for align in ALIGNMENTS),
    case("off_diagonal", off_diagonal, X),
    case("diagonal_outside", lambda tf, x: tf.linalg.diag_part(x, k=4), X, raises="ValueError"),
    case("band_part", band_parts, X),
    case("eye", eyes, np.int32(3)),
    case("adjoint", lambda tf, z: tf.linalg.adjoint(z), COMPLEX_RHS),
    case("inverse", inverses, SQUARES),
    case("inverse_complex", inverses, COMPLEX),
    case("inverse_singular", lambda tf, x: tf.matrix_inverse(x), np.ones((2, 2)), raises=BAD),
    case("inverse_not_square", lambda tf, x: tf.matrix_inverse(x), X, raises="ValueError"),
    case("slogdet", lambda tf, x: tf.linalg.slogdet(-x), SQUARES),
    case("solve", solutions, SQUARES, RHS),
    case("solve_complex", solutions, COMPLEX, COMPLEX_RHS),
    case("solve_broadcast", lambda tf, a, b: tf.matrix_triangular_solve(a, b), SQUARES[0], RHS),
    case("least_squares_tall", least_squares, TALL, RHS),
    case("least_squares_wide", least_squares, WIDE, RHS),
    case(
        "least_squares_any_rank",
        lambda tf, a, b: tf.linalg.lstsq(a, b, fast=False),
        np.ones((3, 2)),
        RHS[0],
        grad=False,
    ),
    case("cholesky", with_cholesky, SQUARES, RHS),
    case("cholesky_complex", with_cholesky, COMPLEX, COMPLEX_RHS),
    case("cholesky_grad", cholesky_grad, SQUARES, SQUARES[::-1], grad=False),
    case("lu", lambda tf, x: tf.linalg.lu(x), floats(2, 4, 4), grad=False),
    case("qr_tall", lambda tf, x: tf.qr(x), TALL),
    case("qr_wide", lambda tf, x: tf.qr(x), WIDE),
    case("qr_complex", lambda tf, x: tf.qr(x), COMPLEX_RHS),
    case("svd_tall", magnitudes(lambda tf, x: tf.svd(x)), TALL),
    case("svd_wide", magnitudes(lambda tf, x: tf.svd(x)), WIDE),
    case("svd_complex", magnitudes(lambda tf, x: tf.svd(x)), COMPLEX_RHS),
    case("pinv_by_svd", by_svd, COMPLEX_RHS),
    case("singular_values", lambda tf, z: tf.svd(z, compute_uv=False), COMPLEX_RHS),
    case("full_matrices", full_shapes, TALL, grad=False),
    case("eigh", magnitudes(lambda tf, x: tf.self_adjoint_eig(x)), SQUARES),
    case("eigh_complex", magnitudes(lambda tf, x: tf.self_adjoint_eig(positive(tf, x))), COMPLEX),
    case("eigvalsh", lambda tf, x: tf.self_adjoint_eigvals(x), SQUARES),
    case(
        "tridiagonal_solve",
        lambda tf, x, y: tf.linalg.tridiagonal_solve(x, y, "matrix"),
        SQUARES,
        RHS,
    ),
    case("tridiagonal_matmul", lambda tf, x, y: tf.linalg.tridiagonal_matmul(x, y), SQUARES, RHS),
    case("expm", lambda tf, x: tf.linalg.expm(x * [[[1]], [[0.01]]]), SQUARES),
    case("sqrtm", lambda tf, x: tf.linalg.sqrtm(x), SQUARES),
    case("logm", lambda tf, z: tf.linalg.logm(z), COMPLEX, grad=False),
    case("pinv", lambda tf, x: tf.linalg.pinv(x), WIDE),
    case(
        "matrix_rank",
        lambda tf, x: tf.linalg.matrix_rank(x),
        np.stack([np.ones((3, 3)), SQUARES[0]]),
        grad=False,
    ),
]

RETIRED = """
    BatchCholesky BatchCholeskyGrad BatchMatrixBandPart BatchMatrixDeterminant BatchMatrixDiag
    BatchMatrixDiagPart BatchMatrixInverse BatchMatrixSetDiag BatchMatrixSolve BatchMatrixSolveLs
    BatchMatrixTriangularSolve BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd SelfAdjointEig
    MatrixExponential
"""
TESTED_IN = dict.fromkeys(RETIRED.split(), "ops/test_legacy_math.py")
