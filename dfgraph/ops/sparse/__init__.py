"""Ops on sparse tensors."""

__all__: list[str] = []
