"""From a script or a model to a GraphDef file."""

from __future__ import annotations

import os
from collections.abc import Sequence

from dfgraph import formats
from dfgraph.board import log_graph
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.formats.left_out import left_out_names, refuse_left_out
from dfgraph.inspection import find_element
from dfgraph.transforms import prune
from dfgraph_proto import GraphDef
from dfgraph_proto.files import StrPath


def export_graph(
    source: StrPath, path: StrPath, outputs: Sequence[str] = (), logdir: StrPath | None = None
) -> GraphDef:
    """Save the graph of a model, `script.py` or `script.py:name` as `path`, and return it.

    `outputs` keeps only what those nodes need. `logdir` also gets the graph, for TensorBoard.
    """
    script = formats.script_of(os.fspath(source))
    formats.check_output(path, [script[0] if script else source])
    formats.Encoding.for_path(path)  # A wrong ending should not cost a run of the script.
    graph = formats.graph_from_script(*script) if script else formats.load_graph(source)
    graph_def = graph.as_graph_def()
    if outputs:
        graph_def = prune(graph_def, [find_element(graph, name).name for name in outputs])
    refuse_left_out(left_out_names(graph_def), "export")
    formats.save_graph(graph_def, path)
    if logdir is not None:
        if outputs:
            with Graph().as_default() as graph:
                import_graph_def(graph_def, name="")
        log_graph(graph, logdir)
    return graph_def
