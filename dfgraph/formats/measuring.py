"""Measuring a text or JSON graph by its brackets, far faster than a parser could."""

from __future__ import annotations

import re

import numpy as np

from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

_NO_STRUCTURE = bytes(set(range(256)) - set(b"[]{}<>\"'#\n"))
_STRING_OR_COMMENT = re.compile(rb"""(?:"[^"\n]*+["\n]|'[^'\n]*+['\n]|#.*+\n)|(["'#]).*+""")
_ONE_KIND = bytes.maketrans(b"<>", b"{}")
_STEPS = bytes.maketrans(b"{[}]", b"\x01\x01\xff\xff")
_NODE_DEPTHS = (1, 2, 3)  # In a GraphDef, a meta graph and a SavedModel; in JSON, one deeper.
_OTHER_FIELDS = 3  # A GraphDef also has a library, versions and debug information.


class Brackets:
    """Follows the brackets outside strings and comments, through text that comes in chunks."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._nesting = self._depth = 0
        self._siblings = dict.fromkeys(_NODE_DEPTHS, 0)
        self._most_siblings = 0

    def add(self, chunk: bytes) -> None:
        """Take the next chunk of UTF-8, and refuse it if it nests too deeply."""
        brackets = self._brackets_in(chunk)
        nesting = _depths(self._nesting, brackets)
        limits.check("text_nesting", int(nesting.max()), "the nesting of the graph's text")
        depths = _depths(self._depth, brackets.translate(None, b"[]"))
        self._nesting, self._depth = int(nesting[-1]), int(depths[-1])
        opened = depths[1:][depths[1:] > depths[:-1]]
        for depth in _NODE_DEPTHS:
            family = opened[opened <= depth]
            breaks = np.flatnonzero(family < depth)
            siblings = np.diff(breaks, prepend=-1 - self._siblings[depth], append=len(family)) - 1
            self._siblings[depth] = int(siblings[-1])
            self._most_siblings = max(self._most_siblings, int(siblings.max()))

    def check_nodes(self) -> None:
        """Refuse the text if one message so far holds more messages than a graph may."""
        limits.check("graph_nodes", self._most_siblings - _OTHER_FIELDS, "the graph")

    def _brackets_in(self, chunk: bytes) -> bytes:
        text, escape = self._unfinished + chunk, b""
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"").replace(b"\\'", b"")
            escape = b"\\" * text.endswith(b"\\")
        # Most strings are left empty, and are cheap to drop before the search.
        text = text.translate(_ONE_KIND, _NO_STRUCTURE).replace(b'""', b"")
        # `find` passes over text far faster than the search does.
        first = min((at for each in b"\"'#" if (at := text.find(each)) >= 0), default=len(text))
        outside = _STRING_OR_COMMENT.split(text[first:])
        opener = outside[-2] if len(outside) > 1 else None  # Of one that goes on in the next chunk.
        self._unfinished = (opener or b"") + escape
        return b"".join([text[:first], *outside[::2]]).translate(None, b"\n")


def _depths(start: int, brackets: bytes) -> Array:
    """Return `start`, and then the depth after each bracket."""
    steps = np.frombuffer(b"\0" + brackets.translate(_STEPS), np.int8)
    depths: Array = start + steps.cumsum(dtype=np.int32)
    return depths
