"""Ops that call the graph's library of functions."""

__all__: list[str] = []
