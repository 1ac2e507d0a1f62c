"""Branches and loops."""

from dfgraph.ops.flow import frames  # noqa: F401

__all__: list[str] = []
