"""Sound and tensors are compared byte for byte. PNG encoders differ, so images are tested apart."""

import numpy as np

from tests.ops.harness import case, floats, ints, strings

INVALID = "InvalidArgumentError"
TESTED_IN = dict.fromkeys(("ImageSummary", "AudioSummary"), "writer/test_summary_ops.py")


def audio(rate=8000.0, **options):
    return lambda tf, x: tf.summary.audio("a", x, rate, **options)


def image(**options):
    return lambda tf, x: tf.summary.image("i", x, **options)


def tensor(tf, x):
    return tf.summary.tensor_summary("t", x)


def described(tf, x):
    metadata = tf.SummaryMetadata(plugin_data={"plugin_name": "mine", "content": b"\1"})
    with tf.name_scope("outer"):
        return tf.summary.tensor_summary("a b", x, "about", None, metadata, "family", "shown")


CASES = [
    case("audio_mono", audio(), floats(4, 9)),
    case("audio_one_stereo_clip", audio(100.6, max_outputs=1, family="f"), floats(2, 3, 2)),
    case("audio_rounding", audio(), np.float32([[0.5, 1.5, 2.5, -0.5, 32768, -32768]]) / 32768),
    case("audio_no_frames", audio(), floats(1, 0)),
    case("audio_no_clips", audio(), floats(0, 4)),
    case("audio_vector", audio(), floats(4), raises=INVALID),
    case("audio_zero_rate", audio(0.0), floats(1, 4), raises=INVALID),
    case("audio_no_outputs", audio(max_outputs=0), floats(1, 4), raises="ValueError"),
    case("image_two_channels", image(), floats(1, 2, 2, 2), raises=INVALID),
    case("image_matrix", image(), floats(2, 2), raises=INVALID),
    case("image_no_rows", image(), floats(1, 0, 2, 1), raises=INVALID),
    case("image_of_int32", image(), ints(1, 2, 2, 1), raises="TypeError"),
    case("image_no_outputs", image(max_outputs=0), floats(1, 2, 2, 1), raises="ValueError"),
    case("tensor_scalar", tensor, floats()),
    case("tensor_matrix", tensor, ints(2, 3, dtype=np.int64)),
    case("tensor_of_bool", tensor, [True]),
    case("tensor_empty", tensor, floats(0, 2)),
    case("tensor_described", described, floats(2)),
    case("tensor_old", lambda tf, x: tf.raw_ops.TensorSummary(tensor=x, name="old"), ints(2)),
    case("text_scalar", lambda tf: tf.summary.text("t", tf.constant("**é**"))),
    case("text_table", lambda tf, x: tf.summary.text("t", x), strings(*"abcd").reshape(2, 2)),
    case("text_of_numbers", lambda tf, x: tf.summary.text("t", x), ints(2), raises="ValueError"),
]
