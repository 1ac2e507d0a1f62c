"""The elements of a dataset, kept in a checkpoint under TensorFlow's keys."""

from __future__ import annotations

import uuid
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Context, DType, dtypes
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph_proto import storage
from dfgraph_proto.checkpoints import bundle
from dfgraph_proto.checkpoints.contents import Saved

_SHARD_BYTES = 64 << 20


class FileCache:
    """Exists once a pass has read all elements. Later passes and programs then read only it."""

    def __init__(self, prefix: str, types: Sequence[DType], context: Context) -> None:
        if any(each.is_handle for each in types):
            raise NotImplementedError("datasets of datasets can be cached only in memory")
        self._prefix, self._types, self._context = prefix, types, context

    def exists(self) -> bool:
        self._context.check_file(index := bundle.index_path(self._prefix))
        return storage.exists(index)

    def _keys(self, position: int) -> list[str]:
        width = len(str(len(self._types) - 1))
        return [f"{position:7}_{component:{width}}" for component in range(len(self._types))]

    def read(self) -> Items:
        reader = CheckpointReader(self._prefix, self._context.check_file)
        stored = reader.get_variable_to_dtype_map()
        if stored and (
            len(stored) % len(self._types)
            or list(map(stored.get, self._keys(0))) != list(self._types)
            or not reader.has_tensor(self._keys(len(stored) // len(self._types) - 1)[0])
        ):
            raise ValueError(f"{self._prefix} is not the cache of a dataset of these types")
        positions = range(len(stored) // len(self._types))
        return map(lambda at: tuple(map(reader.read, self._keys(at))), positions)  # noqa: C417

    def write(self, elements: Items) -> Items:
        """Pass the elements on. Parts go to files of their own, and join at the end."""
        self._context.check_file(self._prefix, writing=True)
        parts: list[str] = []
        held: list[Saved] = []
        position = size = 0

        def spill() -> None:
            parts.append(f"{self._prefix}_{uuid.uuid4().hex}")
            bundle.write_bundle(parts[-1], held)
            held.clear()

        def step() -> Any:
            nonlocal position, size
            if (element := next(elements, None)) is None:
                spill()
                if not self.exists():  # Another pass may have ended first.
                    bundle.merge_bundles(parts, self._prefix)
                    parts.clear()
                _remove(parts)
                return None
            for key, dtype, value in zip(self._keys(position), self._types, element, strict=True):
                held.append(
                    Saved(key, dtype.as_datatype_enum, array := np.array(value, dtype.numpy))
                )
                size += sum(map(len, array.flat)) if dtype is dtypes.string else array.nbytes
            position += 1
            if size >= _SHARD_BYTES:
                spill()
                size = 0
            return element

        weakref.finalize(step, _remove, parts)
        return iter(step, None)


def _remove(parts: list[str]) -> None:
    while parts:
        bundle.remove_bundle(parts.pop())
