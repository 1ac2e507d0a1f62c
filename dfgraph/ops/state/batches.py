"""Changing other rows of a variable for each member of a batch."""

from __future__ import annotations

from dfgraph.core.operators import Operand
from dfgraph.ops import array
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor
from dfgraph.ops.state.scatter import scatter_nd_update


def batch_scatter_update(
    ref: Operand,
    indices: TensorLike,
    updates: TensorLike,
    use_locking: bool = True,
    name: str | None = None,
) -> Tensor:
    """Like `scatter_update` along the last axis of `indices`, for each place on the others."""
    indices = convert_to_tensor(indices)
    if indices.rank is None:
        raise ValueError("batch_scatter_update needs indices of known rank.")
    sizes = array.unstack(array.shape(indices, out_type=indices.dtype))
    places = array.meshgrid(*map(array.range, sizes), indexing="ij")
    coordinates = array.stack([*places[:-1], indices], -1)
    return scatter_nd_update(ref, coordinates, updates, use_locking, name)
