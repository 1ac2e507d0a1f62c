"""Passes make a plan graph cheaper to run, and do not change its results beyond rounding.

They leave alone the nodes that a back end has claimed. `backend.passes_with` gives the whole order.
"""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.runtime.ir import PlanGraph
from dfgraph.runtime.passes.chains import fuse_chains
from dfgraph.runtime.passes.convolutions import transform_convolutions
from dfgraph.runtime.passes.layers import fuse_layers
from dfgraph.runtime.passes.pooling import gate_pooled_gradients
from dfgraph.runtime.passes.simplify import (
    bypass_identities,
    drop_unused,
    expand_powers,
    fold_constants,
)

__all__ = ["LAYER_PASSES", "SIMPLIFYING_PASSES", "Pass", "fuse_chains"]

Pass = Callable[[PlanGraph], None]

SIMPLIFYING_PASSES: tuple[Pass, ...] = (bypass_identities, fold_constants, drop_unused)
"""These serve every back end, for they give no node a kernel."""
LAYER_PASSES: tuple[Pass, ...] = (
    expand_powers,
    fuse_layers,
    transform_convolutions,
    gate_pooled_gradients,
)
