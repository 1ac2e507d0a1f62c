"""The layout and the normalization of a fed image."""

import numpy as np
import pytest
from PIL import Image

import dfgraph as tf

COLOUR = np.arange(5 * 6 * 3, dtype=np.uint8).reshape(5, 6, 3)
GREY = COLOUR[..., 0]


def fed(dfg, pixels, options=""):
    Image.fromarray(pixels).save("in.png")
    dfg(f"run echo.pb --feed x=in.png -o y.npy {options}")
    return np.load("y.npy")


@pytest.mark.parametrize(
    ("shape", "pixels", "expected"),
    [
        ([None, 5, 6], GREY, GREY[None]),
        ([1, 5, 6], GREY, GREY[None]),
        ([5, 6], GREY, GREY),
        ([None, 30], GREY, GREY.reshape(1, 30)),
        ([1, 90], COLOUR, COLOUR.reshape(1, 90)),
        ([90], COLOUR, COLOUR.ravel()),
        ([None, 3, None, None], COLOUR, COLOUR.transpose(2, 0, 1)[None]),
        ([None, 49], np.full((5, 6, 3), 9, np.uint8), np.full((1, 49), 9)),
        ([None, 12], np.full((5, 6, 3), [1, 2, 3], np.uint8), [[1, 2, 3] * 4]),
    ],
)
def test_layouts(dfg, echo, shape, pixels, expected):
    echo(tf.float32, shape)
    assert fed(dfg, pixels).tolist() == np.asarray(expected).tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--scale 1/255", COLOUR / 255),
        ("--mean 127.5 --std 127.5", COLOUR / 127.5 - 1),
        ("--scale 2 --mean 1,2,3 --std '[4, 5, 6]'", (COLOUR * 2.0 - [1, 2, 3]) / [4, 5, 6]),
        ("--bgr --mean 1,2,3", COLOUR[..., ::-1] - [1.0, 2, 3]),
    ],
)
def test_normalization_follows_the_channels(dfg, echo, options, expected):
    echo(tf.float32, [3, 5, 6])
    np.testing.assert_allclose(fed(dfg, COLOUR, options), expected.transpose(2, 0, 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "shape", "options", "cause"),
    [
        (tf.float32, [None, 10], "", "neither it nor a square has 10 values"),
        (tf.float32, [1, 5, 6, 7], "", "Cannot lay out"),
        (tf.float32, [None, 5, 6], "--mean 1,2,3", "has 3 numbers"),
        (tf.uint8, [5, 6, 3], "--scale 1/255", "cannot hold"),
        (tf.string, [], "--bgr", "none is fed"),
        (tf.float32, None, "--std 0", "cannot be zero"),
        (tf.float32, None, "--scale 1/0", "expected numbers"),
    ],
)
def test_refusals(dfg, echo, dtype, shape, options, cause):
    echo(dtype, shape)
    Image.fromarray(COLOUR).save("in.png")
    result = dfg(f"run echo.pb --feed x=@in.png {options}", None)
    assert result.exit_code
    assert cause in result.stderr
