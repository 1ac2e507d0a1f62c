"""Ops that call the graph's library of functions, and builders that take Python functions."""

from dfgraph.ops.functional import calls as calls
from dfgraph.ops.functional.choosing import case, switch_case
from dfgraph.ops.functional.mapping import foldl, foldr, map_fn, scan, vectorized_map

__all__ = ["case", "foldl", "foldr", "map_fn", "scan", "switch_case", "vectorized_map"]
