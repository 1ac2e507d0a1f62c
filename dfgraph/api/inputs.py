"""Input pipelines."""

__all__: list[str] = []
