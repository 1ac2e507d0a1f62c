import numpy as np

from tests.ops.cases.array_shapes import BAD, X, hidden
from tests.ops.harness import case, complexes, floats, ints

A, B = floats(2, 3), floats(3, 4)
EQUATIONS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "bij,bkj->kbi": [(2, 3, 4), (2, 5, 4)],
    "ij,kj": [(2, 3), (4, 3)],
    "i,j->ij": [(2,), (3,)],
    "i,i->": [(3,), (3,)],
    "ab,cd->da": [(2, 3), (4, 2)],
    "iij,jk->ik": [(2, 2, 3), (3, 2)],
    "ii->": [(3, 3)],
    "ijk->ki": [(2, 3, 4)],
    "...ij,...jk->...ik": [(2, 1, 2, 3), (3, 3, 2)],
    "i...j,jk->k...i": [(2, 3, 4), (4, 2)],
    "ij,jk,kl->li": [(2, 3), (3, 4), (4, 2)],
}


def einsum(equation):
    return lambda tf, *inputs: tf.einsum(equation, *inputs)


def flipped(tf, a, b):
    return [
        tf.matmul(a, b),
        tf.matmul(b, a, transpose_a=True, transpose_b=True),
        tf.matmul(a, a, adjoint_a=True),
        tf.matmul(a, a, adjoint_b=True),
    ]


def mixed_types(tf, a, b):
    return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=tf.int32)


def tensordots(tf, x, y):
    return [tf.tensordot(x, y, axes) for axes in (0, 2, [[-1], [1]], [1, 0], [[2, 1], [1, 0]])]


def vector_norms(tf, x):
    orders = ("euclidean", 1, 3, np.inf)
    return [tf.norm(x), *(tf.norm(x, ord, 1) for ord in orders), *tf.linalg.normalize(x, axis=-1)]


def matrix_norms(tf, x):
    return [tf.norm(x, ord, (2, 0), keepdims=ord == 1) for ord in ("fro", 1, 2, np.inf)]


CASES = [
    case("matmul", flipped, A, B),
    case("matmul_complex", flipped, complexes(2, 3), complexes(3, 4)),
    case("matmul_integer", lambda tf, a, b: a @ b, ints(2, 3), ints(3, 2)),
    case("matmul_batches", flipped, complexes(2, 1, 2, 3), complexes(3, 3, 4)),
    case("matmul_shared", lambda tf, x, b: tf.matmul(x, b, transpose_b=True), X, B),
    case("matmul_mismatch", lambda tf, a: tf.matmul(a, a), A, raises="ValueError"),
    case("batch_matmul", lambda tf, x: tf.raw_ops.BatchMatMul(x=x, y=x, adj_y=True), X),
    case("batch_matmul_v3", mixed_types, ints(2, 2, 3), ints(2, 3, 1)),
    case(
        "batch_matmul_v3_float",
        lambda tf, a, b: tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype),
        A,
        B,
    ),
    case("sparse_matmul", lambda tf, a: tf.sparse_matmul(a, a, True, a_is_sparse=True), A),
    case("matvec", lambda tf, x, v: tf.linalg.matvec(x, v, transpose_a=True), X, A),
    case("cross", lambda tf, a, b: tf.cross(a, b), A, floats(2, 3, seed=1)),
    *(
        case(equation, einsum(equation), *(floats(*s, seed=n) for n, s in enumerate(shapes)))
        for equation, shapes in EQUATIONS.items()
    ),
    case("einsum_complex", einsum("ij,jk->ki"), complexes(2, 3), complexes(3, 2)),
    case("einsum_diagonal", lambda tf, a: tf.raw_ops.Einsum(inputs=[a], equation="ij->iji"), A),
    case("einsum_mismatch", einsum("ij,jk->ik"), A, A, raises="ValueError"),
    case(
        "einsum_mismatch_in_run",
        lambda tf, a: tf.einsum("ij,jk->ik", hidden(tf, a), a),
        A,
        raises=BAD,
    ),
    case("tensordot", tensordots, X, B),
    case("tensordot_hidden", lambda tf, x, y: tf.tensordot(hidden(tf, x), y, [[1], [0]]), X, B),
    case("vector_norms", vector_norms, X),
    case("matrix_norms", matrix_norms, X),
    case("norm_complex", lambda tf, z: tf.norm(z, axis=0), complexes(2, 3)),
    case("norm_unknown_order", lambda tf, x: tf.norm(x, "fro", 0), X, raises="ValueError"),
]
