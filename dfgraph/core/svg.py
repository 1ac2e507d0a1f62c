"""A graph's scopes as a small SVG picture, which is how a notebook shows a `Graph`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from operator import attrgetter

from dfgraph.core.tensor import Operation

_MOST_BOXES = 40
_MOST_IN_A_ROW = 5
_DEEPEST_SCOPE = 8
_LONGEST_LABEL = 20
_WIDTH, _HEIGHT, _GAP = 150, 36, 24
_INK, _FAINT, _SCOPE_FILL = "#222", "#777", "#dbe8f6"


@dataclass(eq=False)
class _Box:
    name: str
    nodes: list[Operation]
    sources: dict[_Box, None] = field(default_factory=dict)
    row: int = 0
    x: float = 0

    @property
    def top(self) -> int:
        return _GAP // 2 + self.row * (_HEIGHT + _GAP)


def scopes_as_svg(operations: Sequence[Operation]) -> str:
    """Draw the outer scopes and the nodes beside them, with data flowing downwards."""
    boxes = _boxes(sorted(operations, key=attrgetter("serial")))
    _connect(boxes)
    rows = _rows(boxes)
    width = max(map(len, rows), default=0) * (_WIDTH + _GAP) + 4 * _GAP
    height = max(len(rows), 1) * (_HEIGHT + _GAP)
    for row in rows:
        row.sort(key=lambda box: sum(each.x for each in box.sources) / max(len(box.sources), 1))
        for column, box in enumerate(row):
            box.x = width / 2 + (column - (len(row) - 1) / 2) * (_WIDTH + _GAP)
    shapes = [_edge(source, box) for box in boxes for source in box.sources]
    shapes += map(_shape, boxes) if boxes else [_text("empty graph", width / 2, 34, _FAINT)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" '
        f'text-anchor="middle">{"".join(shapes)}</svg>'
    )


def _boxes(operations: Sequence[Operation]) -> list[_Box]:
    """Return a box for each scope, in order. One that holds nearly all nodes is opened."""
    opened = [""]
    members = _members(operations, opened)
    for _ in range(_DEEPEST_SCOPE):
        name = max(members, key=lambda each: len(members[each]), default="")
        if len(members.get(name, ())) < max(0.8 * len(operations), _MOST_IN_A_ROW):
            break
        members = _members(operations, opened := [*opened, f"{name}/"])
    boxes = [
        _Box(name, nodes)
        for name, nodes in members.items()
        if any(each.type != "Const" for each in nodes) or len(members) <= _MOST_IN_A_ROW
    ]
    boxes.sort(key=_first_use_of_others)
    share = max(math.ceil(len(boxes) / _MOST_BOXES), 1)
    return [_merged(boxes[start : start + share]) for start in range(0, len(boxes), share)]


def _first_use_of_others(box: _Box) -> int:
    """A file may list all weights first, so a scope's first node does not tell when it works."""
    own = set(box.nodes)
    users = (node for node in box.nodes if any(each.op not in own for each in node.inputs))
    return next(users, box.nodes[0]).serial


def _members(operations: Sequence[Operation], opened: list[str]) -> dict[str, list[Operation]]:
    members: dict[str, list[Operation]] = {}
    for operation in operations:
        scope = max(filter(operation.name.startswith, opened), key=len)
        name = scope + operation.name[len(scope) :].partition("/")[0]
        members.setdefault(name, []).append(operation)
    return members


def _merged(boxes: list[_Box]) -> _Box:
    if len(boxes) == 1:
        return boxes[0]
    return _Box(f"{boxes[0].name} +{len(boxes) - 1}", [x for box in boxes for x in box.nodes])


def _connect(boxes: list[_Box]) -> None:
    """Scopes may feed each other, so only the edges that follow their order are kept."""
    earlier: dict[Operation, _Box] = {}
    for box in boxes:
        sources = (tensor.op for node in box.nodes for tensor in node.inputs)
        box.sources = dict.fromkeys(earlier[each] for each in sources if each in earlier)
        earlier |= dict.fromkeys(box.nodes, box)


def _rows(boxes: list[_Box]) -> list[list[_Box]]:
    rows: list[list[_Box]] = [[] for _ in boxes]
    for box in boxes:
        box.row = max((each.row + 1 for each in box.sources), default=0)
        while len(rows[box.row]) == _MOST_IN_A_ROW:
            box.row += 1
        rows[box.row].append(box)
    return list(filter(None, rows))


def _edge(source: _Box, target: _Box) -> str:
    """An edge that skips rows bends aside, so as to pass the boxes between."""
    start, end = source.top + _HEIGHT, target.top
    bend = 0.85 * _WIDTH if target.row > source.row + 1 and source.x == target.x else 0
    return (
        f'<path d="M{source.x} {start}C{source.x + bend} {start + _GAP / 2} '
        f'{target.x + bend} {end - _GAP / 2} {target.x} {end}" fill="none" stroke="#999"/>'
    )


def _shape(box: _Box) -> str:
    is_node = len(box.nodes) == 1
    caption = box.nodes[0].type if is_node else f"{len(box.nodes):,} nodes"
    return (
        f"<g><title>{_safe(box.name)}</title>"
        f'<rect x="{box.x - _WIDTH / 2}" y="{box.top}" width="{_WIDTH}" height="{_HEIGHT}" '
        f'rx="{18 if is_node else 6}" fill="{"#fff" if is_node else _SCOPE_FILL}" stroke="#999"/>'
        f"{_text(box.name.rpartition('/')[2], box.x, box.top + 15, _INK)}"
        f"{_text(caption, box.x, box.top + 29, _FAINT)}</g>"
    )


def _text(text: str, x: float, y: int, colour: str) -> str:
    half = _LONGEST_LABEL // 2
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    return f'<text x="{x}" y="{y}" fill="{colour}">{_safe(short)}</text>'


def _safe(text: str) -> str:
    """XML has no way to hold a control character."""
    return escape("".join(each if each.isprintable() else "\ufffd" for each in text))
