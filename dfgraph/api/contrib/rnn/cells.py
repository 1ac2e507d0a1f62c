"""The cells that never left contrib."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.contrib.layers.normalization import layer_norm
from dfgraph.api.layers.arguments import Activation, activation_of, known_size
from dfgraph.api.rnn import (
    GRUCell,
    LSTMCell,
    LSTMStateTuple,
    RNNCell,
)
from dfgraph.api.rnn.cell import Step
from dfgraph.api.rnn.cells import UnitsCell
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.scopes import Reuse


def linear(parts: Sequence[Any], size: int, bias: bool = True) -> Tensor:
    """Return a dense layer on matrices side by side, with its variables in the open scope."""
    x = tf.concat(list(parts), 1)
    kernel = tf.get_variable("kernel", [known_size(x.shape, 1, "linear"), size], x.dtype)
    y = tf.matmul(x, kernel)
    return y + tf.get_variable("bias", [size], x.dtype, tf.zeros_initializer()) if bias else y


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


class GRUBlockCellV2(GRUCell):
    """A `GRUCell` under the arguments of TensorFlow's fused one."""

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Reuse = None,
        name: str = "gru_cell",
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give exactly one of num_units and cell_size.")
        super().__init__(num_units or cell_size or 0, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    """The first fused GRU, whose variables have names of their own."""

    def build(self, input_shape: tf.TensorShape) -> None:
        units = self._num_units
        depth = known_size(input_shape, 1, self.name) + units
        self._gates = (
            self.add_weight("w_ru", [depth, 2 * units]),
            self.add_weight("b_ru", [2 * units], initializer="ones"),
        )
        self._candidate = (
            self.add_weight("w_c", [depth, units]),
            self.add_weight("b_c", [units], initializer="zeros"),
        )


class _MemoryCell(UnitsCell):
    """A cell whose state is a memory and its last output, which may be projected."""

    _num_proj: int | None = None

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self.output_size)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units


class NASCell(_MemoryCell):
    """The cell that the architecture search of Zoph and Le found."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Reuse = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, reuse=reuse, **kwargs)
        self._num_proj, self._use_bias = num_proj, use_bias

    def call(self, inputs: Tensor, state: Any) -> Step:
        (c, h), width = state, 8 * self._num_units
        recurrent = h @ self.add_weight("recurrent_kernel", [self.output_size, width])
        driven = inputs @ self.add_weight("kernel", [known_size(inputs.shape, 1, self.name), width])
        if self._use_bias:
            recurrent += self.add_weight("bias", [width], initializer="zeros")
        x, r = tf.split(driven, 8, 1), tf.split(recurrent, 8, 1)
        first = tf.tanh(tf.sigmoid(x[0] + r[0]) * nn.relu(x[1] + r[1]))
        second = tf.tanh(tf.sigmoid(x[2] + r[2]) + nn.relu(x[3] * r[3]))
        third = tf.tanh(tf.tanh(x[4] + r[4]) * tf.sigmoid(x[5] + r[5]))
        fourth = tf.sigmoid(tf.tanh(x[6] + r[6]) + tf.sigmoid(x[7] + r[7]))
        c = tf.tanh(first + c) * second
        h = tf.tanh(c * tf.tanh(third + fourth))
        if self._num_proj:
            h @= self.add_weight("projection_weights", [self._num_units, self._num_proj])
        return h, LSTMStateTuple(c, h)


class CoupledInputForgetGateLSTMCell(_MemoryCell):
    """An LSTM that takes in as much as it forgets."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = tf.tanh,
        reuse: Reuse = None,
        layer_norm: bool = False,
    ) -> None:
        if num_unit_shards > 1 or num_proj_shards > 1 or layer_norm or not state_is_tuple:
            raise NotImplementedError("This cell has no shards, layer_norm or joined state.")
        super().__init__(num_units, activation, reuse)
        self._use_peepholes, self._initializer = use_peepholes, initializer
        self._num_proj, self._proj_clip, self._forget_bias = num_proj, proj_clip, forget_bias

    def call(self, inputs: Tensor, state: Any) -> Step:
        def weight(name: str, *shape: int) -> Any:
            return self.add_weight(name, shape, initializer=self._initializer)

        def gate(logits: Any, name: str, memory: Tensor) -> Tensor:
            return tf.sigmoid(
                logits + weight(name, units) * memory if self._use_peepholes else logits
            )

        (c, h), units = state, self._num_units
        x = tf.concat([inputs, h], 1)
        logits = x @ weight("W_0", known_size(x.shape, 1, self.name), 3 * units)
        logits += self.add_weight("B", [3 * units], initializer="zeros")
        candidate, f, o = tf.split(logits, 3, 1)
        kept = gate(f + self._forget_bias, "W_F_diag", c)
        c = kept * c + (1 - kept) * self._activation(candidate)
        h = gate(o, "W_O_diag", c) * self._activation(c)
        if self._num_proj:
            h @= weight("W_P_0", units, self._num_proj)
            if self._proj_clip is not None:
                h = tf.clip_by_value(h, -self._proj_clip, self._proj_clip)
        return h, LSTMStateTuple(c, h)


