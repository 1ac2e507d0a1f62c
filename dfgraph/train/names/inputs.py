"""Queue runners and batching."""

__all__: list[str] = []
