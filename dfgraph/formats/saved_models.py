"""What a SavedModel's meta graph says about starting it: assets, variables and an init op."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from google.protobuf.message import DecodeError

from dfgraph.core import errors
from dfgraph.core.edges import parse_edge
from dfgraph.formats.loading import StoredModel
from dfgraph.formats.restoring import run_what_can
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.runtime.session import Session
from dfgraph_proto import AssetFileDef, GraphDef, MetaGraphDef, NodeDef
from dfgraph_proto.nodes import copy_of, possible_callees

ASSETS_DIRECTORY = "assets"
ASSETS_KEY = "saved_model_assets"
MAIN_OP_KEY = "saved_model_main_op"
LEGACY_INIT_OP_KEY = "legacy_init_op"
INIT_OP_SIGNATURE_KEY = "__saved_model_init_op"
TRAIN_OP_SIGNATURE_KEY = "__saved_model_train_op"

_WRITERS = ("WriteFile", "Save", "SaveSlices", "SaveV2", "MergeV2Checkpoints")
_LASTING_TABLES = {
    "AnonymousHashTable": "HashTableV2",
    "AnonymousMutableHashTable": "MutableHashTableV2",
    "AnonymousMutableHashTableOfTensors": "MutableHashTableOfTensorsV2",
    "AnonymousMutableDenseHashTable": "MutableDenseHashTableV2",
}


def asset_paths(meta_graph: MetaGraphDef, folder: Path) -> dict[str, bytes]:
    """Return, by tensor name, the path of each asset file. None may lead out of `folder`."""
    assets = list(meta_graph.asset_file_def)
    if not assets and ASSETS_KEY in meta_graph.collection_def:
        packed = meta_graph.collection_def[ASSETS_KEY].any_list.value
        try:
            assets = [AssetFileDef.FromString(each.value) for each in packed]
        except DecodeError:
            raise ValueError(f"The list of the assets in {folder} is damaged.") from None
    paths = {}
    for asset in assets:
        name = PureWindowsPath(asset.filename)  # This knows both kinds of slash.
        if name.anchor or ".." in name.parts:
            raise ValueError(
                f"The asset {asset.filename!r} is outside the model's folder {folder}."
            )
        paths[asset.tensor_info.name] = os.fsencode(folder / ASSETS_DIRECTORY / asset.filename)
    return paths


def init_op_name(meta_graph: MetaGraphDef) -> str | None:
    """Return the operation to run after restoring, wherever the exporting release recorded it."""
    if INIT_OP_SIGNATURE_KEY in meta_graph.signature_def:
        return str(
            meta_graph.signature_def[INIT_OP_SIGNATURE_KEY].outputs[INIT_OP_SIGNATURE_KEY].name
        )
    for key in (MAIN_OP_KEY, LEGACY_INIT_OP_KEY):
        if key in meta_graph.collection_def:
            names = meta_graph.collection_def[key].node_list.value
            if len(names) != 1:
                raise RuntimeError(f"Expected exactly one operation in {key!r}, got {len(names)}.")
            return str(names[0])
    return None


def with_lasting_tables(model: StoredModel) -> StoredModel:
    """Return a model whose tables stay in the session. An anonymous one is new in every run."""
    if not any(node.op in _LASTING_TABLES for node in model.graph_def.node):
        return model
    graph_def = copy_of(model.graph_def)
    for node in graph_def.node:
        node.op = _LASTING_TABLES.get(node.op, node.op)
    return replace(model, graph_def=graph_def)


def start(
    session: Session,
    meta_graph: MetaGraphDef,
    checkpoint: str | None,
    assets: Mapping[str, Any],
    scope: str = "",
) -> None:
    """Restore the variables and run the init op of a meta graph that is imported under `scope`."""
    feeds: dict[str, bytes] = {scope + name: path for name, path in assets.items()}
    has_variables = any(node.op in VARIABLE_TYPES for node in meta_graph.graph_def.node)
    if meta_graph.HasField("saver_def") and has_variables and not checkpoint:
        raise errors.NotFoundError.of(
            "The SavedModel lacks variables/variables.index. Copy its whole folder."
        )
    if checkpoint and meta_graph.HasField("saver_def"):
        saver = meta_graph.saver_def
        restore = session.graph.as_operation(scope + saver.restore_op_name)
        source = {scope + saver.filename_tensor_name: os.fsencode(checkpoint)}
        run_what_can(session, restore, feeds | source)
    if name := init_op_name(meta_graph):
        run_what_can(session, session.graph.as_operation(scope + name), feeds)


def refuse_writing(meta_graph: MetaGraphDef) -> None:
    """Raise if `start` could write a file, as no honest model's does."""
    roots = [meta_graph.saver_def.restore_op_name, init_op_name(meta_graph) or ""]
    for node in _needed_by(roots, meta_graph.graph_def):
        if node.op in _WRITERS:
            raise errors.PermissionDeniedError.of(
                f"Loading this model would write a file, in {node.name!r} (op: {node.op})."
            )


def _needed_by(roots: list[str], graph_def: GraphDef) -> Iterator[NodeDef]:
    """Yield the nodes that `roots` depend on, and those of the functions that they call."""
    nodes = {node.name: node for node in graph_def.node}
    bodies = {each.signature.name: each.node_def for each in graph_def.library.function}
    edges = list(roots)
    inner: list[NodeDef] = []
    while edges or inner:
        if inner:
            node = inner.pop()
        elif node := nodes.pop(parse_edge(edges.pop())[0], None):
            edges += node.input
        else:
            continue
        yield node
        for name in possible_callees(node):
            inner += bodies.pop(name, ())
