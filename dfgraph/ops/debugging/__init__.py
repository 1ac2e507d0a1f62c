"""Assertions, printing and calls back into Python."""

__all__: list[str] = []
