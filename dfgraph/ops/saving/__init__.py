"""The ops that write and read checkpoints."""

__all__: list[str] = []
