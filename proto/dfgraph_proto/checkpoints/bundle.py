"""V2 checkpoints: an index that says where in the data shards each tensor's bytes are."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
from google.protobuf.message import DecodeError

from dfgraph_proto import BundleEntryProto, BundleHeaderProto, storage, types
from dfgraph_proto.checkpoints.contents import (
    MOST_HELD_SHARDS,
    Checkpoint,
    Saved,
    StoredTensor,
    check_saved,
    known_shape,
)
from dfgraph_proto.checkpoints.slices import Slice
from dfgraph_proto.checkpoints.table import CorruptCheckpointError, FileInMemory, Table, write_table
from dfgraph_proto.files import HeldFile, copy_whole, make_parent, move_whole, names_in, replacing
from dfgraph_proto.limits import limits
from dfgraph_proto.paths import as_path, as_remote, path_text
from dfgraph_proto.records import masked_crc32c
from dfgraph_proto.tensors import Array, encode_shape, encode_varint, numpy_dtype, unpack_strings
from dfgraph_proto.turns import taking_turns

_VERSION = 1
_MOST_SHARDS = 99_999
_JOB = "bundle"


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def _shard_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{count:05}"


def bundle_files(prefix: str) -> list[str]:
    """Return a bundle's index and its data shards, stale ones included."""
    folder, name = os.path.split(prefix)
    return [index_path(prefix), *names_in(folder, re.escape(name) + r"\.data-\d{5}-of-\d{5}")]


@dataclass
class _Index:
    shards: int = 0
    entries: dict[bytes, BundleEntryProto] = field(default_factory=dict)

    @classmethod
    def read(cls, prefix: str) -> _Index:
        return cls.parse(Table.open(index_path(prefix)))

    @classmethod
    def parse(cls, source: Table) -> _Index:
        path, table = source.file.path, source.read_all()
        try:
            header = BundleHeaderProto.FromString(table.pop(b"", b""))
            entries = {key: BundleEntryProto.FromString(value) for key, value in table.items()}
        except DecodeError as error:
            raise CorruptCheckpointError(path, error) from None
        if not 0 < header.num_shards <= _MOST_SHARDS:
            raise CorruptCheckpointError(path, f"it claims {header.num_shards} data shards")
        if header.endianness != header.LITTLE or header.version.min_consumer > _VERSION:
            raise NotImplementedError(f"{path} is big-endian or of a later format: not supported")
        return cls(header.num_shards, entries)

    def write(self, prefix: str) -> None:
        header = BundleHeaderProto(num_shards=self.shards, version={"producer": _VERSION})
        table = {key: entry.SerializeToString() for key, entry in self.entries.items()}
        with replacing(index_path(prefix)) as file:
            write_table(file, table | {b"": header.SerializeToString()})

    def add(self, key: bytes, entry: BundleEntryProto) -> None:
        """Add an entry. Those that list slices of one tensor are joined."""
        known = self.entries.setdefault(key, entry)
        if known is not entry:
            is_alike = (known.dtype, known.shape) == (entry.dtype, entry.shape)
            if not (is_alike and known.slices and entry.slices):
                raise ValueError(f"more than one tensor is saved as {key!r}")
            known.slices.extend(entry.slices)

    def shard_paths(self, prefix: str) -> list[str]:
        return [_shard_path(prefix, shard, self.shards) for shard in range(self.shards)]


def open_bundle(prefix: str, check: Callable[[str], None]) -> Checkpoint:
    """Open the bundle whose files begin with `prefix`. `check` may refuse each of them."""
    check(path := index_path(prefix))
    while True:
        index = HeldFile(path)
        limits.check("file_bytes", index.size, path)
        count, tensors, used = _contents(FileInMemory(path, index.read(0, index.size)))
        shards: dict[int, HeldFile] = {}
        for shard in used:
            if storage.lexists(shard_path := _shard_path(prefix, shard, count)):
                check(shard_path)  # A missing one is reported when it is read.
            shards[shard] = HeldFile(shard_path, len(shards) < MOST_HELD_SHARDS)
        if index.is_current:  # A save changes the index before any shard that it names.
            return Checkpoint(path, tensors, partial(_read_values, shards))


@lru_cache(maxsize=1)  # Older graphs have an op for each variable, and each opens the checkpoint.
def _contents(file: FileInMemory) -> tuple[int, dict[str, StoredTensor], list[int]]:
    """Return an index's count of shards, its tensors, and the shards that hold any."""
    index, tensors, used = _Index.parse(Table.of(file)), {}, set()
    try:
        for key, entry in index.entries.items():
            if key.startswith(b"\0"):  # A slice, which its tensor's entry leads to.
                continue
            name, shape = key.decode(), known_shape(entry.shape)
            parts = [Slice.from_proto(shape, each) for each in entry.slices]
            places = {part: index.entries[part.key(name)] for part in parts}
            tensors[name] = StoredTensor(entry.dtype, shape, places or {Slice.whole(shape): entry})
            used |= {place.shard_id for place in tensors[name].parts.values()}
    except KeyError:
        raise CorruptCheckpointError(file.path, "a slice has no entry") from None
    except ValueError as error:
        raise CorruptCheckpointError(file.path, error) from None
    return index.shards, tensors, sorted(used)


