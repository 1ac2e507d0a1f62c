"""The records of a file, which may be compressed: lines, TFRecords, or runs of one length."""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from dfgraph.ops.kit import errors
from dfgraph_proto.files import read_rest
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.records import RecordError, read_records

Path = str | bytes | os.PathLike[str]

_CHUNK_BYTES = 1 << 16
_HEADER_FLAGS = {"ZLIB": 0, "GZIP": 16}


def zlib_format(compression: str, window_bits: int = zlib.MAX_WBITS) -> int:
    """Return zlib's `wbits` for a compression type."""
    if compression not in _HEADER_FLAGS:
        raise ValueError(f"the compression type must be '', 'GZIP' or 'ZLIB', got {compression!r}")
    return window_bits + _HEADER_FLAGS[compression]


class _Inflating(io.RawIOBase):
    """The contents of a file of one or more compressed streams."""

    def __init__(self, file: BinaryIO, wbits: int) -> None:
        self._file = file
        self._wbits = wbits
        self._stream = zlib.decompressobj(wbits)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            left = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            packed = left or self._file.read(_CHUNK_BYTES)
            if self._stream.eof and packed:
                self._stream = zlib.decompressobj(self._wbits)
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                if self._file.tell() and not self._stream.eof:
                    raise zlib.error("the compressed data is cut short")
                return 0


@contextmanager
def as_op_errors(path: Path) -> Iterator[None]:
    """Report what goes wrong with a file as TensorFlow does."""
    try:
        yield
    except (RecordError, zlib.error) as error:
        raise errors.DataLossError.of(f"{os.fsdecode(path)}: {error}") from None
    except (LimitError, OSError) as error:
        problem = getattr(error, "strerror", None) or error
        raise errors.error_class(error).of(f"{os.fsdecode(path)}: {problem}") from None


@contextmanager
def _opened(path: Path, compression: str) -> Iterator[BinaryIO]:
    with as_op_errors(path), open(path, "rb") as file:
        yield io.BufferedReader(_Inflating(file, zlib_format(compression))) if compression else file


def size_of(path: Path) -> int:
    with as_op_errors(path):
        return os.path.getsize(path)


def whole_file(path: Path) -> bytes:
    with _opened(path, "") as file:
        return read_rest(file, "the file")


def lines(path: Path, compression: str = "") -> Iterator[bytes]:
    """Yield each line without its end. Like TensorFlow, this drops every carriage return."""
    with _opened(path, compression) as file:
        while line := file.readline(limits.record_bytes + 1):
            limits.check("record_bytes", len(line), "a line")
            yield line.translate(None, b"\r\n")


def tf_records(path: Path, compression: str = "") -> Iterator[bytes]:
    with _opened(path, compression) as file:
        yield from read_records(file)


def fixed_records(
    path: Path, compression: str, header: int, size: int, footer: int, hop: int = 0
) -> Iterator[bytes]:
    """Yield each whole record between the header and the footer. They start `hop` bytes apart."""
    if size < 1 or min(header, footer, hop) < 0:
        raise ValueError("record_bytes must be positive, and the other sizes not negative")
    limits.check("record_bytes", size + footer, "a record with the footer")
    with _opened(path, compression) as file:
        buffer, start = b"", header
        while chunk := file.read(max(_CHUNK_BYTES, size + footer)):
            buffer += chunk
            while start + size + footer <= len(buffer):
                yield buffer[start : start + size]
                start += hop or size
            buffer, start = buffer[start:], max(0, start - len(buffer))
