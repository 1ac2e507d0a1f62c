"""GIF and BMP files as arrays. Sizes are checked before any pixel is decoded."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from dfgraph.ops.image.channels import check_size, with_channels
from dfgraph.ops.kit import Array

_GRAPHIC_CONTROL = b"!\xf9\x04"
_INTERLACED = 0x40


class _Frame(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    flags: int
    palette: bytes
    transparent: int | None
    codes: bytes  # The size of a code, and then the compressed indices.


def _palette(data: bytes, at: int, flags: int) -> bytes:
    return data[at : at + (6 << (flags & 7))] if flags & 0x80 else b""


def _past_blocks(data: bytes, at: int) -> int:
    while data[at]:
        at += data[at] + 1
    return at + 1


def _frames(data: bytes) -> Iterator[_Frame]:
    """Yield the frames of a GIF file, and skip its metadata, which Pillow can trip over."""
    shared = _palette(data, 13, data[10])
    at, transparent = 13 + len(shared), None
    while (kind := data[at : at + 1]) not in b";":
        if kind == b"!":
            if data.startswith(_GRAPHIC_CONTROL, at) and data[at + 3] & 1:
                transparent = data[at + 6]
            at = _past_blocks(data, at + 2)
        elif kind == b",":
            left, top, width, height, flags = struct.unpack_from("<4HB", data, at + 1)
            own = _palette(data, at + 10, flags)
            start = at + 10 + len(own)
            at = _past_blocks(data, start + 1)
            yield _Frame(
                left, top, width, height, flags, own or shared, transparent, data[start:at]
            )
            transparent = None
        else:  # Some writers leave stray bytes between blocks.
            at += 1


def decode_gif(data: bytes, all_frames: bool) -> Array:
    """Return (frames, height, width, 3) pixels.

    As in TensorFlow, each frame is painted over the one before, whatever disposal it asks for,
    and the first over black.
    """
    from PIL import Image

    frames = list(islice(_frames(data), None if all_frames else 1))
    if not frames:
        raise ValueError("the GIF file has no frame")
    height, width = max(each.height for each in frames), max(each.width for each in frames)
    check_size(len(frames) * height * width, 3)
    pixels = np.zeros((len(frames), height, width, 3), np.uint8)
    for index, frame in enumerate(frames):
        arguments = frame.codes[1:], "gif", frame.codes[0], bool(frame.flags & _INTERLACED)
        image = Image.frombytes("P", (frame.width, frame.height), *arguments)
        if index:
            pixels[index] = pixels[index - 1]
        part = pixels[index, frame.top :, frame.left :][: frame.height, : frame.width]
        indices = np.asarray(image)[: len(part), : part.shape[1]]
        colors = np.frombuffer(frame.palette.ljust(3 * 256, b"\0"), np.uint8).reshape(256, 3)
        shows = frame.transparent is None or (indices != frame.transparent)[..., None]
        np.copyto(part, colors.take(indices, 0), where=shows)
    return pixels


def decode_bmp(data: bytes, channels: int) -> Array:
    """Return the stored bytes as pixels. Unlike Pillow, TensorFlow keeps a fourth as opacity."""
    start, _, width, height, _, bits, compression = struct.unpack_from("<2I2i2HI", data, 10)
    if bits not in (8, 24, 32) or compression not in (0, 3):
        raise ValueError("only uncompressed BMP files of 8, 24 or 32 bits a pixel are supported")
    found = bits // 8
    stride = (width * found + 3) // 4 * 4
    if width < 1 or not height or len(data) < start + abs(height) * stride:
        raise ValueError(f"the BMP file is too short for {width} by {abs(height)} pixels")
    check_size(abs(height) * width, max(found, channels))
    rows = np.frombuffer(data, np.uint8, abs(height) * stride, start).reshape(-1, stride)
    pixels = rows[:: -1 if height > 0 else 1, : width * found].reshape(-1, width, found)
    pixels = pixels.take([2, 1, 0, 3][:found] if found > 1 else [0], 2)
    return with_channels(pixels, channels, 255)
