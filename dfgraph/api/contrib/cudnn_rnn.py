"""`tf.contrib.cudnn_rnn`: cuDNN's layers, made of plain ops so that they train on any device.

As in TensorFlow, a layer has one variable, `opaque_kernel`. A checkpoint also holds its parts under
the names that the compatible cells use.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import Any, ClassVar, NamedTuple

import dfgraph as tf
from dfgraph.api import nn, rnn
from dfgraph.api.contrib.rnn.cells import LSTMBlockCell, linear
from dfgraph.api.layers.arguments import known_size
from dfgraph.api.layers.base import Layer
from dfgraph.api.rnn.cell import Step, size_along
from dfgraph.api.rnn.stepping import as_lengths, reversed_in_time, swap_batch_and_time
from dfgraph.core.building import apply
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.formats.saveables import SaveSpec
from dfgraph.variables.scopes import Reuse

__all__ = [
    "CudnnCompatibleGRUCell",
    "CudnnCompatibleLSTMCell",
    "CudnnGRU",
    "CudnnLSTM",
    "CudnnRNNRelu",
    "CudnnRNNTanh",
]

CUDNN_RNN_UNIDIRECTION, CUDNN_RNN_BIDIRECTION = "unidirectional", "bidirectional"


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    """The cell that restores one layer of a `CudnnLSTM`."""

    def __init__(self, num_units: int, reuse: Reuse = None) -> None:
        super().__init__(num_units, 0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(rnn.GRUCell):
    """The cell that restores one layer of a `CudnnGRU`. It resets after the product."""

    def __init__(self, num_units: int, reuse: Reuse = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, reuse=reuse, kernel_initializer=kernel_initializer)

    def build(self, input_shape: tf.TensorShape) -> None:
        self._gates = self._add_affine("gates/", input_shape, 2, self._kernel_initializer, "ones")

    def call(self, inputs: Tensor, state: Any) -> Step:
        def projected(x: Tensor, name: str) -> Tensor:
            with tf.variable_scope(f"candidate/{name}", initializer=self._kernel_initializer):
                return linear([x], self._num_units)

        gates = nn.xw_plus_b(tf.concat([inputs, state], 1), *self._gates)
        reset, keep = tf.split(tf.sigmoid(gates), 2, 1)
        driven = projected(inputs, "input_projection")
        candidate = tf.tanh(driven + reset * projected(state, "hidden_projection"))
        output = keep * state + (1 - keep) * candidate
        return output, output


class _Weights(NamedTuple):
    """Those of one layer in one direction: for the input and for the state, a list by gate."""

    w: list[Any]
    r: list[Any]
    w_bias: list[Any]
    r_bias: list[Any]

    def joined(self, gates: Sequence[int], prefix: str = "") -> dict[str, Tensor]:
        """Return some gates as a cell's one kernel and one bias."""
        rows = [tf.concat([self.w[at], self.r[at]], 1) for at in gates]
        biases = [self.w_bias[at] + self.r_bias[at] for at in gates]
        kernel = tf.transpose(tf.concat(rows, 0))
        return {f"{prefix}kernel": kernel, f"{prefix}bias": tf.concat(biases, 0)}

    @classmethod
    def parted(cls, kernel: Tensor, bias: Tensor, gates: Sequence[int], units: int) -> _Weights:
        """Undo `joined`. The input and the state each get half of the bias."""
        rows, halves = (tf.split(x, len(gates)) for x in (tf.transpose(kernel), bias / 2))
        order = [gates.index(gate) for gate in sorted(gates)]
        w, r = [rows[at][:, :-units] for at in order], [rows[at][:, -units:] for at in order]
        return cls(w, r, [halves[at] for at in order], [halves[at] for at in order])


class _Recurrence(rnn.RNNCell):
    """A step whose input has been multiplied already, for all steps at once."""

    def __init__(self, layer: _CudnnRNN, weights: _Weights) -> None:
        super().__init__()
        self._step = layer._step
        self._kernel, self._bias = tf.concat(weights.r, 0), tf.concat(weights.r_bias, 0)
        self.output_size = layer.num_units  # type: ignore[misc]
        self.state_size = (layer.num_units,) * layer._state_count  # type: ignore[misc]

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:  # type: ignore[override]
        recurrent = tf.matmul(state[0], self._kernel, transpose_b=True) + self._bias
        state = self._step(inputs, recurrent, *state)
        return state[0], state


