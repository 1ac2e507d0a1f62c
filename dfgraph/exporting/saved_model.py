"""The writer of SavedModels: one graph with the tag `serve`, and one signature."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dfgraph import formats, transforms
from dfgraph.api.saved_model import signature_constants
from dfgraph.api.saved_model.builder import SavedModelBuilder
from dfgraph.api.saved_model.signature_def_utils import build_signature_def
from dfgraph.core.building import apply_op
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.exporting import preparing
from dfgraph.exporting.options import Exported, Options
from dfgraph.exporting.preparing import Prepared
from dfgraph.exporting.proving import prove
from dfgraph.exporting.sources import Source, opened
from dfgraph.formats import saved_models
from dfgraph.formats.locating import SAVED_MODEL_FILES
from dfgraph.formats.tensor_infos import build_tensor_info
from dfgraph.inference import Model
from dfgraph.ops.array import zeros
from dfgraph.ops.basic import constant, group, identity
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.ops.state.storage import read_variable, stored_dtype
from dfgraph.transforms import capturing
from dfgraph.transforms.downgrading import downgrade
from dfgraph.transforms.editing import imported
from dfgraph.transforms.resources import use_resources
from dfgraph.transforms.tables import STATIC_TABLES
from dfgraph.variables.variable import Variable
from dfgraph_proto import GraphDef, VariableDef, storage
from dfgraph_proto.files import StrPath, making_parent, names_in, replacing
from dfgraph_proto.tensors import Array

_SIGNATURE = "serving_default"
# What belongs to a SavedModel that is replaced, and would not match the new one.
_STALE = {
    ".": r"saved_model\.pb(txt)?|fingerprint\.pb|keras_metadata\.pb",
    "variables": r"variables\.(index|data-\d+-of-\d+)",
}


def write(origin: StrPath, path: Path, options: Options) -> Exported:
    folder = path.parent if path.name.lower() in SAVED_MODEL_FILES else path
    if storage.isfile(folder):
        raise ValueError(f"{folder} is a file, and a SavedModel is a folder. Choose another name.")
    with opened(origin, folder, options) as source, tempfile.TemporaryDirectory() as scratch:
        for name in SAVED_MODEL_FILES:
            formats.check_output(folder / name, source.stored.files if source.stored else ())
        prepared = preparing.cut(source, at_pipelines=True)
        if options.freeze:
            preparing.freeze(prepared, simplify=False)
        elif prepared.bound:
            prepared.graph_def = transforms.resolve(prepared.graph_def, prepared.keep)
        inputs, outputs = _keys(prepared)
        options.progress("Saving the variables")
        _save(prepared, inputs, outputs, scratch, as_text=path.suffix.lower() == ".pbtxt")
        with Model(formats.read_model(scratch), allow_files=options.allow_files) as model:

            def run(feeds: dict[str, Any]) -> dict[str, Any]:
                given = {prepared.inputs[key]: value for key, value in feeds.items()}
                fetches = {key: model.outputs[key.removesuffix(":0")] for key in prepared.outputs}
                return dict(model.session.run(fetches, given))

            comparison = prove(prepared, run)
            nodes = len(model.graph.operations), "node"
        options.progress(f"Writing {folder}")
        files = _install(Path(scratch), folder)
    return Exported(files, nodes, prepared.graph_def, inputs, outputs, prepared.states, comparison)


def _keys(prepared: Prepared) -> tuple[dict[str, str], dict[str, str]]:
    """A server demands every input of a signature, so those with defaults are in it on request."""
    if targets := [name for name in prepared.outputs.values() if ":" not in name]:
        raise ValueError(f"{targets[0]!r} gives no tensor, so a signature cannot have it.")
    inputs = {x: name for x, name in prepared.inputs.items() if x not in prepared.optional}
    return (
        {key.removesuffix(":0"): name for key, name in inputs.items()},
        {key.removesuffix(":0"): name for key, name in prepared.outputs.items()},
    )


def _save(
    prepared: Prepared,
    inputs: Mapping[str, str],
    outputs: Mapping[str, str],
    folder: str,
    as_text: bool,
) -> None:
    source = prepared.source
    source.needs_values = True
    tables = capturing.empty_tables(prepared.graph_def)
    graph_def, start, assets = _with_start(prepared.graph_def, source, bool(tables))
    values = capturing.needed_values(graph_def, source.session)
    if source.stored:
        graph_def = saved_models.with_lasting_tables(
            replace(source.stored, graph_def=graph_def)
        ).graph_def
    graph_def = transforms.strip_devices(downgrade(use_resources(graph_def)))
    transforms.check_size(graph_def)
    with imported(graph_def).as_default() as graph:
        find = graph.get_tensor_by_name
        starts = [graph.as_operation(start)] if start else []
        for table in map(graph.get_operation_by_name, tables):
            if not (start and table.type in STATIC_TABLES):
                starts.append(_loader(table, source))
        session = source.session_for(graph, is_trusted=True)
        trainable = {
            x.name for x in source.ends.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        }
        for name, value in values.items():
            variable = _declare(graph, name, value, f"{name}:0" in trainable)
            session.run(variable.initializer, {variable.initial_value: value})
        results = {key: _as_value(find(name)) for key, name in outputs.items()}
        signature = build_signature_def(
            {key: build_tensor_info(find(name)) for key, name in inputs.items()},
            {key: build_tensor_info(each) for key, each in results.items()},
            signature_constants.PREDICT_METHOD_NAME,
        )
        builder = SavedModelBuilder(folder)
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {_SIGNATURE: signature},
            list(map(find, assets)),
            main_op=group(*starts, name="main_op") if starts else None,
            strip_default_attrs=True,
        )
        builder.save(as_text)


def _as_value(tensor: Tensor) -> Tensor:
    """TensorFlow 2 makes a function of the signature, and that cannot return a variable."""
    if tensor.op.type == "VarHandleOp":
        return read_variable(tensor)
    return identity(tensor) if tensor.dtype.is_ref else tensor


def _with_start(
    graph_def: GraphDef, source: Source, has_tables: bool
) -> tuple[GraphDef, str | None, list[str]]:
    """Add a SavedModel's init op, if that hands over assets. Return it and their tensors too."""
    stored = source.stored
    if not (stored and stored.is_saved_model):
        return graph_def, None, []
    start = saved_models.init_op_name(stored.meta_graph)
    assets = saved_models.asset_paths(stored.meta_graph, stored.path.parent)
    if not (start and assets and (has_tables or capturing.variable_names(graph_def))):
        return graph_def, None, []
    startup = transforms.bind(stored.graph_def, assets, [start])
    merged = GraphDef(versions=graph_def.versions)
    merged.node.extend({x.name: x for x in (*graph_def.node, *startup.node)}.values())
    functions = (*graph_def.library.function, *startup.library.function)
    merged.library.function.extend({x.signature.name: x for x in functions}.values())
    names = {f"{node.name}:0" for node in merged.node}
    return merged, start, [name for name in assets if name in names]


