"""What the ways of running a cell over time share."""

from __future__ import annotations

from typing import Any

from dfgraph.api.rnn.cell import RNNCell, Step
from dfgraph.core import dims, nest
from dfgraph.core.building import apply, convert_to_tensor
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math
from dfgraph.ops.lists.tensor_array import TensorArray


def as_tensors(values: Any) -> Any:
    """Convert the leaves of a structure, except tensor arrays."""
    return nest.map_structure(
        lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), values
    )


def swap_batch_and_time(x: Tensor) -> Tensor:
    if x.rank is not None:
        return array.transpose(x, [1, 0, *range(2, x.rank)])
    return array.transpose(x, array.concat([[1, 0], array.range(2, array.rank(x))], 0))


def first_state(cell: RNNCell, given: Any, batch_size: TensorLike, dtype: DTypeLike) -> Any:
    if given is not None:
        return as_tensors(given)
    if dtype is None:
        raise ValueError("Without an initial_state, dtype must be given.")
    return cell.zero_state(batch_size, dtype)


def as_lengths(sequence_length: TensorLike) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths = math.to_int32(convert_to_tensor(sequence_length, name="sequence_length"))
    lengths.set_shape(dims.with_rank(lengths.dims, 1, "sequence_length"))
    return lengths


def hold(finished: Tensor, old: Any, new: Any) -> Any:
    """Return `new`, but `old` for the examples that are finished."""

    def choose(before: Any, after: Any) -> Any:
        if isinstance(after, TensorArray) or after.rank == 0:  # Not kept by example.
            return after
        chosen = array.where(finished, before, after)
        chosen.set_shape(after.dims)
        return chosen

    return nest.pack_sequence_as(new, map(choose, nest.flatten(old), nest.flatten(new)))


def step(cell: RNNCell, inputs: Any, state: Any, time: TensorLike, lengths: Tensor | None) -> Step:
    """Call a cell. Past its length, an example outputs zeros and keeps its state."""
    output, new_state = cell(inputs, state)
    if lengths is None:
        return output, new_state
    finished = lengths <= time
    zeros = nest.map_structure(array.zeros_like, output)
    return hold(finished, zeros, output), hold(finished, state, new_state)


def reversed_in_time(x: Tensor, lengths: Tensor | None, time_axis: int) -> Tensor:
    """Reverse each sequence within its length. Time and batch are the first two axes."""
    if lengths is None:
        return array.reverse(x, [time_axis])
    return apply("ReverseSequence", x, lengths, seq_dim=time_axis, batch_dim=1 - time_axis)
