"""The optional extra `fast`: float32 kernels compiled by Numba, for training steps, on request."""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Callable
from functools import cache
from typing import Self

from dfgraph.core import forks
from dfgraph.runtime.backend import Backend, Request, Stage, fast_setting, trains
from dfgraph.runtime.ir import PlanGraph


class Numba(Backend):
    """Claims layers, pooling, their gradients and Adam, one by one."""

    name = "numba"
    stage = Stage.LAYERS_FUSED

    @classmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        if fast_setting() != "always" or not trains(ir):
            return None
        if importlib.util.find_spec("numba") is None:
            raise ImportError(
                'Training with DFGRAPH_FAST=always needs Numba: `pip install ".[fast]"` in a clone.'
            )
        return cls()

    def claim(self, ir: PlanGraph) -> None:
        if lower := _lowering():
            lower(ir, self.name)


@cache
def _lowering() -> Callable[[PlanGraph, str], None] | None:
    """Return what gives nodes their compiled kernels, unless this Numba cannot make them."""
    try:
        with forks.postponed:  # A child could not finish the import.
            import numba

            if numba.version_info.short < (0, 62) or numba.config.DISABLE_JIT:
                raise ImportError("they need Numba 0.62 or later, with its compiler switched on")
            from dfgraph.backends.numba.lowering import lower
    except ImportError as error:  # Another package may have brought a Numba that does not fit.
        warnings.warn(f"Running without compiled kernels: {error}", stacklevel=1)
        return None
    return lower
