"""The tensors that a user feeds and fetches. A GraphDef marks neither, so they are inferred."""

from __future__ import annotations

from dfgraph.formats.endpoints.flow import inputs, is_input, is_pipeline
from dfgraph.formats.endpoints.outputs import Guess, find_element, guess_outputs, likely_outputs

__all__ = [
    "Guess",
    "find_element",
    "guess_outputs",
    "inputs",
    "is_input",
    "is_pipeline",
    "likely_outputs",
]
