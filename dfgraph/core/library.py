"""The function library of a graph."""

from __future__ import annotations

from dfgraph.core.graph import Graph
from dfgraph_proto import FunctionDefLibrary


def add_functions(graph: Graph, library: FunctionDefLibrary) -> None:
    """Add the functions that `graph` lacks. One name cannot stand for two functions."""
    own = graph.header.library
    existing = {function.signature.name: function for function in own.function}
    for function in library.function:
        name = function.signature.name
        if name in existing and existing[name] != function:
            raise ValueError(f"The graph already has a different function named {name!r}.")
    for field in ("function", "gradient", "registered_gradients"):
        present = getattr(own, field)
        if new := [item for item in getattr(library, field) if item not in present]:
            present.extend(new)
