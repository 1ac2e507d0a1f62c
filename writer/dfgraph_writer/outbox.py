"""Uploading in the background, so that a slow or unreachable store does not hold up training."""

from __future__ import annotations

import logging
import math
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dfgraph_proto.remote import RemotePath

Job = Callable[[], object]

PATIENCE_SECS = 5.0
"""How long a caller waits for one upload, besides a second for each megabyte."""
_LAST_PATIENCE_SECS = 30.0
_LONGEST_RETRY_SECS = 30.0
_QUICK_SECS = 0.05

_lock = threading.RLock()
_outboxes: dict[str, Outbox] = {}


def outbox_of(path: RemotePath) -> Outbox:
    """Return the outbox of a path's store."""
    with _lock:
        return _outboxes.get(path.store) or _outboxes.setdefault(path.store, Outbox(path.store))


class Outbox:
    """Runs the jobs for one store in order, and each until it succeeds."""

    def __init__(self, store: str) -> None:
        self.error: Exception | None = None  # That of the last round.
        self._store = store
        self._folder = Path(tempfile.mkdtemp(prefix="dfgraph-unsent-"))
        self._changed = threading.Condition()
        self._jobs: dict[Job, int] = {}  # With their sizes in bytes.
        self._due = math.inf
        self._begun = self._ended = self._delivered = 0  # Rounds.
        self._job_start, self._job_bytes = 0.0, 0
        self._next_wait = 0.0
        self._has_warned = self._has_given_up = False
        threading.Thread(target=self._work, name="dfgraph-outbox", daemon=True).start()

    def local(self, path: RemotePath) -> Path:
        """Return where the files for a remote folder wait."""
        return self._folder.joinpath(*("%2E%2E" if x == ".." else x for x in path.parts[2:]))

    def post(self, job: Job, size: int = 0, within: float = 0) -> None:
        """Have a job run within some seconds. One that is still waiting runs only once."""
        with self._changed:
            self._jobs[job] = size
            if not self.error:
                self._due = min(self._due, time.monotonic() + within)
                self._changed.notify_all()

    def withdraw(self, job: Job) -> None:
        """Forget a job that has failed, and that the caller has been told of."""
        with self._changed:
            self._jobs.pop(job, None)
            self.error = None

    def deliver(self, insist: bool = False) -> bool:
        """Like `wait`, but say once in each outage where the events are."""
        if not (is_done := self.wait(insist)):
            self._warn()
        return is_done

    def wait(self, insist: bool = False, patience: float = 0) -> bool:
        """Return whether the jobs posted so far are done, after waiting while they make progress.

        In an outage, callers who do not `insist` spend at most a tenth of their time here.
        """
        with self._changed:
            start, wanted = time.monotonic(), self._begun + bool(self._jobs)
            if not self._jobs and self._ended == self._begun:
                return True
            if start < self._next_wait and not insist:
                return False
            self._due = 0
            self._changed.notify_all()
            while self._ended < wanted:
                allowed = (patience or PATIENCE_SECS) + self._job_bytes / 1e6
                left = max(start, self._job_start) + allowed - time.monotonic()
                if left <= 0:
                    break
                self._changed.wait(left)
            spent = time.monotonic() - start
            if self._delivered < wanted and spent > _QUICK_SECS:
                self._next_wait = start + 10 * spent
            return self._delivered >= wanted

    def _work(self) -> None:
        failures = 0
        while True:
            with self._changed:
                while (left := self._due - time.monotonic()) > 0:
                    self._changed.wait(min(left, threading.TIMEOUT_MAX))
                jobs, self._jobs, self._due = self._jobs, {}, math.inf
                self._begun += 1
            error = self._run(jobs)
            with self._changed:
                self.error, self._ended, self._jobs = error, self._begun, jobs | self._jobs
                failures = failures + 1 if error else 0
                if error:
                    pause = min(2 ** (failures - 1), _LONGEST_RETRY_SECS)
                    self._due = self._due and time.monotonic() + pause  # Zero: a caller waits.
                else:
                    self._delivered, self._next_wait, self._has_warned = self._begun, 0.0, False
                    self._due = min(self._due, time.monotonic() + 1) if self._jobs else self._due
                self._changed.notify_all()
            if failures > 1:
                self._warn()

    def _run(self, jobs: dict[Job, int]) -> Exception | None:
        """Take out each job that succeeds. A refusal concerns one path, other faults the store."""
        refusal = None
        for job, self._job_bytes in list(jobs.items()):
            self._job_start = time.monotonic()
            try:
                job()
            except (PermissionError, FileNotFoundError) as error:
                refusal = error
            except Exception as error:
                return error
            else:
                del jobs[job]
        return refusal

    def _warn(self, outlook: str = "are sent when it is back") -> None:
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("dfgraph").warning(
                "Cannot write to %s (%s). The logs wait in %s, and %s.",
                *(self._store, self.error or "it does not answer", self._folder, outlook),
            )

    def finish(self) -> None:
        """Make a last try, as the process ends."""
        if self._has_given_up:
            return
        if self.wait(insist=True, patience=_LAST_PATIENCE_SECS):
            for folder, _, _ in os.walk(self._folder, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
        else:
            self._has_warned, self._has_given_up = False, True
            self._warn(f"this process is ending: copy that folder's content to {self._store}")


def finish_all() -> None:
    for outbox in list(_outboxes.values()):
        outbox.finish()


def _forget_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    _outboxes.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_in_child)
