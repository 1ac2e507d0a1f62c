"""Variables and the ops that update them."""

from __future__ import annotations

from dfgraph.ops.state import resources, sdca, training  # noqa: F401
from dfgraph.ops.state.assignment import assign, assign_add, assign_sub, count_up_to
from dfgraph.ops.state.batches import batch_scatter_update
from dfgraph.ops.state.scatter import (
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_sub,
    scatter_update,
)
from dfgraph.ops.state.storage import is_variable_initialized

__all__ = [
    "assign",
    "assign_add",
    "assign_sub",
    "batch_scatter_update",
    "count_up_to",
    "is_variable_initialized",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
]
