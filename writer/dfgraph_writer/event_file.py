"""An event file that loses nothing: buffering, timed flushes, threads, forks and exit."""

from __future__ import annotations

import atexit
import io
import itertools
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from dfgraph_proto import Event, storage
from dfgraph_proto.files import StrPath, make_parent, replacing
from dfgraph_proto.paths import as_path
from dfgraph_proto.records import frame_record

_Result = TypeVar("_Result")

_VERSION = "brain.Event:2"
_BUFFER_BYTES = 1 << 16
_LONGEST_WAIT_SECS = 1.0
_MOST_HELD_OPEN = 32  # Further files are opened for each write. macOS gives a process 256.

_file_numbers = itertools.count()
_exit_flush_is_ahead = True
_lock = threading.RLock()  # Guards the next three. It is taken after a file's lock, never before.
_event_files: weakref.WeakValueDictionary[tuple[str, str], EventFile]
_event_files = weakref.WeakValueDictionary()  # By directory and suffix.
_held_open: weakref.WeakSet[EventFile] = weakref.WeakSet()
_timers: dict[float, _Timer] = {}  # By how long they wait.


def event_file(
    directory: StrPath, suffix: str, flush_secs: float, create: Callable[[str, str], EventFile]
) -> EventFile:
    """Return the file that this process's writers share in a directory.

    Of several files, TensorBoard's Python loader would follow only the newest.
    """
    key = storage.realpath(directory), suffix
    with _lock:
        file = _event_files.get(key)
        if file is None:
            file = _event_files[key] = create(*key)
            file.maker = create
        file.flush_secs = min(file.flush_secs, flush_secs)
        return file


class EventFile:
    """Appends serialized events to a new file in `directory`, and to another after each `close`.

    An event that follows a pause is written at once, and starts a timer; those that come before
    the timer ends share one write. Bytes leave the buffer only once the file has them, so after a
    failed write each call tries again, and raises for as long as the fault lasts.
    """

    maker: Callable[[str, str], EventFile]  # Makes a file of this kind in another process.

    def __init__(self, directory: str, suffix: str) -> None:
        self._directory = directory
        self._suffix = suffix
        self.flush_secs = math.inf
        self._start_afresh()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as another process receives it, writes a file of its own."""
        return event_file, (self._directory, self._suffix, self.flush_secs, self.maker)

    def _start_afresh(self) -> None:
        self.path: str | None = None  # None while closed.
        self.buffer = bytearray()
        self._lock = threading.RLock()  # A signal handler may flush in the middle of a flush.
        self._is_flushing = False
        self._file: io.FileIO | None = None
        self._timer: _Timer | None = None
        self._buffer_offset = 0  # Where in the file the buffer's first byte belongs.
        self._allowance = 0  # How many bytes may wait. Zero unless the timer is running.

    def append(self, event: bytes) -> None:
        """Add one serialized `Event`."""
        # Extending is atomic and writing takes from the other end, so this needs no lock.
        buffer = self.buffer
        buffer += frame_record(event)
        if len(buffer) > self._allowance:
            with self._lock:
                self.flush()
                self._start_timer()

    def open(self) -> None:
        """Start a new file, unless one is open."""
        with self._lock:
            if self.path is None:
                self._create()
                self.flush()

    def flush(self) -> None:
        """Hand every event to the operating system, where it outlives this process."""
        with self._lock:
            is_nested, self._is_flushing = self._is_flushing, True
            try:
                self._write_buffer()
            finally:
                self._is_flushing = is_nested
            if not is_nested:
                self._after_flush()

    def close(self) -> None:
        """Flush and close. If the flush fails, the file stays open for another try."""
        with self._lock:
            self._stop_waiting()
            self.path = None
            self._release()
            with _lock:
                _held_open.discard(self)

    __del__ = close

    def deliver(self, insist: bool = False) -> None:
        """Wait until what was flushed has reached its store. A local file has."""

    def consult(self, read: Callable[[], _Result], otherwise: Callable[[], _Result]) -> _Result:
        """Call `read`, which looks at the stored log, or `otherwise` if its store is down."""
        return read()

    def store(self, write: Callable[[Path], None], size: int) -> None:
        """Have `write` put `size` bytes of other files into the directory that it is given."""
        write(as_path(self._directory))

    def _local_directory(self) -> str:
        return self._directory

    def _after_flush(self) -> None:
        if self not in _held_open:
            self._release()

    def _write_buffer(self) -> None:
        buffer = self.buffer
        while buffer:
            file = self._file or self._reopen() or self._create()
            # The file is asked how far it got: Ctrl-C can discard the count from `write`.
            position = file.tell()
            if position > self._buffer_offset:
                del buffer[: position - self._buffer_offset]
                self._buffer_offset = position
                continue
            try:
                file.write(buffer[:])
            except OSError as error:
                self._stop_timer()
                error.filename = file.name
                raise

    def _create(self) -> io.FileIO:
        os.makedirs(directory := self._local_directory(), exist_ok=True)
        # Never an existing file: TensorBoard reads nothing that follows a torn record.
        while self._file is None:
            with suppress(FileExistsError):
                path = os.path.join(directory, new_file_name() + self._suffix)
                self._file = io.FileIO(path, "x")
                self.path = path
        self.buffer[:0] = _first_record()
        self._buffer_offset = 0
        with _lock:
            if len(_held_open) < _MOST_HELD_OPEN:
                _held_open.add(self)
        return self._file

    def _reopen(self) -> io.FileIO | None:
        """Open the released file again, if it is as this writer left it."""
        with suppress(FileNotFoundError):
            if self.path and os.path.getsize(self.path) == self._buffer_offset:
                self._file = io.FileIO(self.path, "a")
        return self._file

    def _release(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            file.close()

    def _start_timer(self) -> None:
        seconds = min(_LONGEST_WAIT_SECS, self.flush_secs / 2)
        if self._timer is None and seconds > 0 and _will_flush_at_exit():
            with _lock:
                self._timer = _timers.get(seconds) or _Timer(seconds)
                self._timer.files.add(self)
            self._allowance = _BUFFER_BYTES

    def _stop_timer(self) -> None:
        self._allowance = 0
        timer, self._timer = self._timer, None
        if timer is not None:
            timer.forget(self)

    def _stop_waiting(self) -> None:
        with self._lock:
            self._stop_timer()
            self.flush()

    def _leave_to_parent(self) -> None:
        """After a fork, the file and the waiting events are the parent's."""
        inherited = self._file
        self._start_afresh()
        if inherited is not None:
            inherited.close()


