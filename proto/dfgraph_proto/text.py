"""Text that came from a file, on its way to a person."""

from __future__ import annotations


def printable(text: str, keep: str = "") -> str:
    """Spell as an escape whatever could steer a terminal or break a line, except `keep`."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each in keep else ascii(each)[1:-1] for each in text
    )
