"""Help for someone who has misspelled a name."""

from __future__ import annotations

from collections.abc import Iterable


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """Return a question to append to an error message, if any of `names` is close to `name`."""
    import difflib  # Only a mistake pays for the import.

    near = difflib.get_close_matches(name, names)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
