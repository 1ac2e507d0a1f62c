"""Ops on byte strings. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.strings.numbers import string_to_number

__all__ = ["string_to_number"]
