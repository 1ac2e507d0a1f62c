import numpy as np

from tests.ops.harness import case, floats, ints, strings


def everything(tf, x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False).unstack(x)
    array = array.write(3, x[0])
    return array.stack(), array.read(1), array.gather([2, 0, 2]), array.size()


def split_and_concat(tf, x):
    array = tf.TensorArray(x.dtype, 3, infer_shape=False, clear_after_read=False)
    array = array.split(x, [1, 0, 3])
    return array.concat(), array.read(2)


def gradients(tf, x):
    array = tf.TensorArray(x.dtype, 3, clear_after_read=False).scatter([2, 0, 1], x)
    y = array.read(0) * array.read(0) * array.read(1)
    return tf.gradients(y, x), tf.gradients(array.stack() ** 3, x)


def gradient_with_shape(tf, x):
    array = tf.TensorArray(x.dtype, 3, element_shape=[2]).unstack(x)
    handle, flow = tf.raw_ops.TensorArrayGradWithShape(
        handle=array.handle, flow_in=array.flow, shape_to_prepend=[4], source="mine"
    )
    return tf.TensorArray(x.dtype, handle=handle, flow=flow).read(1)


def failing(name, use, raises="InvalidArgumentError"):
    return case(name, lambda tf: use(tf, tf.TensorArray(tf.float32, 2)), raises=raises)


def read_twice(tf, array):
    array = array.write(0, 1.0)
    return array.read(0), array.read(tf.placeholder_with_default(0, []))


def uneven(tf, array):
    return array.write(0, tf.placeholder_with_default([1.0], None)).write(1, [1.0, 2.0]).flow


CASES = [
    case("floats", everything, floats(3, 2)),
    case("ints", everything, ints(3)),
    case("strings", everything, strings("a", "", "bc")),
    case("split", split_and_concat, floats(4, 2)),
    case("gradients", gradients, floats(3, 2), grad=False),
    case("close", lambda tf: tf.TensorArray(tf.int32, 1).close()),
    case("gradient_with_shape", gradient_with_shape, floats(3, 2), grad=False),
    case("unset", lambda tf, x: tf.TensorArray(x.dtype, 3).write(1, x).stack(), floats(2)),
    case(
        "empty",
        lambda tf, x: tf.TensorArray(x.dtype, 0).unstack(x).stack(),
        np.zeros((0, 2), np.float32),
        grad=False,
    ),
    failing("write_twice", lambda tf, a: a.write(0, 1.0).write(0, 2.0).flow),
    failing("write_outside", lambda tf, a: a.write(2, 1.0).flow),
    failing("read_outside", lambda tf, a: a.write(0, 1.0).read(-1)),
    failing("read_unknown", lambda tf, a: a.read(0)),
    failing("wrong_type", lambda tf, a: a.write(0, tf.constant(1)).flow),
    failing(
        "wrong_lengths",
        lambda tf, a: a.split(tf.placeholder_with_default([1.0], None), [1, 2]).flow,
    ),
    failing("static_shapes", lambda tf, a: a.write(0, 1.0).write(1, [1.0]).flow, "ValueError"),
    failing("empty_unknown", lambda tf, a: a.gather(np.int32([])), "UnimplementedError"),
    failing("read_twice", read_twice),
    failing("uneven", uneven),
]

# TensorFlow no longer runs the first two generations.
VERBS = ["", "Close", "Concat", "Gather", "Grad", "Read", "Scatter", "Size", "Split", "Write"]
OLDER = ["Pack", "Unpack", *VERBS, *(f"{verb}V2" for verb in VERBS)]
TESTED_IN = {f"TensorArray{suffix}": "ops/test_lists.py" for suffix in OLDER}
TESTED_IN |= dict.fromkeys(["TensorArrayClose", "TensorArrayCloseV2"], "ops/test_closing.py")
