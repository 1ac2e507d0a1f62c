"""Summaries are compared byte for byte, so histogram inputs have sums that are exact."""

import numpy as np

from tests.ops.harness import case, floats, ints, strings

INVALID = "InvalidArgumentError"


def histogram(tf, x):
    return tf.summary.histogram("h", x)


def tags_in_scopes(tf, x):
    with tf.name_scope("outer"):
        names = ["a b", "a b", "/x/y", "c/", "p(1):-.", None]
        summaries = [tf.summary.scalar(name, x) for name in names[:-1]]
        summaries.append(tf.summary.scalar("loss", x, family="my family"))
        summaries.append(tf.summary.histogram(names[-1], x))
        summaries.append(tf.summary.histogram("weights", x, family="layer"))
        summaries.append(tf.summary.merge(summaries[:2], name="two of them"))
        summaries.append(tf.summary.merge_all())
    return summaries, tf.constant([summary.name for summary in summaries])


def collections(tf, x):
    with tf.name_scope("train"):
        tf.summary.scalar("a", x)
    tf.summary.scalar("b", x)
    tf.summary.scalar("c", x, collections=["other"])
    tf.summary.merge([tf.summary.scalar("d", x, collections=[])], collections=["other"])
    assert tf.summary.merge_all("nothing") is None
    return tf.summary.merge_all(), tf.summary.merge_all("other"), tf.summary.merge_all(scope="tr")


def merged_twice(tf, x):
    return tf.summary.merge([tf.summary.scalar("a", x)] * 2)


def scalars(tf, tags, values):
    return tf.raw_ops.ScalarSummary(tags=tags, values=values)


CASES = [
    *(
        case(
            f"scalar_{dtype}", lambda tf, x: tf.summary.scalar("s", x), np.array(3.7).astype(dtype)
        )
        for dtype in ("float16", "float32", "float64", "int8", "uint8", "int32", "int64")
    ),
    case("scalar_zero", lambda tf: tf.summary.scalar("s", 0)),
    case("scalar_overflow", lambda tf, x: tf.summary.scalar("s", x), -1e300),
    case("scalar_of_vector", lambda tf, x: tf.summary.scalar("s", x), floats(2), raises=INVALID),
    case("scalar_of_bool", lambda tf: tf.summary.scalar("s", True), raises="TypeError"),
    case("scalar_many", scalars, strings("a", "é", "c d"), floats(3)),
    case("scalar_none", scalars, strings(), floats(0)),
    *(
        case(f"histogram_{dtype}", histogram, (ints(5, 40, low=-999, high=999) / 8).astype(dtype))
        for dtype in ("float16", "float32", "float64", "int8", "int32", "int64")
    ),
    case("histogram_bfloat16", lambda tf: histogram(tf, tf.constant([1.5, -2, 0], tf.bfloat16))),
    *(
        case(f"histogram_of_{value}", histogram, value)
        for value in (0.0, 1e-12, -1e-12, 1e-12 * 1.1, 1e-30, 9e19, 1e30, -1e30, 1e300)
    ),
    *(
        case(f"histogram_float32_near_limit_{power}", histogram, np.float32(1e-12 * 1.1**power))
        for power in range(290, 296)
    ),
    case("histogram_many_blocks", histogram, ints(20_000).astype(np.float32)),
    case("histogram_empty", histogram, floats(0, 3)),
    case("histogram_nan", histogram, [1, np.nan], raises=INVALID),
    case("histogram_infinity", histogram, [1, -np.inf], raises=INVALID),
    case(
        "histogram_two_tags",
        lambda tf, x: tf.raw_ops.HistogramSummary(tag=["a", "b"], values=x),
        floats(2),
        raises=INVALID,
    ),
    case("tags_in_scopes", tags_in_scopes, floats()),
    case("collections", collections, floats()),
    case("merge_matrix", lambda tf: tf.summary.merge([[[b"\n\x03\n\x01a"], [b""]], b"\n\0\n\0"])),
    case("merge_duplicate_tag", merged_twice, floats(), raises=INVALID),
    case("merge_garbage", lambda tf, x: tf.summary.merge([x]), strings("zz"), raises=INVALID),
    case("merge_nothing", lambda tf: tf.summary.merge([]), raises="ValueError"),
]
