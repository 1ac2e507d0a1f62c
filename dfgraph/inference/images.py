"""An image file as the value of a tensor, whose shape says how to lay the pixels out."""

from __future__ import annotations

import io
import math
import struct
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core.tensor import Tensor
from dfgraph.ops.image import png
from dfgraph.ops.image.channels import check_size
from dfgraph_proto.files import read_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SHOWN_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")


class Normalization(NamedTuple):
    """A pixel is fed as `(pixel * scale - mean) / std`, which have a number for each channel or one
    for all. With `bgr`, red and blue change places first."""

    scale: tuple[float, ...] = (1,)
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    bgr: bool = False

    def apply(self, pixels: Array, name: str) -> Array:
        """Return what to feed for pixels with their channels last."""
        channels = pixels.shape[-1]
        for count in {len(self.scale), len(self.mean), len(self.std)} - {1, channels}:
            raise ValueError(
                f"The scale, mean or deviation has {count} numbers, "
                f"but the pixels of {name!r} have {channels}."
            )
        if self.bgr and channels > 1:
            pixels = pixels[..., [2, 1, 0, 3][:channels]]
        if self._replace(bgr=False) == UNCHANGED:
            return pixels
        return np.asarray((pixels * np.array(self.scale, float) - self.mean) / self.std)


UNCHANGED = Normalization()


class _Layout(NamedTuple):
    """`axes` has a letter for each of the tensor's: N, H, W and C, or F for all pixels in a row."""

    axes: str
    height: int
    width: int
    channels: int


def read_image(path: Path, tensor: Tensor, normalization: Normalization = UNCHANGED) -> Array:
    """Return pixels with the channels, layout, size and rank that `tensor` asks for."""
    from PIL import Image

    image = _decode(path)
    axes, height, width, channels = _layout(tensor, image.height, image.width)
    limits.check("tensor_bytes", 8 * height * width * channels, repr(tensor.name))
    if image.mode != "F":
        image = image.convert(_MODES[channels])
    if (width, height) != image.size:
        warnings.warn(
            f"{path} is resized from {image.width}x{image.height} to {width}x{height}, "
            f"to fit {tensor.name!r}.",
            stacklevel=2,
        )
        image = image.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.broadcast_to(np.atleast_3d(np.asarray(image)), (height, width, channels))
    pixels = normalization.apply(pixels, tensor.name)
    sizes = {"N": 1, "H": height, "W": width, "C": channels, "F": pixels.size}
    return (pixels.transpose(2, 0, 1) if "CH" in axes else pixels).reshape([sizes[x] for x in axes])


def _layout(tensor: Tensor, height: int, width: int) -> _Layout:
    """Return the first layout that fits. The sizes that the tensor leaves open are the image's."""
    dims = (None,) * 4 if tensor.dims is None else tensor.dims
    match dims:
        case (*batch, rows, columns, 1 | 3 | 4 as channels) if len(batch) < 2:
            axes = "N" * len(batch) + "HWC"
        case (*batch, 1 | 3 | 4 as channels, rows, columns) if len(batch) < 2:
            axes = "N" * len(batch) + "CHW"
        case (*batch, rows, columns, None) if len(batch) < 2:
            axes, channels = "N" * len(batch) + "HWC", 3
        case (None, int(rows), int(columns)):
            axes, channels = "NHW", 1
        case (int(size),) | (None | 1, int(size)):
            return _Layout("NF"[-len(dims) :], *_unflattened(tensor, size, height, width))
        case (rows, columns):
            axes, channels = "HW", 1
        case _:
            raise ValueError(
                f"Cannot lay out an image for {tensor.name!r}, of shape {tensor.shape}. "
                "Feed a .npy file of that shape."
            )
    return _Layout(axes, rows or height, columns or width, channels)


def _unflattened(tensor: Tensor, size: int, height: int, width: int) -> tuple[int, int, int]:
    """Return the image's own sizes if they make `size` values, or else those of a square."""
    own = [(height, width, channels) for channels in (1, 3)]
    squares = [(side := math.isqrt(size // channels), side, channels) for channels in (1, 3)]
    for sizes in own + squares:
        if size and math.prod(sizes) == size:
            return sizes
    raise ValueError(
        f"Cannot lay out an image of {width}x{height} for {tensor.name!r}, of shape "
        f"{tensor.shape}: neither it nor a square has {size:,} values. Resize it first."
    )


def _decode(path: Path) -> Any:
    """Return an image upright, in a mode that converts to any of `_MODES`, or else in floats."""
    from PIL import ImageOps, UnidentifiedImageError

    try:
        with _open(path) as stored:
            check_size(stored.width * stored.height, len(stored.getbands()))
            image = ImageOps.exif_transpose(stored)
        # Converting to 8 bits would clip a deeper image, so it stays grey and is repeated instead.
        if image.mode.startswith(("I", "F")):
            return image.convert("F")
        return image if image.mode in _MODES.values() else image.convert("RGBA")
    except UnidentifiedImageError:
        raise ValueError(f"{path} is neither a .npy file nor an image.") from None
    except Exception as error:  # Each of Pillow's decoders has its own.
        raise ValueError(f"Cannot read the image {path}: {error}") from None


def _open(path: Path) -> Any:
    """Return an image that is not decoded yet. Pillow would refuse a PNG for its text chunks."""
    from PIL import Image, PngImagePlugin

    data = read_whole(path)
    if not data.startswith(png.SIGNATURE):
        return Image.open(io.BytesIO(data))
    kept, at = [png.SIGNATURE], len(png.SIGNATURE)
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind in _SHOWN_CHUNKS:
            kept.append(data[at : at + size + 12])
        at += size + 12
    return PngImagePlugin.PngImageFile(io.BytesIO(b"".join(kept)))
