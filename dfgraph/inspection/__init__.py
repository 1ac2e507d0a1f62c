"""What a model is made of and how two differ, and runs that are profiled, checked or compared."""

from __future__ import annotations

from dfgraph.formats.endpoints import find_element, inputs, likely_outputs
from dfgraph.formats.signatures import Signature, default_signature, signatures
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
