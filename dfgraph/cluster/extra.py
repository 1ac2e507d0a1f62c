"""Dask is an optional extra."""

from __future__ import annotations

import importlib.util


def require_dask(purpose: str) -> None:
    """Raise an `ImportError` that says how to install Dask, unless it is there."""
    if not all(map(importlib.util.find_spec, ("distributed", "cryptography"))):
        raise ImportError(
            f"{purpose} needs Dask and cryptography. "
            'In a clone of dfgraph, run: pip install ".[cluster]"'
        )
