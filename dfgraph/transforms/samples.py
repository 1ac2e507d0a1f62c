"""Made-up inputs, on which a graph has a fair chance to run."""

from __future__ import annotations

import base64
import io
import itertools
import math
import re
import wave
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.core import dims
from dfgraph.core.callees import with_callees
from dfgraph.core.dims import Dims
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import consumers_of, reachable, upstream_of
from dfgraph.transforms.tables import LOADERS
from dfgraph_proto.tensors import Array

# For an unknown first dimension, and the others. The last are those that networks for images have.
_SIZES = ((2, 32), (2, 1), (2, 128), (128, 32), (1, 32), (1, 224), (1, 256), (1, 299), (1, 300))
# For an unknown rank: a number, colour and grey images, rows and sequences.
_LAYOUTS = ((), (None, None, None, 3), (None, None, None, 1), (None, None), (None, None, None))
_MOST_ELEMENTS = 1 << 26
_LENGTHS = re.compile(r"len(s|gths?)?(?![a-z])|sequence_?mask")


def samples(tensors: Sequence[Tensor], number: float) -> Iterator[dict[str, Array]]:
    """Yield values by tensor name, with other guesses at unknown sizes each time.

    A lone float is `number`.
    """
    tried, lengths = [], [each.name for each in tensors if _holds_lengths(each)]
    for size, layout in itertools.product(_sizes(tensors), _LAYOUTS):
        shapes = [_shape(_likely_dims(each), size, layout) for each in tensors]
        if shapes in tried:
            continue
        tried.append(shapes)
        random = np.random.default_rng(0)
        pairs = zip(tensors, shapes, strict=True)
        guess = {each.name: _made_up(each, shape, number, random) for each, shape in pairs}
        steps = min((shape[1] for shape in shapes if len(shape) > 1), default=1)
        for longest in dict.fromkeys([steps, 1] if lengths else [1]):
            yield guess | {name: _lengths(guess[name], longest) for name in lengths}


def _sizes(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    """Add the batch size that most of the graph has written into it, although its inputs do not."""
    later = reachable(tensors, lambda x: [y for node in x.consumers() for y in node.outputs])
    batches = Counter(
        x.dims[0] for x in later if x.dims and x.dims[0] and x.dims[1:] and x.dtype.is_floating
    )
    return [*_SIZES, *((batch, 32) for batch, _ in batches.most_common(2))]


def _holds_lengths(tensor: Tensor) -> bool:
    """Whether it seems to say how many steps of each sequence count."""
    names = [each.name.lower() for each in (tensor.op, *tensor.consumers())]
    is_vector = tensor.dtype.is_integer and len(tensor.dims or ()) == 1
    return is_vector and any(map(_LENGTHS.search, names))


def _lengths(like: Array, longest: int) -> Array:
    return np.linspace(longest, (longest + 1) // 2, like.size).astype(like.dtype)


def _likely_dims(tensor: Tensor) -> Dims:
    """A setting is a scalar, and a row is as long as a reshape to items of a known size needs."""
    if tensor.dims is None and (tensor.dtype.is_bool or "keep" in tensor.name.lower()):
        return ()
    for user in tensor.consumers() if tensor.dims == (None, None) else ():
        if user.type == "Reshape" and user.inputs[0] is tensor and (new := user.outputs[0].dims):
            return None, dims.product(new[1:]) if new[1:] else None
    return tensor.dims


def centred(guess: Mapping[str, Array]) -> dict[str, Array]:
    """Return those made-up values that are arrays of floats, spread from -1 to 1."""
    return {name: 2 * x - 1 for name, x in guess.items() if x.ndim and x.dtype.kind == "f"}


def nudged(feeds: Mapping[str, Any]) -> dict[str, Any]:
    """Return the feeds with each float in an array moved to a neighbour, up or down."""
    random, result = np.random.default_rng(0), dict(feeds)
    for name, value in feeds.items():
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "f":
            towards = random.choice([-np.inf, np.inf], value.shape).astype(value.dtype)
            result[name] = np.nextafter(value, towards)
    return result


def _shape(known: Dims, size: tuple[int, int], layout: tuple[int | None, ...]) -> tuple[int, ...]:
    sizes = list(layout if known is None else known)
    if len(sizes) == len(layout) == 4:
        sizes[3] = layout[3] if sizes[3] is None else sizes[3]
    return tuple(size[axis > 0] if x is None else x for axis, x in enumerate(sizes))


def _made_up(
    tensor: Tensor, shape: tuple[int, ...], number: float, random: np.random.Generator
) -> Array:
    if (dims.product(shape) or 0) > _MOST_ELEMENTS:
        raise ValueError(f"{tensor.name!r} would be too large, at {dims.show(shape)}")
    dtype = tensor.dtype.numpy
    if dtype.hasobject:
        return _strings(tensor, shape, random)
    if not shape:  # A switch is mostly for training, and a count should not be zero.
        return np.array({"b": False, "i": 1, "u": 1}.get(dtype.kind, number), dtype)
    if dtype.kind in "biu":  # Small numbers are valid indices and labels.
        return random.integers(
            256 if dtype.itemsize == 1 and dtype.kind != "b" else 2, size=shape
        ).astype(dtype)
    return random.random(shape).astype(dtype)


def _strings(tensor: Tensor, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Return files if the graph goes on to decode them, and words if it looks them up."""
    users = reachable([tensor.op], consumers_of)
    types = {each.type for each in with_callees(list(users))}
    file, words = _file_for(types, random), [word for each in users for word in _keys(each)]
    if file or not words or any(each.startswith(("Parse", "DecodeCSV")) for each in types):
        return np.full(shape, np.array(file, object), object)
    count = 3 if types & {"StringSplit", "StringSplitV2"} else 1
    picks = random.integers(len(words), size=(math.prod(shape), count))
    return np.array([b" ".join(words[i] for i in row) for row in picks], object).reshape(shape)


def _keys(node: Operation) -> list[bytes]:
    """Return the strings that a lookup's table is filled with, if they are constant."""
    if not node.type.startswith("LookupTableFind"):
        return []
    loaders = [x for x in upstream_of([node.inputs[0].op]) if x.type.startswith(LOADERS)]
    found = (constant_value(each.inputs[1]) for each in loaders)
    return [
        key
        for x in found
        if x is not None and x.ndim and x.dtype.hasobject
        for key in x.ravel().tolist()
    ]


def _file_for(types: set[str], random: np.random.Generator) -> bytes:
    """Return a picture or a sound if ops of these types decode one, and else nothing."""
    file = io.BytesIO()
    if types & {"DecodeJpeg", "DecodePng", "DecodeImage"} and "ReadFile" not in types:
        from PIL import Image

        Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file, "JPEG")
    elif "DecodeWav" in types:
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, 16000, 0, "NONE", ""))
            sound.writeframes(random.bytes(32000))
    return base64.urlsafe_b64encode(file.getvalue()) if "DecodeBase64" in types else file.getvalue()
