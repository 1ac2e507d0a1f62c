"""The global step: the variable that counts a graph's training steps."""

from __future__ import annotations

from typing import Any

from dfgraph.core import dtypes
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.tensor import Tensor
from dfgraph.variables.initializers import Zeros
from dfgraph.variables.sharing import get_variable
from dfgraph.variables.variable import Variable, VariableAggregation


def global_step(sess: Any, global_step_tensor: Variable | Tensor | str) -> int:
    """Return the value of the global step in a session."""
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: object) -> None:
    """Raise `TypeError` unless the argument is an integer scalar."""
    step = global_step_tensor
    if not (
        isinstance(step, Variable | Tensor)
        and step.dtype.base_dtype.is_integer
        and step.shape.is_compatible_with([])
    ):
        raise TypeError(f"The global step must be an integer scalar, got {step!r}.")


def get_global_step(graph: Graph | None = None) -> Variable | Tensor | None:
    """Return the one item of the collection `GLOBAL_STEP`, or else the tensor `global_step:0`."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not found and (named := graph.operations.get(GraphKeys.GLOBAL_STEP)):
        variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        found = [each for each in variables if each.op is named] or named.outputs[:1]
    if len(found) != 1:
        return None
    step: Variable | Tensor = found[0]
    assert_global_step(step)
    return step


def create_global_step(graph: Graph | None = None) -> Variable:
    """Create the global step, which must not exist yet."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with graph.as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> Variable | Tensor:
    """Return the global step, creating it if there is none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step
