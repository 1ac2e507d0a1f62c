"""Letting machines take turns in a folder that has no locks: a bucket, or a network drive.

A process writes a lease, and goes ahead if it then finds no other. It rewrites the lease as it
works, so one that stays the same has lost its owner. No clocks need to agree.
"""

from __future__ import annotations

import errno
import hashlib
import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dfgraph_proto import locks, storage
from dfgraph_proto.files import names_in, read_whole
from dfgraph_proto.paths import as_path

_POLL_SECONDS = 0.1
_RENEWAL_SECONDS = 2.0
_EXPIRY_SECONDS = 30.0
_PROCESS = os.urandom(16).hex()


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _path(stem: str, token: str) -> str:
    return f"{stem}-{token}.lease"


@contextmanager
def leased(stem: str, note: str) -> Iterator[list[str]]:
    """Hold the only lease whose path begins with `stem`. Yield the notes of killed holders."""
    here = _digest(socket.gethostname(), os.path.expanduser("~"), stem)
    queue = os.path.join(tempfile.gettempdir(), f"dfgraph-{here}.lock")
    token = _digest(_PROCESS, os.getpid(), stem)
    lease = _Lease(stem, token, note)
    # This machine's processes queue at a local file, which also shows at once that one has died.
    with locks.lock_file(queue, token, 0o600) as killed:
        try:
            for each in killed:
                lease.revoke(_path(stem, each))
            lease.acquire()
            with lease.renewing():
                yield lease.revoked
            if not storage.exists(lease.path):
                problem = (
                    f"another machine took over after this one stood still for {_EXPIRY_SECONDS:g} "
                    "seconds, so what both wrote may be mixed. Save again"
                )
                raise OSError(errno.ESTALE, problem, os.path.dirname(stem))
        finally:
            with suppress(OSError):  # Then it expires.
                as_path(lease.path).unlink(missing_ok=True)


class _Lease:
    def __init__(self, stem: str, token: str, note: str) -> None:
        self.stem, self.note, self.path = stem, note, _path(stem, token)
        self.revoked: list[str] = []

    def write(self) -> None:
        as_path(self.path).write_bytes(os.fsencode(f"{os.urandom(8).hex()} {self.note}"))

    def revoke(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.revoked.append(os.fsdecode(read_whole(path).partition(b" ")[2]))
            storage.remove(path)

    def rivals(self) -> list[str]:
        folder, name = os.path.split(self.stem)
        found = names_in(folder, re.escape(name) + r"-[0-9a-f]+\.lease")
        return [path for path in found if path != self.path]

    def acquire(self) -> None:
        """Of those who ask at once, the first in the alphabet insists and the others withdraw."""
        first_seen: dict[tuple[str, bytes], float] = {}
        insists = True
        while True:
            if insists:
                self.write()
            else:
                as_path(self.path).unlink(missing_ok=True)
            rivals = self.rivals()
            if insists and not rivals:
                return
            insists = all(self.path < path for path in rivals)
            for path in rivals:
                with suppress(FileNotFoundError):
                    state, now = (path, read_whole(path)), time.monotonic()
                    if now - first_seen.setdefault(state, now) > _EXPIRY_SECONDS:
                        self.revoke(path)
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def renewing(self) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_RENEWAL_SECONDS):
                with suppress(OSError):
                    if storage.exists(self.path):  # A revoked one stays so, for its owner to see.
                        self.write()

        thread = threading.Thread(target=renew, name="dfgraph-lease", daemon=True)
        with suppress(RuntimeError):  # A program that saves as it exits can start no thread.
            thread.start()
        try:
            yield
        finally:
            done.set()
            if thread.is_alive():
                thread.join()
