"""Reading and writing models and logs."""

from __future__ import annotations

from dfgraph.formats import load_graph, load_graph_def, save_graph
from dfgraph.inference import Model, load

__all__ = ["Model", "load", "load_graph", "load_graph_def", "save_graph"]
