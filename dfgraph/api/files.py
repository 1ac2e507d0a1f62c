"""Reading and writing models and logs."""

from __future__ import annotations

from dfgraph.formats import load_graph, load_graph_def, save_graph

__all__ = ["load_graph", "load_graph_def", "save_graph"]
