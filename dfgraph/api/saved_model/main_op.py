"""The operation that a loader runs after restoring the variables."""

from __future__ import annotations

from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import control_dependencies, get_collection
from dfgraph.core.tensor import Operation
from dfgraph.ops.basic import group
from dfgraph.variables.listing import global_variables_initializer, local_variables_initializer


def main_op() -> Operation:
    """Return an operation that initializes all variables and tables."""
    tables = get_collection(GraphKeys.TABLE_INITIALIZERS)
    return group(global_variables_initializer(), local_variables_initializer(), tables)


def main_op_with_restore(restore_op_name: Operation) -> Operation:
    """Return an operation that finishes when both `main_op` and a restore operation have."""
    with control_dependencies([main_op()]):
        return group(restore_op_name)
