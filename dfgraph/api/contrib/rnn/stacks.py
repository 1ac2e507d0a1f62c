"""Stacks of bidirectional layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn import (
    RNNCell,
    bidirectional_dynamic_rnn,
    static_bidirectional_rnn,
)
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike

Stacked = tuple[Any, tuple[Any, ...], tuple[Any, ...]]
"""The last layer's outputs, and every layer's last state in each direction."""


def _by_layer(
    cells_fw: Sequence[RNNCell], cells_bw: Sequence[RNNCell], states_fw: Any, states_bw: Any
) -> list[tuple[Any, ...]]:
    nothing = [None] * len(cells_fw)
    columns = cells_fw, cells_bw, states_fw or nothing, states_bw or nothing
    if {len(column) for column in columns} != {len(cells_fw) or None}:
        raise ValueError("Give a forward and a backward cell, and any state, for every layer.")
    return list(zip(*columns, strict=True))


def stack_bidirectional_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: Sequence[Tensor],
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: DTypeLike = None,
    sequence_length: TensorLike = None,
    scope: Scope = None,
) -> Stacked:
    """Run layers of `static_bidirectional_rnn`, each on both outputs of the one below."""
    states = []
    layers = _by_layer(cells_fw, cells_bw, initial_states_fw, initial_states_bw)
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for number, (forward, backward, start_fw, start_bw) in enumerate(layers):
            with tf.variable_scope(f"cell_{number}") as own:
                inputs, *ends = static_bidirectional_rnn(
                    forward, backward, inputs, start_fw, start_bw, dtype, sequence_length, own
                )
            states.append(ends)
    states_fw, states_bw = zip(*states, strict=True)
    return inputs, states_fw, states_bw


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[RNNCell],
    cells_bw: Sequence[RNNCell],
    inputs: TensorLike,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: DTypeLike = None,
    sequence_length: TensorLike = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Scope = None,
    swap_memory: bool = False,
) -> Stacked:
    """Run layers of `bidirectional_dynamic_rnn`, each on both outputs of the one below."""
    states = []
    layers = _by_layer(cells_fw, cells_bw, initial_states_fw, initial_states_bw)
    options = dtype, parallel_iterations, swap_memory, time_major
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for number, (forward, backward, start_fw, start_bw) in enumerate(layers):
            with tf.variable_scope(f"cell_{number}"):
                outputs, ends = bidirectional_dynamic_rnn(
                    forward, backward, inputs, sequence_length, start_fw, start_bw, *options
                )
                inputs = tf.concat(outputs, 2)
            states.append(ends)
    states_fw, states_bw = zip(*states, strict=True)
    return inputs, states_fw, states_bw
