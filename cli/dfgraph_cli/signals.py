"""Cleaning up when a command that has started processes is told to end."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_NAMES = ("SIGHUP", "SIGTERM", "SIGQUIT", "SIGBREAK", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU")


@contextmanager
def ending_as_ctrl_c() -> Iterator[None]:
    """Raise `KeyboardInterrupt` at a signal that would kill the process. `nohup` still holds."""
    known = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    fatal = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    is_ending = False

    def interrupt(*_: object) -> None:
        nonlocal is_ending
        if not is_ending:  # A closing terminal signals twice, which would cut the cleanup short.
            is_ending = True
            raise KeyboardInterrupt

    try:
        for number in fatal:
            signal.signal(number, interrupt)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
