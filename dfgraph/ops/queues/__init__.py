"""Queues."""

__all__: list[str] = []
