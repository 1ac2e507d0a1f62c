"""Differentiation."""

__all__: list[str] = []
