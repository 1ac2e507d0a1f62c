"""From a script or a model to a file: a GraphDef, ONNX, a SavedModel or plain weights."""

from __future__ import annotations

from dfgraph.exporting.writers import export_graph

__all__ = ["export_graph"]
