"""Names in error messages: help with a misspelled one, and short lists of many."""

from __future__ import annotations

from collections.abc import Iterable


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """Return a question to append to an error message, if any of `names` is close to `name`."""
    import difflib  # Only a mistake pays for the import.

    near = difflib.get_close_matches(name, names)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def listed(names: Iterable[str], most: int = 6) -> str:
    """Return the first few names with commas between them, and a count of the rest."""
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
