"""Variables and the ops that update them."""

from __future__ import annotations

from dfgraph.ops.state import training  # noqa: F401
from dfgraph.ops.state.assignment import assign, assign_add, assign_sub, count_up_to
from dfgraph.ops.state.storage import is_variable_initialized

__all__ = ["assign", "assign_add", "assign_sub", "count_up_to", "is_variable_initialized"]
