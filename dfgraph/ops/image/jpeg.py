"""JPEG files through Pillow's libjpeg, with the settings that TensorFlow gives its own."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.kit import Array
from dfgraph_proto.limits import limits

_END_OF_IMAGE = b"\xff\xd9"
_FULL_CHROMA = (1, 1)
_HALVED_CHROMA = ((2, 1), (2, 2))


class Settings(NamedTuple):
    """How to decode: the attributes of `DecodeJpeg`."""

    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    dct_method: str = ""


def _opened(data: bytes) -> Any:
    from PIL.JpegImagePlugin import JpegImageFile

    return JpegImageFile(io.BytesIO(data))


def shape_of(data: bytes) -> tuple[int, int, int]:
    """Return the height, width and channels that the header states."""
    image = _opened(data)
    return image.height, image.width, image.layers


def decode(data: bytes, channels: int, settings: Settings) -> Array:
    """Return pixels with 1 or 3 channels, or for 0 as many as the file has."""
    if channels not in (0, 1, 3):
        raise ValueError(f"a JPEG is decoded to 0, 1 or 3 channels, got {channels}")
    image = _opened(data + _END_OF_IMAGE if settings.try_recover_truncated else data)
    limits.check("tensor_bytes", image.height * image.width * 4, "the image")
    grey = channels == 1 or image.mode == "L"
    ratio, halving = settings.ratio, _chroma_halving(image)
    if ratio > 1 and halving == (2, 2):  # A smaller image has chroma enough for every pixel.
        halving = _FULL_CHROMA
    # Pillow's quick mode has TensorFlow's default DCT, but does not smooth the chroma that it
    # enlarges. That step is made up for here where it can be; or else the other mode is used.
    wants_quick = settings.dct_method != "INTEGER_ACCURATE"
    smooths = settings.fancy_upscaling and not grey and halving != _FULL_CHROMA
    by_hand = (
        smooths and wants_quick and halving in _HALVED_CHROMA and ratio == 1 and image.width > 4
    )
    quick = wants_quick if grey or halving == _FULL_CHROMA else by_hand or not smooths
    wanted = (max(image.width // ratio, 1), max(image.height // ratio, 1))
    image.draft("L" if grey else "YCbCr" if by_hand else None, wanted if ratio > 1 else None)
    if image.decoderconfig[0] != ratio:
        raise NotImplementedError(f"ratio {ratio} does not suit an image this small")
    image.decoderconfig = (ratio, int(quick))
    if by_hand:
        return _smoothed_rgb(np.asarray(image), rows_halved=halving == (2, 2))
    mode = "L" if grey and channels != 3 else "RGB"
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))


def _chroma_halving(image: Any) -> tuple[int, ...]:
    """Return how many pixels across and down share their chroma; () for unusual files."""
    luma, *chroma = [tuple(layer[1:3]) for layer in image.layer]
    return luma if chroma == [_FULL_CHROMA] * 2 else ()


def _doubled(plane: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Make two samples of each: three parts itself and one part its neighbour on that side."""
    size, thrice = plane.shape[axis], 3 * plane
    pair = [
        thrice + plane.take(np.arange(size) + side, axis, mode="clip") + bias
        for side, bias in zip((-1, 1), biases, strict=True)
    ]
    woven: Array = np.stack(pair, axis + 1).reshape(len(plane) * (2 - axis), -1)
    return woven


def _smoothed_rgb(ycbcr: Array, rows_halved: bool) -> Array:
    """Interpolate chroma that was only repeated, and convert, in libjpeg's integer arithmetic."""
    height, width, _ = ycbcr.shape

    def chroma(channel: int) -> Array:
        if rows_halved:
            plane = _doubled(ycbcr[::2, ::2, channel].astype(np.int16), 0, (0, 0))
            plane = _doubled(plane, 1, (8, 7)) >> 4
        else:
            plane = _doubled(ycbcr[:, ::2, channel].astype(np.int16), 1, (1, 2)) >> 2
        return plane[:height, :width].astype(np.int32) - 128

    blue, red = chroma(1), chroma(2)
    rgb = np.empty_like(ycbcr)
    for channel, shift in enumerate((91881 * red, -22554 * blue - 46802 * red, 116130 * blue)):
        shift += 1 << 15
        shift >>= 16
        shift += ycbcr[..., 0]
        rgb[..., channel] = shift.clip(0, 255, out=shift)
    return rgb


def encode(pixels: Array, **options: Any) -> bytes:
    """Return a grey or RGB image as a file. `options` are Pillow's."""
    from PIL import Image

    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise ValueError(f"image must be [height, width, 1 or 3], got {list(pixels.shape)}")
    if not 0 <= options["quality"] <= 100:
        raise ValueError(f"quality must be from 0 to 100, got {options['quality']}")
    if pixels.shape[2] == 1:
        pixels, options["subsampling"] = pixels[..., 0], -1
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", **options)
    return file.getvalue()


def with_density(data: bytes, unit: str, x: int, y: int) -> bytes:
    """Return an encoded file whose JFIF header states this many pixels per "in" or "cm"."""
    density = bytes([1 if unit == "in" else 2]) + x.to_bytes(2) + y.to_bytes(2)
    return data[:13] + density + data[18:]
