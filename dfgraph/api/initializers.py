"""`tf.initializers`."""

from __future__ import annotations

from dfgraph import tables_initializer
from dfgraph.variables.initializers import Constant as constant
from dfgraph.variables.initializers import GlorotNormal as glorot_normal
from dfgraph.variables.initializers import GlorotUniform as glorot_uniform
from dfgraph.variables.initializers import Identity as identity
from dfgraph.variables.initializers import Ones as ones
from dfgraph.variables.initializers import Orthogonal as orthogonal
from dfgraph.variables.initializers import RandomNormal as random_normal
from dfgraph.variables.initializers import RandomUniform as random_uniform
from dfgraph.variables.initializers import TruncatedNormal as truncated_normal
from dfgraph.variables.initializers import UniformUnitScaling as uniform_unit_scaling
from dfgraph.variables.initializers import VarianceScaling as variance_scaling
from dfgraph.variables.initializers import Zeros as zeros
from dfgraph.variables.initializers import he_normal, he_uniform, lecun_normal, lecun_uniform
from dfgraph.variables.listing import global_variables_initializer as global_variables
from dfgraph.variables.listing import local_variables_initializer as local_variables
from dfgraph.variables.listing import variables_initializer as variables

__all__ = [
    "constant",
    "global_variables",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "identity",
    "lecun_normal",
    "lecun_uniform",
    "local_variables",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "tables_initializer",
    "truncated_normal",
    "uniform_unit_scaling",
    "variables",
    "variance_scaling",
    "zeros",
]
