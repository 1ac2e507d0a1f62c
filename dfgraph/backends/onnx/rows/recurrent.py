"""Recurrent cells, and decoders of sequences."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.checks import unless, unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Refusal,
    Term,
    Wire,
    dtypes,
    formula,
    join,
    repeat,
    require,
    stack,
    translates,
)
from dfgraph.backends.onnx.rows.slicing import flipped
from dfgraph.backends.onnx.rows.sparse import to_sparse


def _dense(x: Term, h: Term, weights: Term, bias: Term) -> Term:
    return join([x, h], 1).shaped((None, None)) @ weights + bias


@formula("LSTMBlockCell")
def lstm_cell(node: Node, x: Term, memory: Term, h: Term, w: Term, *vectors: Term) -> list[Term]:
    spec, (wci, wcf, wco, b) = node.spec, vectors
    logits = _dense(x, h, w, b).many("Split", [None] * 4, axis=1, num_outputs=4)
    i, c, f, o = (logits[spec.gate_order.index(gate)] for gate in "icfo")
    f += getattr(spec, "forget_bias", 0)
    if spec.use_peephole:
        i, f = i + memory * wci, f + memory * wcf
    i, f, c = i.Sigmoid(), f.Sigmoid(), c.Tanh()
    memory = c * i + memory * f
    if spec.cell_clip > 0:
        memory = memory.Clip(-spec.cell_clip, spec.cell_clip)
    o = (o + memory * wco if spec.use_peephole else o).Sigmoid()
    return [i, memory, f, o, c, memory.Tanh(), memory.Tanh() * o]


@formula("BlockLSTM", "BlockLSTMV2")
def block_lstm(
    node: Node, count: Term, x: Term, memory: Term, h: Term, *weights: Term
) -> list[Term]:
    def step(time: Term, *states: Term) -> list[Term]:
        outputs = lstm_cell(node, x.at(time), *[each.shaped(h.dims) for each in states], *weights)
        return [outputs[1], outputs[6], *outputs]

    count = count.reshape()
    stacks = [each.reshape(count, h.shape()) for each in repeat(count, step, memory, h)[2:]]
    return [each.Pad(x.vector(0, x.length(0) - count), None, [0]) for each in stacks]


@formula("GRUBlockCell")
def gru_cell(
    node: Node, x: Term, h: Term, w_ru: Term, w_c: Term, b_ru: Term, b_c: Term
) -> list[Term]:
    reset, keep = (
        _dense(x, h, w_ru, b_ru).Sigmoid().many("Split", [None] * 2, axis=1, num_outputs=2)
    )
    candidate = _dense(x, h * reset, w_c, b_c).Tanh()
    return [reset, keep, candidate, keep * h + (1 - keep) * candidate]


@formula("GatherTree")
def gather_tree(node: Node, ids: Term, parents: Term, lengths: Term, end: Term) -> Term:
    def step_back(index: Term, chosen: Term) -> list[Term]:
        time = ids.length(0) - 1 - index
        is_running = time < lengths.int64().unsqueeze(1)
        beams = unwrapped(chosen)
        parent, token = (each.at(time).GatherElements(beams, axis=1) for each in (parents, ids))
        return [is_running.Where(parent, chosen), is_running.Where(token, end)]

    start = ids.length(2).counting().to(ids.dtype).Expand(ids.shape(1))
    beams = flipped(repeat(ids.length(0), step_back, start)[1].reshape(ids.shape()), ids.vector(0))
    return (beams.Equal(end).int64().CumSum(np.int64(0)) > 0).Where(end, beams)


@formula("CTCGreedyDecoder")
def greedy_decoder(node: Node, logits: Term, lengths: Term) -> list[Term]:
    lengths = unless(lengths.int64() > logits.length(0), lengths)
    in_use = logits.length(0).counting() < lengths.int64().unsqueeze(1)
    best = logits.ArgMax(axis=2, keepdims=0).transpose(1, 0)
    kept = in_use & ~best.Equal(best.constant(node.spec.blank_index) % logits.length(2))
    if node.spec.merge_repeated:
        kept &= ~best.Equal(best.Pad([0, 1, 0, 0], -1).cut(1, 0, -1))
    scores = in_use.Where(logits.ReduceMax([2], keepdims=0).transpose(1, 0), 0)
    return [*to_sparse(best, kept), -scores.sum(1, keep=True)]


# ONNX's op, the places of its gates among cuDNN's, and its attributes for one direction.
_CUDNN_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "rnn_tanh": ("RNN", [0], {}),
    "rnn_relu": ("RNN", [0], {}),
}


@formula("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3")
def cudnn(
    node: Node, x: Term, h: Term, c: Term, params: Term, lengths: Term | None = None
) -> list[Term]:
    spec, sides = node.spec, node.spec.directions
    require(not (spec.is_training and spec.dropout), "it has dropout")
    require(not getattr(spec, "num_proj", 0), "it has a projection")
    require(x.dtype is not dtypes.float64, "ONNX Runtime has no recurrent layers for float64")
    op_type, order, attrs = _CUDNN_CELLS[spec.rnn_mode]
    is_time_major, units, gates = getattr(spec, "time_major", True), h.wire.size(2), len(order)
    layers, states = (
        h.wire.size(0 if is_time_major else 1) // sides,
        [h, c][: 1 + (op_type == "LSTM")],
    )
    try:
        matrices, biases = spec.layout(layers, units, x.wire.size(2))
    except NotImplementedError as error:
        raise Refusal(str(error)) from None
    if not is_time_major:
        x, states = (
            x.transpose(1, 0, 2),
            [each.reshape(layers * sides, -1, units) for each in states],
        )
    ends = np.cumsum([0, *map(math.prod, matrices + biases)]).tolist()

    def blocks(first: int) -> list[Term]:
        """Return a layer's parameters for its input, and those for its state."""
        starts = [[first + (2 * side + half) * gates for side in range(sides)] for half in (0, 1)]
        parts = [
            [params.reshape(-1).cut(0, ends[i], ends[i + gates]) for i in each] for each in starts
        ]
        return [stack([x.reshape(gates, -1).Gather(order) for x in each], 0) for each in parts]

    attrs = attrs | {"hidden_size": units, "direction": "bidirectional" if sides == 2 else None}
    attrs["activations"] = ["Relu"] * sides if spec.rnn_mode == "rnn_relu" else None
    lasts = []
    for layer in range(layers):
        first = layer * sides * 2 * gates
        w, r = (each.reshape(sides, gates * units, -1) for each in blocks(first))
        b = join(blocks(len(matrices) + first), 1).reshape(sides, -1)
        given = [each.cut(0, layer * sides, (layer + 1) * sides) for each in states]
        y, *last = x.many(op_type, [None] * (1 + len(given)), w, r, b, lengths, *given, **attrs)
        x = y.transpose(0, 2, 1, 3).reshape(x.shape(0, 2), sides * units)
        lasts.append(last)
    finals = [join(each, 0) for each in zip(*lasts, strict=True)]
    if lengths:  # ONNX Runtime gives zeros for the state of an empty sequence.
        is_empty = lengths.Equal(0).unsqueeze(1)
        finals = [is_empty.Where(old, new) for old, new in zip(states, finals, strict=True)]
    finals = [each.reshape(h.shape()) for each in finals]
    return [x if is_time_major else x.transpose(1, 0, 2), *finals, x.constant(0)][:3]


@translates("DeviceIndex")
def device_index(out: OnnxBuilder, node: Node) -> Wire:
    return out.constant(node.spec.shared_kernel())
