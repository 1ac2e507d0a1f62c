"""The optional extra `fast`: float32 kernels compiled by Numba, for plans that run again and again.

This module decides when, and imports Numba no earlier.
"""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from dfgraph.core import dtypes, workers
from dfgraph.runtime.ir import PlanGraph, PlanNode
from dfgraph.runtime.passes import Pass

_WORK_THAT_REPAYS = 1 << 26  # As `workers.threads_for` counts it: about 50 ms of NumPy.
_LEAST_RUNS = 2


class Candidate:
    """A plan graph, kept until its plan proves to be a long job. No clock decides, so results repeat."""

    def __init__(self, ir: PlanGraph, at_once: bool) -> None:
        self.ir = ir
        self._runs_left, self._work_left = (0, 0) if at_once else (_LEAST_RUNS, _WORK_THAT_REPAYS)

    def is_due(self) -> bool:
        return self._runs_left <= 0 and self._work_left <= 0

    def run(self, function: Callable[..., Sequence[Any]], feeds: Sequence[Any]) -> Sequence[Any]:
        before = workers.work_so_far()
        results = function(*feeds)
        self._runs_left -= 1
        self._work_left -= workers.work_so_far() - before
        return results


@cache
def _has_numba() -> bool:
    return importlib.util.find_spec("numba") is not None


def _may_gain(node: PlanNode) -> bool:
    return node.spec.parallel and dtypes.float32 in node.spec.input_dtypes


def candidate(ir: PlanGraph) -> Candidate | None:
    """Return a copy of a plan graph that no pass has edited, if it may come to be compiled."""
    setting = os.environ.get("DFGRAPH_FAST") or "auto"
    if setting not in ("auto", "always", "never"):
        raise ValueError(f"DFGRAPH_FAST must be auto, always or never, got {setting!r}")
    if setting == "always":
        if not _has_numba():
            raise ImportError(
                'DFGRAPH_FAST=always needs Numba: `pip install ".[fast]"` in a clone.'
            )
        return Candidate(ir.copy(), at_once=True)
    if setting == "auto" and _has_numba() and any(map(_may_gain, ir.nodes)):
        return Candidate(ir.copy(), at_once=False)
    return None


@cache
def passes() -> tuple[Pass, ...] | None:
    """Return the passes that give a plan graph compiled kernels, unless this Numba cannot make them."""
    try:
        import numba

        if numba.version_info.short < (0, 62) or numba.config.DISABLE_JIT:
            raise ImportError("they need Numba 0.62 or later, with its compiler switched on")
        from dfgraph.backends.numba.lowering import PASSES
    except ImportError as error:  # Another package may have brought a Numba that does not fit.
        warnings.warn(f"Running without compiled kernels: {error}", stacklevel=1)
        return None
    return PASSES
