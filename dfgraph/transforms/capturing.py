"""Reading a session's variables and tables, to make a graph that needs neither."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from dfgraph.core import errors
from dfgraph.core.building import apply_op
from dfgraph.core.importer import import_graph_def
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.ops.lookup.kernels import Making
from dfgraph.ops.state.storage import read_variable
from dfgraph.runtime.node_errors import cause_of
from dfgraph.runtime.session import Session
from dfgraph.transforms.editing import Editor
from dfgraph.transforms.freezing import freeze
from dfgraph.transforms.half_frozen import finish_freezing
from dfgraph.transforms.sizes import check_size
from dfgraph.transforms.tables import LOADERS, embed_tables
from dfgraph_proto import GraphDef, NodeDef
from dfgraph_proto.tensors import Array


def variable_values(session: Session, names: Iterable[str]) -> dict[str, Array]:
    """Return the values of the variable nodes with these names."""
    reads = {name: value_of(session.graph.get_operation_by_name(name).outputs[0]) for name in names}
    values = session.run(reads) if reads else {}
    return {name: np.asarray(values[name], read.dtype.numpy) for name, read in reads.items()}


def value_of(storage: Tensor) -> Tensor:
    """Return a read of a variable: if possible one that the graph has, as it may be finalized."""
    if storage.dtype.is_ref:
        return storage
    for consumer in storage.consumers():
        if consumer.type == "ReadVariableOp" and not consumer.control_inputs:
            return consumer.outputs[0]
    return read_variable(storage)


def variable_names(graph_def: GraphDef) -> list[str]:
    return [node.name for node in graph_def.node if node.op in VARIABLE_TYPES]


def needed_values(graph_def: GraphDef, session: Session) -> dict[str, Array]:
    """Return the value of every variable in a part of the session's graph."""
    try:
        return variable_values(session, variable_names(graph_def))
    except errors.FailedPreconditionError as error:
        raise ValueError(
            f"Cannot export a variable without a value: {cause_of(error)}. "
            "Give a checkpoint or a SavedModel that has it."
        ) from None


def freeze_variables(graph_def: GraphDef, session: Session, fits_protobuf: bool = True) -> GraphDef:
    """Return a part of the session's graph with every variable fixed at its current value.

    With `fits_protobuf`, values that no GraphDef could hold are refused.
    """
    for function in graph_def.library.function:
        if own := [node.name for node in function.node_def if node.op in VARIABLE_TYPES]:
            raise ValueError(
                f"Cannot freeze the variable {own[0]!r}: it is made within the function "
                f"{function.signature.name!r}. Pass it to the function instead."
            )
    values = needed_values(graph_def, session)
    if fits_protobuf:
        check_size(graph_def, {name: value.nbytes for name, value in values.items()})
    return freeze(graph_def, values) if values else finish_freezing(graph_def)


def freeze_tables(
    graph_def: GraphDef, session: Session, names: Iterable[str] | None = None
) -> GraphDef:
    """Return a part of the session's graph with the current contents of its lookup tables."""
    names = empty_tables(graph_def) if names is None else names
    nodes = {node.name: node for node in graph_def.node}
    contents = {name: table_contents(session, nodes[name]) for name in names}
    return embed_tables(graph_def, contents) if contents else graph_def


def empty_tables(graph_def: GraphDef) -> list[str]:
    """Return the names of the tables that the graph does not fill in the runs that read them."""
    nodes = Editor(graph_def).needed()
    # Only a NoOp waits for the loaders that are initializers.
    awaited = {name for node in nodes if node.op != "NoOp" for name in node.controls}
    loaded = {x.inputs[0][0] for x in nodes if x.op.startswith(LOADERS) and x.name in awaited}
    return [x.name for x in nodes if isinstance(x.spec, Making) and x.name not in loaded]


def table_contents(session: Session, node: NodeDef) -> tuple[Array, Array]:
    """Return the keys and the values of a table."""
    name = node.name
    if name not in session.graph.operations:  # It was in a function. Its shared name finds it.
        with session.graph.as_default():
            alone = NodeDef(name=name, op=node.op, attr=node.attr)
            import_graph_def(GraphDef(node=[alone]), name="")
    table = session.graph.get_operation_by_name(name)
    exported = export_table(table).outputs
    try:
        try:
            keys, values = session.run(exported)
        except errors.FailedPreconditionError:  # A bare GraphDef does not list its initializers.
            users = table.outputs[0].consumers()
            session.run([each for each in users if each.type.startswith(LOADERS)][:1])
            keys, values = session.run(exported)
    except errors.OpError as error:
        raise ValueError(
            f"Cannot freeze the table {name!r}: {cause_of(error)}. "
            "Give a model with its initializer, and pass --allow-files if that reads a file."
        ) from None
    return keys, values


def export_table(table: Operation) -> Operation:
    """Add a node that gives the keys and the values of a table."""
    (handle,) = table.outputs
    op = "LookupTableExport" if handle.dtype.is_ref else "LookupTableExportV2"
    attrs = table.spec.attrs
    with table.graph.as_default():
        return apply_op(op, handle, Tkeys=attrs["key_dtype"], Tvalues=attrs["value_dtype"])
