"""Functions from a GraphDef to a new GraphDef. None changes its argument."""

from __future__ import annotations

from dfgraph.transforms.freezing import freeze
from dfgraph.transforms.pruning import prune, remove_training_nodes

__all__ = ["freeze", "prune", "remove_training_nodes"]
