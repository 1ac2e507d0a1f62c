"""The optional extra `fast`: float32 kernels compiled by Numba, for plans that run again and again.

This module decides when, and imports Numba no earlier.
"""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Callable
from functools import cache
from typing import Self

from dfgraph.core import dtypes, forks
from dfgraph.runtime.backend import Backend, Request, Stage, WarmUp
from dfgraph.runtime.ir import PlanGraph, PlanNode

_LONG_JOB = WarmUp(runs=2, work=1 << 26)  # About 50 ms of NumPy.


class Numba(Backend):
    """Claims layers and some heavy ops one by one, and chains of elementwise ops as regions."""

    name = "numba"
    stage = Stage.LAYERS_FUSED

    def __init__(self, warm_up: WarmUp | None) -> None:
        self.warm_up = warm_up

    @classmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        setting = os.environ.get("DFGRAPH_FAST") or "auto"
        if setting not in ("auto", "always", "never"):
            raise ValueError(f"DFGRAPH_FAST must be auto, always or never, got {setting!r}")
        if setting == "always":
            if not _is_installed():
                raise ImportError(
                    'DFGRAPH_FAST=always needs Numba: `pip install ".[fast]"` in a clone.'
                )
            return cls(None)
        return None

    def claim(self, ir: PlanGraph) -> None:
        if lower := _lowering():
            lower(ir, self.name)


@cache
def _is_installed() -> bool:
    return importlib.util.find_spec("numba") is not None


def _may_gain(node: PlanNode) -> bool:
    return node.spec.parallel and not node.backend and dtypes.float32 in node.spec.input_dtypes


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
