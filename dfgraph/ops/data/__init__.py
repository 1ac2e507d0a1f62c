"""Datasets and their iterators."""

__all__: list[str] = []
