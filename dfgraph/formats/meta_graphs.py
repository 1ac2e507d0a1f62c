"""Meta graphs: a graph together with its collections and its saver."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dfgraph.core.building import convert_to_tensor
from dfgraph.core.collections import GraphKeys
from dfgraph.core.edges import parse_edge
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.importer import import_graph_def
from dfgraph.formats.collections import Rescoping, export_collections, import_collections
from dfgraph.formats.default_attrs import default_attributes
from dfgraph.formats.encodings import Encoding
from dfgraph.formats.graph_files import read_file
from dfgraph.formats.writing import write_message
from dfgraph.ops.files.failures import resolved
from dfgraph.variables.variable import Variable
from dfgraph_proto import GraphDef, MetaGraphDef, NodeDef, SaverDef
from dfgraph_proto.files import StrPath
from dfgraph_proto.limits import LimitError
from dfgraph_proto.nodes import all_nodes, copy_of, rename_leaders
from dfgraph_proto.paths import as_path

_UNBOUND = "$unbound_inputs_"  # Marks an input from outside the exported scope.


def export_meta_graph(
    filename: StrPath | None = None,
    meta_info_def: Any = None,
    graph_def: GraphDef | None = None,
    saver_def: SaverDef | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    unbound_inputs_col_name: str = "unbound_inputs",
) -> MetaGraphDef:
    """Return the meta graph of `graph` or the default graph, and write it if `filename` is given.

    With `export_scope`, only the nodes within it are exported, and their names lose it.
    """
    if save_debug_info:
        raise NotImplementedError("save_debug_info is not supported.")
    graph = graph or get_default_graph()
    rescoping = Rescoping.out_of(export_scope)
    meta_graph = MetaGraphDef(
        meta_info_def=meta_info_def or {}, saver_def=saver_def and rescoping.message(saver_def)
    )
    meta_graph.graph_def.CopyFrom(graph_def or graph.as_graph_def(add_shapes=True))
    nodes = meta_graph.graph_def.node
    dropped = _other_savers(nodes, saver_def) if clear_extraneous_savers else ()

    def is_exported(name: str) -> bool:
        return rescoping.covers(name) and not name.startswith(dropped)

    kept = [node for node in nodes if is_exported(node.name)]
    if len(kept) < len(nodes):
        del nodes[:]
        nodes.extend(kept)
    if export_scope:
        unbound = {edge: None for node in nodes for edge in _rescope(node, rescoping)}
        if unbound and unbound_inputs_col_name:
            listed = meta_graph.collection_def[unbound_inputs_col_name].bytes_list
            listed.value.extend(edge.encode() for edge in unbound)
    if clear_devices:
        _clear_devices(meta_graph.graph_def)
    if strip_default_attrs:
        _strip_default_attrs(meta_graph)
    keys = graph.get_all_collection_keys() if collection_list is None else collection_list
    keys = [key for key in keys if not (clear_extraneous_savers and key == GraphKeys.SAVERS)]
    for key, collection in export_collections(graph, keys, export_scope, is_exported).items():
        meta_graph.collection_def[key].CopyFrom(collection)
    if filename:
        write_message(meta_graph, filename, Encoding.TEXT if as_text else Encoding.BINARY)
    return meta_graph


def _other_savers(nodes: Iterable[NodeDef], saver_def: SaverDef | None) -> tuple[str, ...]:
    """Return the name scopes of all savers but one."""
    scopes = {node.name.rpartition("/")[0] for node in nodes if node.op in ("SaveV2", "SaveSlices")}
    own = saver_def.restore_op_name.rpartition("/")[0] if saver_def else ""
    return tuple(f"{scope}/" for scope in scopes - {own, ""})


def _rescope(node: NodeDef, rescoping: Rescoping) -> list[str]:
    """Take a node out of its scope, and return those of its inputs that stay behind."""
    node.name, unbound = rescoping.name(node.name), []
    for position, edge in enumerate(node.input):
        name = edge.removeprefix("^")
        renamed = rescoping.name(name) if rescoping.covers(name) else _UNBOUND + name
        node.input[position] = edge.removesuffix(name) + renamed
        if not rescoping.covers(name):
            unbound.append(node.input[position])
    rename_leaders(node, lambda name: rescoping.name(name) if rescoping.covers(name) else None)
    return unbound


def _clear_devices(graph_def: GraphDef) -> None:
    for node in all_nodes(graph_def):
        node.device = ""


def _strip_default_attrs(meta_graph: MetaGraphDef) -> None:
    meta_graph.meta_info_def.stripped_default_attrs = True
    for node in meta_graph.graph_def.node:
        for name, default in default_attributes(node.op).items():
            # Types stay, so that the file does not depend on which one an op defaults to.
            if not default.HasField("type") and node.attr.get(name) == default:
                del node.attr[name]


class UnreadableError(OSError, ValueError):
    """A file holds something else than it should. Programs catch that as an `OSError`."""


@contextmanager
def as_unreadable() -> Iterator[None]:
    """Raise `UnreadableError` where a block finds a file malformed."""
    try:
        yield
    except LimitError:
        raise
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def as_meta_graph(source: MetaGraphDef | StrPath) -> MetaGraphDef:
    """Return a message as it is, or the meta graph that a file holds."""
    if not isinstance(source, str | bytes | os.PathLike):
        return source
    path = as_path(resolved(source))
    if not path.is_file():
        raise FileNotFoundError(f"File {path} does not exist.")
    with as_unreadable():
        parsed = read_file(path)
    if len(parsed.meta_graphs) != 1:
        raise UnreadableError(f"{path} is not a MetaGraphDef: its form is {parsed.form}.")
    return parsed.meta_graphs[0]


def import_scoped_meta_graph(
    meta_graph: MetaGraphDef,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str = "unbound_inputs",
    wants_collection: Callable[[str], bool] | None = None,
) -> tuple[str, list[Variable]]:
    """Add nodes and collections to the default graph. Return their prefix and global variables."""
    graph, graph_def = get_default_graph(), meta_graph.graph_def
    stored, mapped = dict(meta_graph.collection_def), dict(input_map or {})
    unbound = stored.pop(unbound_inputs_col_name, None)
    if clear_devices or unbound:
        graph_def = copy_of(graph_def)
    if clear_devices:
        _clear_devices(graph_def)
    if unbound:
        mapped = _bind(graph_def, [edge.decode() for edge in unbound.bytes_list.value], mapped)
    with graph.name_scope(import_scope or graph.scope_state.prefix) as scope:
        import_graph_def(graph_def, mapped, name=scope)
    stored = {key: stored[key] for key in filter(wants_collection, stored)}
    collections = import_collections(graph, stored, scope)
    for key, items in collections.items():
        graph.get_collection_ref(key).extend(items)
    return scope, collections.get(GraphKeys.GLOBAL_VARIABLES, [])


def _bind(graph_def: GraphDef, unbound: list[str], input_map: dict[str, Any]) -> dict[str, Any]:
    """Give each unbound input a node, for the importer to replace. Return the new `input_map`."""
    mapped = {parse_edge(key): value for key, value in input_map.items()}
    if missing := [edge for edge in unbound if parse_edge(edge) not in mapped]:
        raise ValueError(f"Graph contains unbound inputs: {missing}. Give them in input_map.")
    renamed = {}
    for number, edge in enumerate(unbound):
        node = graph_def.node.add(name=f"unbound_inputs/{number}", op="NoOp")
        renamed[parse_edge(edge)] = f"^{node.name}"
        if not edge.startswith("^"):
            node.op, renamed[parse_edge(edge)] = "Placeholder", node.name
            dtype = convert_to_tensor(mapped[parse_edge(edge)]).dtype.base_dtype
            node.attr["dtype"].type = dtype.as_datatype_enum
    for node in graph_def.node:
        node.input[:] = [renamed.get(parse_edge(edge), edge) for edge in node.input]
    return {renamed.get(parse_edge(key), key): value for key, value in input_map.items()}
