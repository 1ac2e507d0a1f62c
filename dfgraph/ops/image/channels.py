"""What the decoders of image files share: the limit on size, and changing the channels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.ops.kit import Array
from dfgraph_proto.limits import limits

_LUMA_IN_15_BITS = np.array([9797, 19234, 3737], np.uint32)


def check_size(pixels: int, channels: int, itemsize: int = 1) -> None:
    """Refuse an image before it is decoded. A grey one counts as colour, for its working copies."""
    limits.check("expanded_bytes", pixels * max(channels, 3) * itemsize, "the image")


def luma(color: Array, rounds: bool) -> Array:
    """Return the weighted sum of red, green and blue, in libpng's integer arithmetic."""
    grey: Array = (color @ _LUMA_IN_15_BITS + (rounds << 14)) >> 15
    return grey.astype(color.dtype)


def plain_grey(color: Array) -> Array:
    return luma(color, rounds=color.itemsize == 2)


def with_channels(
    pixels: Array, channels: int, opaque: int, to_grey: Callable[[Array], Array] = plain_grey
) -> Array:
    """Convert between grey and colour, and add or drop opacity."""
    found = pixels.shape[2]
    if channels in (0, found):
        return pixels
    color, alpha = np.split(pixels, [1 if found < 3 else 3], 2)
    if found < 3 <= channels:
        color = color.repeat(3, 2)
    elif channels < 3 <= found:
        color = to_grey(color)[..., None]
    if channels % 2:
        return np.ascontiguousarray(color)
    return np.concatenate([color, np.full_like(color[..., :1], opaque) if found % 2 else alpha], 2)
