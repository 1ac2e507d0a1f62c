import numpy as np

from tests.ops.harness import case, floats, ints, strings

CASES = [
    case("constant_default_types", lambda tf: [tf.constant(v) for v in (1, 1.5, 2**40, 1j, "é")]),
    case("constant_filled", lambda tf: tf.constant(7, shape=[2, 2])),
    case("constant_half", lambda tf: [tf.constant(v, tf.float16) for v in (0.5, [1, -2])]),
    case("constant_bfloat16", lambda tf: [tf.constant(v, tf.bfloat16) for v in (0.5, [1, -2])]),
    case("constant_empty", lambda tf: tf.constant(np.zeros((0, 3), np.int8))),
    case("constant_float_as_int", lambda tf: tf.constant(1.5, tf.int32), raises="TypeError"),
    case("identity", lambda tf, x, s: [tf.identity(x), tf.identity(s)], floats(2), strings("a\0")),
    case("identity_n", lambda tf, x, i: tf.identity_n([x, i]), floats(2), ints(3)),
    case("snapshot", lambda tf, x: tf.raw_ops.Snapshot(input=x), floats(2)),
    case("stop_gradient", lambda tf, x: tf.stop_gradient(x), floats(2), grad=False),
    case("prevent_gradient", lambda tf, x: tf.raw_ops.PreventGradient(input=x), ints(2)),
    case("with_default", lambda tf, x: tf.placeholder_with_default(x, [None]), floats(2)),
    case("unfed", lambda tf: tf.placeholder(tf.int32) * 2, raises="InvalidArgumentError"),
    case("ensure_shape", lambda tf, x: tf.ensure_shape(x, [None, 3]), floats(2, 3)),
    case("ensure_wrong_shape", lambda tf, x: tf.ensure_shape(x, [3]), ints(2), raises="ValueError"),
    case("tuple", lambda tf, x: [tf.tuple([x, None, -x]), tf.group(x, tf.no_op())], floats(2)),
]
