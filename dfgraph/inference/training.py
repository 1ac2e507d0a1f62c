"""What a loaded model needs to be trained further and saved: its collections and its assets."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation
from dfgraph.formats import StoredModel, saved_models
from dfgraph.formats.collections import import_collections
from dfgraph.formats.objects import captured_edges, restored_nodes
from dfgraph.formats.restoring import variables_by_key
from dfgraph.formats.saveables import VARIABLE_TYPES, ImportedTable
from dfgraph.ops.lookup.kernels import Making
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.ops.state.storage import read_variable, storage_key, stored_dtype
from dfgraph.transforms.capturing import export_table
from dfgraph.variables.variable import Variable
from dfgraph_proto import VariableDef
from dfgraph_proto.tensors import encode_tensor

# These name the author's files and input threads, or objects that cannot be made again.
_NOT_IMPORTED = {
    *(GraphKeys.ASSET_FILEPATHS, saved_models.ASSETS_KEY, GraphKeys.QUEUE_RUNNERS),
    *(GraphKeys.SAVEABLE_OBJECTS, GraphKeys.SAVERS),
}


def locate_assets(stored: StoredModel) -> list[str]:
    """Make the tensor of each asset a constant with its path, and return their names.

    A link that leads elsewhere is left out, since saving the model would copy its target.
    """
    if not stored.is_saved_model:
        return []
    own = stored.own_files
    paths = {
        name: path
        for name, path in saved_models.asset_paths(
            stored.meta_graph, stored.path.absolute().parent
        ).items()
        if any(map(Path(os.fsdecode(path)).resolve().is_relative_to, own))
    }
    located = []
    for node in stored.graph_def.node if paths else ():
        if (name := f"{node.name}:0") in paths and node.op in ("Const", "Placeholder"):
            node.op = "Const"
            node.attr.pop("shape", None)
            value = np.array(paths[name], object)
            node.attr["value"].tensor.CopyFrom(encode_tensor(value))
            located.append(name)
    return located


def fill_collections(graph: Graph, stored: StoredModel, assets: Iterable[str]) -> None:
    """Fill the collections of a model's graph, such as `trainable_variables`."""
    meta_graph = stored.meta_graph
    with graph.as_default():
        if stored.values:  # Its variables are listed, and would ask for their values again.
            for each in graph.get_collection(GraphKeys.GLOBAL_VARIABLES):
                each.initializer.rewire([each.initializer.inputs[0], each.value()])
            return
        if meta_graph.object_graph_def.nodes:  # Its collections list only Keras 3's copies.
            _list_objects(graph, stored)
        else:
            _import_lists(graph, stored)
        if init_op := stored.is_saved_model and saved_models.init_op_name(meta_graph):
            graph.get_collection_ref(saved_models.MAIN_OP_KEY)[:] = [graph.as_operation(init_op)]
        for name in assets:
            graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, graph.get_tensor_by_name(name))


def _import_lists(graph: Graph, stored: StoredModel) -> None:
    listed = {k: x for k, x in stored.meta_graph.collection_def.items() if k not in _NOT_IMPORTED}
    with warnings.catch_warnings(action="ignore"):  # Calling the model needs none of them.
        for key, items in import_collections(graph, listed, "").items():
            graph.get_collection_ref(key).extend(items)
    if stored.checkpoint and not graph.get_collection(GraphKeys.GLOBAL_VARIABLES):
        nodes = graph.get_operations()
        variables = list(variables_by_key(stored).values()) or [
            each for each in nodes if each.type in VARIABLE_TYPES
        ]
        # Nothing says which were trainable. Those are that the graph's own optimizer updates.
        updated = {x.inputs[0].op for x in nodes if "Apply" in x.type and x.inputs}
        for node in variables:
            is_weight = stored_dtype(node.outputs[0]).is_floating and "moving_" not in node.name
            _add_variable(node, node in updated if updated else is_weight)


def _list_objects(graph: Graph, stored: StoredModel) -> None:
    nodes, objects = graph.operations, stored.meta_graph.object_graph_def.nodes
    edges = captured_edges(stored.meta_graph, stored.checkpoint)
    trainable = {
        storage_key(nodes[edge])
        for number, edge in edges.items()
        if number < len(objects) and objects[number].variable.trainable and edge in nodes
    }
    restored = dict.fromkeys(map(graph.as_operation, restored_nodes(stored.meta_graph).values()))
    variables = {storage_key(each): each for each in restored if each.type in VARIABLE_TYPES}
    for key, node in variables.items():
        original = nodes.get(key[-1], node)  # Of Keras 3's pairs, the one that functions read.
        _add_variable(original if storage_key(original) == key else node, key in trainable)
    for node in restored:
        if isinstance(node.spec, Making):
            graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, ImportedTable(export_table(node)))


def _add_variable(node: Operation, trainable: bool) -> None:
    """The initializer keeps the value, so `global_variables_initializer` loses no weights."""
    graph, storage = node.graph, node.outputs[0]
    with graph.device(node.device), graph.name_scope(f"{node.name}/loaded"):
        value = read_variable(storage)
        initializer = add_update(ASSIGN, storage, value, "Assign")
    saved = VariableDef(
        variable_name=storage.name,
        snapshot_name=value.name,
        initial_value_name=value.name,
        initializer_name=initializer.name,
        trainable=trainable,
    )
    keys = [GraphKeys.GLOBAL_VARIABLES] + [GraphKeys.TRAINABLE_VARIABLES] * trainable
    graph.add_to_collections(keys, Variable.from_proto(saved))
