import numpy as np

from tests.ops.harness import case, complexes, floats, ints, strings

X = floats(2, 3, 4)
BAD = "InvalidArgumentError"


def hidden(tf, x):
    """Return `x` with nothing known of its shape, so that only the run can check it."""
    return tf.placeholder_with_default(x, None)


def measures(tf, x):
    return [tf.shape(x), tf.shape(x, out_type=tf.int64), tf.size(x), tf.rank(x)]


def sparse_measures(tf):
    return measures(tf, tf.SparseTensor([[0, 1]], [1.0], [3, 4]))


def gradient_axes(tf):
    pairs = [([2, 1, 4], [3, 1]), ([1, 3], [1, 3]), ([1], [1, 1]), ([], [2, 1]), ([0, 1], [1])]
    return [tf.raw_ops.BroadcastGradientArgs(s0=tf.constant(a, tf.int32), s1=b) for a, b in pairs]


def likes(tf, x):
    return [
        make(each, dtype)
        for make in (tf.zeros_like, tf.ones_like)
        for each in (x, hidden(tf, x))
        for dtype in (None, tf.bool)
    ]


CASES = [
    case("measures", lambda tf, x: measures(tf, x) + measures(tf, hidden(tf, x)), X),
    case("measures_of_string", lambda tf, s: measures(tf, hidden(tf, s[0])), strings("a")),
    case("measures_of_sparse", sparse_measures),
    case("shape_n", lambda tf, x, y: tf.shape_n([x, y]), X, floats()),
    case(
        "broadcast_shape", lambda tf, a: tf.broadcast_dynamic_shape(a, [4, 1, 1]), np.int32([1, 3])
    ),
    case("broadcast_gradient_args", gradient_axes),
    case("reshape", lambda tf, x: [tf.reshape(x, [-1, 8]), tf.reshape(x[0, 0, :1], [])], X),
    case("reshape_empty", lambda tf, x: tf.reshape(hidden(tf, x), [-1, 0]), floats(0, 3)),
    case("reshape_wrong", lambda tf, x: tf.reshape(x, [5, -1]), X, raises="ValueError"),
    case("reshape_negative", lambda tf, x, s: tf.reshape(x, s), X, [-2, 12], raises=BAD),
    case(
        "squeeze", lambda tf, x: [tf.squeeze(x), tf.squeeze(x, squeeze_dims=[-1])], floats(1, 2, 1)
    ),
    case("squeeze_wide", lambda tf, x: tf.squeeze(hidden(tf, x), 0), X, raises=BAD),
    case("expand_dims", lambda tf, x, i: [tf.expand_dims(x, dim=-1), tf.expand_dims(x, i)], X, 1),
    case("transpose", lambda tf, x: [tf.transpose(hidden(tf, x)), tf.transpose(x, [1, 0, 2])], X),
    case("transpose_conjugate", lambda tf, z: tf.transpose(z, conjugate=True), complexes(2, 3)),
    case("transpose_repeat", lambda tf, x, p: tf.transpose(x, p), X, [0, 1, 1], raises=BAD),
    case("matrix_transpose", lambda tf, x: [tf.matrix_transpose(y) for y in (x, hidden(tf, x))], X),
    case("invert_permutation", lambda tf, p: tf.invert_permutation(p), [2, 0, 1]),
    case("invert_repeat", lambda tf, p: tf.invert_permutation(p), [0, 0], raises=BAD),
    case("broadcast_to", lambda tf, x: tf.broadcast_to(x, [2, 3, 4]), floats(3, 1)),
    case(
        "broadcast_to_fewer", lambda tf, x, s: tf.broadcast_to(hidden(tf, x), s), X, [4], raises=BAD
    ),
    case(
        "fill",
        lambda tf, x, s: [tf.fill(s, x), tf.fill([2], "a"), tf.fill([], 1)],
        floats(),
        [2, 3],
    ),
    case(
        "zeros", lambda tf: [tf.zeros([2], t) for t in (tf.half, tf.string, tf.bool, tf.bfloat16)]
    ),
    case(
        "ones", lambda tf, n: [tf.ones([n, 2]), tf.ones(3, tf.int8), tf.ones([1001])], np.int32(2)
    ),
    case("likes", likes, ints(2, 3)),
    case("ones_like_op", lambda tf, z: tf.raw_ops.OnesLike(x=z), complexes(2), grad=False),
    case("zeros_like_strings", lambda tf, s: tf.zeros_like(hidden(tf, s)), strings("a", "b")),
    case(
        "range", lambda tf: [tf.range(4), tf.range(9, 2, -3), tf.range(0, 1, 0.1), tf.range(2, 2)]
    ),
    case("range_typed", lambda tf, n: [tf.range(n), tf.range(3, dtype=tf.float64)], np.int64(3)),
    case("range_backwards", lambda tf, n: tf.range(n), -1, raises=BAD),
    case("linspace", lambda tf: [tf.lin_space(1.0, 2.0, 1), tf.linspace(-1.0, 2.0, 7)]),
    case("linspace_op", lambda tf, n: tf.raw_ops.LinSpace(start=0.1, stop=0.7, num=n), 4),
    case(
        "one_hot", lambda tf, i: [tf.one_hot(i, 3, axis=a) for a in (-1, 0, 1)], [[0, -1], [2, 3]]
    ),
    case("one_hot_values", lambda tf, i: [tf.one_hot(i, 2, "y", "n"), tf.one_hot(i, 3, 5)], 1),
    case("one_hot_mixed", lambda tf: tf.one_hot([0], 2, 1.0, 0), raises="TypeError"),
]
