"""The op types that take file names from a queue, and give the records of those files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from google.protobuf.message import DecodeError

import dfgraph_proto
from dfgraph.core import forks
from dfgraph.ops.files import databases, records
from dfgraph.ops.kit import Array, Context, Dims, Kernel, Tensor, dims, dtypes, op
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.buffers import Queue
from dfgraph.ops.queues.handles import (
    MakesResource,
    Poll,
    Resource,
    UsesResource,
    both_handles,
    expect,
    holding,
)
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph_proto.records import FRAMING_BYTES

Keyed = tuple[bytes, bytes]

_READER = "reader_handle:resource"
_READER_AND_QUEUE = f"{_READER} queue_handle:resource"


class Reader(Resource):
    """A place in one unit of work, which is usually a file."""

    def __init__(self, spec: _MakesReader, context: Context) -> None:
        self._spec = spec
        self._context = context
        self._lock = forks.lock()
        self._current: Iterator[Keyed] | None = None
        self._last_work = b""
        self.records_produced = self.units_completed = 0

    def reset(self, poll: Poll) -> None:
        with holding(self._lock, poll):
            self._current, self._last_work = None, b""
            self.records_produced = self.units_completed = 0

    def serialize(self, poll: Poll) -> bytes:
        with self._between_units(poll):
            done = self.units_completed
            return dfgraph_proto.ReaderBaseState(
                work_started=done,
                work_finished=done,
                num_records_produced=self.records_produced,
                current_work=self._last_work,
            ).SerializeToString()

    def restore(self, serialized: bytes, poll: Poll) -> None:
        with self._between_units(poll):
            try:
                state = dfgraph_proto.ReaderBaseState.FromString(serialized)
            except DecodeError:
                raise ValueError(f"Could not parse state for the reader: {serialized!r}") from None
            if state.work_started != state.work_finished:
                raise ValueError("the state is that of a reader in the middle of a file")
            self.units_completed, self._last_work = state.work_finished, state.current_work
            self.records_produced = state.num_records_produced

    def _between_units(self, poll: Poll) -> AbstractContextManager[Any]:
        if not self._spec.one_record_per_unit:  # As in TensorFlow.
            raise NotImplementedError("only identity and whole-file readers save their state")
        return holding(self._lock, poll)

    def read_up_to(self, queue: Queue, count: int, poll: Poll) -> list[Keyed]:
        """Return at least one record if any is wanted. They all come from one unit of work."""
        found: list[Keyed] = []
        with holding(self._lock, poll):
            while count > 0 and not found:
                poll()  # The queue may go on naming empty files.
                self._current = self._current or self._next_unit(queue, poll)
                found += islice(self._current, count)
                if len(found) < count or self._spec.one_record_per_unit:
                    self._current = None
                    self.units_completed += 1
            self.records_produced += len(found)
        return found

    def _next_unit(self, queue: Queue, poll: Poll) -> Iterator[Keyed]:
        if queue.types != (dtypes.string,):
            raise ValueError(f"a reader needs a queue of single strings, not of {queue.types}")
        ((work,),) = queue.get(1, poll)
        if work.size != 1:
            raise ValueError(f"a reader takes one name at a time, but got {work.size}")
        for path in self._spec.files_of(work.item()):
            self._context.check_file(path)
        self._last_work = work.item()
        return self._spec.records_in(self._last_work)


class _MakesReader(MakesResource):
    one_record_per_unit: ClassVar[bool] = False

    def create(self, context: Context) -> Reader:
        return Reader(self, context)

    def files_of(self, work: bytes) -> Iterable[bytes]:
        """Return the paths that a unit of work opens."""
        return [work]

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        raise NotImplementedError


@both_handles("IdentityReader", outputs=_READER)
class IdentityReaderV2(_MakesReader):
    one_record_per_unit = True

    def files_of(self, work: bytes) -> Iterable[bytes]:
        return []

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        yield path, path


@both_handles("WholeFileReader", outputs=_READER)
class WholeFileReaderV2(_MakesReader):
    one_record_per_unit = True

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        yield path, records.whole_file(path)


@both_handles("TextLineReader", outputs=_READER)
class TextLineReaderV2(_MakesReader):
    skip_header_lines: int = 0

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        if self.skip_header_lines < 0:
            raise ValueError(f"skip_header_lines must not be negative: {self.skip_header_lines}")
        for number, line in enumerate(records.lines(path), 1):
            if number > self.skip_header_lines:
                yield b"%s:%d" % (path, number), line


@both_handles("TFRecordReader", outputs=_READER)
class TFRecordReaderV2(_MakesReader):
    compression_type: str = ""

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        offset = 0
        for record in records.tf_records(path, self.compression_type):
            yield b"%s:%d" % (path, offset), record
            offset += len(record) + FRAMING_BYTES


@op("FixedLengthRecordReader", outputs="reader_handle:&string")
class FixedLengthRecordReaderV1(_MakesReader):
    header_bytes: int = 0
    record_bytes: int
    footer_bytes: int = 0
    hop_bytes: int = 0

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        sizes = self.header_bytes, self.record_bytes, self.footer_bytes, self.hop_bytes
        found = records.fixed_records(path, self.attrs.get("encoding", ""), *sizes)
        return ((b"%s:%d" % (path, number), record) for number, record in enumerate(found))


@op("FixedLengthRecordReaderV2", outputs=_READER)
class FixedLengthRecordReaderV2(FixedLengthRecordReaderV1):
    encoding: str = ""


@op("LMDBReader", outputs="reader_handle:&string")
class LMDBReader(_MakesReader):
    def files_of(self, work: bytes) -> Iterable[bytes]:
        return databases.lmdb_paths(work)

    def records_in(self, path: bytes) -> Iterator[Keyed]:
        return databases.lmdb_items(path)


@op("FakeQueue", inputs="resource:resource", outputs="handle:&string")
class FakeQueue(UsesResource):
    """Gives a queue the older kind of handle, for a reader that has only that kind."""

    def infer_shape(self, queue: Tensor) -> Dims:
        return (2,)

    def kernel(self) -> Kernel:
        return lambda queue: expect(Queue, queue)


@both_handles("ReaderRead", inputs=_READER_AND_QUEUE, outputs="key:string value:string")
class ReaderReadV2(UsesResource):
    mutates = True  # As a dequeue does.
    waits = True

    def infer_shape(self, reader: Tensor, queue: Tensor) -> list[Dims]:
        return [(), ()]

    def bind(self, context: Context) -> Kernel:
        def read(reader: Any, queue: Any) -> Keyed:
            poll = context.check_running
            return expect(Reader, reader).read_up_to(expect(Queue, queue), 1, poll)[0]

        return read


@both_handles(
    "ReaderReadUpTo",
    inputs=f"{_READER_AND_QUEUE} num_records:int64",
    outputs="keys:string values:string",
)
class ReaderReadUpToV2(UsesResource):
    mutates = True
    waits = True

    def infer_shape(self, reader: Tensor, queue: Tensor, num_records: Tensor) -> list[Dims]:
        dims.with_rank(num_records.dims, 0, "num_records")
        return [(None,), (None,)]

    def bind(self, context: Context) -> Kernel:
        def read(reader: Any, queue: Any, num_records: Array) -> list[Array]:
            count, poll = scalar_index(num_records, "num_records"), context.check_running
            found = expect(Reader, reader).read_up_to(expect(Queue, queue), count, poll)
            return list(np.array(found, object).reshape(-1, 2).T)

        return read


@both_handles("ReaderNumRecordsProduced", inputs=_READER, outputs="records_produced:int64")
class ReaderNumRecordsProducedV2(UsesResource):
    def infer_shape(self, reader: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda reader: np.int64(expect(Reader, reader).records_produced)


@both_handles("ReaderNumWorkUnitsCompleted", inputs=_READER, outputs="units_completed:int64")
class ReaderNumWorkUnitsCompletedV2(ReaderNumRecordsProducedV2):
    def kernel(self) -> Kernel:
        return lambda reader: np.int64(expect(Reader, reader).units_completed)


@both_handles("ReaderReset", inputs=_READER)
class ReaderResetV2(UsesResource):
    mutates = True

    def bind(self, context: Context) -> Kernel:
        return lambda reader: expect(Reader, reader).reset(context.check_running)


@both_handles("ReaderSerializeState", inputs=_READER, outputs="state:string")
class ReaderSerializeStateV2(UsesResource):
    def infer_shape(self, reader: Tensor) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        return lambda reader: expect(Reader, reader).serialize(context.check_running)


@both_handles("ReaderRestoreState", inputs=f"{_READER} state:string")
class ReaderRestoreStateV2(UsesResource):
    mutates = True

    def bind(self, context: Context) -> Kernel:
        def restore(reader: Any, state: Array) -> None:
            expect(Reader, reader).restore(scalar_item(state, "state"), context.check_running)

        return restore
