"""An event file that loses nothing: buffering, timed flushes, threads, forks and exit."""

from __future__ import annotations

import atexit
import io
import itertools
import os
import sys
import threading
import time
import weakref
from contextlib import ExitStack, suppress

from dfgraph_proto import Event
from dfgraph_proto.records import frame_record

_VERSION = "brain.Event:2"
_BUFFER_BYTES = 1 << 16
_LONGEST_WAIT_SECS = 1.0

_file_numbers = itertools.count()
_event_files: weakref.WeakSet[EventFile] = weakref.WeakSet()
_exit_flush_is_ahead = True


class EventFile:
    """Appends serialized events to a new file in `directory`, and to another after each `close`.

    An event that follows a pause is written at once, and starts a timer; those that come before
    the timer ends share one write. Bytes leave the buffer only once the file has them, so after a
    failed write each call tries again, and raises for as long as the fault lasts.
    """

    def __init__(self, directory: str, suffix: str, flush_secs: float) -> None:
        self._directory = directory
        self._suffix = suffix
        self._wait_secs = min(flush_secs / 2, _LONGEST_WAIT_SECS)
        self._start_afresh()
        _event_files.add(self)

    def __reduce__(self) -> tuple[type[EventFile], tuple[str, str, float]]:
        """A copy, as another process receives it, writes a file of its own."""
        return type(self), (self._directory, self._suffix, self._wait_secs * 2)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # A signal handler may flush in the middle of a flush.
        self._file: io.FileIO | None = None
        self._timer: threading.Timer | None = None
        self._buffer = bytearray()
        self._buffer_offset = 0  # Where in the file the buffer's first byte belongs.
        self._allowance = 0  # How many bytes may wait. Zero unless the timer is running.

    def append(self, event: bytes) -> None:
        """Add one serialized `Event`."""
        # Extending is atomic and writing takes from the other end, so this needs no lock.
        buffer = self._buffer
        buffer += frame_record(event)
        if len(buffer) > self._allowance:
            with self._lock:
                self.flush()
                self._start_timer()

    def open(self) -> None:
        """Start a new file, unless one is open."""
        with self._lock:
            if self._file is None:
                self._create()
                self.flush()

    def flush(self) -> None:
        """Hand every event to the operating system, where it outlives this process."""
        with self._lock:
            buffer = self._buffer
            while buffer:
                file = self._file or self._create()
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

    def close(self) -> None:
        """Flush and close. If the flush fails, the file stays open for another try."""
        with self._lock:
            self._stop_waiting()
            if self._file is not None:
                file, self._file = self._file, None
                file.close()

    __del__ = close

    def _create(self) -> io.FileIO:
        os.makedirs(self._directory, exist_ok=True)
        # Never an existing file: TensorBoard reads nothing that follows a torn record.
        while self._file is None:
            with suppress(FileExistsError):
                path = os.path.join(self._directory, new_file_name() + self._suffix)
                self._file = io.FileIO(path, "x")
        self._buffer[:0] = first_record()
        self._buffer_offset = 0
        return self._file

    def _start_timer(self) -> None:
        if self._timer is None and self._wait_secs > 0 and _will_flush_at_exit():
            timer = self._timer = threading.Timer(self._wait_secs, self._on_timer)
            timer.daemon = True
            timer.start()
            self._allowance = _BUFFER_BYTES

    def _stop_timer(self) -> None:
        self._allowance = 0
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _on_timer(self) -> None:
        # Nobody could catch it here. The caller's next call meets the same fault.
        with suppress(OSError):
            self._stop_waiting()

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


class NoFile:
    """Takes the place of an `EventFile` where nothing is to be written."""

    def append(self, event: bytes) -> None: ...
    def open(self) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...


def host_name() -> str:
    import socket  # Slow to import.

    return socket.gethostname()


def first_record() -> bytes:
    """Return what an event file starts with. Without it, TensorBoard guesses at restarts."""
    return frame_record(Event(wall_time=time.time(), file_version=_VERSION).SerializeToString())


def new_file_name() -> str:
    # TensorBoard loads files in the order of their names, so the numbers are padded.
    unique = f"{os.getpid():07d}.{next(_file_numbers):06d}"
    return f"events.out.tfevents.{int(time.time()):010d}.{host_name()}.{unique}"


def _will_flush_at_exit() -> bool:
    """Child processes skip exit handlers or are terminated by their pool, so they never buffer."""
    process = sys.modules.get("multiprocessing.process")
    return _exit_flush_is_ahead and not (process and process.parent_process())


@atexit.register
def _flush_at_exit() -> None:
    global _exit_flush_is_ahead
    _exit_flush_is_ahead = False
    with ExitStack() as flushes:  # One full disk must not cost the other files their events.
        for event_file in list(_event_files):
            flushes.callback(event_file._stop_waiting)


def _after_fork() -> None:
    global _exit_flush_is_ahead
    _exit_flush_is_ahead = False
    for event_file in list(_event_files):
        event_file._leave_to_parent()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
