"""TFRecord files, written and read from Python."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from dfgraph.ops.files import records
from dfgraph.ops.files.failures import as_op_errors
from dfgraph.ops.kit import errors
from dfgraph_proto.paths import as_remote
from dfgraph_proto.records import frame_record
from dfgraph_proto.storage import flush, open_path

_TYPE_NAMES = ("", "ZLIB", "GZIP")


class TFRecordCompressionType:
    """The ways to compress a TFRecord file."""

    NONE, ZLIB, GZIP = range(3)


@dataclass
class TFRecordOptions:
    """How a TFRecord file is compressed. The settings are zlib's; buffer sizes are only hints."""

    compression_type: int | str | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self)

    @classmethod
    def get_compression_type_string(cls, options: Compression) -> str:
        """Return "", "ZLIB" or "GZIP", given options, a compression type or its name."""
        kind: Compression = options
        while isinstance(kind, TFRecordOptions):
            kind = kind.compression_type
        if isinstance(kind, int) and 0 <= kind < len(_TYPE_NAMES):
            return _TYPE_NAMES[kind]
        if kind is not None and kind not in _TYPE_NAMES:
            raise ValueError(f"Not a valid compression_type: {kind!r}")
        return str(kind or "")


Compression = TFRecordOptions | int | str | None


def _compressor(options: TFRecordOptions) -> zlib._Compress | None:
    if not (compression := options.get_compression_type_string(options)):
        return None
    level = options.compression_level
    return zlib.compressobj(
        zlib.Z_DEFAULT_COMPRESSION if level is None else level,
        options.compression_method or zlib.DEFLATED,
        records.zlib_format(compression, options.window_bits or zlib.MAX_WBITS),
        options.mem_level or zlib.DEF_MEM_LEVEL,
        options.compression_strategy or zlib.Z_DEFAULT_STRATEGY,
    )


class TFRecordWriter:
    """Writes records to a new file. It can be read as it grows."""

    def __init__(self, path: records.Path, options: Compression = None) -> None:
        self._closing = ExitStack()
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._path = path
        self._flush_mode = options.flush_mode or zlib.Z_NO_FLUSH
        self._compressor = compressor = _compressor(options)
        with as_op_errors(path):
            self._file = file = self._closing.enter_context(open_path(path, "wb"))
        if compressor:
            self._closing.callback(lambda: file.write(compressor.flush()))
        if remote := as_remote(path):
            remote.close_before_exit(self)

    def write(self, record: bytes | str) -> None:
        """Append one record."""
        data = record.encode() if isinstance(record, str) else bytes(memoryview(record))
        self._append(frame_record(data), self._flush_mode)

    def flush(self) -> None:
        """Hand all records so far to the operating system, or to a remote store."""
        self._append(b"", zlib.Z_SYNC_FLUSH)
        with as_op_errors(self._path):
            flush(self._file)

    def close(self) -> None:
        """Finish the file. Closing again does nothing."""
        with as_op_errors(self._path):
            self._closing.close()

    def _append(self, data: bytes, flush_mode: int) -> None:
        if self._file.closed:
            raise errors.FailedPreconditionError.of("The TFRecordWriter is closed.")
        if self._compressor:
            data = self._compressor.compress(data) + self._compressor.flush(flush_mode)
        with as_op_errors(self._path):
            self._file.write(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._closing.close()  # Many programs never close their writer.


def tf_record_iterator(path: records.Path, options: Compression = None) -> Iterator[bytes]:
    """Yield each record of a TFRecord file. A damaged one raises `DataLossError`."""
    return records.tf_records(path, TFRecordOptions.get_compression_type_string(options))
