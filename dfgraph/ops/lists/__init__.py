"""TensorLists, TensorArrays and optionals."""

__all__: list[str] = []
