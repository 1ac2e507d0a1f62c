"""What the image, audio and quantized ops do beyond the recorded cases."""

import io

import numpy as np
import pytest
from PIL import Image

import dfgraph as tf
from dfgraph.ops.audio.features import audio_spectrogram, mfcc
from dfgraph_proto.limits import limits
from tests.ops.harness import floats, ints

PIXELS = ints(40, 50, 3, low=0, high=256, dtype=np.uint8)


def run(build):
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(build())


def file_of(format):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP"])
def test_refuses_an_image_past_the_tensor_limit(format, monkeypatch):
    with tf.Graph().as_default(), tf.Session() as session:
        contents = tf.placeholder(tf.string, [])
        image, feed = tf.image.decode_image(contents), {contents: file_of(format)}
        assert session.run(image, feed).shape[-3:] == PIXELS.shape
        monkeypatch.setattr(limits, "expanded_bytes", 5000)
        with pytest.raises(tf.errors.OpError, match="the image is too large"):
            session.run(image, feed)


def test_a_truncated_jpeg_is_recovered_only_on_request():
    data = file_of("JPEG")
    with pytest.raises(tf.errors.InvalidArgumentError, match="truncated"):
        run(lambda: tf.image.decode_jpeg(data[:-200]))
    part = run(lambda: tf.image.decode_jpeg(data[:-200], try_recover_truncated=True))
    np.testing.assert_array_equal(part[:8], run(lambda: tf.image.decode_jpeg(data))[:8])


def test_is_jpeg():
    assert run(lambda: [tf.image.is_jpeg(file_of(each)) for each in ("JPEG", "PNG")]) == [1, 0]


def test_random_jpeg_quality_keeps_type_and_shape():
    noisy = run(lambda: tf.image.random_jpeg_quality(PIXELS / np.float32(255), 10, 30))
    assert (noisy.dtype, noisy.shape) == (np.float32, PIXELS.shape)


@pytest.mark.parametrize(
    ("args", "named"),
    [((), {}), ((), {"align_corners": True}), ((), {"method": 2}), ((1, True), {})],
)
def test_resize_images_takes_a_separate_height_and_width(args, named):
    sizes = (4, 6), [(4, 6)]
    old, new = run(lambda: [tf.image.resize_images(PIXELS, *x, *args, **named) for x in sizes])
    np.testing.assert_array_equal(old, new)


def test_a_glimpse_is_filled_with_noise_from_the_images_range():
    image = floats(1, 2, 2, 1, low=5, high=6)
    glimpse = run(lambda: tf.image.extract_glimpse(image, [6, 6], [[0.0, 0.0]]))
    np.testing.assert_array_equal(glimpse[:, 2:4, 2:4], image)
    assert image.min() <= glimpse.min() <= glimpse.max() <= image.max()


def test_a_wav_file_that_is_cut_short_is_refused():
    data = run(lambda: tf.audio.encode_wav(floats(9, 1), 8000))
    with pytest.raises(tf.errors.InvalidArgumentError, match="too short for its 9 samples"):
        run(lambda: tf.audio.decode_wav(data[:-4]))


def test_the_retired_round_trip_op_passes_its_gradient_straight_through():
    x = tf.constant(floats(3))
    (gradient,) = tf.gradients(tf.raw_ops.QuantizeAndDequantize(input=x), x, -x)
    np.testing.assert_array_equal(tf.Session().run(gradient), -floats(3))


@pytest.mark.parametrize("range_given", [False, True])
def test_the_retired_round_trip_op_agrees_with_its_successor(range_given):
    arguments = {"input": floats(9), "input_min": -1.0, "input_max": 1.5, "num_bits": 4}
    arguments["range_given"] = range_given
    old = run(lambda: tf.raw_ops.QuantizeAndDequantize(**arguments))
    np.testing.assert_array_equal(old, run(lambda: tf.raw_ops.QuantizeAndDequantizeV2(**arguments)))


@pytest.mark.parametrize(("channels", "rate"), [(0, 8000), (1, 0), (40000, 8000), (2, 2**31 - 1)])
def test_audio_that_a_wav_header_cannot_describe_is_refused(channels, rate):
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot hold"):
        run(lambda: tf.audio.encode_wav(floats(2, channels), rate))


@pytest.mark.parametrize(
    ("count", "threshold", "cause"), [(-1, 0.5, "max_output_size"), (1, 1.5, "iou_threshold")]
)
def test_soft_suppression_checks_its_settings(count, threshold, cause):
    suppress = tf.image.non_max_suppression_with_scores
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{cause} must"):
        run(lambda: suppress([[0, 0, 1, 1]], [0.9], count, threshold, soft_nms_sigma=0.5))


def test_suppression_takes_tied_and_empty_boxes_once_and_in_order():
    """As TensorFlow 2.22 does. Release 1.15 gives [0, 1, 2, 0]."""
    chosen = run(lambda: tf.image.non_max_suppression(np.zeros([3, 4], np.float32), [0.5] * 3, 4))
    assert chosen.tolist() == [0, 1, 2]


def test_resizing_by_area_keeps_a_nan_in_its_own_pixel():
    image = floats(1, 6, 6, 1)
    image[0, 2, 2] = np.nan
    assert np.isnan(run(lambda: tf.image.resize_area(image, [3, 3]))).sum() == 1


def test_the_audio_functions_pass_their_settings_on():
    power = audio_spectrogram(tf.zeros([100, 2]), 32, 25, magnitude_squared=True)
    cepstra = mfcc(power, 8000, 3100, 300, 12, 9)
    assert (power.shape, cepstra.shape) == ([2, 3, 17], [2, 3, 9])
    assert power.op.get_attr("magnitude_squared")
    bands = "lower_frequency_limit", "upper_frequency_limit", "filterbank_channel_count"
    assert [cepstra.op.get_attr(name) for name in bands] == [300, 3100, 12]
