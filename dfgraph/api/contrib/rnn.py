"""`tf.contrib.rnn`: the cells and runners of `tf.nn`, and a few that never left contrib."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api import rnn as core_rnn_cell
from dfgraph.api.contrib.layers.normalization import layer_norm
from dfgraph.api.layers.arguments import Activation, activation_of, known_size
from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn import (
    BasicLSTMCell,
    BasicRNNCell,
    DeviceWrapper,
    DropoutWrapper,
    EmbeddingWrapper,
    GRUCell,
    InputProjectionWrapper,
    LSTMCell,
    LSTMStateTuple,
    MultiRNNCell,
    OutputProjectionWrapper,
    ResidualWrapper,
    RNNCell,
    bidirectional_dynamic_rnn,
    static_bidirectional_rnn,
    static_rnn,
)
from dfgraph.api.rnn.cell import Step
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.scopes import Reuse

__all__ = [
    "BasicLSTMCell",
    "BasicRNNCell",
    "DeviceWrapper",
    "DropoutWrapper",
    "EmbeddingWrapper",
    "GRUCell",
    "InputProjectionWrapper",
    "LSTMBlockCell",
    "LSTMCell",
    "LSTMStateTuple",
    "LayerNormBasicLSTMCell",
    "MultiRNNCell",
    "OutputProjectionWrapper",
    "RNNCell",
    "ResidualWrapper",
    "core_rnn_cell",
    "stack_bidirectional_dynamic_rnn",
    "stack_bidirectional_rnn",
    "static_bidirectional_rnn",
    "static_rnn",
]

Stacked = tuple[Any, tuple[Any, ...], tuple[Any, ...]]
"""The last layer's outputs, and every layer's last state in each direction."""


class LSTMBlockCell(LSTMCell):
    """An `LSTMCell` under the arguments of TensorFlow's fused one, whose checkpoints it reads."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: DTypeLike = None,
        reuse: Reuse = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(
            num_units,
            use_peephole,
            cell_clip,
            forget_bias=forget_bias,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )


class LayerNormBasicLSTMCell(RNNCell):
    """An LSTM that normalizes each gate and its memory, and may drop out what it adds to it."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Activation = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: TensorLike = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._forget_bias = forget_bias
        self._activation = activation_of(activation, "tanh")
        self._normalizes = layer_norm
        self._norm_starts = {"gamma": norm_gain, "beta": norm_shift}
        self._keep_prob = dropout_keep_prob
        self._seed = dropout_prob_seed

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    def _normalized(self, x: Tensor, scope: str) -> Tensor:
        if not self._normalizes:
            return x
        for name, start in self._norm_starts.items():
            fill = tf.constant_initializer(start)
            tf.get_variable(f"{scope}/{name}", [self._num_units], x.dtype, fill)
        return layer_norm(x, reuse=True, scope=scope)

    def call(self, inputs: Tensor, state: Any) -> Step:
        c, h = state
        x, width = tf.concat([inputs, h], 1), 4 * self._num_units
        kernel = tf.get_variable("kernel", [known_size(x.shape, 1, self.name), width], x.dtype)
        logits = tf.matmul(x, kernel)
        if not self._normalizes:
            logits = nn.bias_add(logits, tf.get_variable("bias", [width], x.dtype))
        scopes = "input", "transform", "forget", "output"
        i, candidate, f, o = map(self._normalized, tf.split(logits, 4, 1), scopes)
        candidate = self._activation(candidate)
        if tf.is_tensor(self._keep_prob) or self._keep_prob < 1:
            candidate = nn.dropout(candidate, self._keep_prob, seed=self._seed)
        c = c * tf.sigmoid(f + self._forget_bias) + tf.sigmoid(i) * candidate
        c = self._normalized(c, "state")
        h = self._activation(c) * tf.sigmoid(o)
        return h, LSTMStateTuple(c, h)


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
