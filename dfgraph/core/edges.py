"""The inputs of a NodeDef, as names and indices."""

from __future__ import annotations

CONTROL = -1
Edge = tuple[str, int]
"""A node's name, and the index of one of its outputs or `CONTROL`."""


def parse_edge(text: str) -> Edge:
    """Read an input of a NodeDef: `name`, `name:1` or `^name`."""
    if text[:1] == "^":
        return text[1:], CONTROL
    if ":" not in text:
        return text, 0
    name, _, index = text.rpartition(":")
    return (name, int(index)) if index.isdecimal() else (text, 0)
