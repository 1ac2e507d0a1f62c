"""The variables of a graph in groups: listing, initializing and checking them."""

from __future__ import annotations

from collections.abc import Iterable

from dfgraph.core import dtypes
from dfgraph.core.building import apply
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import get_collection, name_scope
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.ops.basic import constant, group
from dfgraph.ops.state.storage import is_variable_initialized
from dfgraph.variables.variable import Variable


def global_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that a checkpoint saves, or those whose names begin with `scope`."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that a checkpoint leaves out, such as the counters of metrics."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that an optimizer updates by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that were marked as part of the model."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables of which a moving average is kept."""
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """Return an operation that gives each of `var_list` its initial value."""
    return group([each.initializer for each in var_list], name=name)


def global_variables_initializer() -> Operation:
    """Return an operation that initializes the global variables that exist now."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """Return an operation that initializes the local variables that exist now."""
    return variables_initializer(local_variables())


def _or_all(var_list: Iterable[Variable] | None) -> list[Variable]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """Return a vector with the names of the variables that have no value yet."""
    variables = _or_all(var_list)
    with name_scope(name, values=variables):
        names = constant([each.op.name for each in variables], dtypes.string)
        if not variables:
            return names
        ready = apply("Pack", list(map(is_variable_initialized, variables)), name="stack")
        missing = apply("Where", apply("LogicalNot", ready))
        indices = apply("Reshape", missing, [-1])
        return apply("GatherV2", names, indices, 0, name="boolean_mask/GatherV2")


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Operation | None:
    """Return an operation that raises FailedPreconditionError if a variable has no value yet."""
    reads = [each.read_value() for each in _or_all(var_list)]
    return group(reads, name="assert_variables_initialized") if reads else None


# The 0.x spellings.
all_variables = global_variables
initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
