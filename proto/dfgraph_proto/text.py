"""Text that came from a file, on its way to a person."""

from __future__ import annotations

from json import detect_encoding as text_encoding  # Tells UTF-8, 16 and 32 by the first bytes.

__all__ = ["decode_text", "printable", "text_encoding"]


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Return the text of a file, as any editor or shell saves Unicode."""
    return data.decode(text_encoding(data), errors)


def printable(text: str, keep: str = "") -> str:
    """Spell as an escape whatever could steer a terminal or break a line, except `keep`."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each in keep else ascii(each)[1:-1] for each in text
    )
