"""Write the pages that list op types and names: `python docs/generate.py`."""

from __future__ import annotations

import inspect
import pkgutil
import sys
from pathlib import Path

from dfgraph.core import registry

DOCS = Path(__file__).parent
OPS = """\
# Op types

dfgraph runs these {count} op types, and builds them with `tf.raw_ops`. A graph with any other still
imports, prints, draws and exports; `dfg info` says whether it can run. `make docs` writes this
page from the registry.

| Family | Op types |
|---|---|
"""
NAMES = """\
# Does dfgraph have it?

These are the names of `import dfgraph as tf`. Those that TensorFlow 1.15 has mean the same,
and `help` describes each. [Op types](ops.md) have a page of their own, and so has
[what is left out](compatibility.md#left-out), with what to use instead. `make docs` writes this
page from the names that releases promise.

| Namespace | Names |
|---|---|
"""


def family_of(op: type) -> str:
    """Return the package of the nearest class that is written out, not made by a helper."""
    written = (cls for cls in op.__mro__ if hasattr(sys.modules[cls.__module__], cls.__name__))
    return next(written).__module__.split(".")[2]


def ops_page() -> str:
    families: dict[str, list[str]] = {}
    for name, cls in sorted(registry.op_types().items()):
        families.setdefault(family_of(cls), []).append(f"`{name}`")
    rows = [f"| {family} | {' '.join(names)} |\n" for family, names in sorted(families.items())]
    return OPS.format(count=len(registry.op_types())) + "".join(rows)


def names_page() -> str:
    lines = (DOCS.parent / "tests/compatibility/surface.txt").read_text("utf-8").splitlines()
    namespaces: dict[str, list[str]] = {}
    for line in lines:
        holder, _, name = line.partition("(")[0].rpartition(".")
        if holder.partition(".")[0] == "dfgraph" and inspect.ismodule(pkgutil.resolve_name(holder)):
            namespaces.setdefault(holder.replace("dfgraph", "tf", 1), []).append(f"`{name}`")
    return NAMES + "".join(f"| `{x}` | {' '.join(namespaces[x])} |\n" for x in sorted(namespaces))


def pages() -> dict[Path, str]:
    return {DOCS / "ops.md": ops_page(), DOCS / "names.md": names_page()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
