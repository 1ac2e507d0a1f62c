"""Reading and writing files within a graph."""

__all__: list[str] = []
