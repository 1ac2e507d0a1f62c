"""Clipping and other top-level names that training uses."""

__all__: list[str] = []
