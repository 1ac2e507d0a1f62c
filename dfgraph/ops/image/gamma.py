"""The grey of a PNG file that states its gamma: libpng weighs the colours in linear light.

Exponents are whole numbers in units of 1e-5, as the file has them.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import numpy as np

from dfgraph.ops.image.channels import luma, plain_grey
from dfgraph.ops.kit import Array

_ONE, _SRGB = 100_000, 45_455
_NEARLY_ONE = range(95_000, 105_001)
_VALID = range(16, 625_000_001)
_LAST_INTENT = 3
_SHORTEST_PROFILE = 92  # Bytes. A shorter chunk is passed over.
# The Adler-32 sums, with which a compressed stream ends, of the published sRGB colour profiles.
_SRGB_PROFILES = {
    "0a3fd9f6",
    "4909e5e1",
    "fd2144a1",
    "209c35d2",
    "a054d762",
    "f784f3fb",
    "0398f3fc",
}


def _is_rgb_profile(chunk: bytes) -> bool:
    try:
        header = zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], 40)
    except zlib.error:
        return False
    return header[16:20] + header[36:] == b"RGB acsp"


def _stated(chunks: Mapping[bytes, bytes]) -> int:
    """Return the file's gamma. After a chunk that makes no sense, libpng believes no other."""
    found = None
    for kind, body in chunks.items():
        if kind == b"gAMA" and len(body) == 4:
            gamma = int.from_bytes(body)
            if gamma not in _VALID:
                break
            if found is None or found * _ONE // gamma in _NEARLY_ONE:
                found = gamma
        elif kind == b"sRGB" and len(body) == 1:
            if body[0] > _LAST_INTENT:
                break
            found = _SRGB
        elif kind == b"iCCP" and len(body) >= _SHORTEST_PROFILE:
            if not _is_rgb_profile(body):
                break
            if body[-4:].hex() in _SRGB_PROFILES:
                found = _SRGB
    return found or _ONE


def _reciprocal(exponent: int) -> int:
    return round(_ONE * _ONE / exponent)


def _curve(exponent: int, bits: int, like: Array) -> Array:
    """Return a power of each fraction that has this many bits, on the full scale of a type."""
    power = 1 if exponent in _NEARLY_ONE else exponent / _ONE
    values = np.linspace(0, 1, 1 << bits) ** power * np.iinfo(like.dtype).max
    return np.asarray(values + 0.5, like.dtype)


def grey(color: Array, chunks: Mapping[bytes, bytes], wants_16_bits: bool) -> Array:
    """Return the grey of each pixel, given the chunks that describe the file's colours."""
    encoding = _stated(chunks)
    decoding = _reciprocal(encoding)
    if encoding in _NEARLY_ONE and decoding in _NEARLY_ONE:
        return plain_grey(color)
    # libpng's tables have no more bits than the file calls significant, or 11 for an 8-bit result.
    depth = 8 * color.itemsize
    significant = max(chunks.get(b"sBIT", b"")[:3], default=0) or depth
    bits = max(min(significant, depth, 16 if wants_16_bits else 11), 8)
    levels = color >> (depth - bits)
    linear = luma(_curve(decoding, bits, color)[levels], rounds=True)
    mixed = _curve(_reciprocal(decoding), bits, color)[linear >> (depth - bits)]
    unmixed = _curve(_ONE, bits, color)
    if depth == 16 and not wants_16_bits:  # This table alone rounds, where others lose a byte.
        bounds = ((np.arange(255) * 257 + 128) * (len(unmixed) - 1) + 32768) // 65535
        unmixed = (bounds.searchsorted(np.arange(len(unmixed))) * 257).astype(color.dtype)
    is_grey = (color == color[..., :1]).all(-1)
    return np.asarray(np.where(is_grey, unmixed[levels[..., 0]], mixed))
