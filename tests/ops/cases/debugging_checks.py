import numpy as np

from tests.ops.harness import case, floats

FAILS = {"raises": "InvalidArgumentError"}
# For each check: inputs that pass, and inputs that fail.
CHECKS = {
    "equal": (([1, 1], 1), ([1, 2], 1)),
    "none_equal": (([2, 3], 1), ([1, 2], 1)),
    "less": (([0, 1], 2), ([0, 2], 2)),
    "less_equal": (([0, 2], 2), ([0, 3], 2)),
    "greater": (([3, 4], 2), ([2, 4], 2)),
    "greater_equal": (([2, 4], 2), ([1, 4], 2)),
    "near": (([1.0], [1.0 + 1e-15]), ([1.0], [1.001])),
    "positive": (([1.0],), ([0.0],)),
    "negative": (([-1],), ([0],)),
    "non_positive": (([0],), ([1],)),
    "non_negative": (([0],), ([-1],)),
    "rank": (([5], np.int32(1)), ([5], np.int32(0))),
    "rank_at_least": (([5], np.int32(0)), ([5], np.int32(2))),
}


def check(name):
    return lambda tf, *inputs: getattr(tf.debugging, f"assert_{name}")(*inputs)


def finite(tf, x):
    second = tf.raw_ops.CheckNumericsV2(tensor=x, message="m")
    return tf.check_numerics(x, "m"), second, tf.verify_tensor_all_finite(x, "m")


def everywhere(tf, x):
    tf.log(x)
    return tf.add_check_numerics_ops()


def ordered(tf, x):
    return tf.is_non_decreasing(x), tf.is_strictly_increasing(x)


def python(tf, x):
    pair = tf.py_func(lambda a: (np.sort(a), "text"), [x], [x.dtype, tf.string])
    return pair, tf.py_func(np.sum, [x], x.dtype, stateful=False)


def python_error(error):
    def fail():
        raise error

    return lambda tf: tf.py_func(fail, [], tf.float32)


CASES = [
    *(case(name, check(name), *good, grad=False) for name, (good, _) in CHECKS.items()),
    *(case(f"not_{name}", check(name), *bad, **FAILS) for name, (_, bad) in CHECKS.items()),
    case("static_values", lambda tf: tf.assert_less(2, 1), **FAILS),
    case("static_rank", lambda tf: tf.assert_rank_in([1], [0, 2]), raises="ValueError"),
    case("type", lambda tf: tf.assert_type(tf.constant(1), tf.float32), raises="TypeError"),
    case("integer", lambda tf: tf.assert_integer(1.0), raises="TypeError"),
    case("scalar", lambda tf: tf.assert_scalar([1]), raises="ValueError"),
    case("iterable", lambda tf: tf.assert_proper_iterable("abc"), raises="TypeError"),
    case("floats", lambda tf, x: tf.ones([], tf.assert_same_float_dtype([x])), 1.0, grad=False),
    case("ordered", ordered, [[1, 2], [2, 3]]),
    case("finite", finite, floats(3)),
    case("nan", finite, [np.nan], **FAILS),
    case("infinite", everywhere, [0.0], **FAILS),
    case("print", lambda tf, x: tf.Print(x, [x], first_n=0), floats(2)),
    case("python", python, floats(4), grad=False),
    case("python_type", lambda tf: tf.py_func(lambda: 1.5, [], tf.float32), **FAILS),
    case("python_count", lambda tf: tf.py_func(lambda: [1.5, 2.5], [], tf.float64), **FAILS),
    case("python_value", python_error(ValueError), **FAILS),
    case("python_stop", python_error(StopIteration), raises="OutOfRangeError"),
    case("python_key", python_error(KeyError), raises="UnknownError"),
]

TESTED_IN = dict.fromkeys(["PrintV2", "Timestamp"], "ops/test_debugging.py")
