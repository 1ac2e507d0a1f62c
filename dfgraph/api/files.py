"""Reading and writing models and logs."""

__all__: list[str] = []
