"""Ops that call the graph's library of functions."""

from dfgraph.ops.functional import calls  # noqa: F401

__all__: list[str] = []
