"""Optimizers, schedules and averages."""

__all__: list[str] = []
