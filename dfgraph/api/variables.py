"""Variables, their scopes and their initializers."""

__all__: list[str] = []
