"""Passes that make a plan graph cheaper to run. They match op patterns, and keep the results."""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.runtime.ir import PlanGraph
from dfgraph.runtime.passes.chains import fuse_chains
from dfgraph.runtime.passes.convolutions import transform_convolutions
from dfgraph.runtime.passes.layers import fuse_layers
from dfgraph.runtime.passes.simplify import (
    bypass_identities,
    drop_unused,
    expand_powers,
    fold_constants,
)

Pass = Callable[[PlanGraph], None]

BEFORE_CHAINS: tuple[Pass, ...] = (
    bypass_identities,
    fold_constants,
    drop_unused,
    expand_powers,
    fuse_layers,
    transform_convolutions,
)
PASSES = (*BEFORE_CHAINS, fuse_chains)
