"""From a script or a model to a GraphDef file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dfgraph import formats, transforms
from dfgraph.board import log_graph
from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.formats.left_out import left_out_names, refuse_left_out
from dfgraph.formats.loading import Tags
from dfgraph.inference import Model
from dfgraph.inspection import Signature, default_signature, find_element
from dfgraph.runtime.session import Session
from dfgraph.scripts import answering_tensorflow
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph.variables.listing import global_variables
from dfgraph_proto import ConfigProto, GraphDef
from dfgraph_proto.files import StrPath


class Exported(NamedTuple):
    """A graph as it was saved. `outputs` has the tensors that it was pruned to, if it was."""

    graph_def: GraphDef
    outputs: dict[str, str]


def export_graph(
    source: StrPath,
    path: StrPath,
    outputs: Sequence[str] = (),
    logdir: StrPath | None = None,
    freeze: bool = False,
    signature: str | None = None,
    tags: Tags | None = None,
    allow_files: bool = False,
    strip_default_attrs: bool = False,
    strip_devices: bool = False,
    progress: Progress = silently,
) -> Exported:
    """Save the graph of a model, `script.py` or `script.py:name` as `path`, and return it.

    `outputs`, or else those of `signature`, keep only what they need. `freeze` turns variables
    and tables into constants: a model's stored values, or a script's initial ones. `logdir` also
    gets the graph, for TensorBoard.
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
        with answering_tensorflow():
            ends = Signature(formats.graph_from_script(*script))
    graph, graph_def = ends.graph, ends.graph.as_graph_def()
    names = choose_outputs(ends, outputs) if outputs or signature or freeze else {}
    if freeze:
        progress("Freezing")
        keep = [*names.values(), *declared_inputs(ends, outputs).values()]
        with (
            Model(stored, signature, allow_files).session if stored else _started(graph) as session
        ):
            graph_def = freeze_graph(graph_def, session, keep)
    elif names:
        graph_def = transforms.prune(graph_def, names.values())
    refuse_left_out(left_out_names(graph_def), "export")
    progress(f"Writing {path}")
    graph_def = stripped(graph_def, strip_default_attrs, strip_devices)
    transforms.check_size(graph_def)
    formats.save_graph(graph_def, path)
    if stored and stored.checkpoint and not freeze:
        warnings.warn(f"{path} lacks the variables' values. Freeze it to keep them.", stacklevel=2)
    if logdir is not None:
        if names:
            with Graph().as_default() as graph:
                import_graph_def(graph_def, name="")
        log_graph(graph, logdir)
    return Exported(graph_def, names)


def freeze_graph(graph_def: GraphDef, session: Session, keep: Sequence[str]) -> GraphDef:
    """Return what `keep` needs of a session's graph, with no calls, variables or empty tables."""
    graph_def = transforms.inline_functions(graph_def, keep)
    graph_def = transforms.freeze_variables(transforms.freeze_tables(graph_def, session), session)
    return transforms.repair_ref_ops(graph_def, keep)


def stripped(graph_def: GraphDef, default_attrs: bool, devices: bool) -> GraphDef:
    """Return the graph without its default attributes, its devices, or both."""
    graph_def = transforms.strip_default_attributes(graph_def) if default_attrs else graph_def
    return transforms.strip_devices(graph_def) if devices else graph_def


def choose_outputs(ends: Signature, given: Sequence[str]) -> dict[str, str]:
    """Return the tensors' names for the outputs that a user gives, or else for all."""
    declared = {} if ends.declared is None else ends.outputs
    chosen = {
        key: declared[key] if key in declared else find_element(ends.graph, key) for key in given
    }
    if not (chosen or ends.outputs):
        raise ValueError(ends.why_no_outputs)
    return tensor_names(chosen or ends.outputs)


def declared_inputs(ends: Signature, outputs: Sequence[str]) -> dict[str, str]:
    """Return the tensors' names for a signature's inputs, if `outputs` are all that signature's."""
    is_in_use = ends.declared is not None and ends.outputs.keys() >= set(outputs)
    return tensor_names(ends.inputs) if is_in_use else {}


def tensor_names(elements: Mapping[str, Any]) -> dict[str, str]:
    """Return the name of each element. A sparse one gives three, under numbered keys."""
    names: dict[str, str] = {}
    for key, each in elements.items():
        if isinstance(each, Composite):
            parts = enumerate(nest.flatten(each.components()))
            names |= {f"{key}/{index}": part.name for index, part in parts}
        else:
            names[key] = each.name
    return names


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
