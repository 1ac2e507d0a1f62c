"""Making a library function from a Python function that builds a graph."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from dfgraph.core import nest
from dfgraph.core.attributes import Function
from dfgraph.core.building import apply, convert_to_tensor
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.function_defs import complete_function
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.library import FunctionGraph, add_functions, has_effect, library_of
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph_proto import FunctionDef, FunctionDefLibrary


class Traced(NamedTuple):
    """A function that is now in the library. Its inputs are its arguments, then `captured`."""

    function: Function
    captured: list[Tensor]
    """The tensors of the outer graph that it uses."""
    results: list[Tensor]
    """Tensors of the function's own graph, which give the types and shapes of its outputs."""


class TracingGraph(FunctionGraph):
    """The graph of a function being built. Using a tensor of `outer` makes it an input."""

    building_function = True

    def __init__(self, outer: Graph) -> None:
        super().__init__(library_of(outer))
        self.outer = outer
        self.seed = outer.seed
        self._collections = outer._collections
        self.scope_state.variable_scope = outer.scope_state.variable_scope
        self._arguments: list[Tensor] = []
        self._captures: dict[Tensor, Tensor] = {}
        self._constants: dict[Tensor, Tensor] = {}

    def argument(self, dtype: DType, dims: Dims) -> Tensor:
        """Add an input that the caller passes."""
        self._arguments.append(self._placeholder(f"arg{len(self._arguments)}", dtype, dims))
        return self._arguments[-1]

    def capture(self, tensor: Tensor) -> Tensor:
        if tensor.graph is not self.outer:
            tensor = self.outer.capture(tensor)
        if tensor.op.type == "Const" and not tensor.op.control_inputs:
            return self._copy_of(tensor)
        if tensor not in self._captures:
            inner = self._placeholder(f"captured{len(self._captures)}", tensor.dtype, tensor.dims)
            inner.contents = tensor.contents
            self._captures[tensor] = inner
        return self._captures[tensor]

    def _copy_of(self, constant: Tensor) -> Tensor:
        """A constant is copied in, so that shape rules still know its value."""
        if constant not in self._constants:
            with self.control_dependencies(None):
                copy = self.add_operation(self.unique_name("Const"), constant.op.spec)
            self._constants[constant] = copy.outputs[0]
        return self._constants[constant]

    def _placeholder(self, name: str, dtype: DType, dims: Dims) -> Tensor:
        with self.as_default(), self.control_dependencies(None), self.name_scope(None):
            return apply("Placeholder", dtype=dtype, shape=dims, name=name)

    def finish(self, name: str, results: Iterable[TensorLike]) -> Traced:
        """Add the function to the library, under `name` and a digest of its contents."""
        with self.as_default():
            outputs = [apply("Identity", convert_to_tensor(each)) for each in results]
        definition = self._definition([*self._arguments, *self._captures.values()], outputs)
        digest = hashlib.sha256(definition.SerializeToString(deterministic=True)).hexdigest()
        # TensorFlow holds function names to the rule for op types.
        definition.signature.name = f"_{re.sub('[^A-Za-z0-9_]', '_', name)}_{digest[:12]}"
        self.outer.check_not_finalized()
        add_functions(self.outer, FunctionDefLibrary(function=[definition]))
        return Traced(Function(definition.signature.name), list(self._captures), outputs)

    def _definition(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> FunctionDef:
        definition, arguments = FunctionDef(), {each.op: each.op.node_def for each in inputs}
        for operation in self.get_operations():
            if operation in arguments:
                continue
            operation.write_node_def(definition.node_def.add())
            definition.signature.is_stateful |= operation.spec.stateful
            if has_effect(operation.spec) and operation.flow_context is None:
                definition.signature.control_output.append(operation.name)
                definition.control_ret[operation.name] = operation.name
        results = {f"result{index}": (x.name, x.dtype) for index, x in enumerate(outputs)}
        complete_function(definition, self.library, arguments.values(), results)
        return definition


def trace(fn: Callable[..., Any], arguments: Iterable[tuple[DType, Dims]], name: str) -> Traced:
    """Add `fn` to the default graph's library. It gets one tensor per argument."""
    graph = TracingGraph(get_default_graph())
    with graph.as_default():
        results = fn(*[graph.argument(dtype, dims) for dtype, dims in arguments])
    return graph.finish(name, [] if results is None else nest.flatten(results))
