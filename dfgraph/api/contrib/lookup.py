"""`tf.contrib.lookup`: the tables of `tf.lookup`, and their older names."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api.lookup import *  # noqa: F403
from dfgraph.api.lookup import DenseHashTable as MutableDenseHashTable
from dfgraph.api.lookup import __all__ as _shared
from dfgraph.api.lookup import index_table_from_file as string_to_index_table_from_file
from dfgraph.api.lookup import index_table_from_tensor as string_to_index_table_from_tensor
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "MutableDenseHashTable",
    "index_to_string",
    "string_to_index",
    "string_to_index_table_from_file",
    "string_to_index_table_from_tensor",
]
__all__ += _shared


def string_to_index(
    tensor: TensorLike, mapping: TensorLike, default_value: int = -1, name: str | None = None
) -> Tensor:
    """Return the position of each word in `mapping`, through a new table."""
    table = tf.lookup.index_table_from_tensor(mapping, default_value=default_value, name=name)
    positions: Tensor = table.lookup(tensor)
    return positions


def index_to_string(
    tensor: TensorLike, mapping: TensorLike, default_value: str = "UNK", name: str | None = None
) -> Tensor:
    """Return the word of `mapping` at each position, through a new table."""
    table = tf.lookup.index_to_string_table_from_tensor(mapping, default_value, name)
    words: Tensor = table.lookup(tensor)
    return words
