"""Ops that shape, join, slice and index tensors."""

__all__: list[str] = []
