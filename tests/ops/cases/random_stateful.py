import numpy as np

from tests.ops.harness import Steps, case, floats, ints, strings

FLOATS = ("float16", "bfloat16", "float32", "float64")
SAMPLERS = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
INVALID = "InvalidArgumentError"


def runs(name, build, *inputs, **options):
    """A case that is run three times, to follow the stream from one run to the next."""
    return case(name, lambda *args: Steps([build(*args)] * 3), *inputs, grad=False, **options)


def sampled(op_type, dtype):
    def build(tf, shape):
        return getattr(tf.raw_ops, op_type)(shape=shape, dtype=dtype, seed=-3, seed2=2**40 + 5)

    tolerance = 0 if op_type == "RandomUniform" else 1e-12 if dtype == "float64" else 1e-5
    return runs(f"{op_type}_{dtype}", build, [11, 9], tolerance=tolerance)


def uniform_int(dtype, low, high):
    def build(tf):
        return tf.random_uniform([7], low, high, dtype, seed=4)

    return runs(f"uniform_{dtype}_{low}", build)


def with_graph_seed(tf):
    tf.set_random_seed(0)
    return [tf.random.uniform([3], seed=seed) for seed in (0, -1, 2**40)]


def unknown(tf, value):
    return tf.placeholder_with_default(value, None)


def refused(name, build, *inputs):
    """A case whose inputs have no static shapes, so that the kernel must find the fault."""

    def hidden(tf, *tensors):
        return build(tf, *(unknown(tf, each) for each in tensors))

    return case(name, hidden, *inputs, raises=INVALID)


CASES = [
    *(sampled(op_type, dtype) for op_type in SAMPLERS for dtype in FLOATS),
    *(uniform_int(dtype, -3, 9) for dtype in ("int32", "int64")),
    uniform_int("int32", -(2**31), 2**31 - 1),
    uniform_int("int64", -(2**63), 2**63 - 1),
    runs("graph_seed", with_graph_seed),
    runs("uniform", lambda tf, low: tf.random_uniform([2, 3], low, 5, seed=1), floats(3)),
    runs("normal", lambda tf: tf.random_normal([], 3, 2, seed=1)),
    runs("truncated", lambda tf: tf.truncated_normal([1500], 1, 0.5, seed=1)),
    runs("empty", lambda tf: [f([0, 2], seed=1) for f in (tf.random.normal, tf.truncated_normal)]),
    runs("empty_range", lambda tf: tf.random_uniform([0], 2, 2, tf.int32, seed=1)),
    runs("shuffle", lambda tf, x: tf.random_shuffle(x, seed=2), ints(10, 2)),
    runs("shuffle_strings", lambda tf, x: tf.random.shuffle(x, seed=2), strings(*"abcde")),
    runs("shuffle_one", lambda tf: [tf.random_shuffle(x, seed=2) for x in (1, "a", [[1, 2]], [])]),
    *(
        runs(f"multinomial_{t}", lambda tf, x: tf.multinomial(x, 5, 3), floats(3, 6, dtype=t))
        for t in ("float16", "float32", "float64")
    ),
    runs(
        "categorical_not_finite",
        lambda tf, x: tf.random.categorical(x, 9, tf.int32, seed=3),
        np.float32([[-np.inf, 1e4, np.nan, 1e4, np.inf], [-np.inf] * 5]),
    ),
    runs("categorical_none", lambda tf, x: tf.random.categorical(x, 0, seed=3), floats(2, 3)),
    case("no_maxval", lambda tf: tf.random_uniform([2], dtype=tf.int32), raises="ValueError"),
    case("logits_rank", lambda tf, x: tf.multinomial(x, 1), floats(3), raises="ValueError"),
    refused("negative_size", lambda tf, shape: tf.random_normal(shape), [2, -1]),
    refused("matrix_shape", lambda tf, shape: tf.random_normal(shape), [[2]]),
    refused("no_range", lambda tf, x: tf.random_uniform([2], x, x, tf.int64), 1),
    refused("no_classes", lambda tf, x: tf.multinomial(x, 1), floats(2, 0)),
    refused("negative_samples", lambda tf, n: tf.multinomial([[0.0]], n), np.int32(-1)),
]
