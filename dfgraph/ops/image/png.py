"""PNG files as arrays, with the values that TensorFlow gets from libpng.

Pillow sees only the compressed pixels, since it refuses a file for large or damaged metadata.
"""

from __future__ import annotations

import struct
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

from dfgraph.ops.image import gamma
from dfgraph.ops.image.channels import check_size, with_channels
from dfgraph.ops.kit import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By the number of channels.
_PALETTE = 3
_SAMPLES = {kind: count for count, kind in _COLOR_TYPES.items()} | {_PALETTE: 1}
_DEPTHS = {0: (1, 2, 4, 8, 16), _PALETTE: (1, 2, 4, 8), 2: (8, 16), 4: (8, 16), 6: (8, 16)}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # Pillow's, by the bytes of a pixel.
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_COLOR_SPACE = (b"gAMA", b"sRGB", b"iCCP", b"sBIT")
_UP_FILTER = 2


class _Header(NamedTuple):
    width: int
    height: int
    depth: int
    color_type: int
    interlaced: bool


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the chunks that bear on the pixels, with those of the pixels joined."""
    found: dict[bytes, bytes] = {}
    pixels: list[memoryview] = []
    view, at = memoryview(data), len(SIGNATURE)
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunk, at = view[at + 4 : at + 8 + size], at + 12 + size
        is_critical = kind[:1].isupper()
        if kind == b"IEND" or (pixels and kind != b"IDAT"):
            break
        if is_critical and kind not in _CRITICAL:
            raise ValueError(f"the PNG file has an unknown chunk that it needs, {kind!r}")
        if zlib.crc32(chunk).to_bytes(4) != data[at - 4 : at]:
            if is_critical:
                raise ValueError(f"the PNG file's chunk {kind!r} is damaged or cut short")
        elif kind == b"IDAT":
            pixels.append(chunk[4:])
        elif is_critical or kind == b"tRNS" or (kind in _COLOR_SPACE and b"PLTE" not in found):
            found.setdefault(kind, bytes(chunk[4:]))
    if b"IHDR" not in found or not pixels:
        raise ValueError("the PNG file ends without its header or its pixels")
    return found | {b"IDAT": b"".join(pixels)}


def _samples(compressed: bytes, header: _Header) -> Array:
    """Return the stored numbers as (height, width, samples)."""
    from PIL import Image

    width, height, depth, color_type, interlaced = header
    count = _SAMPLES[color_type]

    def read(mode: str, packing: str = "") -> Array:
        arguments = "zip", mode + packing, interlaced
        return np.atleast_3d(
            np.array(Image.frombytes(mode, (width, height), compressed, *arguments))
        )

    if depth < 8:
        samples = read("P", f";{depth}")
    elif depth == 8:
        samples = read(_MODES[count])
    elif count < 3:
        samples = read(_MODES[2 * count]).view(">u2").astype(np.uint16)
    else:  # Pillow's colour modes hold only a byte at a time.
        samples = read(_MODES[count], ";16B").astype(np.uint16) << 8 | read(_MODES[count], ";16L")
    if not samples[-1].any():  # Pillow leaves zeros if the stream ends early.
        least = height * (width * count * depth // 8 + 1)
        if len(zlib.decompressobj().decompress(compressed, least)) < least:
            raise ValueError(f"the PNG file is too short for {width} by {height} pixels")
    return samples


def _palette(chunks: dict[bytes, bytes]) -> Array:
    """Return the colour of each index, with its opacity if the file gives any."""
    if b"PLTE" not in chunks:
        raise ValueError("the PNG file lacks its palette")
    colors, alphas, order = chunks[b"PLTE"], chunks.get(b"tRNS", b""), list(chunks)
    table = np.frombuffer(colors.ljust(3 * 256, b"\0"), np.uint8).reshape(256, 3)
    if 0 < 3 * len(alphas) <= len(colors) and order.index(b"tRNS") > order.index(b"PLTE"):
        return np.column_stack([table, np.frombuffer(alphas.ljust(256, b"\xff"), np.uint8)])
    return table


def decode(data: bytes, channels: int, wants_16_bits: bool) -> Array:
    """Return pixels as uint8 or uint16, whichever the file holds."""
    chunks = _chunks(data)
    header = _Header(*struct.unpack(">2I2B2x?", chunks[b"IHDR"]))
    width, height, depth, color_type, _ = header
    if depth not in _DEPTHS.get(color_type, ()) or not width * height:
        raise ValueError(f"the PNG file's header is not valid: {header._asdict()}")
    count, is_deep = _SAMPLES[color_type], depth == 16 or wants_16_bits
    check_size(width * height, max(count, channels), 1 + is_deep)
    samples, most = _samples(chunks[b"IDAT"], header), (1 << depth) - 1
    if color_type == _PALETTE:
        pixels = _palette(chunks).take(samples[..., 0], 0)
    else:
        pixels = samples * (255 // most) if depth < 8 else samples
        clear = chunks.get(b"tRNS", b"")
        if channels in (2, 4) and count % 2 and len(clear) == 2 * count:
            shows = (samples != np.frombuffer(clear, ">u2") & most).any(2)
            pixels = np.dstack([pixels, shows.astype(pixels.dtype) * np.iinfo(pixels.dtype).max])
    to_grey = partial(gamma.grey, chunks=chunks, wants_16_bits=wants_16_bits)
    # TensorFlow does not scale the opacity that it adds to a file of under 8 bits.
    return with_channels(pixels, channels, most, to_grey)


def encode(pixels: Array, compression: int) -> bytes:
    """Return uint8 or uint16 pixels as a file. Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    if channels not in _COLOR_TYPES or not pixels.size:
        raise ValueError(f"image must be [height, width, 1 to 4], got {list(pixels.shape)}")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = rows.reshape(height, -1).view(np.uint8)
    lines = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, _UP_FILTER, axis=1)
    header = struct.pack(">2I2B3x", width, height, 8 * pixels.itemsize, _COLOR_TYPES[channels])
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes(), compression), b"IEND"]
    return SIGNATURE + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
