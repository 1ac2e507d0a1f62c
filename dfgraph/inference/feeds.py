"""Values to feed, from what a user types: JSON literals, NumPy files, images and Examples."""

from __future__ import annotations

import json
import math
import os
import re
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.tensor import Tensor
from dfgraph.inference.examples import features_of, serialize
from dfgraph.inference.images import UNCHANGED, Normalization, read_image
from dfgraph.inference.model import SignatureRunner
from dfgraph_proto.errors import SchemeError
from dfgraph_proto.files import read_rest, read_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.paths import local_path
from dfgraph_proto.tensors import Array
from dfgraph_proto.text import decode_text


def read_feeds(
    model: SignatureRunner,
    texts: Iterable[tuple[str, str]],
    normalization: Normalization = UNCHANGED,
) -> dict[str, Any]:
    """Return values by tensor name, given pairs of a name and a text for `read_feed`."""
    given: dict[Tensor, str] = {}
    for name, text in texts:
        tensor = fed_tensor(model, name)
        if tensor in given:
            raise ValueError(f"{tensor.name!r} is fed twice. Give it one value.")
        given[tensor] = text
    feeds = {tensor.name: read_feed(text, tensor, normalization) for tensor, text in given.items()}
    if normalization != UNCHANGED and not any(map(_is_image, given.values(), given)):
        raise ValueError(
            "--scale, --mean, --std and --bgr change the pixels of an image file, "
            "but none is fed to a tensor of numbers."
        )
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


def read_feed(text: str, tensor: Tensor, normalization: Normalization = UNCHANGED) -> Any:
    """Return the value for `tensor` that `text` gives: a JSON literal, a `.npy` file or an image.

    A string tensor takes any other file's bytes as they are, and any other text as it is.
    One that is parsed as Examples also takes their features, as JSON objects.
    """
    path = feed_file(text, tensor)
    is_json = path.suffix.lower() in (".json", ".jsonl") if path else re.match(r"[\s\[]*\{", text)
    if is_json and features_of(tensor):
        return _examples(path or text, tensor)
    if path:
        return _read_file(path, tensor, normalization)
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


def _examples(source: Path | str, tensor: Tensor) -> Array:
    """Serialize an object of features, a list of them, or a file with one on each line."""
    try:
        text = source if isinstance(source, str) else decode_text(read_whole(source))
        has_lines = isinstance(source, Path) and source.suffix.lower() == ".jsonl"
        lines = filter(str.strip, text.split("\n"))
        value = list(map(_parse, lines)) if has_lines else _parse(text)
    except (RecursionError, ValueError) as error:
        raise ValueError(
            f"The examples for {tensor.name!r} are no JSON ({error}). "
            'Write them as in [{"age": 30, "city": "Oslo"}].'
        ) from None
    features = features_of(tensor)
    examples = value if isinstance(value, list) else [value]
    serialized = np.array([serialize(each, features) for each in examples], object)
    if tensor.rank == 0 and len(examples) == 1:
        return serialized.reshape(())
    return serialized.reshape(len(examples), *(1,) * ((tensor.rank or 1) - 1))


def _is_image(text: str, tensor: Tensor) -> bool:
    if tensor.dtype.base_dtype is dtypes.string or not (path := feed_file(text, tensor)):
        return False
    with path.open("rb") as file:
        return not file.peek().startswith(np.lib.format.MAGIC_PREFIX)


def _read_file(path: Path, tensor: Tensor, normalization: Normalization) -> Any:
    is_string = tensor.dtype.base_dtype is dtypes.string
    with path.open("rb") as file:
        is_array = file.peek().startswith(np.lib.format.MAGIC_PREFIX)
        if is_string and not is_array:  # A pipe can be read only once.
            return _one_string(read_rest(file, str(path)), tensor)
    if not is_array:
        return _checked(read_image(path, tensor, normalization), tensor)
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
