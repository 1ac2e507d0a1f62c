"""Questions about a graph that need no run: what goes in, what comes out, what it is made of."""

from __future__ import annotations

from dfgraph.inspection.ends import find_element, likely_outputs
from dfgraph.inspection.flow import inputs
from dfgraph.inspection.interfaces import Signature, default_signature, signatures
from dfgraph.inspection.overview import Overview, TensorFacts, describe, scopes, unsupported_ops

__all__ = [
    "Overview",
    "Signature",
    "TensorFacts",
    "default_signature",
    "describe",
    "find_element",
    "inputs",
    "likely_outputs",
    "scopes",
    "signatures",
    "unsupported_ops",
]
