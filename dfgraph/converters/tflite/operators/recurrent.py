"""LSTM, RNN and SVDF. Their state lasts from one run to the next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.lookup_tables import look_up, sigmoid_table, tanh_table
from dfgraph.converters.tflite.operators.layers import times_transposed
from dfgraph.converters.tflite.quantization import (
    Operand,
    accumulate,
    cast,
    clip,
    real_product,
    rescale,
    shift_right,
    store,
)
from dfgraph.converters.tflite.rules import ACTIVATIONS, BUILTIN, Node, Rule, builtin
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor

_Step = Callable[[Sequence[Tensor], Tensor], list[Tensor]]
"""From the state and one input to the next state, whose first part is the output."""

_CLIPS = "function:i1 cell_clip:f4 projection_clip:f4"
_INPUT, _FORGET, _CELL, _OUTPUT = range(4)


def _product(node: Node, x: Tensor, weights: Operand) -> Tensor:
    return real_product(times_transposed, x, weights, node.options.asymmetric)


def _integer_product(x: Operand, weights: Operand, bias: Operand | None, scale: Any) -> Tensor:
    total = accumulate(times_transposed, x, weights)
    factor = weights.info.scale * x.info.scale / np.float32(scale)
    return rescale(total + cast(bias.raw, tf.float64) if bias else total, factor)


def _int16(x: Tensor) -> Tensor:
    return clip(x, -(2.0**15), 2.0**15 - 1)


def _clipped(x: Tensor, limit: float) -> Tensor:
    return clip(x, -limit, limit) if limit > 0 else x


class _Lstm:
    """A cell. With no weights for the input gate, that is one less the forget gate."""

    def __init__(self, node: Node, x: Operand, weights: Any, state: Any, norms: Any = ()) -> None:
        self.node, self.x, self.state = node, x, state
        self.kernels, self.recurrent_kernels = weights[:4], weights[4:8]
        self.peepholes = [*weights[8:10], None, weights[10]]
        self.biases, (self.projection, self.projection_bias) = weights[11:15], weights[15:17]
        self.norms = norms or [None] * 4
        self.step = self._integer_step if x.info.is_quantized else self._real_step
        if x.info.is_quantized and (len(node.intermediates) != 5 or any(self.norms)):
            raise NotImplementedError

    def _real_step(self, state: Sequence[Tensor], x: Tensor) -> list[Tensor]:
        (h, c), node = state, self.node
        function = ACTIVATIONS[node.options.function]

        def gate(index: int, c: Tensor) -> Tensor:
            y, recurrent = _product(node, x, self.kernels[index]), self.recurrent_kernels[index]
            y += (
                h * recurrent.real()
                if len(recurrent.info.shape) == 1
                else _product(node, h, recurrent)
            )
            if peephole := self.peepholes[index]:
                y += c * peephole.real()
            if norm := self.norms[index]:
                mean, variance = tf.nn.moments(y, [1], keep_dims=True)
                y = (y - mean) * apply("Rsqrt", variance + 1e-8) * norm.real()
            y += self.biases[index].raw
            return function(y) if index == _CELL else apply("Sigmoid", y)

        forget = gate(_FORGET, c)
        admit = gate(_INPUT, c) if self.kernels[_INPUT] else 1.0 - forget
        c = _clipped(forget * c + admit * gate(_CELL, c), node.options.cell_clip)
        y = gate(_OUTPUT, c) * function(c)
        if self.projection:
            y = _product(node, y, self.projection)
            y = y + self.projection_bias.raw if self.projection_bias else y
            y = _clipped(y, node.options.projection_clip)
        return [y, c]

    def _integer_step(self, state: Sequence[Tensor], x: Tensor) -> list[Tensor]:
        """Gates have 12 bits after the point before their activations, and 15 after them."""
        node, (output, cell) = self.node, [each.info for each in self.state]
        h, c, gate_scale = Operand(state[0], output), cast(state[1], tf.float64), 2.0**-12
        cell_bits = -round(float(np.log2(cell.scale)))
        if not 9 <= cell_bits <= 15:
            raise NotImplementedError

        def gate(index: int, c: Tensor) -> Tensor:
            weights = self.kernels[index], self.biases[index]
            y = _int16(_integer_product(Operand(x, self.x.info), *weights, gate_scale))
            y = _int16(y + _integer_product(h, self.recurrent_kernels[index], None, gate_scale))
            if peephole := self.peepholes[index]:
                factor = peephole.scale * 2.0**-cell_bits / gate_scale
                y = _int16(y + rescale(c * peephole.steps(), factor))
            return cast(
                look_up(tanh_table(3) if index == _CELL else sigmoid_table(), y), tf.float64
            )

        forget = gate(_FORGET, c)
        admit = gate(_INPUT, c) if self.kernels[_INPUT] else 2.0**15 - 1 - forget
        c = shift_right(forget * c, 15) + shift_right(admit * gate(_CELL, c), 30 - cell_bits)
        c = _clipped(_int16(c), float(np.trunc(node.options.cell_clip / cell.scale)))
        squashed = cast(look_up(tanh_table(15 - cell_bits), c), tf.float64)
        hidden = node.intermediates[4]
        y = store(rescale(gate(_OUTPUT, c) * squashed, np.float32(2**-30) / hidden.scale), hidden)
        if self.projection:
            weights = self.projection, self.projection_bias
            y = store(_integer_product(Operand(y, hidden), *weights, output.scale), output)
            limit = min(int(node.options.projection_clip / output.scale), 127)
            y = _clipped(y, limit)
        return [y, cast(c, cell.dtype)]


def _rnn_step(node: Node, kernel: Operand, recurrent: Operand, bias: Operand) -> _Step:
    def step(state: Sequence[Tensor], x: Tensor) -> list[Tensor]:
        y = _product(node, x, kernel) + _product(node, state[0], recurrent) + bias.raw
        return [ACTIVATIONS[node.options.function](y)]

    return step


def _run(
    node: Node, step: _Step, x: Operand, state: Sequence[Operand], back: bool = False
) -> Tensor:
    """Step through a sequence, or take a single step, and keep the last state."""
    first = [each.raw for each in state]
    if len(x.info.shape) == 2:
        last = step(first, x.raw)
        y = last[0]
    else:
        is_time_major = "time_major" not in node.options or node.options.time_major
        swap = ACTIVATIONS[0] if is_time_major else partial(tf.transpose, perm=[1, 0, 2])

        def turn(before: Sequence[Tensor], row: Tensor) -> list[Tensor]:
            return list(map(tf.ensure_shape, step(before, row), [each.dims for each in first]))

        every = tf.scan(turn, swap(x.raw), first, reverse=back)
        y, last = swap(every[0]), [each[0 if back else -1] for each in every]
    for variable, value in zip(state, last, strict=True):
        node.program.update(variable, value)
    return y


@builtin("LSTM", f"{_CLIPS} is_basic:b1 asymmetric:b1")
@builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", f"{_CLIPS} time_major:b1 asymmetric:b1")
def _lstm(node: Node, x: Operand, *rest: Any) -> Any:
    if len(rest) == 4:
        return _basic_lstm(x, *rest)
    if len(rest) < 19:
        raise NotImplementedError
    return _run(node, _Lstm(node, x, rest[:17], rest[17:19], rest[19:]).step, x, rest[17:19])


def _basic_lstm(x: Operand, h: Operand, kernel: Operand, bias: Operand, c: Operand) -> list[Tensor]:
    joined = tf.concat([x.real(), h.real()], 1)
    offset = cast(bias.raw, tf.float32) * bias.info.scale if x.info.is_quantized else bias.raw
    gates = times_transposed(joined, kernel.real()) + offset
    admit, new, forget, emit = tf.split(gates, 4, 1)
    cell = tf.sigmoid(admit) * tf.tanh(new) + tf.sigmoid(forget) * c.real()
    return [tf.sigmoid(emit) * tf.tanh(cell), cell, joined, gates]


def _both_ways(node: Node, forward: Tensor, backward: Tensor) -> list[Tensor]:
    return [tf.concat([forward, backward], 2)] if node.options.merges else [forward, backward]


@builtin("BIDIRECTIONAL_SEQUENCE_LSTM", f"{_CLIPS} merges:b1 time_major:b1=1 asymmetric:b1")
def _bidirectional_lstm(node: Node, x: Operand, *rest: Any) -> list[Tensor]:
    if any(rest[39:]):  # Weights for a second input.
        raise NotImplementedError
    forward, backward = (
        _Lstm(node, x, rest[:17], rest[34:36]),
        _Lstm(node, x, rest[17:34], rest[36:38]),
    )
    return _both_ways(
        node,
        _run(node, forward.step, x, forward.state),
        _run(node, backward.step, rest[38] or x, backward.state, back=True),
    )


def _rnn(node: Node, x: Operand, *rest: Operand, back: bool = False) -> Tensor:
    return _run(node, _rnn_step(node, *rest[:3]), x, rest[3:], back)


@builtin("BIDIRECTIONAL_SEQUENCE_RNN", "time_major:b1 function:i1 merges:b1 asymmetric:b1")
def _bidirectional_rnn(node: Node, x: Operand, *rest: Any) -> list[Tensor]:
    if any(rest[9:]):
        raise NotImplementedError
    forward = _rnn(node, x, *rest[:4])
    return _both_ways(node, forward, _rnn(node, rest[8] or x, *rest[4:8], back=True))


@builtin("SVDF", "rank:i4 activation:i1 asymmetric:b1")
def _svdf(
    node: Node, x: Operand, features: Operand, times: Operand, bias: Operand | None, state: Operand
) -> Tensor:
    filters, memory = times.info.shape
    if x.info.is_quantized:
        newest = store(_integer_product(x, features, None, state.info.scale), state.info)
    else:
        newest = _product(node, x.raw, features)
    older = tf.reshape(state.raw, [-1, filters, memory])[:, :, 1:]
    history = Operand(tf.concat([older, tf.expand_dims(newest, 2)], 2), state.info)
    node.program.update(state, tf.reshape(history.raw, state.info.shape))
    terms = history.steps() * times.steps() if x.info.is_quantized else history.raw * times.real()
    rank = node.options.rank
    y = apply("Sum", tf.reshape(terms, [-1, filters // rank, rank * memory]), 2)
    y = y + cast(bias.raw, y.dtype) if bias else y
    if not x.info.is_quantized:
        return y
    return store(rescale(y, state.info.scale * times.info.scale / node.output.scale), node.output)


BUILTIN |= {
    "RNN": Rule(_rnn, "function:i1 asymmetric:b1"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Rule(_rnn, "time_major:b1 function:i1 asymmetric:b1"),
}
