"""`tf.graph_util`: preparing a GraphDef for inference."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dfgraph.core import dtypes
from dfgraph.core.edges import parse_edge
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Operation
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.runtime.session import Session
from dfgraph.transforms import freeze, prune, remove_training_nodes
from dfgraph.transforms.capturing import variable_values
from dfgraph_proto import GraphDef, NodeDef

__all__ = [
    "convert_variables_to_constants",
    "extract_sub_graph",
    "import_graph_def",
    "must_run_on_cpu",
    "remove_training_nodes",
    "tensor_shape_from_node_def_name",
]

_TYPE_ATTRS = {"Const": "dtype", "Cast": "SrcT", "DynamicStitch": "T", "ParallelDynamicStitch": "T"}
_HOLD_VARIABLES = (
    *("Assign", "AssignAdd", "AssignSub", "IsVariableInitialized", "Queue", "TruncatedNormal"),
    *("ScatterAdd", "ScatterSub", "ScatterUpdate", "Variable", "VariableV2"),
)


def extract_sub_graph(graph_def: GraphDef, dest_nodes: Iterable[str]) -> GraphDef:
    """Return the part of a graph that `dest_nodes` depend on."""
    if not isinstance(graph_def, GraphDef):
        raise TypeError(f"graph_def must be a GraphDef, got {type(graph_def).__name__}.")
    try:
        return prune(graph_def, dest_nodes)
    except ValueError as error:
        raise AssertionError(error) from None  # Programs catch TensorFlow's choice of class.


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: GraphDef,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> GraphDef:
    """Return what the outputs need of a graph, with its variables fixed at the session's values."""
    needed = extract_sub_graph(input_graph_def, output_node_names)
    names = [node.name for node in needed.node if node.op in VARIABLE_TYPES]
    if variable_names_whitelist is not None:
        names = [name for name in names if name in variable_names_whitelist]
    names = [name for name in names if name not in (variable_names_blacklist or ())]
    return freeze(needed, variable_values(sess, names))


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """Return the static shape of the tensor that an input of a NodeDef names."""
    return graph.get_tensor_by_name("{}:{}".format(*parse_edge(input_name))).shape


def must_run_on_cpu(node: NodeDef | Operation, pin_variables_on_cpu: bool = False) -> bool:
    """Return whether TensorFlow would keep a node off its GPUs."""
    node = node.node_def if isinstance(node, Operation) else node
    if node.op in _TYPE_ATTRS:
        dtype = dtypes.from_enum(node.attr[_TYPE_ATTRS[node.op]].type)
        return dtype is dtypes.int32 or (node.op == "Const" and dtype is dtypes.string)
    return pin_variables_on_cpu and node.op in _HOLD_VARIABLES