def _loader(table: Operation, source: Source) -> Operation:
    """Return an op that gives a table the contents that it has in the source."""
    handle, attrs = table.outputs[0], table.spec.attrs
    keys, values = capturing.table_contents(source.session, table.node_def)
    return apply_op(
        "LookupTableImport" if handle.dtype.is_ref else "LookupTableImportV2",
        handle,
        constant(keys, attrs["key_dtype"], name=f"{table.name}/keys"),
        constant(values, attrs["value_dtype"], name=f"{table.name}/values"),
        name=f"{table.name}/load",
    )


def _declare(graph: Graph, name: str, value: Array, is_trainable: bool) -> Variable:
    """List a node among the variables, as `tf.saved_model.load` needs it to be."""
    node: Tensor = graph.get_tensor_by_name(f"{name}:0")
    with graph.name_scope(f"{name}/"):
        first = zeros(value.shape, stored_dtype(node))
        read = _as_value(node)
        described = VariableDef(
            variable_name=node.name,
            initial_value_name=first.name,
            initializer_name=add_update(ASSIGN, node, first, None).name,
            snapshot_name=read.name,
            is_resource=not node.dtype.is_ref,
            trainable=is_trainable,
        )
    graph.add_to_collection(GraphKeys.GLOBAL_VARIABLES, variable := Variable.from_proto(described))
    if is_trainable:
        graph.add_to_collection(GraphKeys.TRAINABLE_VARIABLES, variable)
    return variable


def _install(scratch: Path, folder: Path) -> list[Path]:
    """Copy all of a SavedModel's files or none. Its graph appears last: a server waits for that."""
    files = sorted(filter(Path.is_file, scratch.rglob("*")), key=lambda x: (x.parent != scratch, x))
    targets = [folder / each.relative_to(scratch) for each in files]
    stale = [x for part, names in _STALE.items() for x in names_in(folder / part, names)]
    with ExitStack() as pending:  # No file takes its name before all are written.
        for file, target in zip(files, targets, strict=True):
            pending.enter_context(making_parent(target))
            with file.open("rb") as original:
                shutil.copyfileobj(original, copy := pending.enter_context(replacing(target)))
            copy.flush()
    for name in stale:
        if os.path.basename(name) not in {each.name for each in targets}:
            storage.remove(name)
    return targets
