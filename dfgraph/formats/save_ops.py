"""The nodes that a `Saver` adds to a graph, named as TensorFlow names them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from dfgraph.core.building import apply, apply_op
from dfgraph.core.default_graph import control_dependencies, device
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.saveables import Place, Saveable
from dfgraph.ops.basic import constant, group, identity, placeholder_with_default
from dfgraph.ops.saving.checkpoints import (
    MergeV2Checkpoints,
    RestoreV2,
    SaveSlices,
    SaveV2,
    ShardedFilename,
    ShardedFilespec,
)
from dfgraph_proto import SaverDef
from dfgraph_proto.tensors import decode_tensor


def add_filename(default: str) -> Tensor:
    """Return the tensor that is fed a checkpoint's prefix. Tools know it as `save/Const:0`."""
    filename = placeholder_with_default(default, (), name="filename")
    return placeholder_with_default(filename, (), name="Const")


def add_save(filename: Tensor, saveables: Sequence[Saveable], version: int) -> Tensor:
    """Return a tensor that saves, and whose value is the checkpoint's prefix."""
    with control_dependencies([_write(filename, saveables, version)]):
        return identity(filename, name="control_dependency")


def add_sharded_save(filename: Tensor, saveables: Sequence[Saveable], version: int) -> Tensor:
    """Like `add_save`, with a data file for each device."""
    shards: dict[str, list[Saveable]] = {}
    for saveable in saveables:
        shards.setdefault(saveable.specs[0].tensor.device, []).append(saveable)
    count = constant(len(shards), name="num_shards")
    base = filename
    if version == SaverDef.V2:
        base = apply("StringJoin", [filename, f"_temp_{os.urandom(16).hex()}/part"])
    names = [apply(ShardedFilename, base, shard, count) for shard in range(len(shards))]
    writes = [
        _write(name, shards[key], version) for name, key in zip(names, sorted(shards), strict=True)
    ]
    with control_dependencies(writes):
        if version == SaverDef.V1:
            return apply(ShardedFilespec, filename, count)
        merge = apply_op(MergeV2Checkpoints, names, filename)
    with control_dependencies([merge]):
        return identity(filename)


def _write(filename: Tensor, saveables: Sequence[Saveable], version: int) -> Operation:
    specs = [spec for saveable in saveables for spec in saveable.specs]
    return apply_op(
        SaveV2 if version == SaverDef.V2 else SaveSlices,
        filename,
        [spec.name for spec in specs],
        [spec.slice_spec for spec in specs],
        [spec.tensor for spec in specs],
    )


def add_restore(
    filename: Tensor, saveables: Sequence[Saveable], reshape: bool, sequentially: bool
) -> Operation:
    """Return the operation that restores. `sequentially` reads one saveable at a time."""
    updates: list[Operation] = []
    for batch in [[each] for each in saveables] if sequentially else [saveables]:
        specs = [spec for saveable in batch for spec in saveable.specs]
        with control_dependencies(updates[-1:]), device("/device:CPU:0"):
            read = apply_op(
                RestoreV2,
                filename,
                [spec.name for spec in specs],
                [spec.slice_spec for spec in specs],
                dtypes=[spec.tensor.dtype for spec in specs],
            )
        values = iter(read.outputs)
        for saveable in batch:
            shapes = [spec.tensor.dims for spec in saveable.specs] if reshape else None
            updates.append(saveable.restore([next(values) for _ in saveable.specs], shapes))
    return group(updates, name="restore_all")


def redirections(filename: Tensor, moved: Mapping[Place, Place]) -> dict[Tensor, Any]:
    """Return feeds that make a restore read from other places than it was built to."""
    feeds: dict[Tensor, Any] = {}
    for read in filename.consumers():
        if read.type == "RestoreV2":
            _, names, specs = read.inputs
            wanted = [decode_tensor(each.op.get_attr("value")) for each in (names, specs)]
            pairs = zip(*wanted, strict=True)
            found = [
                moved.get((name.decode(), spec.decode()), (name, spec)) for name, spec in pairs
            ]
            feeds[names], feeds[specs] = zip(*found, strict=True)
    return feeds
