"""Resizing, decoding and adjusting images."""

__all__: list[str] = []
