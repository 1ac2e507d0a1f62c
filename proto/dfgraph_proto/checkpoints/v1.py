"""V1 checkpoints: tables whose values list the elements of each slice."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from google.protobuf.message import DecodeError

from dfgraph_proto import SavedTensorSlices, storage
from dfgraph_proto.checkpoints.contents import (
    MOST_HELD_SHARDS,
    Checkpoint,
    Saved,
    StoredTensor,
    check_saved,
    known_shape,
)
from dfgraph_proto.checkpoints.slices import Slice
from dfgraph_proto.checkpoints.table import CorruptCheckpointError, Table, write_table
from dfgraph_proto.files import make_parent, names_in, replacing
from dfgraph_proto.tensors import Array, decode_listed, encode_listed, encode_shape


def v1_files(pattern: str) -> list[str]:
    """Return the file of this name, or the shards that a name such as `m-?????-of-00002` means."""
    if storage.isfile(pattern):
        return [pattern]
    if not re.search(r"-(\?{5}|\*)-of-[\d?*]+$", pattern):
        return []
    base, _, count = pattern.rpartition("-of-")
    folder, name = os.path.split(base.rpartition("-")[0])
    digits = re.sub(r"\*+", r"\\d*", count.replace("?", r"\d"))
    return names_in(folder, rf"{re.escape(name)}-\d{{5}}-of-{digits}")


def open_v1(paths: Sequence[str]) -> Checkpoint:
    """Open the checkpoint whose shards are `paths`."""
    tables = [Table.open(path, shard < MOST_HELD_SHARDS) for shard, path in enumerate(paths)]
    tensors = _tensors_in(tuple((table.file.path, table.get(b"")) for table in tables))

    def read_part(name: str, part: Slice, shard: int) -> Array:
        return _read(tables[shard], name, tensors[name].data_type, part)

    return Checkpoint(paths[0], tensors, read_part)


@lru_cache(maxsize=1)  # A graph has an op for each variable, and each opens the checkpoint.
def _tensors_in(headers: tuple[tuple[str, bytes], ...]) -> dict[str, StoredTensor]:
    tensors: dict[str, StoredTensor] = {}
    for shard, (path, first_value) in enumerate(headers):
        try:
            header = SavedTensorSlices.FromString(first_value)
            if not header.HasField("meta"):
                raise ValueError("it has no V1 header; a V2 checkpoint goes by its prefix")
            for meta in header.meta.tensor:
                shape = known_shape(meta.shape)
                stored = tensors.setdefault(meta.name, StoredTensor(meta.type, shape))
                for proto in meta.slice:
                    stored.parts[Slice.from_proto(stored.shape, proto)] = shard
        except (DecodeError, ValueError) as error:
            raise CorruptCheckpointError(path, error) from None
    return tensors


def _read(table: Table, name: str, data_type: int, part: Slice) -> Array:
    try:
        tensor = SavedTensorSlices.FromString(table.get(part.key(name))).data.data
    except DecodeError as error:
        raise CorruptCheckpointError(table.file.path, error) from None
    tensor.dtype = data_type
    try:
        values = decode_listed(tensor)
    except ValueError as error:
        raise CorruptCheckpointError(table.file.path, error) from None
    if values.size != math.prod(part.shape):
        problem = f"{name!r} has {values.size} values for the shape {list(part.shape)}"
        raise CorruptCheckpointError(table.file.path, problem)
    return values


def write_v1(path: str, values: Sequence[Saved]) -> None:
    """Write a V1 checkpoint, whole or not at all."""
    check_saved(values)
    header = SavedTensorSlices(meta={"versions": {"producer": 1}})
    table, metas = {}, {}
    for name, data_type, value, given in values:
        part = given or Slice.whole(value.shape)
        if name not in metas:
            shape = encode_shape(part.full_shape)
            metas[name] = header.meta.tensor.add(name=name, shape=shape, type=data_type)
        metas[name].slice.append(part.to_proto())
        entry = SavedTensorSlices(
            data={"name": name, "slice": part.to_proto(), "data": {"dtype": data_type}}
        )
        encode_listed(np.ravel(value), entry.data.data)
        table[part.key(name)] = entry.SerializeToString()
    table[b""] = header.SerializeToString()
    make_parent(path)
    with replacing(path) as file:
        write_table(file, table)
