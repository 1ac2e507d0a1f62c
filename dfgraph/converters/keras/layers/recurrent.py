"""Recurrent layers. Each cell is one loop over time, with its input projected beforehand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import dfgraph as tf
from dfgraph.converters.keras.calls import (
    LAYERS,
    Call,
    fold_time,
    layer,
    move_axis,
    project,
    rank_of,
    sizes,
    unfold_time,
)
from dfgraph.converters.keras.layers.activations import activation
from dfgraph.converters.keras.layers.convolution import convolve, convolve_as_set
from dfgraph.converters.keras.wiring import flat
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

_WEIGHTS = "kernel recurrent_kernel bias?use_bias"


class Cell(NamedTuple):
    """`step(projected[t], *states)` returns the new states, of which the first is the output."""

    projected: Tensor
    step: Callable[..., list[Tensor]]
    units: int
    state_count: int


def _bias(call: Call) -> Tensor | None:
    return call.weight("bias") if call.has("bias") else None


def _gate_activation(call: Call) -> Callable[..., Tensor]:
    return activation(call, "recurrent_activation", "sigmoid")


def _matrices(call: Call, gates: int) -> tuple[Tensor, Tensor, Array | None]:
    """Return both kernels, and the bias as stored. cuDNN's has two rows, and its own layout."""
    kernel, recurrent = call.layer.weights["kernel"], call.layer.weights["recurrent_kernel"]
    bias = call.layer.weights.get("bias")
    if bias is not None and bias.shape == (2 * kernel.shape[1],):
        kernel = np.hstack([x.T.reshape(x.shape, order="F") for x in np.hsplit(kernel, gates)])
        recurrent = np.hstack([x.T for x in np.hsplit(recurrent, gates)])
        bias = bias.reshape(2, -1)
    return call.weight("kernel", kernel), call.weight("recurrent_kernel", recurrent), bias


@layer("SimpleRNNCell", _WEIGHTS)
def simple_cell(call: Call, x: Tensor) -> Cell:
    projected = project(x, call.weight("kernel"), _bias(call))
    recurrent, act = call.weight("recurrent_kernel"), activation(call, default="tanh")
    return Cell(projected, lambda z, h: [act(z + tf.matmul(h, recurrent))], sizes(recurrent)[0], 1)


