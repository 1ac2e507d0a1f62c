"""From a script or a model to a GraphDef file."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from dfgraph import formats, transforms
from dfgraph.board import log_graph
from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.formats.endpoints import find_element
from dfgraph.formats.loading import Tags
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.signatures import Signature, default_signature
from dfgraph.formats.stripped_constants import left_out_names, refuse_left_out
from dfgraph.inference import Model
from dfgraph.ops.files.failures import resolved
from dfgraph.ops.state.storage import is_variable_initialized
from dfgraph.runtime.node_errors import cause_of
from dfgraph.runtime.session import Session
from dfgraph.scripts import answering_tensorflow
from dfgraph.scripts.running import keeping_sessions
from dfgraph.transforms.capturing import empty_tables
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph.transforms.tables import STATIC_TABLES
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
    and tables into constants: a model's stored values, or those in a script's last session, or
    else its initial ones. `logdir` also gets the graph, for TensorBoard.
    """
    script = formats.script_of(resolved(source))
    formats.check_output(path, [script[0] if script else source])
    formats.Encoding.for_path(path)  # A wrong ending should not cost a run of the script.
    with ExitStack() as stack:
        stored, sessions = None, []
        if script is None:
            stored = formats.read_model(source, tags)
            formats.check_output(path, stored.files)
            ends = default_signature(stored, signature)
        elif signature or tags:
            raise ValueError(f"{source} is a script, so it has no signatures or tags.")
        else:
            sessions = stack.enter_context(keeping_sessions())
            with answering_tensorflow():
                ends = Signature(formats.graph_from_script(*script))
        graph, graph_def = ends.graph, ends.graph.as_graph_def()
        names = choose_outputs(ends, outputs) if outputs or signature or freeze else {}

        def start() -> Session:
            if stored is None:
                return _last_session(graph, sessions, freeze)
            return stack.enter_context(Model(stored, signature, allow_files)).session

        if freeze:
            progress("Freezing")
            keep = [*names.values(), *declared_inputs(ends, outputs).values()]
            graph_def = freeze_graph(graph_def, start(), keep)
        elif names:
            graph_def = transforms.prune(graph_def, names.values())
            if empty_tables(graph_def):  # Their initializers are cut off.
                graph_def = transforms.freeze_tables(graph_def, start())
        elif stored and stored.is_saved_model:
            graph_def = _with_static_tables(graph_def, start)
    refuse_left_out(left_out_names(graph_def), "export")
    progress(f"Writing {path}")
    graph_def = stripped(graph_def, strip_default_attrs, strip_devices)
    transforms.check_size(graph_def)
    formats.save_graph(graph_def, path)
    had_values = stored.has_values if stored else sessions
    if had_values and any(node.op in VARIABLE_TYPES for node in graph_def.node):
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
    return tensor_names(chosen or ends.default_outputs())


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


def _with_static_tables(graph_def: GraphDef, start: Callable[[], Session]) -> GraphDef:
    """A GraphDef has neither the init op nor the assets that fill a SavedModel's tables."""
    static = {node.name for node in graph_def.node if node.op in STATIC_TABLES}
    if not (static and (empty := [name for name in empty_tables(graph_def) if name in static])):
        return graph_def
    try:
        return transforms.freeze_tables(graph_def, start(), empty)
    except (OpError, ValueError) as error:  # A model that cannot start can still be converted.
        warnings.warn(f"Its tables stay empty: {cause_of(error)}.", stacklevel=3)
        return graph_def


def _last_session(graph: Graph, sessions: list[Session], needs_variables: bool) -> Session:
    """Return the last session in which a script set variables, or else one with initial values."""
    graph.finalized = False  # Reading variables and tables takes further nodes.
    variables = [x.outputs[0] for x in graph.get_operations() if x.type in VARIABLE_TYPES]
    with graph.as_default():
        are_set = list(map(is_variable_initialized, variables))
        initializers = [each.initializer for each in global_variables()]
    for session in sessions[::-1]:
        if session.graph is graph and (not variables or any(session.run(are_set))):
            return session
    session = Session(graph=graph, config=ConfigProto(allow_soft_placement=True))
    if initializers and needs_variables:
        warnings.warn(
            "The script gives its variables no values, so they are frozen at their initial values. "
            "For trained ones, export its checkpoint.",
            stacklevel=4,
        )
        session.run(initializers)
    return session
