"""Library functions, compiled as runs are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dfgraph.core.attributes import Function
from dfgraph.core.importer import import_function
from dfgraph.core.library import library_of
from dfgraph.core.tensor import Operation
from dfgraph.runtime.ir import prune
from dfgraph.runtime.plan import Plan
from dfgraph.runtime.state import Placer, SessionState


def compile_function(
    function: Function, caller: Operation, state: SessionState, place: Placer | None = None
) -> Callable[..., Sequence[Any]]:
    """Return a function that `caller` names, as a callable from its inputs to its outputs.

    All callers in a session share one plan, unless nodes of the function have state of their own:
    in TensorFlow each call site has its own random streams.
    """
    library = library_of(caller.graph)
    body = import_function(library, function)
    targets = body.targets(caller)

    def compile_body() -> Plan:
        ir = prune(body.arguments, body.results, targets)
        if place is not None:
            place(ir)
        return Plan(ir, state)

    if library.traits(function.name).keeps_state:
        return state.apart(body.graph.get_operations(), compile_body).__call__
    # Python calls a bound method faster than it calls an object.
    return state.get((body.graph, place, *targets), compile_body).__call__
