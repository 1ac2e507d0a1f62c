"""Gives namespaces their public addresses: `tf.nn` and `dfgraph.nn` are `dfgraph.api.nn`."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import MappingProxyType, ModuleType

from dfgraph.api.namespaces import MODULES, TOOLS
from dfgraph.api.unsupported import refuse

# A program that only builds a graph should not wait for the code of files and datasets.
_LAZY = {
    "OptionalSpec": "dfgraph.api.data.experimental:OptionalStructure",
    **{x: f"dfgraph.formats:{x}" for x in ("load_graph", "load_graph_def", "save_graph")},
    **{x: f"dfgraph.inference:{x}" for x in ("Model", "load")},
}


def declare_namespace(module_name: str, lazy: Mapping[str, str] = MappingProxyType({})) -> None:
    """Have a module explain the names that it lacks, and load those in `lazy` on first use.

    An address in `lazy` is "module" or "module:name". Type checkers do not see these hooks, so they
    still flag a misspelling.
    """
    names = vars(sys.modules[module_name])

    def get(name: str) -> object:
        if name not in lazy:
            refuse(module_name, name)
        # Without a colon, a module that fails to import is looked up as an attribute: here again.
        names[name] = pkgutil.resolve_name(lazy[name] if ":" in lazy[name] else f"{lazy[name]}:")
        return names[name]

    def public() -> list[str]:
        own = names.get("__all__") or (name for name in names if not name.startswith("_"))
        return sorted({*own, *lazy})

    names.update(__getattr__=get, __dir__=public)


def declare_top_level() -> None:
    """Make the namespaces attributes of `dfgraph`, and importable from it."""
    names = vars(sys.modules["dfgraph"])
    # The layers became attributes by being imported, and are no names of `tf`.
    own = [name for name, value in names.items() if not isinstance(value, ModuleType)]
    namespaces = [name for name in MODULES if name not in TOOLS]
    names["__all__"] = sorted(x for x in (*own, *namespaces, *_LAZY) if not x.startswith("_"))
    declare_namespace("dfgraph", MODULES | _LAZY)
    # Any later, and Python would load `dfgraph.train.optimizers` again, as a module of its own.
    sys.meta_path.insert(0, _AliasImporter())


class _AliasImporter:
    """Answers the import of a public address with the module that has another name."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not fullname.startswith("dfgraph."):
            return None
        address = _address(fullname)
        if address in (None, fullname):
            return None
        return ModuleSpec(fullname, self, loader_state=address)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own empty module will do until `exec_module` replaces it."""

    def exec_module(self, stand_in: ModuleType) -> None:
        assert stand_in.__spec__
        module = importlib.import_module(stand_in.__spec__.loader_state)
        vars(module).setdefault("__path__", [])  # Python looks for `io.gfile` only in a package.
        sys.modules[stand_in.__name__] = module


def _address(fullname: str) -> str | None:
    """Return the name of the module that a dotted name below `dfgraph` stands for, if any."""
    parent_name, _, name = fullname.rpartition(".")
    parent = sys.modules.get(parent_name)
    if parent is sys.modules.get("dfgraph") and name in MODULES:
        return MODULES[name]
    if parent is None or parent.__name__ == parent_name:
        return None
    if importlib.util.find_spec(f"{parent.__name__}.{name}"):
        return f"{parent.__name__}.{name}"
    member = getattr(parent, name, None)
    return member.__name__ if isinstance(member, ModuleType) else None
