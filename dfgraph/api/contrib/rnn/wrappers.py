"""Cells that add a highway or attention to another."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.contrib.rnn.cells import linear
from dfgraph.api.layers.arguments import known_size
from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn.cell import RNNCell, Step, check_cell
from dfgraph.core import nest
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.scopes import Reuse


class HighwayWrapper(RNNCell):
    """Mixes a cell's input into its output, by gates on the input."""

    def __init__(
        self, cell: RNNCell, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__()
        check_cell("cell", cell)
        self._cell, self._is_coupled, self._bias = (
            cell,
            couple_carry_transform_gates,
            carry_bias_init,
        )

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        return self._cell.zero_state(batch_size, dtype)

    def _mixed(self, x: Tensor, y: Tensor) -> Any:
        size = known_size(x.shape, 1, "HighwayWrapper")

        def gate(name: str, start: float) -> Tensor:
            w = tf.get_variable(f"{name}_w", [size, size], x.dtype)
            b = tf.get_variable(f"{name}_b", [size], x.dtype, tf.constant_initializer(start))
            return tf.sigmoid(nn.xw_plus_b(x, w, b))

        carry = gate("carry", self._bias)
        return x * carry + y * (1 - carry if self._is_coupled else gate("transform", -self._bias))

    def __call__(self, inputs: Any, state: Any, scope: Scope = None) -> Step:  # type: ignore[override]
        outputs, state = self._cell(inputs, state, scope=scope)
        return nest.map_structure(self._mixed, inputs, outputs), state


class AttentionCellWrapper(RNNCell):
    """Lets a cell attend to its last `attn_length` outputs."""

    def __init__(
        self,
        cell: RNNCell,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        check_cell("cell", cell)
        if attn_length <= 0:
            raise ValueError(f"attn_length must be positive, got {attn_length}.")
        if not state_is_tuple and nest.is_nested(cell.state_size):
            raise ValueError("A cell whose state is a tuple needs state_is_tuple=True.")
        self._cell, self._length, self._input_size = cell, attn_length, input_size
        self._size = attn_size or cell.output_size
        self._hidden_size = attn_vec_size or self._size
        self._sizes = cell.state_size, self._size, self._size * attn_length
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        return self._sizes if self._state_is_tuple else sum(self._sizes)

    @property
    def output_size(self) -> Any:
        return self._size

    def call(self, inputs: Tensor, state: Any) -> Step:
        inner, read, window = state if self._state_is_tuple else tf.split(state, self._sizes, 1)
        depth = self._input_size or known_size(inputs.shape, 1, self.name)
        output, inner = self._cell(linear([inputs, read], depth), inner)
        with tf.variable_scope("attention"):
            memory = tf.reshape(window, [-1, self._length, 1, self._size])
            keys = keys_of(memory, self._hidden_size, "attn_w")
            v = tf.get_variable("attn_v", [self._hidden_size], memory.dtype)
            read = attend(memory, keys, v, inner)
        with tf.variable_scope("attn_output_projection"):
            output = linear([output, read], self._size)
        state = inner, read, tf.concat([window[:, self._size :], output], 1)
        return output, state if self._state_is_tuple else tf.concat(state, 1)


def keys_of(memory: Tensor, size: int, name: str) -> Tensor:
    """Project a memory shaped [batch, time, 1, depth], by a kernel that has this name."""
    kernel = tf.get_variable(name, [1, 1, memory.shape[3], size], memory.dtype)
    return nn.conv2d(memory, kernel, [1, 1, 1, 1], "SAME")


def attend(memory: Tensor, keys: Tensor, v: Any, query: Any) -> Tensor:
    """Return the mean of a memory's steps, weighted by Bahdanau's scores with the vector `v`."""
    hidden = keys + linear(nest.flatten(query), int(keys.shape[3]))[:, None, None]
    weights = nn.softmax(tf.reduce_sum(v * tf.tanh(hidden), [2, 3]))
    return tf.reduce_sum(weights[..., None, None] * memory, [1, 2])
