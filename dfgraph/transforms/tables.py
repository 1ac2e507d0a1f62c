"""Lookup tables that fill themselves, so that a frozen graph needs no initializer or asset file."""

from __future__ import annotations

from collections.abc import Mapping

from dfgraph.core import dtypes
from dfgraph.transforms.editing import Editor, type_attr
from dfgraph_proto import GraphDef
from dfgraph_proto.tensors import Array

LOADERS = ("InitializeTable", "LookupTableImport")
"""What the types of the ops that fill a table begin with."""
STATIC_TABLES = ("HashTable", "HashTableV2", "AnonymousHashTable")


def embed_tables(graph_def: GraphDef, contents: Mapping[str, tuple[Array, Array]]) -> GraphDef:
    """Return the graph with the keys and values of each named table, loaded before every use."""
    graph = Editor(graph_def)
    nodes = graph.needed()
    filled = {}
    for name, (keys, values) in contents.items():
        table, attrs = (name, 0), graph.nodes[name].stored.attr
        key_type, value_type = (
            dtypes.from_enum(attrs[x].type) for x in ("key_dtype", "value_dtype")
        )
        inputs = [
            table,
            graph.add_constant(f"{name}/keys", keys, key_type),
            graph.add_constant(f"{name}/values", values, value_type),
        ]
        op = "LookupTableImport" if graph.dtype(table).is_ref else "LookupTableImportV2"
        types = {"Tin": type_attr(key_type), "Tout": type_attr(value_type)}
        load, _ = graph.add(f"{name}/load", op, inputs, (), types)
        filled[table] = graph.add_identity(f"{name}/filled", table, graph.dtype(table), [load])
    for node in nodes:
        if not node.op.startswith(LOADERS):
            node.inputs = [filled.get(edge, edge) for edge in node.inputs]
    return graph.to_graph_def()
