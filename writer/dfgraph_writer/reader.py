"""Reading event files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from google.protobuf.message import DecodeError

from dfgraph_proto import Event
from dfgraph_proto.files import StrPath
from dfgraph_proto.records import (
    FRAMING_BYTES,
    CorruptRecordError,
    RecordError,
    TruncatedRecordError,
    read_records,
)


def summary_iterator(path: StrPath) -> Iterator[Event]:
    """Yield the events of one file, in order and in constant memory.

    A half-written last event, as a live or a killed writer leaves, ends the iteration. Damage
    raises `CorruptRecordError`, after the events that precede it.
    """
    parse = Event.FromString
    with open(path, "rb", buffering=0) as file, suppress(TruncatedRecordError):
        offset = 0
        try:
            for data in read_records(file):
                yield parse(data)
                offset += len(data) + FRAMING_BYTES
        except (CorruptRecordError, DecodeError) as error:
            problem = error.problem if isinstance(error, RecordError) else "record is not an Event"
            raise CorruptRecordError(f"{os.fsdecode(path)}: {problem}", offset) from None
