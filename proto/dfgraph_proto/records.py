"""TFRecord framing, which event files and data files share.

A record is, little-endian: the data's length in 8 bytes, the checksum of those in 4, the data, and
the checksum of the data in 4.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google_crc32c import value as crc32c

from dfgraph_proto.files import Readable
from dfgraph_proto.limits import limits

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<QI")
_CHUNK_BYTES = 1 << 18
# The high half of a length is zero, and the checksum after it is not.
_LIKELY_HEADER = rb"(?s)(?=.{4}\0{4}(?!\0{4}).{4})"

FRAMING_BYTES = _HEADER.size + _CHECKSUM.size
"""How much longer a record is than its data."""


class RecordError(ValueError):
    """The record that starts at `offset` cannot be read. All those before it are sound."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem, offset)
        self.problem = problem
        self.offset = offset

    def __str__(self) -> str:
        return f"{self.problem} at offset {self.offset}"


class TruncatedRecordError(RecordError):
    """The file ends inside a record, as it does while that record is being written."""


class CorruptRecordError(RecordError):
    """A record is not what was written."""


class Gap(NamedTuple):
    """Bytes of a file that hold no sound record."""

    offset: int
    size: int
    problem: str
    is_torn_tail: bool = False
    """The file ends inside its last record, as a live or a killed writer leaves it."""


def masked_crc32c(data: bytes) -> int:
    """Return the checksum that TensorFlow stores: CRC-32C, rotated and offset."""
    masked: int = _masked(crc32c(data))
    return masked


def _masked(crc: Any) -> Any:
    # Shifting two copies laid side by side is a rotation.
    return ((crc * 0x1_0000_0001 >> 15) + 0xA282EAD8) & 0xFFFFFFFF


@lru_cache(maxsize=1024)
def _header(length: int) -> bytes:
    return _HEADER.pack(length, masked_crc32c(_LENGTH.pack(length)))


def frame_record(data: bytes) -> bytes:
    """Return `data` as one record, ready to append to a file."""
    return _header(len(data)) + data + _CHECKSUM.pack(masked_crc32c(data))


def read_records(file: Readable, offset: int = 0, is_inflated: bool = False) -> Iterator[bytes]:
    """Yield the data of each record, checked, holding no more than one record and one chunk.

    It reads ahead. `offset` says where `file` stands, so that a `RecordError` gives a true offset.
    """
    for batch in read_batches(file, offset, is_inflated):
        yield from batch


def read_batches(
    file: Readable, offset: int = 0, is_inflated: bool = False
) -> Iterator[list[bytes]]:
    """Yield what `read_records` does, a chunk at a time, which costs each record less."""
    buffer, missing = b"", 0
    # A length is only a claim, so the buffer grows in step with the data that is really there.
    while chunk := file.read(max(_CHUNK_BYTES, min(missing, 16 * len(buffer)))):
        buffer += chunk
        batch, checksums = _split(buffer)
        sound = _count_sound(batch, checksums)
        yield batch[:sound]
        used = sum(map(len, batch[:sound])) + sound * FRAMING_BYTES
        buffer, offset, missing = buffer[used:], offset + used, 0
        if sound < len(batch):
            raise CorruptRecordError("corrupted record (bad checksum)", offset)
        if len(buffer) >= _HEADER.size:
            length, checksum = _HEADER.unpack_from(buffer)
            _check_header(length, checksum, offset)
            if is_inflated:
                limits.check("expanded_bytes", length, f"the record at offset {offset}")
            missing = length + FRAMING_BYTES - len(buffer)
    if buffer:
        raise TruncatedRecordError("truncated record", offset)


def _split(buffer: bytes) -> tuple[list[bytes], list[bytes]]:
    """Return the data and checksum of each record, up to one that is cut or has a bad header."""
    batch, checksums = [], []
    lengths: dict[bytes, int] = {}  # Records of one length repeat, and so do their headers.
    start, last_end = 0, len(buffer) - _CHECKSUM.size
    header_bytes, checksum_bytes = _HEADER.size, _CHECKSUM.size
    while (data_start := start + header_bytes) <= last_end:
        if (header := buffer[start:data_start]) not in lengths:
            length, checksum = _HEADER.unpack(header)
            if not _is_sound(length, checksum) or length > limits.record_bytes:
                break
            lengths[header] = length
        if (end := data_start + lengths[header]) > last_end:
            break
        start = end + checksum_bytes
        batch.append(buffer[data_start:end])
        checksums.append(buffer[end:start])
    return batch, checksums


def _count_sound(batch: list[bytes], checksums: list[bytes]) -> int:
    """Return how many records come before the first whose checksum is wrong."""
    found = _masked(np.fromiter(map(crc32c, batch), np.uint64, len(batch)))
    wrong = np.flatnonzero(found != np.frombuffer(b"".join(checksums), "<u4"))
    return int(wrong[0]) if wrong.size else len(batch)


def salvage_records(file: BinaryIO, offset: int = 0) -> Iterator[bytes | Gap]:
    """Yield the data of every sound record from `offset` on, and a `Gap` for what lies between."""
    while True:
        try:
            file.seek(offset)
            yield from read_records(file, offset)
            return
        except RecordError as error:
            is_cut = isinstance(error, TruncatedRecordError)
            end = file.tell() if is_cut else file.seek(0, os.SEEK_END)  # A live file grows.
            # Not even a sound length is trusted: records can have been appended after a torn one.
            offset = _find_header(file, error.offset + 1, end)
            yield Gap(error.offset, offset - error.offset, error.problem, is_cut and offset == end)
            if offset == end:
                return


def _find_header(file: BinaryIO, start: int, end: int) -> int:
    """Return the offset of the first sound header from `start` on, or else `end`."""
    for offset in range(start, end, _CHUNK_BYTES):
        file.seek(offset)
        chunk = file.read(min(_CHUNK_BYTES + _HEADER.size, end - offset))
        for match in re.finditer(_LIKELY_HEADER, chunk):
            if _is_sound(*_HEADER.unpack_from(chunk, match.start())):
                return offset + match.start()
    return end


def _is_sound(length: int, checksum: int) -> bool:
    return masked_crc32c(_LENGTH.pack(length)) == checksum


def _check_header(length: int, checksum: int, offset: int) -> None:
    if not _is_sound(length, checksum):
        raise CorruptRecordError("corrupted record (bad length)", offset)
    limits.check("record_bytes", length, f"the record at offset {offset}")
