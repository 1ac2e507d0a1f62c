"""Made-up inputs, on which a graph has a fair chance to run."""

from __future__ import annotations

import base64
import io
import itertools
import wave
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.core import dims
from dfgraph.core.callees import with_callees
from dfgraph.core.dims import Dims
from dfgraph.core.tensor import Tensor
from dfgraph.core.traversal import reachable
from dfgraph_proto.tensors import Array

_SIZES = ((2, 32), (2, 1), (2, 128), (128, 32))  # For an unknown first dimension, and the others.
# For an unknown rank: a number, colour and grey images, rows and sequences.
_LAYOUTS = ((), (None, None, None, 3), (None, None, None, 1), (None, None), (None, None, None))
_MOST_ELEMENTS = 1 << 26


def samples(tensors: Sequence[Tensor], number: float) -> Iterator[dict[str, Array]]:
    """Yield values by tensor name, with other guesses at unknown sizes each time.

    A lone float is `number`.
    """
    tried = []
    for size, layout in itertools.product(_SIZES, _LAYOUTS):
        shapes = [_shape(each.dims, size, layout) for each in tensors]
        if shapes not in tried:
            tried.append(shapes)
            random = np.random.default_rng(0)
            pairs = zip(tensors, shapes, strict=True)
            yield {each.name: _made_up(each, shape, number, random) for each, shape in pairs}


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
        return np.full(shape, np.array(_file_for(tensor, random), object), object)
    if not shape:  # A switch is mostly for training, and a count should not be zero.
        return np.array({"b": False, "i": 1, "u": 1}.get(dtype.kind, number), dtype)
    if dtype.kind in "biu":  # Small numbers are valid indices and labels.
        return random.integers(
            256 if dtype.itemsize == 1 and dtype.kind != "b" else 2, size=shape
        ).astype(dtype)
    return random.random(shape).astype(dtype)


def _file_for(tensor: Tensor, random: np.random.Generator) -> bytes:
    """Return a picture or a sound if the graph goes on to decode one, and else nothing."""
    users = reachable([tensor.op], lambda x: [to for out in x.outputs for to in out.consumers()])
    types, file = {each.type for each in with_callees(list(users))}, io.BytesIO()
    if types & {"DecodeJpeg", "DecodePng", "DecodeImage"} and "ReadFile" not in types:
        from PIL import Image

        Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file, "JPEG")
    elif "DecodeWav" in types:
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, 16000, 0, "NONE", ""))
            sound.writeframes(random.bytes(32000))
    return base64.urlsafe_b64encode(file.getvalue()) if "DecodeBase64" in types else file.getvalue()
