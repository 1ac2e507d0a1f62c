"""Values to feed, from what a user types: JSON literals, NumPy files and images."""

from __future__ import annotations

import io
import json
import math
import os
import reprlib
import struct
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.tensor import Tensor
from dfgraph.inference.model import SignatureRunner
from dfgraph.ops.image import png
from dfgraph.ops.image.channels import check_size
from dfgraph_proto.errors import SchemeError
from dfgraph_proto.files import read_rest, read_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.paths import local_path
from dfgraph_proto.tensors import Array

_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SHOWN_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")


def read_feeds(model: SignatureRunner, texts: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return values by tensor name, given pairs of a name and a text for `read_feed`."""
    feeds = {}
    for name, text in texts:
        tensor = fed_tensor(model, name)
        if tensor.name in feeds:
            raise ValueError(f"{tensor.name!r} is fed twice. Give it one value.")
        feeds[tensor.name] = read_feed(text, tensor)
    return feeds


def fed_tensor(model: SignatureRunner, name: str) -> Tensor:
    tensor = model.input(name)
    if not isinstance(tensor, Tensor):
        raise ValueError(f"Cannot feed {name!r}: it is no dense tensor. Name one.")
    return tensor


def feed_file(text: str, tensor: Tensor | None = None) -> Path | None:
    """Return the file that a feed's text names, if any.

    Only a string tensor needs the `@`. For any other, what is no JSON may name a file that exists.
    """
    if text.startswith("@"):
        return Path(local_path(text[1:])).expanduser()
    if tensor is not None and tensor.dtype.base_dtype is dtypes.string:
        return None
    with suppress(RecursionError, ValueError):
        _parse(text)
        return None
    with suppress(SchemeError):
        text = local_path(text)
    return Path(text) if os.path.isfile(text) else None


def read_feed(text: str, tensor: Tensor) -> Any:
    """Return the value for `tensor` that `text` gives: a JSON literal, a `.npy` file or an image.

    A string tensor takes any other file's bytes as they are, and any other text as it is.
    """
    if path := feed_file(text, tensor):
        return _read_file(path, tensor)
    if tensor.dtype.base_dtype is dtypes.string:
        return _strings(text, tensor)
    try:
        value = _parse(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"The value {reprlib.repr(text)} for {tensor.name!r} is no existing file, and no JSON "
            f"({error.msg} at character {error.pos + 1}). "
            "Give a literal such as [[1, 2]], @file.npy or an image file."
        ) from None
    except (RecursionError, ValueError):
        raise ValueError(
            f"The value for {tensor.name!r} is nested too deeply, or has too large a number."
        ) from None
    return _checked(value, tensor)


def _parse(text: str) -> Any:
    return json.loads({"True": "true", "False": "false"}.get(text, text), parse_float=_finite)


def _finite(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError(f"No float holds {digits}.")
    return number


def _strings(text: str, tensor: Tensor) -> Any:
    """JSON may quote a string, or list several. Anything else, such as `[1]`, is text."""
    with suppress(RecursionError, ValueError):
        value = json.loads(text)
        if isinstance(value, str):
            text = value
        elif isinstance(value, list) and _holds_only_strings(value):
            return value
    return _one_string(os.fsencode(text), tensor)


def _holds_only_strings(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_holds_only_strings, value))
    return isinstance(value, str)


def _one_string(data: bytes, tensor: Tensor) -> Array:
    return np.array(data, object).reshape((1,) * (tensor.rank or 0))


def _read_file(path: Path, tensor: Tensor) -> Any:
    is_string = tensor.dtype.base_dtype is dtypes.string
    with path.open("rb") as file:
        is_array = file.peek().startswith(np.lib.format.MAGIC_PREFIX)
        if is_string and not is_array:  # A pipe can be read only once.
            return _one_string(read_rest(file, str(path)), tensor)
    if not is_array:
        return _read_image(path, tensor)
    try:  # Mapped, so that the size which its header claims is checked before it is allocated.
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # The header is Python source, and fails in as many ways.
        raise ValueError(f"Cannot read an array from {path}: {error}") from None
    limits.check("tensor_bytes", mapped.size * max(mapped.itemsize, 1), f"the array in {path}")
    array = np.array(mapped) if mapped.itemsize else np.zeros(mapped.shape, "S1")
    return array if is_string else _checked(array, tensor)


def _checked(value: Any, tensor: Tensor) -> Array:
    """Return `value` as an array, unless feeding it would change more than its precision."""
    dtype = tensor.dtype.base_dtype
    refusal = f"Cannot feed {tensor.name!r}, of type {dtype.name}:"
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{refusal} the rows of its value differ in length.") from None
    if array.dtype.kind not in ("biufc" if dtype.is_complex else "biuf"):
        raise ValueError(f"{refusal} expected numbers, got {reprlib.repr(value)}.")
    if dtype is dtypes.unknown or dtype.is_handle:
        return array
    with np.errstate(all="ignore"):
        if dtype.numpy.kind not in "biu":
            converted = array.astype(dtype.numpy)
            is_changed = np.isfinite(array) & ~np.isfinite(converted)
        elif isinstance(value, list):  # Beside a float, NumPy would round a long integer.
            array = np.array(value, object)
            is_changed = np.vectorize(partial(_is_beyond, dtype.numpy), [bool])(array)
            converted = np.where(is_changed, 0, array).astype(dtype.numpy)
        else:
            converted = array.astype(dtype.numpy)
            is_changed = converted != array
    if is_changed.any():
        raise ValueError(f"{refusal} that type cannot hold {array[is_changed][0]}.")
    return converted


def _is_beyond(integers: np.dtype[Any], number: float) -> bool:
    try:
        return bool(np.array(number, integers).item() != number)
    except (OverflowError, ValueError):
        return True


def _open_image(path: Path) -> Any:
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


def _read_image(path: Path, tensor: Tensor) -> Array:
    """Return unscaled pixels, with the channels, layout, size and rank that `tensor` asks for."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    dims = (None, None, None, 3) if tensor.dims is None else tensor.dims
    if len(dims) not in (2, 3, 4):
        raise ValueError(f"Cannot feed an image to {tensor.name!r}, of shape {tensor.shape}.")
    height, width, channels = (*dims, 1) if len(dims) == 2 else dims[-3:]
    channels_first = channels not in _IMAGE_MODES and height in _IMAGE_MODES
    if channels_first:
        channels, height, width = height, width, channels
    if (channels or 3) not in _IMAGE_MODES or (len(dims) == 2 and height is None and width):
        raise ValueError(
            f"Cannot lay out an image for {tensor.name!r}, of shape {tensor.shape}. "
            f"Feed a .npy file of that shape; {path} is not a valid one."
        )
    try:
        with _open_image(path) as stored:
            check_size(stored.width * stored.height, len(stored.getbands()))
            image = ImageOps.exif_transpose(stored)
        # Converting to 8 bits would clip a deeper image, so it stays grey and is repeated instead.
        is_deep = image.mode.startswith(("I", "F"))
        image = image.convert("F" if is_deep else _IMAGE_MODES[channels or 3])
    except UnidentifiedImageError:
        raise ValueError(f"{path} is neither a .npy file nor an image.") from None
    except Exception as error:  # Each of Pillow's decoders has its own.
        raise ValueError(f"Cannot read the image {path}: {error}") from None
    size = (width or image.width, height or image.height)
    limits.check("tensor_bytes", 4 * size[0] * size[1] * (channels or 3), f"{tensor.name!r}")
    if size != image.size:
        warnings.warn(
            f"{path} is resized from {image.width}x{image.height} to {size[0]}x{size[1]}, "
            f"to fit {tensor.name!r}.",
            stacklevel=2,
        )
        image = image.resize(size, Image.Resampling.BILINEAR)
    pixels = np.asarray(image)
    if len(dims) > 2:
        pixels = np.broadcast_to(np.atleast_3d(pixels), (size[1], size[0], channels or 3))
        pixels = pixels.transpose(2, 0, 1) if channels_first else pixels
    return _checked(pixels[np.newaxis] if len(dims) == 4 else pixels, tensor)
