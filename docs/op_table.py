"""Write ops.md from the op registry: `python docs/op_table.py`."""

from __future__ import annotations

import sys
from pathlib import Path

from dfgraph.core import registry

PAGE = Path(__file__).with_name("ops.md")
INTRODUCTION = """\
# Op types

dfgraph runs these {count} op types, and builds them with `tf.raw_ops`. A graph with any other still
imports, prints, draws and exports; `dfg info` says whether it can run. `make docs` writes this
page from the registry.

| Family | Op types |
|---|---|
"""


def family_of(op: type) -> str:
    """Return the package of the nearest class that is written out, not made by a helper."""
    written = (cls for cls in op.__mro__ if hasattr(sys.modules[cls.__module__], cls.__name__))
    return next(written).__module__.split(".")[2]


def table() -> str:
    families: dict[str, list[str]] = {}
    for name, cls in sorted(registry.op_types().items()):
        families.setdefault(family_of(cls), []).append(f"`{name}`")
    rows = [f"| {family} | {' '.join(names)} |\n" for family, names in sorted(families.items())]
    return INTRODUCTION.format(count=len(registry.op_types())) + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(table(), encoding="utf-8")
