"""Graphs in files: reading whatever form a model has, and writing GraphDefs."""

from __future__ import annotations

from dfgraph.formats.encodings import Encoding
from dfgraph.formats.loading import StoredModel, load_graph, load_graph_def, read_model
from dfgraph.formats.scripts import graph_from_script, script_of
from dfgraph.formats.writing import check_output, save_graph, write_graph

__all__ = [
    "Encoding",
    "StoredModel",
    "check_output",
    "graph_from_script",
    "load_graph",
    "load_graph_def",
    "read_model",
    "save_graph",
    "script_of",
    "write_graph",
]
