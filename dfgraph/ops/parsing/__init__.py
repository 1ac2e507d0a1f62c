"""Examples, CSV and raw bytes, parsed into tensors."""

__all__: list[str] = []
