"""From a script or a model to a GraphDef file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence

from dfgraph import formats
from dfgraph.board import log_graph
from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.formats.left_out import left_out_names, refuse_left_out
from dfgraph.formats.loading import Tags
from dfgraph.graph_util import convert_variables_to_constants
from dfgraph.inference import Model
from dfgraph.inspection import Signature, default_signature, find_element
from dfgraph.runtime.session import Session
from dfgraph.transforms import prune
from dfgraph.variables.listing import global_variables
from dfgraph_proto import ConfigProto, GraphDef
from dfgraph_proto.files import StrPath


def export_graph(
    source: StrPath,
    path: StrPath,
    outputs: Sequence[str] = (),
    logdir: StrPath | None = None,
    freeze: bool = False,
    signature: str | None = None,
    tags: Tags | None = None,
    allow_files: bool = False,
) -> GraphDef:
    """Save the graph of a model, `script.py` or `script.py:name` as `path`, and return it.

    `outputs`, or else those of `signature`, keep only what they need. `freeze` turns variables
    into constants: a model's stored values, or a script's initial ones. `logdir` also gets the
    graph, for TensorBoard.
    """
    script = formats.script_of(os.fspath(source))
    formats.check_output(path, [script[0] if script else source])
    formats.Encoding.for_path(path)  # A wrong ending should not cost a run of the script.
    stored = None
    if script is None:
        stored = formats.read_model(source, tags)
        formats.check_output(path, stored.files)
        ends = default_signature(stored, signature)
    elif signature or tags:
        raise ValueError(f"{source} is a script, so it has no signatures or tags.")
    else:
        ends = Signature(formats.graph_from_script(*script))
    graph, graph_def = ends.graph, ends.graph.as_graph_def()
    names = _output_names(ends, outputs) if outputs or signature or freeze else []
    if freeze:
        with (
            Model(stored, signature, allow_files).session if stored else _started(graph) as session
        ):
            graph_def = convert_variables_to_constants(session, graph_def, names)
    elif names:
        graph_def = prune(graph_def, names)
    refuse_left_out(left_out_names(graph_def), "export")
    formats.save_graph(graph_def, path)
    if stored and stored.checkpoint and not freeze:
        warnings.warn(f"{path} lacks the variables' values. Freeze it to keep them.", stacklevel=2)
    if logdir is not None:
        if names:
            with Graph().as_default() as graph:
                import_graph_def(graph_def, name="")
        log_graph(graph, logdir)
    return graph_def


def _output_names(ends: Signature, given: Sequence[str]) -> list[str]:
    declared = {} if ends.declared is None else ends.outputs
    chosen = [declared[key] if key in declared else find_element(ends.graph, key) for key in given]
    found = nest.flatten(chosen or ends.outputs)
    if not found:
        raise ValueError(ends.why_no_outputs)
    parts = [each.components() if isinstance(each, Composite) else each for each in found]
    return [each.name for each in nest.flatten(parts)]


def _started(graph: Graph) -> Session:
    """Return a session in which a script's variables have their initial values."""
    session = Session(graph=graph, config=ConfigProto(allow_soft_placement=True))
    with graph.as_default():
        initializers = [each.initializer for each in global_variables()]
    if initializers:
        warnings.warn(
            "A script's variables are frozen at their initial values. "
            "For trained ones, export its checkpoint.",
            stacklevel=3,
        )
        session.run(initializers)
    return session
