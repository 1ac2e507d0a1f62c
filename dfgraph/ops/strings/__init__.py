"""Ops on byte strings."""

__all__: list[str] = []