class _CudnnRNN(Layer):
    """Layers over sequences shaped [time, batch, depth], with dropout between them."""

    rnn_mode: ClassVar[str]
    _cell_name = "basic_rnn_cell"
    _cell_gates: tuple[int, ...] = (0,)
    """cuDNN's gates, in the order that the compatible cell has them."""
    _state_count = 1

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = "linear_input",
        direction: str = CUDNN_RNN_UNIDIRECTION,
        dropout: TensorLike = 0.0,
        seed: int | None = None,
        dtype: DTypeLike = tf.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        if direction not in (CUDNN_RNN_UNIDIRECTION, CUDNN_RNN_BIDIRECTION):
            raise ValueError(f"direction must be unidirectional or bidirectional: {direction!r}.")
        if input_mode != "linear_input":
            raise NotImplementedError(f"input_mode must be 'linear_input', got {input_mode!r}.")
        self.num_layers, self.num_units = num_layers, num_units
        self.input_mode, self.direction = input_mode, direction
        self.num_dirs = 2 if direction == CUDNN_RNN_BIDIRECTION else 1
        self._dropout, self._seed = dropout, seed
        self._kernel_initializer = kernel_initializer or tf.glorot_uniform_initializer(seed)
        self._bias_initializer = bias_initializer or tf.zeros_initializer()

    @property
    def canonical_weight_shapes(self) -> list[tuple[int, int]]:
        units, gates = self.num_units, len(self._cell_gates)
        depths = [self.input_size, *[units * self.num_dirs] * (self.num_layers - 1)]
        cells = ([(units, depth)] * gates + [(units, units)] * gates for depth in depths)
        return [shape for cell in cells for shape in cell * self.num_dirs]

    @property
    def canonical_bias_shapes(self) -> list[list[int]]:
        return [[self.num_units]] * len(self.canonical_weight_shapes)

    def state_shape(self, batch_size: Any) -> tuple[list[Any], ...]:
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * self._state_count

    def build(self, input_shape: ShapeLike) -> None:
        if self.built:
            return
        self.input_size = known_size(tf.TensorShape(input_shape).with_rank(3), 2, self.name)
        matrices, biases = self.canonical_weight_shapes, self.canonical_bias_shapes
        self._shapes: list[Any] = [*matrices, *biases]

        def start(*_: Any, **__: Any) -> Tensor:
            parts = [self._kernel_initializer(shape, dtype=self.dtype) for shape in matrices]
            parts += [self._bias_initializer(shape, dtype=self.dtype) for shape in biases]
            return tf.concat([tf.reshape(each, [-1]) for each in parts], 0)

        self.kernel = self.add_weight("opaque_kernel", [sum(map(prod, self._shapes))], None, start)
        self.built, name = True, f"{self.kernel.op.name}_saveable"
        saved = tf.get_collection_ref(tf.GraphKeys.SAVEABLE_OBJECTS)
        if all(each.name != name for each in saved):
            with tf.init_scope():
                saved.append(_CanonicalWeights(self, name))
        self.saveable = next(each for each in saved if each.name == name)

    def _all_weights(self) -> list[_Weights]:
        pieces = tf.split(self.kernel, list(map(prod, self._shapes)))
        parts, gates = list(map(tf.reshape, pieces, self._shapes)), len(self._cell_gates)
        matrices, biases = iter(parts[: len(parts) // 2]), iter(parts[len(parts) // 2 :])
        return [
            _Weights(*(list(islice(x, gates)) for x in (matrices, matrices, biases, biases)))
            for _ in range(self.num_layers * self.num_dirs)
        ]

    def call(
        self,
        inputs: Tensor,
        initial_state: tuple[Any, ...] | None = None,
        sequence_lengths: TensorLike = None,
        time_major: bool = True,
        training: bool = True,
    ) -> Step:
        """Return the outputs, and a tuple of the last `h` and, for an LSTM, `c`."""
        if not isinstance(initial_state, tuple | None):
            raise TypeError(f"initial_state must be a tuple, got {initial_state!r}.")
        x = inputs if time_major else swap_batch_and_time(inputs)
        lengths, shapes = as_lengths(sequence_lengths), self.state_shape(size_along(x, 1))
        # A batch-major state is reshaped, since TensorFlow gives it to cuDNN without transposing.
        starts = [tf.zeros(shape, x.dtype) for shape in shapes]
        starts = list(map(tf.reshape, initial_state or starts, shapes))
        ends, outputs = [], []
        for at, weights in enumerate(self._all_weights()):
            is_backward = at % self.num_dirs
            if at and not is_backward and training and self._drops():
                x = nn.dropout(x, rate=self._dropout, seed=self._seed)
            driven = tf.tensordot(x, tf.concat(weights.w, 0), [[2], [1]])
            driven += tf.concat(weights.w_bias, 0)
            driven = reversed_in_time(driven, lengths, 0) if is_backward else driven
            cell, start = _Recurrence(self, weights), tuple(each[at] for each in starts)
            y, end = rnn.dynamic_rnn(cell, driven, lengths, start, time_major=True)
            ends.append(end)
            outputs.append(reversed_in_time(y, lengths, 0) if is_backward else y)
            if len(outputs) == self.num_dirs:
                x, outputs = tf.concat(outputs, 2), []
        state = tuple(map(tf.stack, zip(*ends, strict=True)))
        if time_major:
            return x, state
        shape = [-1, len(ends), self.num_units]
        return swap_batch_and_time(x), tuple(tf.reshape(each, shape) for each in state)

    def _drops(self) -> bool:
        return bool(tf.is_tensor(self._dropout) or self._dropout)

    def _step(self, driven: Tensor, recurrent: Tensor, *state: Tensor) -> tuple[Any, ...]:
        return ((tf.tanh if self.rnn_mode == "rnn_tanh" else nn.relu)(driven + recurrent),)

    def _for_cell(self, weights: _Weights) -> dict[str, Tensor]:
        return weights.joined(self._cell_gates)

    def _from_cell(self, *values: Tensor) -> _Weights:
        return _Weights.parted(values[0], values[1], self._cell_gates, self.num_units)


class CudnnRNNTanh(_CudnnRNN):
    rnn_mode = "rnn_tanh"


class CudnnRNNRelu(_CudnnRNN):
    rnn_mode = "rnn_relu"


class CudnnLSTM(_CudnnRNN):
    rnn_mode = "lstm"
    _cell_name, _cell_gates, _state_count = "cudnn_compatible_lstm_cell", (0, 2, 1, 3), 2

    def _step(self, driven: Tensor, recurrent: Tensor, *state: Tensor) -> tuple[Any, ...]:
        i, f, candidate, o = tf.split(driven + recurrent, 4, 1)
        c = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(candidate)
        return tf.sigmoid(o) * tf.tanh(c), c


class CudnnGRU(_CudnnRNN):
    rnn_mode = "gru"
    _cell_name, _cell_gates = "cudnn_compatible_gru_cell", (0, 1, 2)

    def _step(self, driven: Tensor, recurrent: Tensor, *state: Tensor) -> tuple[Any, ...]:
        x, r = tf.split(driven, 3, 1), tf.split(recurrent, 3, 1)
        reset, keep = tf.sigmoid(x[0] + r[0]), tf.sigmoid(x[1] + r[1])
        return (keep * state[0] + (1 - keep) * tf.tanh(x[2] + reset * r[2]),)

    def _for_cell(self, weights: _Weights) -> dict[str, Tensor]:
        return weights.joined((0, 1), "gates/") | {
            "candidate/input_projection/kernel": tf.transpose(weights.w[2]),
            "candidate/hidden_projection/kernel": tf.transpose(weights.r[2]),
            "candidate/input_projection/bias": weights.w_bias[2],
            "candidate/hidden_projection/bias": weights.r_bias[2],
        }

    def _from_cell(self, *values: Tensor) -> _Weights:
        gates = _Weights.parted(values[0], values[1], (0, 1), self.num_units)
        candidate = *map(tf.transpose, values[2:4]), *values[4:]
        return _Weights(*([*two, third] for two, third in zip(gates, candidate, strict=True)))


class _CanonicalWeights:
    """Saves a layer as the variables of compatible cells, and restores it from them."""

    def __init__(self, layer: _CudnnRNN, name: str) -> None:
        self.name, self._layer = name, layer
        self.specs = [
            SaveSpec(value, "", f"{layer.scope_name}/{self._place(at)}/{layer._cell_name}/{key}")
            for at, weights in enumerate(layer._all_weights())
            for key, value in layer._for_cell(weights).items()
        ]

    def _place(self, at: int) -> str:
        if self._layer.num_dirs == 1:
            return f"rnn/multi_rnn_cell/cell_{at}"
        return f"stack_bidirectional_rnn/cell_{at // 2}/bidirectional_rnn/{('fw', 'bw')[at % 2]}"

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        layer, values = self._layer, restored_tensors
        count = len(values) // (layer.num_layers * layer.num_dirs)
        cells = [layer._from_cell(*values[at : at + count]) for at in range(0, len(values), count)]
        vector = apply(
            "CudnnRNNCanonicalToParams",
            *(layer.num_layers, layer.num_units, layer.input_size),
            [matrix for cell in cells for matrix in cell.w + cell.r],
            [bias for cell in cells for bias in cell.w_bias + cell.r_bias],
            rnn_mode=layer.rnn_mode,
            direction=layer.direction,
        )
        return tf.assign(layer.kernel, vector)
