"""Pooling, to its second derivatives."""

import numpy as np

from tests.ops.cases.nn_conv import ONES, TWOS, differentiated, with_gradients
from tests.ops.harness import case, floats, ints


def distinct(*shape):
    """Return values far enough apart that a small step leaves each window's peak in place."""
    return floats(np.prod(shape)).argsort().reshape(shape).astype(np.float32) / 16


def twice(name, build, x):
    return differentiated(name, lambda tf, x: with_gradients(build)(tf, x)[1][0], x)


def with_argmax(include_batch):
    def build(tf, x):
        out = tf.nn.max_pool_with_argmax(
            x, [1, 3, 2, 1], TWOS, "SAME", include_batch_in_index=include_batch
        )
        return [out, tf.gradients(tf.sin(out.output), x)]

    return case(f"argmax_{include_batch}", build, IMAGES, grad=False)


IMAGES, VOLUMES, ROWS = distinct(2, 5, 4, 2), distinct(1, 3, 4, 4, 2), distinct(2, 7, 2)

CASES = [
    differentiated("max", lambda tf, x: tf.nn.max_pool(x, TWOS, TWOS, "SAME"), IMAGES),
    differentiated(
        "max_ties",
        lambda tf, x: tf.nn.max_pool(x, 3, ONES, "SAME"),
        ints(1, 4, 4, 2, low=0, high=2, dtype=np.float32),
        grad=False,
    ),
    case("max_of_ints", lambda tf, x: tf.nn.max_pool(x, 2, 1, "SAME"), ints(1, 3, 3, 2)),
    case(
        "max_over_channels",
        lambda tf, x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
        IMAGES,
        grad=False,
    ),
    case(
        "window_too_large",
        lambda tf, x: tf.nn.max_pool(x, 9, 1, "VALID"),
        IMAGES,
        raises="ValueError",
    ),
    twice("max_twice", lambda tf, x: tf.nn.max_pool2d(x, 3, 2, "SAME"), IMAGES),
    twice(
        "max_v2_twice",
        lambda tf, x: tf.raw_ops.MaxPoolV2(input=x, ksize=TWOS, strides=ONES, padding="VALID"),
        IMAGES,
    ),
    twice("max_3d_twice", lambda tf, x: tf.nn.max_pool3d(x, 2, [1, 2, 2], "SAME"), VOLUMES),
    twice("average_twice", lambda tf, x: tf.nn.avg_pool(x, 3, 2, "SAME"), IMAGES),
    twice("average_3d_twice", lambda tf, x: tf.nn.avg_pool3d(x, 2, 2, "SAME"), VOLUMES),
    case(
        "sequences",
        lambda tf, x: [tf.nn.max_pool1d(x, 3, 2, "SAME"), tf.nn.avg_pool_v2(x, 2, 1, "VALID")],
        ROWS,
    ),
    case("any_rank", lambda tf, x: tf.nn.pool(x, [3], "AVG", "SAME", strides=[2]), ROWS),
    case("dilated", lambda tf, x: tf.nn.pool(x, [2, 2], "MAX", "VALID", [2, 3]), IMAGES),
    case("argmax", lambda tf, x: tf.nn.max_pool_with_argmax(x, TWOS, ONES, "VALID"), IMAGES),
    with_argmax(False),
    with_argmax(True),
]
