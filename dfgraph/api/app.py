"""`tf.app`: the entry point of a script that has flags."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from dfgraph.api import flags

__all__ = ["flags", "run"]

_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}


def run(
    main: Callable[[list[str]], Any] | None = None, argv: Sequence[str] | None = None
) -> NoReturn:
    """Parse the flags, call `main` (or the script's) with the rest, and exit with its result."""
    script = sys.modules["__main__"]
    argv = sys.argv if argv is None else argv
    if any(word in _HELP and word.lstrip("-") not in flags.FLAGS for word in argv[1:]):
        print(script.__doc__ or f"Usage: {argv[0]} [flags]", flags.FLAGS.get_help(), sep="\n")
        sys.exit(0)
    try:
        rest = flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"Bad flags: {error}\nPass --help to list the flags.")
    sys.exit((main or script.main)(rest))
