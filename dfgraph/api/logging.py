"""`tf.logging`: messages on standard error, through the standard logger named "tensorflow"."""

from __future__ import annotations

import itertools
import logging
import sys
from collections import defaultdict
from collections.abc import Iterator
from logging import DEBUG, ERROR, FATAL, INFO, WARN

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "TaskLevelStatusMessage",
    "debug",
    "error",
    "fatal",
    "flush",
    "get_logger",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]


class _Fallback(logging.Handler):
    """Writes to standard error, for as long as the program has set up no logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:
            print(self.format(record), file=sys.stderr)


_logger = logging.getLogger("tensorflow")
_fallback = _Fallback()
_fallback.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
_logger.addHandler(_fallback)
_calls: dict[tuple[str, int], Iterator[int]] = defaultdict(itertools.count)

debug = _logger.debug
info = _logger.info
warn = warning = _logger.warning
error = TaskLevelStatusMessage = _logger.error
fatal = _logger.critical
log = vlog = _logger.log


def get_logger() -> logging.Logger:
    """Return the logger that these functions write to."""
    return _logger


def set_verbosity(v: int | str) -> None:
    """Show only the messages of level `v` and above."""
    _logger.setLevel(v)


def get_verbosity() -> int:
    """Return the lowest level that is shown."""
    return _logger.getEffectiveLevel()


def flush() -> None:
    """Write out whatever the logger's handlers hold."""
    for handler in (*_logger.handlers, *logging.root.handlers):
        handler.flush()


def log_if(level: int, msg: str, condition: object, *args: object) -> None:
    """Log a message if `condition` holds."""
    if condition:
        log(level, msg, *args)


def log_every_n(level: int, msg: str, n: int, *args: object) -> None:
    """Log on the first call from a line of code, and on every `n`th after that."""
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: str, n: int, *args: object) -> None:
    """Log on the first `n` calls from a line of code."""
    log_if(level, msg, _earlier_calls() < n, *args)


def _earlier_calls() -> int:
    caller = sys._getframe(2)
    return next(_calls[caller.f_code.co_filename, caller.f_lineno])
