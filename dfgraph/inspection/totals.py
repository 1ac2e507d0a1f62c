"""The parameters and the arithmetic behind a model's outputs, node by node and scope by scope."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from dfgraph.core import dims
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_function
from dfgraph.core.library import Body, functions_of, library_of
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import upstream_of
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.stripped_constants import is_left_out
from dfgraph.inspection.flops import flops
from dfgraph.ops.functional.calls import Branching


@dataclass
class Totals:
    """What some nodes amount to. `open_nodes` have FLOPs that depend on an unknown size."""

    nodes: int = 0
    parameters: int = 0
    flops: int = 0
    open_nodes: int = 0

    def add(self, other: Totals) -> None:
        self.nodes += other.nodes
        self.parameters += other.parameters
        self.flops += other.flops
        self.open_nodes += other.open_nodes


@dataclass
class Scope(Totals):
    """A name scope, with the totals of all that is under it."""

    name: str = ""
    scopes: list[Scope] = field(default_factory=list)


def held_by(operation: Operation) -> tuple[DType, Dims]:
    """Return the type and shape of a variable or a constant, without decoding it."""
    if operation.type == "VarHandleOp":
        return operation.spec.attrs["dtype"], operation.spec.attrs["shape"]
    return operation.outputs[0].dtype.base_dtype, operation.outputs[0].dims


def parameters(operation: Operation) -> int:
    """Return the weights in a node: a float or quantized variable, or such a constant array."""
    is_variable = operation.type in VARIABLE_TYPES
    if not (is_variable or operation.type == "Const" or is_left_out(operation)):
        return 0
    dtype, shape = held_by(operation)
    is_weight = dtype.is_floating or dtype.is_complex or dtype.is_quantized
    is_weight = is_weight or (dtype.is_integer and dtype.size == 1)  # As TFLite quantizes.
    return (dims.product(shape) or 0) if is_weight and (shape or is_variable) else 0


def node_totals(graph: Graph, outputs: Iterable[Operation]) -> dict[Operation, Totals]:
    """Return the totals of each node. Only the nodes that `outputs` need have weights or work.

    A call has those of its function. A loop counts one turn, and a choice its dearest branch.
    """
    needed, counter = set(upstream_of(outputs)), _Counter()
    return {
        operation: counter.count(operation) if operation in needed else Totals(nodes=1)
        for operation in graph.get_operations()
    }


def scope_tree(totals: Mapping[Operation, Totals], depth: int) -> Scope:
    """Sum the totals of nodes over their name scopes, down to `depth` levels."""
    root = Scope()
    scopes: dict[str, Scope] = {}
    for operation, own in totals.items():
        scope = root
        scope.add(own)
        for part in operation.name.split("/", depth)[:-1]:
            name = part if scope is root else f"{scope.name}/{part}"
            if name not in scopes:
                scopes[name] = Scope(name=name)
                scope.scopes.append(scopes[name])
            scope = scopes[name]
            scope.add(own)
    return root


class _Counter:
    """Counts a function's work at every call, but its weights only at the first."""

    def __init__(self) -> None:
        self.work: dict[Graph, Totals] = {}
        self.weighed: set[str] = set()

    def count(self, operation: Operation) -> Totals:
        own = flops(operation)
        tensors = (*operation.inputs[:2], *operation.outputs[:1])
        is_open = bool(own) and not all(dims.fully_known(each.dims) for each in tensors)
        found = Totals(1, parameters(operation), own, is_open)
        for name, body in _bodies(operation):
            inner = self._within(body)
            found.parameters += 0 if name in self.weighed else inner.parameters
            found.open_nodes += inner.open_nodes
            is_choice = isinstance(operation.spec, Branching)
            found.flops = max(found.flops, inner.flops) if is_choice else found.flops + inner.flops
            self.weighed.add(name)
        return found

    def _within(self, body: Body) -> Totals:
        if body.graph not in self.work:
            total = self.work[body.graph] = Totals()
            for each in upstream_of([*(x.op for x in body.results), *body.control_results]):
                total.add(self.count(each))
        return self.work[body.graph]


def _bodies(call: Operation) -> Iterator[tuple[str, Body]]:
    """Yield the functions that a node calls, with the shapes that it passes."""
    given = call.inputs[1:] if isinstance(call.spec, Branching) else call.inputs
    for function in functions_of(call.spec):
        with suppress(OpError, ValueError):  # Only a run needs a function to be sound.
            body = import_function(library_of(call.graph), function)
            with suppress(ValueError):  # A dataset's function takes more than its node does.
                body = import_function(library_of(call.graph), function, given)
            yield function.name, body
