"""PNG, GIF and BMP files as arrays. Sizes are checked before any pixel is decoded."""

from __future__ import annotations

import io
import struct
import zlib
from typing import Any

import numpy as np

from dfgraph.ops.kit import Array
from dfgraph_proto.limits import limits

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of channels.
_PNG_DEPTH_OFFSET = 24
_PNG_UP_FILTER = 2
_LUMA_IN_15_BITS = np.array([9797, 19234, 3737], np.uint32)


def _check_size(image: Any, bytes_per_pixel: int) -> None:
    limits.check("tensor_bytes", image.height * image.width * bytes_per_pixel, "the image")


def _with_channels(pixels: Array, channels: int) -> Array:
    """Convert between grey and colour, and add or drop opacity."""
    found = pixels.shape[2]
    if channels in (0, found):
        return pixels
    color, alpha = np.split(pixels, [1 if found < 3 else 3], 2)
    if found < 3 <= channels:
        color = color.repeat(3, 2)
    elif channels < 3 <= found:
        rounding = 1 << 14 if pixels.itemsize == 2 else 0  # As libpng has it.
        color = ((color @ _LUMA_IN_15_BITS + rounding) >> 15).astype(pixels.dtype)[..., None]
    if channels % 2:
        return np.ascontiguousarray(color)
    if found % 2:
        alpha = np.full_like(color[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([color, alpha], 2)


def _open_png(data: bytes) -> Any:
    from PIL.PngImagePlugin import PngImageFile

    return PngImageFile(io.BytesIO(data))


def _deep_png(data: bytes, layout: str) -> Array:
    """Return 16-bit samples, of which Pillow's colour modes hold only a byte at a time."""

    def read(rawmode: str) -> Array:
        image = _open_png(data)
        image.tile = [tile._replace(args=rawmode) for tile in image.tile]
        return np.array(image)

    if layout == "I":
        return read("I;16B")[..., None]
    if layout == "LA":
        return read("RGBA").view(">u2").astype(np.uint16)
    deep: Array = read(f"{layout};16B").astype(np.uint16) << 8 | read(f"{layout};16L")
    return deep


def decode_png(data: bytes, channels: int) -> Array:
    """Return pixels as uint8 or uint16, whichever the file holds."""
    image = _open_png(data)
    is_deep = data[_PNG_DEPTH_OFFSET] == 16
    _check_size(image, 8 if is_deep else 4)
    if is_deep:
        return _with_channels(_deep_png(data, image.tile[0].args.partition(";")[0]), channels)
    if "transparency" in image.info and (image.mode == "P" or channels in (2, 4)):
        image = image.convert("RGBA")
    elif image.mode in ("1", "P"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return _with_channels(np.atleast_3d(np.array(image)), channels)


def encode_png(pixels: Array, compression: int) -> bytes:
    """Return uint8 or uint16 pixels as a file. Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    if channels not in _PNG_COLOR_TYPES or not pixels.size:
        raise ValueError(f"image must be [height, width, 1 to 4], got {list(pixels.shape)}")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = rows.reshape(height, -1).view(np.uint8)
    lines = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, _PNG_UP_FILTER, axis=1)
    header = struct.pack(">2I2B3x", width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[channels])
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), compression), b"IEND"]
    return PNG_SIGNATURE + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def decode_gif(data: bytes, all_frames: bool) -> Array:
    """Return (frames, height, width, 3) pixels. What no frame has painted yet is black."""
    from PIL.GifImagePlugin import GifImageFile

    image = GifImageFile(io.BytesIO(data))
    count = image.n_frames if all_frames else 1
    _check_size(image, 4 * count)
    frames = np.empty((count, image.height, image.width, 3), np.uint8)
    for index, frame in enumerate(frames):
        image.seek(index)
        pixels = np.asarray(image.convert("RGBA"))
        np.multiply(pixels[..., :3], pixels[..., 3:] > 0, frame)
    return frames


def decode_bmp(data: bytes, channels: int) -> Array:
    """Return the stored bytes as pixels. Unlike Pillow, TensorFlow keeps a fourth as opacity."""
    start, _, width, height, _, bits, compression = struct.unpack_from("<2I2i2HI", data, 10)
    if bits not in (8, 24, 32) or compression not in (0, 3):
        raise ValueError("only uncompressed BMP files of 8, 24 or 32 bits a pixel are supported")
    found = bits // 8
    stride = (width * found + 3) // 4 * 4
    if width < 1 or not height or len(data) < start + abs(height) * stride:
        raise ValueError(f"the BMP file is too short for {width} by {abs(height)} pixels")
    limits.check("tensor_bytes", abs(height) * width * max(found, channels), "the image")
    rows = np.frombuffer(data, np.uint8, abs(height) * stride, start).reshape(-1, stride)
    pixels = rows[:: -1 if height > 0 else 1, : width * found].reshape(-1, width, found)
    return _with_channels(pixels.take([2, 1, 0, 3][:found] if found > 1 else [0], 2), channels)