def _read_values(
    shards: dict[int, HeldFile], name: str, part: Slice, entry: BundleEntryProto
) -> Array:
    file, dtype, count = shards[entry.shard_id], numpy_dtype(entry.dtype), math.prod(part.shape)
    limits.check("tensor_bytes", entry.size, f"{name!r} in {file.path}")
    try:
        if not 0 <= entry.offset <= entry.offset + entry.size <= file.size:
            raise ValueError("the file is truncated")
        data = file.read(entry.offset, entry.size)
        if dtype.hasobject:
            values, data = _decode_strings(data, count)
        elif len(data) == count * dtype.itemsize:
            values = np.frombuffer(data, dtype)
        else:
            raise ValueError(f"{len(data)} bytes are not {count} {dtype.name} values")
        if masked_crc32c(data) != entry.crc32c:
            raise ValueError("the checksum does not match")
    except ValueError as error:
        raise CorruptCheckpointError(file.path, f"{error} at the tensor {name!r}") from None
    return values


def _decode_strings(data: bytes, count: int) -> tuple[Array, bytes]:
    """Undo `_encode_strings`: return the strings, and the bytes that their checksum covers."""
    strings = unpack_strings(data, count, gap=4)
    lengths = list(map(len, strings))
    return strings, np.array(lengths, "<u4").tobytes() + data[-4 - sum(lengths) :]


def _encode_strings(value: Array) -> tuple[bytes, bytes]:
    """Return the bytes to store (lengths, their checksum, strings), and those to checksum.

    The two differ in the lengths, which are stored as varints but checksummed as 32-bit integers.
    """
    strings = np.ravel(value).tolist()
    lengths = list(map(len, strings))
    fixed = np.array(lengths, "<u4").tobytes()
    rest = masked_crc32c(fixed).to_bytes(4, "little") + b"".join(strings)
    return b"".join(map(encode_varint, lengths)) + rest, fixed + rest


def write_bundle(prefix: str, values: Sequence[Saved]) -> None:
    """Write a bundle of one shard. One of the same name stays whole until this one is."""
    check_saved(values)
    prefix, index = path_text(prefix), _Index(shards=1)
    make_parent(prefix)
    with ExitStack() as commit, replacing(_shard_path(prefix, 0, 1)) as file:
        for name, data_type, value, part in values:
            if data_type == types.DT_STRING:
                data, checked = _encode_strings(value)
            else:
                data = checked = value.tobytes()
            entry = BundleEntryProto(dtype=data_type, shape=encode_shape(value.shape))
            entry.offset, entry.size, entry.crc32c = file.tell(), len(data), masked_crc32c(checked)
            file.write(data)
            if part and part.shape != part.full_shape:
                index.add(part.key(name), entry)
                shape = encode_shape(part.full_shape)
                entry = BundleEntryProto(dtype=data_type, shape=shape, slices=[part.to_proto()])
            index.add(name.encode(), entry)
        file.flush()
        os.fsync(file.fileno())
        commit.enter_context(_taking_over(prefix, index))  # Other saves wait only for the renames.


def merge_bundles(sources: Sequence[str], prefix: str) -> None:
    """Make one bundle of several, whose files it takes."""
    prefix, sources = path_text(prefix), list(map(path_text, sources))
    if not sources or os.path.abspath(prefix) in map(os.path.abspath, sources):
        raise ValueError(f"expected checkpoints other than {prefix} to merge, got {list(sources)}")
    merged, shards = _Index(), []
    for source in sources:
        index = _Index.read(source)
        for key, entry in index.entries.items():
            entry.shard_id += merged.shards
            merged.add(key, entry)
        shards += index.shard_paths(source)
        merged.shards += index.shards
    make_parent(prefix)
    with _taking_over(prefix, merged):
        for shard, target in zip(shards, merged.shard_paths(prefix), strict=True):
            move_whole(shard, target)
    for source in sources:
        storage.remove(index_path(source))


@contextmanager
def _taking_over(prefix: str, index: _Index) -> Iterator[None]:
    """Let a block put the shards of `index` in place, and then make it the bundle at `prefix`.

    No rename replaces several files at once. But the names of shards include their count, so an
    older bundle first moves to another count, and is whole until the new index replaces its own.
    """
    with taking_turns(_JOB, prefix, _remove_stale_shards):
        with suppress(FileNotFoundError, CorruptCheckpointError):  # Then there is nothing to keep.
            if (older := _Index.read(prefix)).shards == index.shards:
                paths = older.shard_paths(prefix)
                older.shards += 1
                for path, alias in zip(paths, older.shard_paths(prefix), strict=False):
                    _duplicate(path, alias)
                older.write(prefix)
        yield
        index.write(prefix)


def remove_bundle(prefix: str) -> None:
    """Delete a bundle. If this is cut short, the next save to its folder finishes it."""
    with taking_turns(_JOB, prefix, _remove_stale_shards):
        as_path(index_path(prefix)).unlink(missing_ok=True)


def _remove_stale_shards(prefix: str) -> None:
    """Delete the shards that the index does not name. An unreadable index may name any."""
    try:
        header = BundleHeaderProto.FromString(Table.open(index_path(prefix)).get(b""))
        current = f"-of-{header.num_shards:05}"
    except FileNotFoundError:
        current = None
    except (OSError, ValueError, DecodeError):
        return
    for path in bundle_files(prefix)[1:]:
        if not (current and path.endswith(current)):
            as_path(path).unlink(missing_ok=True)


def _duplicate(path: str, alias: str) -> None:
    as_path(alias).unlink(missing_ok=True)
    if not storage.exists(path):  # A shard that holds nothing need not exist.
        return
    if as_remote(path):
        copy_whole(path, alias)
    else:
        try:
            os.link(os.path.realpath(path), alias)
        except OSError:  # Memory sticks and many network drives have no hard links.
            shutil.copy(path, alias)
