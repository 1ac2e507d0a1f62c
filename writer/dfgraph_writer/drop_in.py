"""Making other libraries log through dfgraph."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from dfgraph_writer.global_writer import GlobalSummaryWriter
from dfgraph_writer.writer import SummaryWriter

_MODULES = ("torch.utils.tensorboard", "tensorboardX")
_CLASSES = {"SummaryWriter": SummaryWriter, "GlobalSummaryWriter": GlobalSummaryWriter}


def install() -> None:
    """Put dfgraph's writers in the place of PyTorch's and tensorboardX's, in this process.

    Trainers may be imported before or after. Writers and subclasses that exist stay as they are.
    """
    theirs = [import_module(name) for name in _MODULES if find_spec(name.partition(".")[0])]
    for name, ours in _CLASSES.items():
        replaced = [vars(module)[name] for module in theirs if name in vars(module)]
        # This also reaches modules that have already run `from ... import SummaryWriter`.
        for module in list(sys.modules.values()):
            # Asking a lazy module in the usual way would load it.
            is_module = issubclass(type(module), ModuleType)
            names = object.__getattribute__(module, "__dict__") if is_module else {}
            if any(names.get(name) is each for each in replaced):
                names[name] = ours
