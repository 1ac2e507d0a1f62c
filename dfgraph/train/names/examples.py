"""The `Example` messages."""

__all__: list[str] = []
