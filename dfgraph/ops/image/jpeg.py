"""JPEG files through libjpeg, with the settings that TensorFlow gives its own."""

from __future__ import annotations

import io
import re
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.image.channels import check_size
from dfgraph.ops.kit import Array

_END_OF_IMAGE = b"\xff\xd9"
_START_OF_SCAN = 0xDA
_METADATA = {*range(0xE0, 0xF0), 0xFE}
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # Its kind and its length.
_COLOR_SPACE = re.compile(rb"\xff(\xe0..JFIF\0.{9}|\xee..Adobe.{7})", re.DOTALL)
_FULL_CHROMA = (1, 1)
_HALVED_CHROMA = ((2, 1), (2, 2))


class Settings(NamedTuple):
    """How to decode: the attributes of `DecodeJpeg`."""

    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    dct_method: str = ""


def _without_metadata(data: bytes) -> bytes:
    """Drop the segments that libjpeg skips. Pillow reads them, and fails if they are damaged."""
    kept, at = [data[:2]], 2
    while (found := _SEGMENT.search(data, at)) and found[1][0] != _START_OF_SCAN:
        at = found.start() + 2 + max(int.from_bytes(found[2]), 2)
        segment = data[found.start() : at]
        if found[1][0] not in _METADATA or _COLOR_SPACE.match(segment):
            kept.append(segment)
    return b"".join([*kept, data[at:]])


def _opened(data: bytes) -> Any:
    from PIL.JpegImagePlugin import JpegImageFile

    return JpegImageFile(io.BytesIO(data))


def shape_of(data: bytes) -> tuple[int, int, int]:
    """Return the height, width and channels that the header states."""
    image = _opened(_without_metadata(data))
    return image.height, image.width, image.layers


def decode(data: bytes, channels: int, settings: Settings) -> Array:
    """Return pixels with 1 or 3 channels, or for 0 as many as the file has."""
    if channels not in (0, 1, 3):
        raise ValueError(f"a JPEG is decoded to 0, 1 or 3 channels, got {channels}")
    data = _without_metadata(data + _END_OF_IMAGE if settings.try_recover_truncated else data)
    image = _opened(data)
    check_size(image.height * image.width, image.layers)
    grey = channels == 1 or image.mode == "L"
    ratio, halving = settings.ratio, _chroma_halving(image)
    if ratio > 1 and halving == (2, 2):  # A smaller image has chroma enough for every pixel.
        halving = _FULL_CHROMA
    # Pillow's quick mode has TensorFlow's default DCT, but does not smooth the chroma that it
    # enlarges. simplejpeg does both for usual files; for the rest, Pillow's other mode is used.
    wants_quick = settings.dct_method != "INTEGER_ACCURATE"
    smooths = settings.fancy_upscaling and not grey and halving != _FULL_CHROMA
    if smooths and wants_quick and halving in _HALVED_CHROMA and ratio == 1:
        return _quick_and_smooth(data, image)
    quick = wants_quick if grey or halving == _FULL_CHROMA else not smooths
    wanted = (image.width / ratio, image.height / ratio)
    image.draft("L" if grey else None, wanted if ratio > 1 else None)
    image.decoderconfig = (ratio, int(quick))
    if image.mode == "CMYK":
        image = _from_inks(image)
    mode = "L" if grey and channels != 3 else "RGB"
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))


def _from_inks(image: Any) -> Any:
    """Return a CMYK image as RGB. Pillow takes every file for Adobe's, whose inks are inverted."""
    from PIL import Image

    inks = np.asarray(image, np.uint16)
    light = 255 - inks if "adobe" in image.info else inks
    return Image.fromarray((light[..., :3] * light[..., 3:] // 255).astype(np.uint8))


def _chroma_halving(image: Any) -> tuple[int, ...]:
    """Return how many pixels across and down share their chroma; () for unusual files."""
    luma, *chroma = [tuple(layer[1:3]) for layer in image.layer]
    if set(chroma) == {luma}:
        return _FULL_CHROMA
    return luma if chroma == [_FULL_CHROMA] * 2 else ()


def _quick_and_smooth(data: bytes, image: Any) -> Array:
    from simplejpeg import decode_jpeg

    try:
        pixels: Array = decode_jpeg(data, fastdct=True)
    except ValueError:
        image.load()  # Like TensorFlow, Pillow refuses a file that ends early, but no lesser flaw.
        pixels = decode_jpeg(data, fastdct=True, strict=False)
    return pixels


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
