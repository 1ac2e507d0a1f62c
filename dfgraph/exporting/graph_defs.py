"""The writer of GraphDefs: whole, cut to their outputs, or frozen."""

from __future__ import annotations

import warnings
from pathlib import Path

from dfgraph import formats, transforms
from dfgraph.core.errors import OpError
from dfgraph.exporting import preparing
from dfgraph.exporting.options import Exported, Options
from dfgraph.exporting.proving import prove
from dfgraph.exporting.sources import Source, opened
from dfgraph.formats.stripped_constants import left_out_names, refuse_left_out
from dfgraph.runtime.node_errors import cause_of
from dfgraph.transforms.capturing import empty_tables, variable_names
from dfgraph.transforms.tables import STATIC_TABLES
from dfgraph_proto import GraphDef
from dfgraph_proto.files import StrPath


def write(origin: StrPath, path: Path, options: Options) -> Exported:
    formats.Encoding.for_path(path)  # A wrong ending should not cost a run of a script.
    with opened(origin, path, options) as source:
        comparison, inputs, outputs, states = None, {}, {}, {}
        is_edited = options.inputs or options.bound or options.shapes
        if options.freeze or options.moving_averages or is_edited:
            prepared = preparing.prepare(source, simplify=False)
            comparison = prove(prepared)
            graph_def, states = prepared.with_keys(), prepared.states
            inputs, outputs = prepared.inputs, prepared.outputs
        elif options.outputs or options.signature:
            outputs = preparing.choose_outputs(source.ends, options.outputs)
            graph_def = transforms.prune(source.graph_def, outputs.values())
            if empty_tables(graph_def):  # Their initializers are cut off.
                graph_def = transforms.freeze_tables(graph_def, source.session)
        else:
            graph_def = _whole(source)
        had_values = source.stored.has_values if source.stored else bool(source.sessions)
    refuse_left_out(left_out_names(graph_def), "export")
    options.progress(f"Writing {path}")
    graph_def = stripped(graph_def, options)
    transforms.check_size(graph_def)
    formats.save_graph(graph_def, path)
    if had_values and variable_names(graph_def):
        warnings.warn(f"{path} lacks the variables' values. Freeze it to keep them.", stacklevel=3)
    contents = len(graph_def.node), "node"
    return Exported([path], contents, graph_def, inputs, outputs, states, comparison)


def stripped(graph_def: GraphDef, options: Options) -> GraphDef:
    """Return the graph without its default attributes or its devices, if the options say so."""
    if options.strip_default_attrs:
        graph_def = transforms.strip_default_attributes(graph_def)
    return transforms.strip_devices(graph_def) if options.strip_devices else graph_def


def _whole(source: Source) -> GraphDef:
    """A GraphDef has neither the init op nor the assets that fill a SavedModel's tables."""
    graph_def = source.graph_def
    if not (source.stored and source.stored.is_saved_model):
        return graph_def
    static = {node.name for node in graph_def.node if node.op in STATIC_TABLES}
    if not (static and (empty := [name for name in empty_tables(graph_def) if name in static])):
        return graph_def
    try:
        return transforms.freeze_tables(graph_def, source.session, empty)
    except (OpError, ValueError) as error:  # A model that cannot start can still be converted.
        warnings.warn(f"Its tables stay empty: {cause_of(error)}.", stacklevel=4)
        return graph_def
