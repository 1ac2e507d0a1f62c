"""`tf.contrib.framework`: argument scopes, model variables and checkpoints."""

from dfgraph import is_tensor
from dfgraph.api import nest
from dfgraph.api.contrib.framework.branching import smart_cond, smart_constant_value
from dfgraph.api.contrib.framework.scopes import (
    add_arg_scope,
    arg_scope,
    current_arg_scope,
    has_arg_scope,
)
from dfgraph.api.contrib.framework.variables import (
    add_model_variable,
    assign_from_checkpoint,
    assign_from_checkpoint_fn,
    assign_from_values,
    assign_from_values_fn,
    filter_variables,
    get_local_variables,
    get_model_variables,
    get_trainable_variables,
    get_unique_variable,
    get_variables,
    get_variables_by_name,
    get_variables_by_suffix,
    get_variables_to_restore,
    local_variable,
    model_variable,
    variable,
)
from dfgraph.api.train.steps import (
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
)
from dfgraph.core.graph import get_default_graph
from dfgraph.formats.checkpoints import (
    init_from_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from dfgraph.ops.math import argsort, sort


def get_name_scope() -> str:
    """Return the default graph's open name scope."""
    return get_default_graph().get_name_scope()


__all__ = [
    "add_arg_scope",
    "add_model_variable",
    "arg_scope",
    "argsort",
    "assert_global_step",
    "assign_from_checkpoint",
    "assign_from_checkpoint_fn",
    "assign_from_values",
    "assign_from_values_fn",
    "create_global_step",
    "current_arg_scope",
    "filter_variables",
    "get_global_step",
    "get_local_variables",
    "get_model_variables",
    "get_name_scope",
    "get_or_create_global_step",
    "get_trainable_variables",
    "get_unique_variable",
    "get_variables",
    "get_variables_by_name",
    "get_variables_by_suffix",
    "get_variables_to_restore",
    "has_arg_scope",
    "init_from_checkpoint",
    "is_tensor",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "local_variable",
    "model_variable",
    "nest",
    "smart_cond",
    "smart_constant_value",
    "sort",
    "variable",
]
