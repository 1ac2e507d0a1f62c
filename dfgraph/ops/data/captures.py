"""Reference variables that a dataset's functions use.

A graph hands the dataset op only such a variable's value. In TensorFlow that value shares the
variable's memory, so each call sees the latest update, and programs rely on it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.kit import Context, Function, Operation
from dfgraph.ops.state.storage import VariableV2
from dfgraph.ops.state.variable_storage import VariableStorage


class _Followed(NamedTuple):
    storage: VariableStorage


def captured_variables(node: Operation) -> dict[int, tuple[VariableV2, str]]:
    """Return the spec and the name of each captured variable, by its place among the inputs."""
    spec, found = node.spec, {}
    arguments = [arg.name for arg in spec.signature.inputs for _ in arg.dtypes_in(spec.attrs)]
    for place, (argument, tensor) in enumerate(zip(arguments, node.inputs, strict=True)):
        source = tensor.op.inputs[0].op if tensor.op.type == "Identity" else tensor.op
        if "other_arg" in argument and isinstance(source.spec, VariableV2):
            found[place] = source.spec, source.name
    return found


class Following:
    """A `Context` whose functions read their captured variables at each call."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._variables = captured_variables(context.node)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def followed(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the node's inputs with a stand-in for each variable's value, unless it was fed."""
        marked = list(inputs)
        for place, (spec, name) in self._variables.items():
            storage = spec.storage(self._context, name)
            if storage.value is not None and np.may_share_memory(storage.value, inputs[place]):
                marked[place] = _Followed(storage)
        return marked

    def function(self, function: Function) -> Callable[..., Sequence[Any]]:
        call = self._context.function(function)
        if not self._variables:
            return call
        return lambda *args: call(*[x.storage.read() if type(x) is _Followed else x for x in args])
