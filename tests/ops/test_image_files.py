"""Image and audio files as other programs write them: with colour spaces, metadata and damage."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import dfgraph as tf
from tests.ops.harness import ints

PIXELS = ints(9, 11, 3, low=0, high=256, dtype=np.uint8)
PALETTE = np.array([[9, 80, 200], [250, 3, 40], [1, 2, 3], [7, 7, 7]], np.uint8)


def run(fetch):
    return tf.Session().run(fetch)


def chunk(kind, body, damage=0):
    return len(body).to_bytes(4) + kind + body + (zlib.crc32(kind + body) ^ damage).to_bytes(4)


def png(pixels, before=b"", after=b"", size=None, damage=0):
    height, width, channels = pixels.shape
    header = struct.pack(">2I2B3x", *(size or (width, height)), 8, {1: 0, 3: 2}[channels])
    rows = np.insert(pixels.astype(np.uint8).reshape(height, -1), 0, 0, axis=1)
    stored = chunk(b"IDAT", zlib.compress(rows.tobytes()), damage)
    chunks = chunk(b"IHDR", header), before, stored, after, chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def jpeg():
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "JPEG")
    return file.getvalue()


def gif(*frames, metadata=b""):
    """Each frame asks to be erased before the next, and its codes are a byte each."""
    data = b"GIF89a" + struct.pack("<2H3B", 2, 1, 0x81, 0, 0) + PALETTE.tobytes() + metadata
    for *box, indices, transparent in frames:
        data += b"!\xf9\x04" + bytes([8 | (transparent is not None), 0, 0, transparent or 0, 0])
        data += b"," + struct.pack("<4HB", *box, 0)
        data += bytes([7, len(indices) + 2, 128, *indices, 129, 0])
    return data + b";"


@pytest.mark.parametrize(
    "metadata",
    [
        chunk(b"iTXt", b"XML\0\1\0\0\0" + zlib.compress(bytes(1 << 23))),
        chunk(b"iCCP", b"screen\0\0" + zlib.compress(bytes(1 << 23))),
        chunk(b"tEXt", b"Author\0", damage=1),
        chunk(b"pHYs", b"?"),
        chunk(b"tRNS", b"?"),
    ],
    ids=lambda metadata: metadata[4:8].decode(),
)
@pytest.mark.parametrize("place", ["before", "after"])
def test_png_metadata_is_ignored_however_large_or_damaged(metadata, place):
    np.testing.assert_array_equal(
        run(tf.image.decode_png(png(PIXELS, **{place: metadata}))), PIXELS
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"damage": 1}, "damaged"), ({"size": (11, 10)}, "too short|not enough")],
)
def test_a_png_with_damaged_or_missing_pixels_is_refused(fault, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        run(tf.image.decode_png(png(PIXELS, **fault)))


def test_an_interlaced_png():
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)
    parts = [PIXELS[top::down, left::across] for top, left, down, across in (*passes, (1, 0, 2, 1))]
    rows = b"".join(b"\0" + row.tobytes() for part in parts for row in part)
    header = chunk(b"IHDR", struct.pack(">2I5B", 11, 9, 8, 2, 0, 0, 1))
    data = png(PIXELS)[:8] + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    np.testing.assert_array_equal(run(tf.image.decode_png(data)), PIXELS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("marker", "body"),
    [(0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xff"), (0xE2, b"ICC_PROFILE\0"), (0xEE, b"Adobe")],
)
def test_damaged_jpeg_metadata_is_ignored(marker, body):
    data = jpeg()
    spoiled = data[:2] + bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body + data[2:]
    np.testing.assert_array_equal(*run([tf.image.decode_jpeg(each) for each in (spoiled, data)]))


def test_a_gif_frame_is_painted_over_the_last_whatever_the_metadata():
    frames = (0, 0, 2, 1, [0, 1], None), (1, 0, 2, 1, [2, 3], None), (0, 0, 2, 1, [3, 1], 1)
    found = run(tf.image.decode_gif(gif(*frames, metadata=b"!\xff\x0bNETSCAPE2.0\0")))
    np.testing.assert_array_equal(found[:, 0], PALETTE[[[0, 1], [0, 2], [3, 2]]])


def test_a_wav_file_need_not_state_its_whole_length():
    data = run(tf.audio.encode_wav([[0.5], [-0.25]], 8000))
    assert run(tf.audio.decode_wav(data[:4] + bytes(4) + data[8:])).audio.tolist() == [
        [0.5],
        [-0.25],
    ]
