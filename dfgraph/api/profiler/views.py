"""Arranges the figures of nodes by name scope or by op type, as the options ask."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from dfgraph.api.profiler.options import Options

ROOT = "_TFProfRoot"
FIGURES = {
    "params": "parameters",
    "float_ops": "float_ops",
    "bytes": "requested_bytes",
    "micros": "exec_micros",
}
"""What the options call each figure, and its field in the result."""


@dataclass
class Row:
    """A node, a scope or an op type. `total` includes the rows below it."""

    name: str
    own: Counter[str] = field(default_factory=Counter)
    total: Counter[str] = field(default_factory=Counter)
    children: list[Row] = field(default_factory=list)
    members: list[Row] = field(default_factory=list)

    def over(self, children: list[Row], summing: bool = True) -> Row:
        total = sum((each.total for each in children), self.own) if summing else self.total
        return replace(self, children=children, total=total)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def _passes(row: Row, options: Options, figures: Counter[str]) -> bool:
    return (
        all(figures[key] >= options[f"min_{key}"] for key in FIGURES)
        and matches(row.name, options["show_name_regexes"])
        and not matches(row.name, options["hide_name_regexes"])
    )


def _ordered(rows: Iterable[Row], options: Options) -> list[Row]:
    return sorted(rows, key=lambda row: (-row.total[options["order_by"]], row.name))


def by_scope(nodes: Iterable[Row], options: Options) -> Row:
    """Return a tree of names. The children of a row that is not shown take its place."""
    own, inner = {row.name: row.own for row in nodes}, defaultdict[str, set[str]](set)
    for name in own:
        while name:
            outer = name.rpartition("/")[0]
            inner[outer].add(name)
            name = outer

    def tree(name: str) -> Row:
        return Row(name or ROOT, own.get(name, Counter())).over(list(map(tree, inner[name])))

    def starts(rows: list[Row]) -> Iterator[Row]:
        for row in rows:
            is_start = matches(row.name, options["start_name_regexes"])
            yield from [row] if is_start else starts(row.children)

    def with_shown(row: Row, children: list[Row]) -> Row:
        return row.over(_ordered(children, options), options["account_displayed_op_only"])

    def shown(rows: Iterable[Row], depth: int) -> Iterator[Row]:
        for row in rows if depth <= options["max_depth"] else ():
            is_trimmed = matches(row.name, options["trim_name_regexes"])
            below = [] if is_trimmed else list(shown(row.children, depth + 1))
            # A scope is shown for its time and memory, but not for the counts of its nodes.
            figures = Counter({**row.total, **{x: row.own[x] for x in ("params", "float_ops")}})
            yield from [with_shown(row, below)] if _passes(row, options, figures) else below

    root = tree("")
    return with_shown(root, list(shown(starts(root.children), 2)))


def by_type(nodes: dict[str, list[Row]], options: Options) -> Row:
    """Return a chain of op types, in which each total includes the types that follow."""
    sums = {name: sum((x.own for x in members), Counter[str]()) for name, members in nodes.items()}
    rows = _ordered([Row(name, x, x, members=nodes[name]) for name, x in sums.items()], options)

    def chained(rows: list[Row], summing: bool) -> list[Row]:
        chain: list[Row] = []
        for row in reversed([Row(ROOT), *rows] if summing else rows):
            chain.insert(0, row.over(chain[:1], summing))
        return chain

    root, *rows = chained(rows, True)
    while rows and not matches(rows[0].name, options["start_name_regexes"]):
        del rows[0]
    shown = []
    for row in rows[: options["max_depth"] + 1]:
        if matches(row.name, options["trim_name_regexes"]):
            break
        shown += [row] if _passes(row, options, row.total) else []
    summing = options["account_displayed_op_only"]
    return chained(shown if summing else [root, *shown], summing)[0]
