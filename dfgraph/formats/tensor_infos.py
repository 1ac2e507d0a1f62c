"""Tensors to and from the messages that signatures list."""

from __future__ import annotations

from typing import Any

from dfgraph.core.composites import SparseTensor
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.shapes import as_dims
from dfgraph_proto import TensorInfo
from dfgraph_proto.tensors import encode_shape


def build_tensor_info(tensor: Any) -> TensorInfo:
    """Return the name, type and shape of a tensor, a sparse tensor or a variable."""
    info = TensorInfo(
        dtype=tensor.dtype.as_datatype_enum, tensor_shape=encode_shape(as_dims(tensor.shape))
    )
    if isinstance(tensor, SparseTensor):
        info.coo_sparse.indices_tensor_name = tensor.indices.name
        info.coo_sparse.values_tensor_name = tensor.values.name
        info.coo_sparse.dense_shape_tensor_name = tensor.dense_shape.name
    else:
        info.name = tensor.as_graph_element().name if hasattr(tensor, "handle") else tensor.name
    return info


def get_tensor_from_tensor_info(
    tensor_info: TensorInfo, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    """Return the tensor or sparse tensor that a message names; for others, a tuple of tensors."""
    graph = graph or get_default_graph()
    prefix = f"{import_scope.removesuffix('/')}/" if import_scope else ""
    match tensor_info.WhichOneof("encoding"):
        case "name":
            return graph.as_graph_element(prefix + tensor_info.name)
        case "coo_sparse":
            parts = tensor_info.coo_sparse
            names = (
                parts.indices_tensor_name,
                parts.values_tensor_name,
                parts.dense_shape_tensor_name,
            )
            return SparseTensor(*[graph.get_tensor_by_name(prefix + name) for name in names])
        case "composite_tensor":
            parts = tensor_info.composite_tensor.components
            return tuple(get_tensor_from_tensor_info(each, graph, import_scope) for each in parts)
    raise ValueError("The TensorInfo names no tensor.")
