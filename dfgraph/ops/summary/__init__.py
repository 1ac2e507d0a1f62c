"""Ops that make summaries for TensorBoard."""

__all__: list[str] = []
