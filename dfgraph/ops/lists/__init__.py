"""TensorLists, TensorArrays and optionals."""

from dfgraph.ops.lists.tensor_array import TensorArray

__all__ = ["TensorArray"]
