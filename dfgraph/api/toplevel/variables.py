"""Variables, their scopes and their initializers."""

from __future__ import annotations

from dfgraph.variables.initializers import Constant as constant_initializer
from dfgraph.variables.initializers import GlorotNormal as glorot_normal_initializer
from dfgraph.variables.initializers import GlorotUniform as glorot_uniform_initializer
from dfgraph.variables.initializers import Ones as ones_initializer
from dfgraph.variables.initializers import Orthogonal as orthogonal_initializer
from dfgraph.variables.initializers import RandomNormal as random_normal_initializer
from dfgraph.variables.initializers import RandomUniform as random_uniform_initializer
from dfgraph.variables.initializers import TruncatedNormal as truncated_normal_initializer
from dfgraph.variables.initializers import UniformUnitScaling as uniform_unit_scaling_initializer
from dfgraph.variables.initializers import VarianceScaling as variance_scaling_initializer
from dfgraph.variables.initializers import Zeros as zeros_initializer
from dfgraph.variables.listing import (
    all_variables,
    assert_variables_initialized,
    global_variables,
    global_variables_initializer,
    initialize_all_variables,
    initialize_local_variables,
    initialize_variables,
    local_variables,
    local_variables_initializer,
    model_variables,
    moving_average_variables,
    report_uninitialized_variables,
    trainable_variables,
    variables_initializer,
)
from dfgraph.variables.partitioned import (
    fixed_size_partitioner,
    min_max_variable_partitioner,
    variable_axis_size_partitioner,
)
from dfgraph.variables.scopes import (
    AUTO_REUSE,
    VariableScope,
    get_variable_scope,
    variable_op_scope,
    variable_scope,
)
from dfgraph.variables.sharing import (
    create_partitioned_variables,
    get_local_variable,
    get_variable,
    no_regularizer,
)
from dfgraph.variables.template import make_template
from dfgraph.variables.variable import (
    Variable,
    VariableAggregation,
    VariableSynchronization,
    variable_creator_scope,
)

__all__ = [
    "AUTO_REUSE",
    "Variable",
    "VariableAggregation",
    "VariableScope",
    "VariableSynchronization",
    "all_variables",
    "assert_variables_initialized",
    "constant_initializer",
    "create_partitioned_variables",
    "fixed_size_partitioner",
    "get_local_variable",
    "get_variable",
    "get_variable_scope",
    "global_variables",
    "global_variables_initializer",
    "glorot_normal_initializer",
    "glorot_uniform_initializer",
    "initialize_all_variables",
    "initialize_local_variables",
    "initialize_variables",
    "local_variables",
    "local_variables_initializer",
    "make_template",
    "min_max_variable_partitioner",
    "model_variables",
    "moving_average_variables",
    "no_regularizer",
    "ones_initializer",
    "orthogonal_initializer",
    "random_normal_initializer",
    "random_uniform_initializer",
    "report_uninitialized_variables",
    "trainable_variables",
    "truncated_normal_initializer",
    "uniform_unit_scaling_initializer",
    "variable_axis_size_partitioner",
    "variable_creator_scope",
    "variable_op_scope",
    "variable_scope",
    "variables_initializer",
    "variance_scaling_initializer",
    "zeros_initializer",
]
