"""Matrix factorisations and solvers."""

__all__: list[str] = []
