"""Clusters and servers."""

__all__: list[str] = []
