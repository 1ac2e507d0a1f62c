"""Kernels take other routes for many elements. Each is checked against a plain definition."""

import io
import itertools

import numpy as np
import pytest
import re2
from PIL import Image

import dfgraph as tf

rng = np.random.default_rng(0)


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


@pytest.mark.parametrize("row", [(), (3,), (256,)])
@pytest.mark.parametrize(("kind", "combine"), [("sum", np.add), ("max", np.maximum)])
def test_segments_combine_their_rows_in_order(row, kind, combine):
    data, ids = rng.random((6000, *row), np.float32), rng.integers(-1, 500, 6000)
    expected = np.zeros((501, *row), np.float32)
    combine.at(expected, ids, data)
    found = run(getattr(tf, f"unsorted_segment_{kind}")(data, ids, 500))
    np.testing.assert_array_equal(found, expected[:500])


@pytest.mark.parametrize("rows", [(), (40,)])
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 1])
def test_select_takes_whole_rows(rows, share):
    condition, (t, e) = rng.random(rows) < share, rng.random((2, 40, 500))
    np.testing.assert_array_equal(run(tf.where(condition, t, e)), np.where(condition, t.T, e.T).T)


@pytest.mark.parametrize("density", [0.02, 0.3])
def test_suppression_is_greedy_across_its_blocks(density):
    overlaps, scores = rng.random((900, 900), np.float32), rng.random(900, np.float32)
    expected = []
    for box in np.argsort(-scores):
        if not (overlaps[box, expected] > 1 - density).any():
            expected.append(box)
    found = tf.image.non_max_suppression_overlaps(overlaps, scores, 100, 1 - density)
    assert run(found).tolist() == expected[:100]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 2, 7, 8])
def test_many_rows_are_searched_at_once(side, length):
    rows, values = np.sort(rng.integers(9, size=(99, length))), rng.integers(-1, 10, (99, 5))
    expected = [row.searchsorted(each, side) for row, each in zip(rows, values, strict=True)]
    np.testing.assert_array_equal(run(tf.searchsorted(rows, values, side)), expected)


def test_images_are_the_same_whole_and_in_parts():
    images, boxes = rng.random((4, 120, 120, 3), np.float32), rng.random((4, 4), np.float32)

    def changed(part):
        owners = np.arange(len(boxes[part]))
        crops = tf.image.crop_and_resize(images[part], boxes[part], owners, [150, 150])
        return tf.image.adjust_hue(crops, 0.3)

    alone = tf.concat([changed(slice(index, index + 1)) for index in range(4)], 0)
    np.testing.assert_array_equal(*run([changed(slice(None)), alone]))


def test_a_jpeg_may_have_stray_bytes_but_not_end_early():
    file = io.BytesIO()
    Image.fromarray(rng.integers(256, size=(37, 51, 3), dtype=np.uint8)).save(file, "JPEG")
    data = file.getvalue()
    stray = data[:-2] + b"abc" * 9 + data[-2:]
    np.testing.assert_array_equal(*run([tf.image.decode_jpeg(each) for each in (data, stray)]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="truncated"):
        run(tf.image.decode_jpeg(data[:900]))


def test_long_features_are_read_from_their_packed_form():
    integers = rng.integers(-(2**63), 2**63, (3, 700)) >> rng.integers(64, size=(3, 700))
    floats = rng.random((3, 700), np.float32)
    examples = [
        tf.train.Example(
            features={
                "feature": {
                    "i": tf.train.Feature(int64_list={"value": i}),
                    "f": tf.train.Feature(float_list={"value": f}),
                }
            }
        ).SerializeToString()
        for i, f in zip(integers, floats, strict=True)
    ]
    wanted = {"i": tf.FixedLenFeature([700], tf.int64), "f": tf.FixedLenFeature([700], tf.float32)}
    np.testing.assert_equal(run(tf.parse_example(examples, wanted)), {"i": integers, "f": floats})


@pytest.mark.parametrize(
    "bucket",
    [
        lambda x: tf.string_to_hash_bucket(x, 2**62),
        lambda x: tf.string_to_hash_bucket_strong(x, 2**62, [5, 2**62]),
    ],
)
def test_a_string_hashes_alike_among_few_and_many(bucket):
    texts = [rng.bytes(length) for length in range(20) for _ in range(20)]
    few = tf.concat([bucket(texts[start : start + 10]) for start in range(0, 400, 10)], 0)
    np.testing.assert_array_equal(*run([bucket(texts), few]))


@pytest.mark.parametrize("pattern", [r"\s+", "[^a-z ]", "([[:punct:]])", r"<.\p{L}", "a|b", "é"])
def test_simple_patterns_mean_what_they_do_to_re2(pattern):
    texts = [bytes(range(128)), b"<\na <ba  b\x0b", "é <éa".encode(), b" \t", b"!", b""]
    compiled = re2.compile(pattern.encode())
    replaced = run(tf.strings.regex_replace(texts, pattern, r"\\[\0]")).tolist()
    assert replaced == [compiled.sub(lambda match: b"\\[%s]" % match[0], x) for x in texts]
    matched = run(tf.strings.regex_full_match(texts, pattern)).tolist()
    assert matched == [bool(compiled.fullmatch(x)) for x in texts]


def test_a_wide_beam_finds_the_probability_of_every_label_sequence():
    chances, totals = rng.dirichlet([1, 1, 1], 5), {}
    for path in itertools.product(range(3), repeat=5):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != 2)
        totals[labels] = totals.get(labels, 0) + chances[range(5), path].prod()
    logits = np.log(chances[:, None], dtype=np.float32)
    paths, scores = run(tf.nn.ctc_beam_search_decoder(logits, [5], 99, 9, merge_repeated=False))
    best = sorted(totals, key=totals.get, reverse=True)[:9]
    assert [tuple(each.values) for each in paths] == best
    np.testing.assert_allclose(np.exp(scores[0]), [totals[each] for each in best], 1e-5)


def test_many_unseeded_normal_values_are_normal_and_distinct():
    values = run(tf.random_normal([200_001])).astype(float)
    np.testing.assert_allclose([np.mean(values**n) for n in (1, 2, 4)], [0, 1, 3], atol=0.2)
    assert len(np.unique(values)) > 195_000


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_power_of_one_half_is_no_square_root(dtype):
    """TensorFlow's kernel follows C's `pow`."""
    found = run(tf.pow(np.array([-np.inf, -0.0, -1, 4], dtype), 0.5))
    np.testing.assert_array_equal(found, np.array([np.inf, 0, np.nan, 2], dtype), strict=True)
    assert not np.signbit(found[1])
