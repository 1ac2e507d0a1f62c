"""Questions about a graph that need no run: what goes in, what comes out, what it is made of."""

from __future__ import annotations

from dfgraph.inspection.ends import find_element, inputs, likely_outputs
from dfgraph.inspection.overview import Overview, TensorFacts, describe, scopes, unsupported_ops

__all__ = [
    "Overview",
    "TensorFacts",
    "describe",
    "find_element",
    "inputs",
    "likely_outputs",
    "scopes",
    "unsupported_ops",
]
