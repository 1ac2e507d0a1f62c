"""Lookup tables. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.lookup.initializers import tables_initializer
from dfgraph.ops.lookup.initializers import tables_initializer as initialize_all_tables

__all__ = ["initialize_all_tables", "tables_initializer"]
