"""LevelDB's sorted table, in which both checkpoint formats keep their entries.

A table is blocks of entries, a block that indexes those, and a footer that points to the index.
Each block is followed by a byte that says how it is compressed, and a checksum.
"""

from __future__ import annotations

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import BinaryIO, NamedTuple

import numpy as np

from dfgraph_proto.files import HeldFile, StrPath
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.records import masked_crc32c
from dfgraph_proto.tensors import encode_varint, read_varint

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_BLOCK_BYTES = 1 << 18
_UINT32 = struct.Struct("<I")
_PLAIN, _SNAPPY = 0, 1
_MOST_SNAPPY_GROWTH = 22  # At best, 3 bytes stand for 64.
_MOST_KEY_GROWTH = 64  # TensorFlow stores every 16th key in full.

Entry = tuple[bytes, bytes]


class CorruptCheckpointError(ValueError):
    """A file of a checkpoint is damaged, cut short, or something else altogether."""

    def __init__(self, path: StrPath, problem: object) -> None:
        super().__init__(path, problem)

    def __str__(self) -> str:
        return "The checkpoint file {} is damaged: {}. Copy or download it again.".format(
            *self.args
        )


class FileInMemory(NamedTuple):
    """The content that a file had, to read as a `HeldFile` is read."""

    path: str
    content: bytes

    @property
    def size(self) -> int:
        return len(self.content)

    def read(self, offset: int, size: int) -> bytes:
        return self.content[offset : offset + size]


Source = HeldFile | FileInMemory


def is_table(path: StrPath) -> bool:
    """Whether a file ends as a table does."""
    return _footer(HeldFile(path)).endswith(_MAGIC)


def _footer(file: Source) -> bytes:
    return file.read(max(0, file.size - _FOOTER_BYTES), _FOOTER_BYTES)


@dataclass(frozen=True)
class Table:
    """A table on disk. `blocks` has a key past which each block holds none, and its handle."""

    file: Source
    blocks: tuple[Entry, ...]

    @classmethod
    def open(cls, path: StrPath, hold: bool = True) -> Table:
        return cls.of(HeldFile(path, hold))

    @classmethod
    def of(cls, file: Source) -> Table:
        with _reading(file):
            footer = _footer(file)
            if not footer.endswith(_MAGIC):
                if file.read(0, 23) == b"version https://git-lfs":
                    raise ValueError("it is a Git LFS pointer (run `git lfs pull`)")
                raise ValueError("it is truncated, or no checkpoint at all")
            _, position = read_varint(footer, read_varint(footer, 0)[1])  # Past an unused block.
            return cls(file, tuple(_entries_in(file, [footer[position:]])))

    def get(self, key: bytes) -> bytes:
        """Return the value of an entry that must exist, reading only its block."""
        first = bisect_left(self.blocks, key, key=itemgetter(0))
        with _reading(self.file):
            for _, handle in self.blocks[first : first + 1]:
                block = _read_block(self.file, handle)
                for found, value in _entries(block, _restart_before(block, key)):
                    if found == key:
                        return value
            raise ValueError("an entry is missing")

    def read_all(self) -> dict[bytes, bytes]:
        with _reading(self.file):
            return dict(_entries_in(self.file, [handle for _, handle in self.blocks]))


@contextmanager
def _reading(file: Source) -> Iterator[None]:
    try:
        yield
    except LimitError:
        raise
    except ValueError as error:
        raise CorruptCheckpointError(file.path, error) from None


def _read_block(file: Source, handle: bytes) -> bytes:
    offset, position = read_varint(handle, 0)
    size, _ = read_varint(handle, position)
    if offset + size + 1 + _UINT32.size > file.size:
        raise ValueError("a block lies past its end")
    stored = file.read(offset, size + 1)
    if _UINT32.pack(masked_crc32c(stored)) != file.read(offset + size + 1, _UINT32.size):
        raise ValueError(f"the checksum of the block at byte {offset:,} does not match")
    if stored[-1] == _PLAIN:
        return stored[:-1]
    if stored[-1] != _SNAPPY:
        raise ValueError(f"a block has the unknown compression {stored[-1]}")
    import cramjam

    claimed, _ = read_varint(stored, 0)
    limits.check("file_bytes", claimed, f"a block of {file.path}")
    if claimed > _MOST_SNAPPY_GROWTH * size:
        raise ValueError(f"a block of {size:,} bytes claims to hold {claimed:,}")
    try:
        return bytes(cramjam.snappy.decompress_raw(stored[:-1]))
    except cramjam.DecompressionError as error:
        raise ValueError(error) from None


def _entries_in(file: Source, handles: Iterable[bytes]) -> Iterator[Entry]:
    """Keys that share their start can add up to far more than the file holds."""
    held = 0
    for handle in handles:
        block = _read_block(file, handle)
        most = held + _MOST_KEY_GROWTH * len(block)
        for key, value in _entries(block):
            held += len(key) + len(value)
            limits.check("file_bytes", held, file.path)
            if held > most:
                raise ValueError("its keys add up to far more than it holds")
            yield key, value


def _end_of_entries(block: bytes) -> int:
    """A block ends with the positions of its restarts, the keys stored in full, and their count."""
    end = len(block) - (int.from_bytes(block[-_UINT32.size :], "little") + 1) * _UINT32.size
    if end < 0:
        raise ValueError("the restarts of a block do not fit in it")
    return end


def _restart_before(block: bytes, key: bytes) -> int:
    """Return the position from which to look for `key`."""
    restarts = np.frombuffer(block[_end_of_entries(block) : -_UINT32.size], "<u4")
    after = bisect_right(restarts, key, key=lambda at: next(_entries(block, int(at)), (b"",))[0])
    return int(restarts[after - 1]) if after else 0


def _entries(block: bytes, position: int = 0) -> Iterator[Entry]:
    """Each key is stored as how much of the one before it shares, and the rest."""
    key, end = b"", _end_of_entries(block)
    while position < end:
        shared, position = read_varint(block, position)
        unshared, position = read_varint(block, position)
        size, position = read_varint(block, position)
        start = position + unshared
        key = key[:shared] + block[position:start]
        position = start + size
        if position <= end:
            yield key, block[start:position]
    if position != end:
        raise ValueError("the entries of a block do not fit in it")


def write_table(file: BinaryIO, entries: Mapping[bytes, bytes]) -> None:
    """Write a table to an empty file."""
    index = [(run[-1][0], _write_block(file, run)) for run in _runs(sorted(entries.items()))]
    handles = _write_block(file, []) + _write_block(file, index)
    file.write(handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)


def _runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    run: list[Entry] = []
    size = 0
    for key, value in entries:
        if run and size + len(value) > _BLOCK_BYTES:
            yield run
            run, size = [], 0
        run.append((key, value))
        size += len(key) + len(value)
    if run:
        yield run


def _write_block(file: BinaryIO, entries: list[Entry]) -> bytes:
    """Return the block's handle. No key is abridged, so a search may restart at every one."""
    block, restarts = bytearray(), []
    for key, value in entries:
        restarts.append(len(block))
        block += b"\0" + encode_varint(len(key)) + encode_varint(len(value)) + key + value
    restarts = restarts or [0]
    block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
    handle = encode_varint(file.tell()) + encode_varint(len(block))
    block.append(_PLAIN)
    file.write(block + _UINT32.pack(masked_crc32c(bytes(block))))
    return handle
