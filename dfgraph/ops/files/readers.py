"""`TextLineReader` and its kin: a reader's handle, with methods that add its ops."""

from __future__ import annotations

from typing import Any, NamedTuple

from dfgraph.ops.files import reader_ops
from dfgraph.ops.files.tf_records import Compression, TFRecordOptions
from dfgraph.ops.kit import Operation, Tensor, TensorLike, apply, apply_op
from dfgraph.ops.queues import QueueBase
from dfgraph.ops.queues.handles import taking


class Record(NamedTuple):
    """A record, and a key that says where it came from."""

    key: Tensor
    value: Tensor


class Records(NamedTuple):
    """Vectors of records and of their keys."""

    keys: Tensor
    values: Tensor


class ReaderBase:
    """Gives a record in each run, from the files that a queue names."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref = reader_ref
        self.supports_serialize = supports_serialize

    def read(self, queue: QueueBase | Tensor, name: str | None = None) -> Record:
        """Return the next record, taking a new name from `queue` when a file ends."""
        return Record(*self._apply("ReaderRead", name, self._handle_of(queue)).outputs)

    def read_up_to(
        self, queue: QueueBase | Tensor, num_records: TensorLike, name: str | None = None
    ) -> Records:
        """Return the next `num_records` records, or fewer where a file ends."""
        handle = self._handle_of(queue)
        return Records(*self._apply("ReaderReadUpTo", name, handle, num_records).outputs)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """Return how many records have been read."""
        return self._apply("ReaderNumRecordsProduced", name).outputs[0]

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """Return how many files have been read to their end."""
        return self._apply("ReaderNumWorkUnitsCompleted", name).outputs[0]

    def reset(self, name: str | None = None) -> Operation:
        """Leave the current file, and set the counts to zero."""
        return self._apply("ReaderReset", name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        """Return the counts as a string, if the reader `supports_serialize`."""
        return self._apply("ReaderSerializeState", name).outputs[0]

    def restore_state(self, state: TensorLike, name: str | None = None) -> Operation:
        """Go back to what `serialize_state` gave."""
        return self._apply("ReaderRestoreState", name, state)

    def _apply(self, op_type: str, name: str | None, *inputs: Any) -> Operation:
        return apply_op(taking(self.reader_ref, op_type), self.reader_ref, *inputs, name=name)

    def _handle_of(self, queue: QueueBase | Tensor) -> Tensor:
        handle = queue.queue_ref if isinstance(queue, QueueBase) else queue
        needs_ref = self.reader_ref.dtype.is_ref and not handle.dtype.is_ref
        return apply(reader_ops.FakeQueue, handle) if needs_ref else handle


class WholeFileReader(ReaderBase):
    """Gives the name and the contents of each file."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply(reader_ops.WholeFileReaderV2, name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    """Gives each queued string as both the key and the value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply(reader_ops.IdentityReaderV2, name=name), supports_serialize=True)


class TextLineReader(ReaderBase):
    """Gives the lines of each file, without their ends."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        kind = reader_ops.TextLineReaderV2
        super().__init__(apply(kind, skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    """Gives the records of each TFRecord file."""

    def __init__(self, name: str | None = None, options: Compression = None) -> None:
        kind = TFRecordOptions.get_compression_type_string(options)
        super().__init__(apply(reader_ops.TFRecordReaderV2, compression_type=kind, name=name))


class LMDBReader(ReaderBase):
    """Gives the keys and values of each LMDB database, in order. It needs the package `lmdb`."""

    def __init__(self, name: str | None = None, options: object = None) -> None:
        super().__init__(apply(reader_ops.LMDBReader, name=name))


class FixedLengthRecordReader(ReaderBase):
    """Gives runs of `record_bytes` bytes from each file. `encoding` is its compression."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        handle = apply(
            reader_ops.FixedLengthRecordReaderV2,
            record_bytes=record_bytes,
            header_bytes=header_bytes,
            footer_bytes=footer_bytes,
            hop_bytes=hop_bytes,
            encoding=encoding,
            name=name,
        )
        super().__init__(handle)
