"""Variables and the ops that update them."""

__all__: list[str] = []
