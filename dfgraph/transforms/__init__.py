"""Functions from a GraphDef to a new GraphDef. None changes its argument."""

from __future__ import annotations

from dfgraph.transforms.pruning import prune

__all__ = ["prune"]
