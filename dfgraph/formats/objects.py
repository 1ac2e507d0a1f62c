"""The object graph of a TensorFlow 2 SavedModel: which nodes hold the state of its objects."""

from __future__ import annotations

from collections.abc import Iterator

from dfgraph.core.attributes import Function
from dfgraph.core.edges import parse_edge
from dfgraph.core.function_defs import flatten
from dfgraph.core.library import Library
from dfgraph.formats.weights import keys_by_name, saved_values
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph_proto import MetaGraphDef, NodeDef
from dfgraph_proto.tensors import decode_tensor


def join_copies(meta_graph: MetaGraphDef) -> None:
    """Make each of Keras 3's copies of a variable one with its original.

    The saver knows only the copies, and the functions read only the originals.
    """
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    for node in nodes.values():
        match node.op, [nodes.get(edge) for edge in node.input]:
            case "AssignVariableOp", [
                NodeDef(op="VarHandleOp") as copy,
                NodeDef(op="ReadVariableOp", input=[name]),
            ] if name in nodes and nodes[name].op == "VarHandleOp":
                copy.attr["shared_name"].s = nodes[name].attr["shared_name"].s or name.encode()


def restored_nodes(meta_graph: MetaGraphDef) -> dict[str, str]:
    """Return, by key in the checkpoint, the variable or table that the saver's function sets."""
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    call = nodes.get(parse_edge(meta_graph.saver_def.restore_op_name)[0])
    if call is None or "f" not in call.attr:
        return {}
    flat = flatten(Library(meta_graph.graph_def), Function.from_proto(call.attr["f"].func))
    handles = {x.name: edge for x, edge in zip(flat.arguments, call.input, strict=False)}
    keys: dict[tuple[str, int], str] = {}
    constants, found = {node.name: node for node in flat.nodes if node.op == "Const"}, {}
    for node in flat.nodes:  # TensorFlow writes them in the order that they were made.
        match node.op, node.input[:]:
            case "RestoreV2", [_, names, *_] if names in constants:
                listed = decode_tensor(constants[names].attr["value"].tensor).astype(bytes).flat
                keys |= {(node.name, at): key.decode() for at, key in enumerate(listed)}
            case "Identity", [source, *_] if parse_edge(source) in keys:
                keys[node.name, 0] = keys[parse_edge(source)]
            case _, [handle, value, *_] if handle in handles and parse_edge(value) in keys:
                found[keys[parse_edge(value)]] = handles[handle]
    return found


def variable_nodes(meta_graph: MetaGraphDef, checkpoint: str | None) -> dict[str, str]:
    """Return a node for each variable of the objects, by the name of its weight.

    Of Keras 3's pairs, it is the original. A model with no object graph gives none.
    """
    if not (checkpoint and meta_graph.object_graph_def.nodes):
        return {}
    handles = {x.name: x for x in meta_graph.graph_def.node if x.op == "VarHandleOp"}
    restored, found = restored_nodes(meta_graph), {}
    for name, key in sorted(keys_by_name(CheckpointReader(checkpoint)).items()):
        if node := handles.get(restored.get(key, "")):
            original = node.attr["shared_name"].s.decode(errors="replace")
            found[name] = original if original in handles else node.name
    return found


def captured_edges(meta_graph: MetaGraphDef, checkpoint: str | None) -> dict[int, str]:
    """Return, by the number of an object, the tensor that a function which uses it is given."""
    edges = dict(_named_by_objects(meta_graph))
    if checkpoint:
        restored = restored_nodes(meta_graph)
        saved = saved_values(CheckpointReader(checkpoint))
        edges |= {number: restored[key] for number, key, _ in saved if key in restored}
    functions = meta_graph.object_graph_def.concrete_functions
    for node in meta_graph.graph_def.node:  # What is called already shows what it captures.
        if "f" in node.attr and (called := functions.get(node.attr["f"].func.name)):
            given = [edge for edge in node.input if not edge.startswith("^")]
            edges.update(zip(reversed(called.bound_inputs), reversed(given), strict=False))
    return edges


def _named_by_objects(meta_graph: MetaGraphDef) -> Iterator[tuple[int, str]]:
    """Yield the constants, the paths of assets, and the tables that have a shared name."""
    objects, graph_def = meta_graph.object_graph_def.nodes, meta_graph.graph_def
    library, nodes = Library(graph_def), graph_def.node
    # The init op puts the path of each asset in a variable.
    holders = {x.input[1]: x.input[0] for x in nodes if x.op == "AssignVariableOp" and x.input[1:]}
    reads = {x.input[0]: x.name for x in nodes if x.op == "ReadVariableOp" and x.input}
    shared = {x.attr["shared_name"].s: x.name for x in nodes if "shared_name" in x.attr}
    for number, each in enumerate(objects):
        if each.HasField("constant"):
            yield number, each.constant.operation
        elif each.HasField("asset"):
            path = meta_graph.asset_file_def[each.asset.asset_file_def_index].tensor_info.name
            if read := reads.get(holders.get(parse_edge(path)[0])):
                yield number, read
        for child in each.children:
            if child.local_name == "_create_resource":
                for name in objects[child.node_id].function.concrete_functions[:1]:
                    for node in library[name].node_def:
                        made = node.attr["shared_name"].s if "shared_name" in node.attr else b""
                        if made and made in shared:
                            yield number, shared[made]
