"""An op that would make a great deal out of little refuses before it has taken the memory."""

import struct
import tracemalloc
import zlib

import numpy as np
import pytest

import dfgraph as tf
from tests.ops.test_image_files import gif, jpeg, png

MEGABYTE = bytes(1 << 20)


def many(text, count):
    return tf.fill([count], text)


def gzip_bomb():
    return zlib.compress(MEGABYTE, wbits=31) * 4096


def huge_jpeg():
    data = jpeg()
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">2H", 30000, 30000) + data[at + 4 :]


def long_wav():
    return tf.audio.decode_wav(tf.audio.encode_wav([[0.0]], 8000), desired_samples=2**30)


BOMBS = {
    "gzip": lambda: tf.decode_compressed(gzip_bomb(), "GZIP"),
    "zlib_batch": lambda: tf.decode_compressed(many(zlib.compress(MEGABYTE), 4096), "ZLIB"),
    "width": lambda: tf.as_string(1, width=2**30),
    "precision": lambda: tf.as_string(1.0, precision=2**30),
    "many_widths": lambda: tf.as_string(tf.range(4096), width=2**20),
    "fixed_length": lambda: tf.decode_raw(b"a", tf.uint8, fixed_length=2**30),
    "join": lambda: tf.string_join([many(b"a", 4096), MEGABYTE]),
    "separator": lambda: tf.reduce_join(many(b"a", 4096), separator=MEGABYTE),
    "segments": lambda: tf.strings.unsorted_segment_join([b"a"], [0], 10**8),
    "ngram_padding": lambda: tf.strings.ngrams([b"a"], 20000, pad_values="pad"),
    "ngram_width": lambda: tf.strings.ngrams(many(b"word", 60000), 30000),
    "rewrite": lambda: tf.regex_replace(b"a" * 4096, "a", MEGABYTE),
    "cross": lambda: tf.sparse.cross([tf.fill([1, 500], "a")] * 3),
    "png": lambda: tf.image.decode_png(png(np.zeros((1, 1, 1)), size=(20000, 20000))),
    "jpeg": lambda: tf.image.decode_jpeg(huge_jpeg()),
    "gif": lambda: tf.image.decode_gif(gif(*[(0, 0, 4000, 4000, [0], None)] * 100)),
    "wav": long_wav,
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_in_little_memory(name):
    fetch = BOMBS[name]()
    tracemalloc.start()
    try:
        with pytest.raises(tf.errors.ResourceExhaustedError, match="expanded_bytes"):
            tf.Session().run(fetch)
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
