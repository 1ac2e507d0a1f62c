"""Passes that make a draft cheaper to run. They match op patterns, and keep the results."""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.runtime.draft import Draft
from dfgraph.runtime.passes.chains import fuse_chains
from dfgraph.runtime.passes.layers import fuse_layers
from dfgraph.runtime.passes.simplify import (
    bypass_identities,
    drop_unused,
    expand_powers,
    fold_constants,
)

PASSES: tuple[Callable[[Draft], None], ...] = (
    bypass_identities,
    fold_constants,
    drop_unused,
    expand_powers,
    fuse_layers,
    fuse_chains,
)
