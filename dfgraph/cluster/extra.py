"""Dask is an optional extra."""

from __future__ import annotations

import importlib.util


def require_dask(purpose: str) -> None:
    """Raise an `ImportError` that says how to install Dask, unless it is there."""
    if importlib.util.find_spec("distributed") is None:
        raise ImportError(
            f'{purpose} needs Dask. In a clone of dfgraph, run: pip install ".[cluster]"'
        )
