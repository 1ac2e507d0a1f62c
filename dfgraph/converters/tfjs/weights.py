"""The arrays that a manifest describes. Those of a group lie end to end across its shards."""

from __future__ import annotations

import io
import operator
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.formats.foreign import refuse_foreign
from dfgraph_proto.files import read_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array, checked_size

_TYPES = {"float32": "<f4", "int32": "<i4", "bool": "?", "complex64": "<c8", "string": "O"}
_QUANTIZED_TYPES = {"uint8": "u1", "uint16": "<u2", "float16": "<f2"}


def read_weights(manifest: Sequence[Any], model: Path) -> tuple[dict[str, Array], list[Path]]:
    """Return the weights by name, in their stored order, and the shards that they came from."""
    groups = [[_shard(name, model) for name in group["paths"]] for group in manifest]
    shards = [shard for group in groups for shard in group]
    if len({each.resolve() for each in shards}) < len(shards):
        raise ValueError("lists one file of weights twice.")
    limits.check("file_bytes", sum(x.stat().st_size for x in shards), f"the weights of {model}")
    weights: dict[str, Array] = {}
    for group, files in zip(manifest, groups, strict=True):
        stream = io.BytesIO(b"".join(map(read_whole, files)))
        try:
            weights |= {entry["name"]: _decode(entry, stream) for entry in group["weights"]}
        except EOFError:
            _refuse_foreign(files)
            raise ValueError(
                f"needs more weights than {_named(files)} holds. Copy or download them again."
            ) from None
        if stream.read(1):  # TensorFlow.js allows it, so people shorten manifests by hand.
            _refuse_foreign(files)
            warnings.warn(f"{_named(files)} holds more weights than {model} lists.", stacklevel=2)
    return weights, shards


def _shard(name: str, model: Path) -> Path:
    """A link counts if it stays in the folder, or leads where the model's does, as in a cache."""
    shard = model.parent / name
    outside = f"names the weights {name!r}, which are outside its folder."
    if "://" in name or "\0" in name or Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"{outside} Put them beside it, and list them by their names.")
    home, cache = model.parent.resolve(), model.resolve().parent
    target = Path(os.path.realpath(shard))
    if not (target.is_relative_to(home) or target.parent == cache):
        raise ValueError(f"{outside} Replace the link with the file.")
    if not os.path.isfile(target):
        raise ValueError(f"lacks its weights {name!r}. Copy its whole folder.")
    return shard


def _named(shards: Sequence[Path]) -> str:
    return (
        f"{shards[0].name!r}{' with the shards after it' * (len(shards) > 1)}" if shards else "it"
    )


def _refuse_foreign(shards: Sequence[Path]) -> None:
    for shard in shards:
        try:
            refuse_foreign(read_whole(shard))
        except ValueError as error:
            raise ValueError(f"has weights in {shard.name!r}, but that {error}") from None


def _decode(entry: Any, stream: io.BytesIO) -> Array:
    quantization = entry.get("quantization")
    kind, types = (quantization, _QUANTIZED_TYPES) if quantization else (entry, _TYPES)
    if kind["dtype"] not in types:
        raise ValueError(f"has weights of the type {kind['dtype']!r}, which is not supported.")
    dtype, shape = np.dtype(types[kind["dtype"]]), tuple(map(operator.index, entry["shape"]))
    size = checked_size(shape, np.dtype(np.float32), f"the weight {entry['name']!r}")
    if dtype.hasobject:
        texts = [_take(stream, int.from_bytes(_take(stream, 4), "little")) for _ in range(size)]
        return np.array(texts, object).reshape(shape)
    array = np.frombuffer(_take(stream, size * dtype.itemsize), dtype).reshape(shape)
    if not quantization:
        return array
    with np.errstate(all="ignore"):
        if dtype.kind == "u":
            array = array * (quantization["scale"] + 0.0) + quantization["min"]
        if entry["dtype"] == "int32":
            return np.asarray(np.floor(array + 0.5), np.int32)
        return np.asarray(array, np.float32)


def _take(stream: io.BytesIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
