"""The nodes that a run reaches through calls of library functions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from dfgraph.core.errors import OpError
from dfgraph.core.importer import import_function
from dfgraph.core.library import functions_of, library_of
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import reachable, sources_of


def with_callees(operations: Sequence[Operation]) -> list[Operation]:
    """Return `operations`, then the nodes that the functions which they call would run."""
    ends = [end for each in operations for end in _ends_of_calls(each)]
    inner = reachable(ends, lambda each: sources_of(each) + _ends_of_calls(each))
    return [*operations, *inner]


def _ends_of_calls(caller: Operation) -> list[Operation]:
    ends: list[Operation] = []
    for function in functions_of(caller.spec):
        with suppress(OpError, ValueError):  # Compiling the call reports it, and names the node.
            body = import_function(library_of(caller.graph), function)
            ends += [*(each.op for each in body.results), *body.targets(caller)]
    return ends
