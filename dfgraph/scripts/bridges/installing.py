"""Bridging each module that has changed: at once if it is loaded, and else when it is imported."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from dfgraph.scripts.bridges import addresses, idioms, libraries, numpy_1, python_3_7
from dfgraph.scripts.bridges.lending import lending

_LENT = {
    "base64": python_3_7.BASE64,
    "collections": python_3_7.COLLECTIONS,
    "fractions": python_3_7.FRACTIONS,
    "inspect": python_3_7.INSPECT,
    "numpy": numpy_1.NUMPY,
    "numpy.lib": numpy_1.LIB,
    "numpy.random": numpy_1.RANDOM,
    "random": python_3_7.RANDOM,
    "time": python_3_7.TIME,
}
_BRIDGES: dict[str, Callable[[ModuleType], AbstractContextManager[None]]] = {
    **{module: partial(lending, names=names) for module, names in _LENT.items()},
    **dict.fromkeys(addresses.MOVED, addresses.forwarding),
    "h5py": libraries.h5py_2,
    "matplotlib": libraries.matplotlib_3_2,
    "networkx": libraries.networkx_2,
    "PIL.Image": libraries.pillow_9,
    "scipy.misc": libraries.scipy_1_1,
    "scipy.sparse": libraries.scipy_1_13,
    "tensorboard.summary": libraries.tensorboard_1,
    "yaml": libraries.pyyaml_5,
}


class _Loader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, bridges: ExitStack) -> None:
        super().__init__(fullname, path)
        self._bridges = bridges

    def exec_module(self, module: ModuleType) -> None:
        if self.name in _BRIDGES:
            super().exec_module(module)
            self._bridges.enter_context(_BRIDGES[self.name](module))
        elif libraries.is_old_protoc_output(source := self.get_source(self.name) or ""):
            libraries.run_old_protoc_output(source, module)
        else:
            super().exec_module(module)


class _Finder(MetaPathFinder):
    def __init__(self, bridges: ExitStack) -> None:
        self._bridges = bridges

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if fullname not in _BRIDGES and not fullname.endswith("_pb2"):
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _Loader(fullname, spec.loader.path, self._bridges)
        return spec


@contextmanager
def bridging() -> Iterator[None]:
    """Give old code the libraries of its day for the length of a block."""
    with idioms.rewriting(), ExitStack() as bridges:
        for name in _BRIDGES.keys() & sys.modules.keys():
            bridges.enter_context(_BRIDGES[name](sys.modules[name]))
        sys.meta_path.insert(0, finder := _Finder(bridges))
        bridges.callback(sys.meta_path.remove, finder)
        yield
