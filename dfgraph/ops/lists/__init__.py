"""TensorLists, TensorArrays and optionals."""

from dfgraph.ops.lists import list_items, list_tensors, optionals  # noqa: F401
from dfgraph.ops.lists.tensor_array import TensorArray

__all__ = ["TensorArray"]