def _lstm_step(call: Call, recur: Callable[[Tensor], Tensor]) -> Callable[..., list[Tensor]]:
    act, gate = activation(call, default="tanh"), _gate_activation(call)

    def step(z: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        i, f, g, o = tf.split(z + recur(h), 4, rank_of(z) - 1)
        c = gate(f) * c + gate(i) * act(g)
        return [gate(o) * act(c), c]

    return step


@layer("LSTMCell CuDNNLSTMCell", _WEIGHTS)
def lstm_cell(call: Call, x: Tensor) -> Cell:
    kernel, recurrent, bias = _matrices(call, 4)
    summed = None if bias is None else call.weight("bias", np.atleast_2d(bias).sum(0))
    step = _lstm_step(call, lambda h: tf.matmul(h, recurrent))
    return Cell(project(x, kernel, summed), step, sizes(recurrent)[0], 2)


@layer("ConvLSTM#DCell", _WEIGHTS)
def conv_lstm_cell(call: Call, x: Tensor) -> Cell:
    projected = call.biased(convolve_as_set(call, fold_time(x), call.weight("kernel")))
    recurrent = call.weight("recurrent_kernel")
    step = _lstm_step(call, lambda h: convolve(h, recurrent))
    return Cell(unfold_time(projected, x), step, sizes(recurrent)[-2], 2)


@layer("GRUCell CuDNNGRUCell", _WEIGHTS)
def gru_cell(call: Call, x: Tensor) -> Cell:
    kernel, recurrent, stored = _matrices(call, 3)
    act, gate, units = activation(call, default="tanh"), _gate_activation(call), sizes(recurrent)[0]
    bias = None if stored is None else call.weight("bias", stored)
    inner_bias = None
    if bias is not None and bias.rank == 2:
        bias, inner_bias = tf.unstack(bias)

    def reset_after(projected: Tensor, h: Tensor) -> list[Tensor]:
        x_z, x_r, x_h = tf.split(projected, 3, 1)
        h_z, h_r, h_h = tf.split(project(h, recurrent, inner_bias), 3, 1)
        z = gate(x_z + h_z)
        return [z * h + (1 - z) * act(x_h + gate(x_r + h_r) * h_h)]

    if inner_bias is not None or (bias is None and call.get("reset_after")):
        return Cell(project(x, kernel, bias), reset_after, units, 1)
    for_gates, for_candidate = tf.split(recurrent, [2 * units, units], 1)

    def reset_before(projected: Tensor, h: Tensor) -> list[Tensor]:
        x_z, x_r, x_h = tf.split(projected, 3, 1)
        h_z, h_r = tf.split(tf.matmul(h, for_gates), 2, 1)
        z = gate(x_z + h_z)
        return [z * h + (1 - z) * act(x_h + tf.matmul(gate(x_r + h_r) * h, for_candidate))]

    return Cell(project(x, kernel, bias), reset_before, units, 1)


@layer("StackedRNNCells")
def stacked_cells(call: Call, *_: Any) -> Any:
    raise NotImplementedError  # Only `recurrent` can use it.


def _loop(
    call: Call,
    cell: Cell,
    states: list[Tensor],
    mask: Tensor | None,
    zeroes_masked: bool,
    wants_all: bool,
) -> tuple[Tensor, list[Tensor]]:
    """Run a cell over time, the first axis. Return all outputs, or the last, and the states."""
    x = cell.projected
    steps, shape = sizes(x)[0], [*x.shape.as_list()[1:-1], cell.units]
    sources = [x] if mask is None else [x, mask]
    arrays = [tf.TensorArray(y.dtype, steps, element_shape=y.shape[1:]).unstack(y) for y in sources]
    carried = list(states)
    if mask is not None:  # A masked step repeats the output before it. At first that is this.
        is_state = call.is_from(r"2\.([01]\..*|2\.[0-4])")
        carried.append(states[0] if is_state else tf.zeros_like(states[0]))
    outputs = [tf.TensorArray(x.dtype, steps, element_shape=shape)] if wants_all else []

    def body(time: Tensor, old: list[Tensor], outputs: list[Any]) -> Any:
        new = cell.step(arrays[0].read(time), *old[: cell.state_count])
        if mask is not None:
            kept = tf.reshape(arrays[1].read(time), [-1, *[1] * (len(shape) - 1)])
            old = [*old[:-1], tf.zeros_like(old[-1]) if zeroes_masked else old[-1]]
            new = [tf.where_v2(kept, a, b) for a, b in zip([*new, new[0]], old, strict=True)]
        for each in new:
            each.set_shape(shape)
        output = new[0 if mask is None else -1]
        return time + 1, new, [each.write(time, output) for each in outputs]

    for each in carried:
        each.set_shape(shape)
    _, carried, outputs = tf.while_loop(lambda time, *_: time < steps, body, (0, carried, outputs))
    y = outputs[0].stack() if wants_all else carried[0 if mask is None else -1]
    y.set_shape([x.shape.as_list()[0], *shape] if wants_all else shape)
    return y, carried[: cell.state_count]


def _cells(call: Call) -> list[Call]:
    cell = call.part("cell")
    cells = [*map(cell.part, cell.layer.parts)] if cell.layer.kind == "StackedRNNCells" else [cell]
    if not all(each.layer.kind in LAYERS and each.layer.kind.endswith("Cell") for each in cells):
        raise NotImplementedError
    return cells


def _initial_states(call: Call, cell: Cell, index: int) -> list[Tensor]:
    """Return zeros or, for a stateful layer, variables that start as zeros."""
    shape = [*sizes(cell.projected)[1:-1], cell.units]
    if not call.get("stateful"):
        return [tf.zeros(shape, call.dtype) for _ in range(cell.state_count)]
    if not all(isinstance(each, int) for each in shape):
        raise ValueError("the batch size of a stateful layer is unknown")
    limits.check("expanded_bytes", 8 * int(np.prod(shape, dtype=object)), "A recurrent state")
    zeros = np.zeros(shape, call.dtype.numpy)
    return [call.weight(f"state_{index + each}", zeros) for each in range(cell.state_count)]


def _mask(call: Call, x: Tensor, mask: Any, states: list[Tensor]) -> Any:
    """Given a state, Keras 3 overlooks the mask that comes with the input."""
    if mask is not None:
        return as_list(mask)[0]
    return None if states and call.version >= 3 else call.mask(x)


@layer("RNN SimpleRNN LSTM GRU CuDNNLSTM CuDNNGRU ConvLSTM#D")
def recurrent(
    call: Call, inputs: Any, initial_state: Any = None, mask: Any = None, zeroes: bool = False
) -> Any:
    x, *given = flat(inputs, Tensor)
    given, cells = flat(initial_state, Tensor) or given, _cells(call)
    mask = _mask(call, x, mask, given)
    is_spatial, time_axis = "Conv" in call.layer.kind, 0 if call.get("time_major") else 1
    if is_spatial:
        x, given = call.channels_last(x, 2), [call.channels_last(each) for each in given]
    x.set_shape([None] * (x.rank or 3))

    def in_order(y: Tensor) -> Tensor:
        y = move_axis(y, time_axis, 0)
        return tf.reverse(y, [0]) if call.get("go_backwards") else y

    y, kept = in_order(x), None if mask is None else in_order(tf.cast(mask, tf.bool))
    zeroes = zeroes or call.get("zero_output_for_mask", False)
    wants_all = call.get("return_sequences", False)
    states: list[Tensor] = []
    for each in cells:
        with tf.name_scope(f"cell_{cells.index(each)}" if cells[1:] else call.scope):
            cell = LAYERS[each.layer.kind].build(each, y)
            start = given[len(states) :][: cell.state_count]
            start = [*map(tf.identity, start or _initial_states(call, cell, len(states)))]
            y, last = _loop(call, cell, start, kept, zeroes, wants_all or each is not cells[-1])
            states += last
    y = move_axis(y, 0, time_axis) if wants_all else y
    if call.get("stateful") and not given:
        y = _after_storing(call, y, states)
    y = call.masked(call.own_layout(y, 1 + wants_all), mask if wants_all else None)
    return [y, *map(call.own_layout, states)] if call.get("return_state") else y


def _after_storing(call: Call, y: Tensor, states: list[Tensor]) -> Tensor:
    variables = [call.weight(f"state_{index}").op.inputs[0] for index in range(len(states))]
    with tf.control_dependencies([y]):
        updates = list(map(tf.assign, variables, states))
    with tf.control_dependencies(updates):
        return tf.identity(y)


_MERGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda a, b: tf.concat([a, b], -1),
    "sum": tf.add,
    "ave": lambda a, b: (a + b) / 2,
    "mul": tf.multiply,
}


@layer("Bidirectional")
def bidirectional(call: Call, inputs: Any, initial_state: Any = None, mask: Any = None) -> Any:
    x, *given = flat(inputs, Tensor)
    given = flat(initial_state, Tensor) or given
    mask = _mask(call, x, mask, given)
    forward, backward = call.layer.parts.values()
    wants_all, half = forward.config.get("return_sequences"), len(given) // 2
    # tf.keras, which alone wrote `time_major`, began to give zeros for masked steps.
    zeroes = bool(wants_all) and (call.version >= 3 or "time_major" in forward.config)
    (a, *states), (b, *more) = (
        as_list(call.conversion.run(part, x, initial_state=start, mask=mask, zeroes=zeroes))
        for part, start in ((forward, given[:half]), (backward, given[half:]))
    )
    b = tf.reverse(b, [0 if forward.config.get("time_major") else 1]) if wants_all else b
    mode = call.layer.config.get("merge_mode", "concat")
    merged = [_MERGES[mode](a, b)] if mode else [a, b]
    outputs = [*(call.masked(y, mask if wants_all else None) for y in merged), *states, *more]
    return outputs if outputs[1:] else outputs[0]
