"""The records of a file, which may be compressed: lines, TFRecords, or runs of one length."""

from __future__ import annotations

import codecs
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from dfgraph.ops.files.failures import as_op_errors
from dfgraph_proto import storage
from dfgraph_proto.files import is_stream, open_file, read_rest
from dfgraph_proto.limits import limits
from dfgraph_proto.records import read_records

Path = str | bytes | os.PathLike[str]

_CHUNK_BYTES = 1 << 16
_BUFFER_BYTES = 1 << 18
_LONG_LINE_BYTES = 1 << 24
_FLUSH_MARK = b"\0\0\xff\xff"
_HEADER_FLAGS = {"ZLIB": 0, "GZIP": 16}


def zlib_format(compression: str, window_bits: int = zlib.MAX_WBITS) -> int:
    """Return zlib's `wbits` for a compression type."""
    if compression not in _HEADER_FLAGS:
        raise ValueError(f"the compression type must be '', 'GZIP' or 'ZLIB', got {compression!r}")
    return window_bits + _HEADER_FLAGS[compression]


class _Inflating(io.RawIOBase):
    """The contents of a file of one or more compressed streams.

    A live or a killed writer leaves the last one unfinished. That is no damage if it ends with a
    flush, or if the contents are `framed`, and so can themselves tell whether they are whole.
    """

    def __init__(self, file: BinaryIO, wbits: int, framed: bool) -> None:
        self._file = file
        self._wbits = wbits
        self._framed = framed
        self._stream = zlib.decompressobj(wbits)
        self._last = _FLUSH_MARK

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            left = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            packed = left or self._next_chunk()
            if self._stream.eof:
                while packed and not (packed := packed.lstrip(b"\0")):  # Tapes and disks pad.
                    packed = self._next_chunk()
                if not packed:
                    return 0
                self._stream = zlib.decompressobj(self._wbits)
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                if not (self._stream.eof or self._framed or self._last == _FLUSH_MARK):
                    raise zlib.error("the compressed data is cut short")
                return 0

    def _next_chunk(self) -> bytes:
        chunk = self._file.read(_CHUNK_BYTES)
        self._last = (self._last + chunk[-4:])[-4:]
        return chunk


class _Prompt:
    """Gives what has been inflated so far, so that the records before any damage come out."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file

    def read(self, size: int, /) -> bytes:
        return self._file.read1(size) if size <= _BUFFER_BYTES else self._file.read(size)


@contextmanager
def _opened(path: Path, compression: str, framed: bool = False) -> Iterator[io.BufferedReader]:
    with as_op_errors(path), open_file(path) as file:
        if compression:
            yield io.BufferedReader(
                _Inflating(file, zlib_format(compression), framed), _BUFFER_BYTES
            )
        else:
            yield file


def size_of(path: Path) -> int:
    with as_op_errors(path):
        return storage.stat(path).st_size


def whole_file(path: Path) -> bytes:
    with _opened(path, "") as file:
        return read_rest(file, "the file")


def lines(path: Path, compression: str = "") -> Iterator[bytes]:
    """Yield each line without its end. Like TensorFlow, this drops every carriage return."""
    with _opened(path, compression) as file, ExitStack() as closing:
        scout, scouted, offset = None, 0, 0
        while line := file.readline(_LONG_LINE_BYTES):
            if len(line) == _LONG_LINE_BYTES and not line.endswith(b"\n"):
                if not is_stream(path):  # A second reader measures it before memory is spent on it.
                    scout = scout or closing.enter_context(_opened(path, compression))
                    scouted = offset + _measure_line(scout, offset - scouted, compression)
                line += file.readline(limits.record_bytes)
            limits.check("record_bytes", len(line), "a line")
            offset += len(line)
            yield line.translate(None, b"\r\n")


def csv_rows(path: Path, compression: str, delimiter: bytes, quotes: bool) -> Iterator[bytes]:
    """Yield each row of a file. Rows end with LF, CRLF or CR, which a quoted field may hold."""
    comma = re.escape(delimiter)
    # Only a field that begins with a quote is quoted, so a stray one spoils no more than its row.
    field = rb'(?:"(?:[^"]++|"")*+"|(?!"))' * quotes + rb"[^\r\n%s]*+" % comma
    row = re.compile(rb"(%s(?:%s%s)*+)(?:\r?\n|\r(?!\Z))" % (field, comma, field))
    with _opened(path, compression) as file:
        text = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while True:
            more = _Prompt(file).read(max(len(text), _BUFFER_BYTES))
            if not more and text and not text.endswith(b"\n"):
                text += b"\n"
            text, at = text + more, 0
            while found := row.match(text, at):
                yield found[1]
                at = found.end()
            _check_size(len(text := text[at:]), "a row", compression)
            if not more:
                break
    if text:
        raise ValueError("the file ends within a quoted field")


def _check_size(size: int, what: str, compression: str) -> None:
    limits.check("record_bytes", size, what)
    if compression:
        limits.check("expanded_bytes", size, what)


def _measure_line(file: BinaryIO, skip: int, compression: str) -> int:
    """Return the length of the line that starts `skip` bytes on, or refuse it."""
    while skip and (skipped := len(file.read(min(skip, _LONG_LINE_BYTES)))):
        skip -= skipped
    length = 0
    while piece := file.readline(1 << 20):
        _check_size(length := length + len(piece), "a line", compression)
        if piece.endswith(b"\n"):
            break
    return length


def tf_records(path: Path, compression: str = "") -> Iterator[bytes]:
    with _opened(path, compression, framed=True) as file:
        yield from read_records(_Prompt(file) if compression else file, 0, bool(compression))


def fixed_records(
    path: Path, compression: str, header: int, size: int, footer: int, hop: int = 0
) -> Iterator[bytes]:
    """Yield each whole record between the header and the footer. They start `hop` bytes apart."""
    if size < 1 or min(header, footer, hop) < 0:
        raise ValueError("record_bytes must be positive, and the other sizes not negative")
    _check_size(size + footer, "a record with the footer", compression)
    with _opened(path, compression) as file:
        buffer, start = b"", header
        while chunk := file.read(max(_CHUNK_BYTES, size + footer)):
            buffer += chunk
            while start + size + footer <= len(buffer):
                yield buffer[start : start + size]
                start += hop or size
            buffer, start = buffer[start:], max(0, start - len(buffer))
