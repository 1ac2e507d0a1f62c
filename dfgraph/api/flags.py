"""`tf.flags`: Abseil's flags, parsed on first use and with the argument names of TensorFlow 0.x."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from absl import flags as _absl

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _LenientFlags:
    """The values of the flags. Reading one parses `sys.argv`, if nothing has been parsed yet."""

    def __getattr__(self, name: str) -> Any:
        if name in _absl.FLAGS and not _absl.FLAGS.is_parsed():
            self._parse_flags()
        return getattr(_absl.FLAGS, name)

    def _parse_flags(self, args: Sequence[str] | None = None) -> list[str]:
        """The 0.x way to parse, which returns the arguments that are no flags."""
        argv = sys.argv if args is None else [sys.argv[0], *args]
        return self(argv, known_only=True)[1:]

    def __call__(self, argv: Sequence[str], known_only: bool = False) -> list[str]:
        return _absl.FLAGS(argv, known_only)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_absl.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_absl.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return _absl.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        _absl.FLAGS[name] = flag

    def __contains__(self, name: str) -> bool:
        return name in _absl.FLAGS

    def __iter__(self) -> Iterator[str]:
        return iter(_absl.FLAGS)

    def __len__(self) -> int:
        return len(_absl.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(_absl.FLAGS)

    def __str__(self) -> str:
        return str(_absl.FLAGS)


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def renaming(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): kwargs[key] for key in kwargs})

    return renaming


FLAGS = _LenientFlags()
DEFINE_string = _with_old_keywords(_absl.DEFINE_string)
DEFINE_integer = _with_old_keywords(_absl.DEFINE_integer)
DEFINE_float = _with_old_keywords(_absl.DEFINE_float)
DEFINE_boolean = DEFINE_bool = _with_old_keywords(_absl.DEFINE_boolean)

_absl.disclaim_key_flags()  # A flag belongs to the module that calls `renaming`, for --help.


def __getattr__(name: str) -> Any:
    """Give the rest of `absl.flags`, such as `DEFINE_enum` and `mark_flag_as_required`."""
    if name in _absl.__all__:
        return getattr(_absl, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
