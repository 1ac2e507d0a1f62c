"""Monitored sessions and their hooks."""

__all__: list[str] = []