class UGRNNCell(UnitsCell):
    """A plain cell with one gate, which chooses between the old state and the new."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Activation = tf.tanh,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(num_units, activation, reuse)
        self._initializer, self._forget_bias = initializer, forget_bias

    def build(self, input_shape: tf.TensorShape) -> None:
        self._weights = self._add_affine("", input_shape, 2, self._initializer, "zeros")

    def call(self, inputs: Tensor, state: Tensor) -> Step:
        gate, candidate = tf.split(
            nn.xw_plus_b(tf.concat([inputs, state], 1), *self._weights), 2, 1
        )
        kept = tf.sigmoid(gate + self._forget_bias)
        output = kept * state + (1 - kept) * self._activation(candidate)
        return output, output


class SRUCell(UnitsCell):
    """The simple recurrent unit of Lei et al., whose gates depend on the input alone."""

    def call(self, inputs: Tensor, state: Tensor) -> Step:
        units = self._num_units
        kernel = self.add_weight("kernel", [known_size(inputs.shape, 1, self.name), 4 * units])
        candidate, gates, passed = tf.split(inputs @ kernel, [units, 2 * units, units], 1)
        gates += self.add_weight("bias", [2 * units], initializer="zeros")
        kept, shown = tf.split(tf.sigmoid(gates), 2, 1)
        c = kept * state + (1 - kept) * candidate
        return shown * self._activation(c) + (1 - shown) * passed, c


class IndRNNCell(UnitsCell):
    """A plain cell in which each unit remembers only its own output."""

    def call(self, inputs: Tensor, state: Tensor) -> Step:
        units, depth = self._num_units, known_size(inputs.shape, 1, self.name)
        w = self.add_weight("kernel_w", [depth, units])
        u = self.add_weight(
            "kernel_u", [1, units], initializer=tf.random_uniform_initializer(-1, 1)
        )
        bias = self.add_weight("bias", [units], initializer="zeros")
        output = self._activation(inputs @ w + state * u + bias)
        return output, output


class ConvLSTMCell(RNNCell):
    """An LSTM over images or other grids, whose products are convolutions."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: None = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims != len(input_shape) - 1:
            raise ValueError(
                f"input_shape needs {conv_ndims} sizes and the channels: {input_shape}."
            )
        *self._grid, self._input_channels = input_shape
        self._channels, self._kernel_shape = output_channels, kernel_shape
        self._use_bias, self._skips, self._forget_bias = use_bias, skip_connection, forget_bias

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(*[tf.TensorShape([*self._grid, self._channels])] * 2)

    @property
    def output_size(self) -> tf.TensorShape:
        return tf.TensorShape([*self._grid, self._channels + self._skips * self._input_channels])

    def call(self, inputs: Tensor, state: Any) -> Step:
        (c, h), width = state, 4 * self._channels
        x = tf.concat([inputs, h], -1)
        kernel = self.add_weight("kernel", [*self._kernel_shape, x.shape[-1], width])
        logits = nn.convolution(x, kernel, "SAME")
        if self._use_bias:
            logits += self.add_weight("biases", [width], initializer="zeros")
        i, candidate, f, o = tf.split(logits, 4, -1)
        c = tf.sigmoid(f + self._forget_bias) * c + tf.sigmoid(i) * tf.tanh(candidate)
        h = tf.tanh(c) * tf.sigmoid(o)
        return tf.concat([h, inputs], -1) if self._skips else h, LSTMStateTuple(c, h)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
