"""Event files in a store that cannot append.

Events go to a local file, which is uploaded whole as it grows. Once that has cost several times its
size, the next events start a new file. So the bytes sent grow linearly with the log. No object is
ever shortened, merged or deleted, which would confuse a TensorBoard that is watching.
"""

from __future__ import annotations

import atexit
import io
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dfgraph_proto.remote import RemotePath, before_exit
from dfgraph_writer.event_file import EventFile, all_files
from dfgraph_writer.outbox import finish_all, outbox_of

_Result = TypeVar("_Result")

_MOST_COST_PER_BYTE = 8
_LARGEST_BYTES = 1 << 23


class _Segment:
    """A local event file, and the object that it becomes."""

    def __init__(self, local: str, remote: RemotePath) -> None:
        self._local, self._remote = local, remote
        self.size = 0  # Up to the end of a record.
        self.is_sealed = False
        self._sent = self._cost = 0

    @property
    def is_full(self) -> bool:
        return self.size > _LARGEST_BYTES or self._cost > _MOST_COST_PER_BYTE * self.size

    def send(self) -> None:
        is_sealed, size = self.is_sealed, self.size  # In this order: the writer goes on.
        if self._sent < size and os.path.exists(self._local):
            with open(self._local, "rb") as file:
                self._remote.write_bytes(file.read(size))
            self._sent, self._cost = size, self._cost + size
        if is_sealed:
            Path(self._local).unlink(missing_ok=True)


class RemoteEventFile(EventFile):
    """An `EventFile` whose `flush` hands the events to an outbox."""

    def __init__(self, remote: RemotePath, suffix: str) -> None:
        self._remote = remote
        self._birth = time.monotonic()
        super().__init__(str(remote), suffix)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._segment: _Segment | None = None

    def _local_directory(self) -> str:
        return str(outbox_of(self._remote).local(self._remote))

    def _create(self) -> io.FileIO:
        _finish_if_pool_ends()
        self._seal()
        file = super()._create()
        self._segment = _Segment(str(file.name), self._remote / os.path.basename(file.name))
        return file

    def open(self) -> None:
        """Raise if the store answers that it will never take the file."""
        outbox = outbox_of(self._remote)
        with self._lock:
            if self.path is not None:
                return
            super().open()
            segment, path = self._segment, self.path
        if not outbox.wait() and segment and path:
            error, url = outbox.error, str(self._remote / os.path.basename(path))
            if isinstance(error, PermissionError | FileNotFoundError) and error.filename == url:
                self.close()
                outbox.withdraw(segment.send)
                os.remove(path)
                raise OSError(error.errno, error.strerror, str(self._remote)) from error
            outbox.deliver()

    def _after_flush(self) -> None:
        self._release()
        if (segment := self._segment) and segment.size < self._buffer_offset:
            segment.size = self._buffer_offset
            # A new run shows at once, and a long one makes few objects.
            within = min(self.flush_secs, max(1, (time.monotonic() - self._birth) / 10))
            outbox_of(self._remote).post(segment.send, segment.size, within)
            if segment.is_full:
                self._seal()

    def _seal(self) -> None:
        if segment := self._segment:
            segment.is_sealed, self._segment, self.path = True, None, None
            outbox_of(self._remote).post(segment.send, segment.size)

    def close(self) -> None:
        with self._lock:
            super().close()
            self._seal()

    __del__ = close

    def deliver(self, insist: bool = False) -> None:
        outbox_of(self._remote).deliver(insist)

    def consult(self, read: Callable[[], _Result], otherwise: Callable[[], _Result]) -> _Result:
        outbox = outbox_of(self._remote)
        outbox.post(self._probe)  # The outbox waits less long than a driver.
        if outbox.deliver():
            with suppress(OSError):
                return read()
        return otherwise()

    def _probe(self) -> None:
        with suppress(PermissionError):  # That is an answer. Some may write, and not read.
            self._remote.exists()

    def store(self, write: Callable[[Path], None], size: int) -> None:
        outbox = outbox_of(self._remote)
        outbox.post(lambda: write(self._remote), size)
        if not outbox.deliver():
            write(outbox.local(self._remote))


@atexit.register
def _finish() -> None:
    for file in all_files():
        if isinstance(file, RemoteEventFile):
            file.close()
    finish_all()


before_exit(_finish)


def _finish_if_pool_ends() -> None:
    """A pool ends its workers with SIGTERM, which skips the exit handlers."""

    def finish_and_end(number: int, frame: object) -> None:
        try:
            _finish()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    is_worker = multiprocessing.current_process().daemon
    if is_worker and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with suppress(ValueError):  # Only the main thread may.
            signal.signal(signal.SIGTERM, finish_and_end)
