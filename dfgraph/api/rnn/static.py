"""Recurrent networks unrolled: a copy of the cell's ops for each step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn.cell import RNNCell, check_cell, size_along
from dfgraph.api.rnn.stepping import as_lengths, as_tensors, first_state, reversed_in_time, step
from dfgraph.core import nest
from dfgraph.core.default_graph import control_dependencies
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array
from dfgraph.ops.basic import identity
from dfgraph.variables.scopes import variable_scope


def _check_steps(inputs: object) -> None:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list with an item for each step, got {inputs!r}.")
    if not inputs:
        raise ValueError("inputs must not be empty.")


def static_rnn(
    cell: RNNCell,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: DTypeLike = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> tuple[list[Any], Any]:
    """Run a cell over a list of batches. Returns the list of outputs and the last state."""
    check_cell("cell", cell)
    _check_steps(inputs)
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)) as opened:
        inputs, lengths = as_tensors(inputs), as_lengths(sequence_length)
        state = first_state(cell, initial_state, size_along(nest.flatten(inputs)[0], 0), dtype)
        outputs = []
        for time, batch in enumerate(inputs):
            output, state = step(cell, batch, state, time, lengths)
            outputs.append(output)
            opened.reuse_variables()
    return outputs, state


def _reversed_steps(steps: Sequence[Any], lengths: Tensor | None) -> list[Any]:
    if lengths is None:
        return list(reversed(steps))
    series = zip(*map(nest.flatten, steps), strict=True)
    flipped = [
        array.unstack(reversed_in_time(array.stack(each), lengths, 0), len(steps))
        for each in series
    ]
    return [nest.pack_sequence_as(steps[0], leaves) for leaves in zip(*flipped, strict=True)]


def static_bidirectional_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: DTypeLike = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> tuple[list[Any], Any, Any]:
    """Run a cell each way. Returns their outputs side by side, and the last state of each."""
    _check_steps(inputs)
    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        lengths = as_lengths(sequence_length)
        with variable_scope("fw") as fw:
            forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, lengths, fw)
        with variable_scope("bw") as bw:
            flipped = _reversed_steps(inputs, lengths)
            backward, state_bw = static_rnn(cell_bw, flipped, initial_state_bw, dtype, lengths, bw)
    backward = _reversed_steps(backward, lengths)
    outputs = nest.map_structure(lambda *pair: array.concat(pair, 1), forward, backward)
    return outputs, state_fw, state_bw


def static_state_saving_rnn(
    cell: RNNCell,
    inputs: Sequence[Any],
    state_saver: Any,
    state_name: Any,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> tuple[list[Any], Any]:
    """Like `static_rnn`, with each part of the state from and to `state_saver` under its name."""
    names = nest.flatten(state_name)
    first = nest.pack_sequence_as(cell.state_size, map(state_saver.state, names))
    outputs, state = static_rnn(cell, inputs, first, None, sequence_length, scope)
    with control_dependencies(list(map(state_saver.save_state, names, nest.flatten(state)))):
        outputs[-1], state = nest.map_structure(identity, (outputs[-1], state))
    return outputs, state
