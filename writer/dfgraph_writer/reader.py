"""Finding and reading event files, in constant memory."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from dfgraph_proto import Event
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import as_path, as_remote
from dfgraph_proto.records import (
    FRAMING_BYTES,
    CorruptRecordError,
    Gap,
    TruncatedRecordError,
    read_batches,
    salvage_records,
)
from dfgraph_proto.storage import open_path
from dfgraph_writer.marks import MARK_ENDINGS, is_primer, purged_tags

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
    raises `CorruptRecordError`, after the events that precede it. Purge marks are left out.
    """
    with open_path(path, "rb", buffering=0) as file, suppress(TruncatedRecordError):
        offset = 0
        try:
            for batch in read_batches(file):
                events: Iterable[Event] = map(Event.FromString, batch)
                if any(map(bytes.endswith, batch, repeat(MARK_ENDINGS))):
                    events = (x for x in events if not (purged_tags(x) or is_primer(x)))
                yield from events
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
    with open_path(path, "rb", buffering=0) as file:
        for found in salvage_records(file, offset):
            if isinstance(found, Gap):
                on_damage(Damage(as_path(path), *found))
                offset += found.size
                continue
            size = len(found) + FRAMING_BYTES
            try:
                event = Event.FromString(found)
            except DecodeError:
                on_damage(Damage(as_path(path), offset, size, _NOT_AN_EVENT, False))
            else:
                if not is_primer(event):
                    yield event
            offset += size


def read_run(files: Iterable[Path], on_damage: OnDamage = refuse_corruption) -> Iterator[Event]:
    """Yield the events of one file after those of another."""
    for path in files:
        yield from read_events(path, on_damage)


def event_files(directory: Path, recursive: bool = True) -> list[Path]:
    """Return the event files in `directory`, in the order that TensorBoard reads them.

    A run that links give several names comes once.
    """
    if not recursive:
        return _files_among(directory, _entries(directory))
    runs: dict[Path, list[Path]] = {}
    for folder, files in runs_under(directory):
        runs.setdefault(folder.resolve(), files)
    return sorted(file for files in runs.values() for file in files)


def runs_under(top: Path, follow_links: bool = True) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each folder that has event files, with those files. Linked folders come last."""
    folders = deque([top])
    followed: set[Path] = set()
    while folders:
        folder = folders.popleft()
        entries = _entries(folder)
        if files := _files_among(folder, entries):
            yield folder, files
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.appendleft(folder / entry.name)
            elif follow_links and entry.is_symlink() and os.path.isdir(folder / entry.name):
                # Links that all lead to each other would give paths without number.
                link = folder.resolve() / entry.name
                if link not in followed and not _leads_back(folder / entry.name, top):
                    followed.add(link)
                    folders.append(folder / entry.name)


def _leads_back(link: Path, top: Path) -> bool:
    """Whether a link leads to or above a folder on the way to it."""
    target = link.resolve()
    return any(
        (top / way).resolve().is_relative_to(target) for way in link.relative_to(top).parents
    )


class _RemoteEntry(NamedTuple):
    """As much of an `os.DirEntry` as a store's listing gives."""

    name: str
    mode: int

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self.mode)

    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    def is_symlink(self) -> bool:
        return False


def _entries(folder: Path) -> Sequence[os.DirEntry[str] | _RemoteEntry]:
    if remote := as_remote(folder):
        with suppress(FileNotFoundError):
            return [_RemoteEntry(name, found.st_mode) for name, found in remote.entries().items()]
        return []
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # As TensorBoard does.
        return []


def _files_among(folder: Path, entries: Sequence[os.DirEntry[str] | _RemoteEntry]) -> list[Path]:
    return [
        folder / entry.name
        for entry in entries
        # TensorFlow's profiler leaves a marker with such a name.
        if "tfevents" in entry.name and not entry.name.endswith(".profile-empty")
        if entry.is_file()
    ]


def find_runs(log: StrPath) -> dict[str, list[Path]]:
    """Return the files of each run in an event file or a directory tree. The top run is "."."""
    top = as_path(log)
    if not top.is_dir():
        top.stat()  # Raises if there is no such file.
        return {".": [top]}
    runs = {folder.relative_to(top).as_posix(): files for folder, files in runs_under(top)}
    if not runs:
        raise ValueError(f"{top} holds no event files. Their names contain 'tfevents'.")
    return dict(sorted(runs.items()))
