"""Write ops.md from the op registry: `python docs/op_table.py`."""

from __future__ import annotations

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


def table() -> str:
    families: dict[str, list[str]] = {}
    for name, cls in sorted(registry.op_types().items()):
        module = next(each.__module__ for each in cls.__mro__ if ".ops." in each.__module__)
        families.setdefault(module.split(".")[2], []).append(f"`{name}`")
    rows = [f"| {family} | {' '.join(names)} |\n" for family, names in sorted(families.items())]
    return INTRODUCTION.format(count=len(registry.op_types())) + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(table(), encoding="utf-8")
