"""Finding and reading event files, in constant memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from dfgraph_proto import Event
from dfgraph_proto.files import StrPath
from dfgraph_proto.records import (
    FRAMING_BYTES,
    CorruptRecordError,
    Gap,
    TruncatedRecordError,
    read_batches,
    salvage_records,
)

_NOT_AN_EVENT = "record is not an Event"


class Damage(NamedTuple):
    """A part of an event file that cannot be read."""

    path: Path
    offset: int
    size: int
    problem: str
    is_torn_tail: bool

    def __str__(self) -> str:
        problem = "half-written last event" if self.is_torn_tail else self.problem
        return f"{self.path}: {problem} at offset {self.offset} ({self.size:,} bytes)"


OnDamage = Callable[[Damage], object]
"""Told of each damage. Reading resumes after it unless this raises."""


def refuse_corruption(damage: Damage) -> None:
    """Let a torn tail pass, and raise `CorruptRecordError` for any other damage."""
    if not damage.is_torn_tail:
        raise CorruptRecordError(f"{damage.path}: {damage.problem}", damage.offset)


def summary_iterator(path: StrPath) -> Iterator[Event]:
    """Yield the events of one file, in order and in constant memory.

    A half-written last event, as a live or a killed writer leaves, ends the iteration. Damage
    raises `CorruptRecordError`, after the events that precede it.
    """
    with open(path, "rb", buffering=0) as file, suppress(TruncatedRecordError):
        offset = 0
        try:
            for batch in read_batches(file):
                yield from map(Event.FromString, batch)
                offset += sum(map(len, batch)) + len(batch) * FRAMING_BYTES
        except CorruptRecordError as error:
            raise CorruptRecordError(
                f"{os.fsdecode(path)}: {error.problem}", error.offset
            ) from None
        except DecodeError:
            for _ in read_events(path, offset=offset):  # It finds the record, and raises.
                pass
            raise


def read_events(
    path: StrPath, on_damage: OnDamage = refuse_corruption, offset: int = 0
) -> Iterator[Event]:
    """Yield every intact event of one file, from the record at `offset` on."""
    with open(path, "rb", buffering=0) as file:
        for found in salvage_records(file, offset):
            if isinstance(found, Gap):
                on_damage(Damage(Path(path), *found))
                offset += found.size
                continue
            size = len(found) + FRAMING_BYTES
            try:
                event = Event.FromString(found)
            except DecodeError:
                on_damage(Damage(Path(path), offset, size, _NOT_AN_EVENT, False))
            else:
                yield event
            offset += size


def read_run(files: Iterable[Path], on_damage: OnDamage = refuse_corruption) -> Iterator[Event]:
    """Yield the events of one file after those of another."""
    for path in files:
        yield from read_events(path, on_damage)


def event_files(directory: Path, recursive: bool = True) -> list[Path]:
    """Return the event files in `directory`, in the order that TensorBoard reads them."""
    found = directory.glob("**/*tfevents*" if recursive else "*tfevents*")
    # TensorFlow's profiler leaves a marker with such a name.
    return sorted(each for each in found if each.is_file() and each.suffix != ".profile-empty")


def find_runs(log: StrPath) -> dict[str, list[Path]]:
    """Return the files of each run in an event file or a directory tree. The top run is "."."""
    top = Path(log)
    if not top.is_dir():
        top.stat()  # Raises if there is no such file.
        return {".": [top]}
    runs: dict[str, list[Path]] = {}
    for path in event_files(top):
        runs.setdefault(path.parent.relative_to(top).as_posix(), []).append(path)
    if not runs:
        raise ValueError(f"{top} holds no event files. Their names contain 'tfevents'.")
    return dict(sorted(runs.items()))