class _Timer(threading.Timer):
    """Flushes all the files that wait equally long, so that a thousand runs need one thread."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds, self._flush)
        self.daemon = True
        self.files: weakref.WeakSet[EventFile] = weakref.WeakSet()
        self.start()
        _timers[seconds] = self

    def forget(self, file: EventFile) -> None:
        with _lock:
            self.files.discard(file)
            if not self.files:
                self._retire()
                self.cancel()

    def _retire(self) -> None:
        if _timers.get(self.interval) is self:
            del _timers[self.interval]

    def _flush(self) -> None:
        with _lock:
            self._retire()
            files = list(self.files)
        for file in files:
            # Nobody could catch it here. The caller's next call meets the same fault.
            with suppress(OSError):
                file._stop_waiting()


class NoFile:
    """Takes the place of an `EventFile` where nothing is to be written."""

    path: str | None = None
    buffer = b""

    def append(self, event: bytes) -> None: ...
    def open(self) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...
    def deliver(self, insist: bool = False) -> None: ...
    def store(self, write: Callable[[Path], None], size: int) -> None: ...

    def consult(self, read: Callable[[], _Result], otherwise: Callable[[], _Result]) -> _Result:
        return otherwise()


def close_files_in(directory: Path) -> None:
    """Make this process's writers in a directory flush, and go on in new files."""
    real = storage.realpath(directory)
    for file in all_files():
        if file._directory == real:
            file.close()
            file.deliver(insist=True)


def write_events(path: Path, events: Iterable[Event]) -> int:
    """Write an event file whole or not at all. Return how many events it got."""
    make_parent(path)
    copied = 0
    with replacing(path) as file:
        for event in events:
            if not copied and not event.HasField("file_version"):
                file.write(_first_record())
            file.write(frame_record(event.SerializeToString()))
            copied += 1
        if not copied:
            file.write(_first_record())
    return copied


def append_whole(path: StrPath, data: bytes) -> None:
    """Add to a file in one write. Rewriting it could drop what another process has just added."""
    with storage.open_path(path, "ab", buffering=0) as file:
        written = file.write(data)
        if written < len(data):
            file.truncate(file.tell() - written)
            raise OSError(f"{path}: the disk is full.")


def host_name() -> str:
    import socket  # Slow to import.

    return socket.gethostname()


def _first_record() -> bytes:
    """Return what an event file starts with. Without it, TensorBoard guesses at restarts."""
    return frame_record(Event(wall_time=time.time(), file_version=_VERSION).SerializeToString())


def new_file_name() -> str:
    # TensorBoard loads files in the order of their names, so the numbers are padded.
    unique = f"{os.getpid():07d}.{next(_file_numbers):06d}"
    return f"events.out.tfevents.{int(time.time()):010d}.{host_name()}.{unique}"


def all_files() -> list[EventFile]:
    with _lock:
        return list(_event_files.values())


def _will_flush_at_exit() -> bool:
    """Child processes skip exit handlers or are terminated by their pool, so they never buffer."""
    process = sys.modules.get("multiprocessing.process")
    return _exit_flush_is_ahead and not (process and process.parent_process())


@atexit.register
def _flush_at_exit() -> None:
    global _exit_flush_is_ahead
    _exit_flush_is_ahead = False
    with ExitStack() as flushes:  # One full disk must not cost the other files their events.
        for file in all_files():
            flushes.callback(file._stop_waiting)


def _after_fork() -> None:
    global _exit_flush_is_ahead, _lock
    _exit_flush_is_ahead = False
    _lock = threading.RLock()
    _held_open.clear()
    for file in all_files():
        file._leave_to_parent()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
