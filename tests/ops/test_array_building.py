"""What recorded cases cannot show: static shapes, the 0.x spellings and the size limit."""

import numpy as np
import pytest

import dfgraph as tf


@pytest.fixture
def x():
    with tf.Graph().as_default():
        yield tf.placeholder(tf.float32, [None, 4, 6])


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x, s: tf.reshape(x, [s[0], s[1] * s[2]]), [None, 24]),
        (lambda x, s: tf.reshape(x, [s[0], -1, 2]), [None, 12, 2]),
        (lambda x, s: tf.reshape(x, [s[0] * 2, -1]), [None, None]),
        (lambda x, s: tf.fill(tf.concat([s[1:], s[:1]], 0), 1), [4, 6, None]),
        (lambda x, s: tf.zeros(tf.stack(tf.unstack(s)[::-1])), [6, 4, None]),
        (lambda x, s: tf.ones(tf.gather(s, [2, 0])), [6, None]),
        (lambda x, s: tf.ones(tf.slice(s, [1], [-1])), [4, 6]),
        (lambda x, s: tf.tile(x, [1, s[0], 2]), [None, None, 12]),
        (lambda x, s: tf.pad(x, [[0, 0], [1, 2], [0, s[0]]]), [None, 7, None]),
        (lambda x, s: x[s[0] - 1, None, : s[0], ::4], [1, None, 2]),
        (lambda x, s: tf.boolean_mask(x, x[..., 0] > 0), [None, 6]),
    ],
)
def test_partly_known_shapes_flow(x, build, expected):
    assert build(x, tf.shape(x)).shape.as_list() == expected


def test_old_spellings_give_the_same_values(x):
    old = [
        tf.concat(1, [x, x]),
        tf.concat(concat_dim=1, values=[x, x]),
        *tf.split(2, 2, x),
        *tf.split(split_dim=2, num_split=2, value=x),
        tf.pack(tf.unpack(x, axis=1), axis=2),
        tf.reverse(x, [False, True, False]),
    ]
    value = np.arange(24, dtype=np.float32).reshape(1, 4, 6)
    joined, halves = np.concatenate([value, value], 1), np.split(value, 2, 2)
    expected = [joined, joined, *halves, *halves, value.swapaxes(1, 2), value[:, ::-1]]
    for got, want in zip(tf.Session().run(old, {x: value}), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("move", [tf.space_to_depth, tf.depth_to_space])
def test_channels_first_blocks_match_channels_last(move):
    image = np.arange(64).reshape(1, 2, 4, 8)
    with tf.Graph().as_default(), tf.Session():
        first = move(image.transpose(0, 3, 1, 2), 2, data_format="NCHW")
        expected = move(image, 2).eval().transpose(0, 3, 1, 2)
        assert first.shape == expected.shape
        np.testing.assert_array_equal(first.eval(), expected)


def test_a_huge_result_is_refused(x):
    with pytest.raises(tf.errors.OpError, match="tensor_bytes"):
        tf.Session().run(tf.zeros([1 << 20, 1 << 20]))


def test_a_size_may_be_a_whole_float(x):
    assert tf.zeros([4 / 2, 3]).shape.as_list() == [2, 3]
    with pytest.raises(TypeError, match="must hold integers"):
        tf.ones([5 / 2])
