"""Loops whose bodies are recurrent cells, as ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning.gates import (
    Gate,
    Gates,
    Mismatch,
    Step,
    activation_of,
    expect,
    kind_of,
    width,
    without_ones,
)
from dfgraph.backends.onnx.cleaning.neutral import uniform_value
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, operands
from dfgraph.backends.onnx.cleaning.sizes import elements, reversed_axes, size_of
from dfgraph.backends.onnx.control import is_index
from dfgraph.backends.onnx.graph import OnnxNode, Wire
from dfgraph.core import dtypes

RULES = Rules()


@RULES.on("Loop")
def recurrent_layers(out: OnnxBuilder, loop: OnnxNode) -> Replacement:
    count, condition, *starts = loop.inputs
    if not count or condition or any(x.dtype is not dtypes.float32 for x in starts):
        return None
    with suppress(Mismatch):
        return _Layers(out, loop).results()
    return None


class _Layers(Gates):
    """The cells of one loop. Each may take the output of another, as in `MultiRNNCell`."""

    def __init__(self, out: OnnxBuilder, loop: OnnxNode) -> None:
        super().__init__(body := loop.attrs["body"])
        self.out, self.count = out, loop.inputs[0]
        self.starts: dict[Wire, Wire] = dict(zip(body.inputs[2:], loop.inputs[2:], strict=True))
        cut = [self.until_length(each) for each in body.outputs[1:]]
        (self.lengths, *others) = {lengths for lengths, _, _ in cut} or {None}
        expect(not others)
        self.following = {now: new for now, (_, _, new) in zip(self.starts, cut, strict=False)}
        self.stacked = [new for _, _, new in cut[len(self.starts) :]]
        for now, (_, idle, _) in zip([*self.starts, *[None] * len(cut)], cut, strict=False):
            expect(idle is None or (idle is now if now else uniform_value(idle) == 0))
        self.sequences: dict[Wire, Wire] = {}
        """For the new output of each cell that is found, all its values."""
        self.lasts: dict[Wire, Wire] = {}

    def until_length(self, wire: Wire) -> tuple[Wire | None, Wire | None, Wire]:
        """Return the lengths after which `dynamic_rnn` gives another value, that, and the first."""
        if not (where := wire.made_by("Where")):
            return None, None, wire
        is_over, idle, new = where.inputs
        test = expect(expect(is_over.made_by("Unsqueeze")).inputs[0].node)
        expect(test.type in ("GreaterOrEqual", "LessOrEqual"))
        time, lengths = test.inputs[:: 1 if test.type == "GreaterOrEqual" else -1]
        expect(is_index(time, self.body) and self.is_outside(lengths))
        expect(is_over.dims and is_over.dims[1:] == (1,))
        return lengths, idle, new

    def results(self) -> list[Wire]:
        while left := [each for each in self.starts if each not in self.lasts]:
            for h, cell in product(left, (self.lstm, self.gru, self.plain)):
                with suppress(Mismatch):
                    expect(h not in self.lasts and len(self.following[h].dims or ()) == 2)
                    cell(h)
            expect(any(each in self.lasts for each in left))
        stacks = [expect(self.sequences.get(each)) for each in self.stacked]
        return [*map(self.lasts.__getitem__, self.starts), *stacks]

    def lstm(self, h: Wire) -> None:
        """`c = f * c + i * g`, and then `h = o * activation(c)`."""
        for (o, shown), c in product(operands(self.following[h], "Mul"), self.starts):
            activation, cell, factor = activation_of(shown)
            if cell is self.following[c] and c is not h and factor == 1:
                for kept, added in operands(cell, "Add"):
                    for (old, f), (i, g) in product(operands(kept, "Mul"), operands(added, "Mul")):
                        if old is c and kind_of(i) == kind_of(o) == kind_of(f):
                            gates = list(map(self.gate, (i, o, f, g)))
                            return self.add("LSTM", [h, c], gates, [activation])
        raise Mismatch

    def gru(self, h: Wire) -> None:
        """`h = z * h + (1 - z) * g`, where a gate `r` scales what `g` takes from `h`."""
        for kept, added in operands(self.following[h], "Add"):
            for (old, z), (rest, g) in product(operands(kept, "Mul"), operands(added, "Mul")):
                minus = rest.made_by("Sub")
                if old is h and minus and minus.inputs[0].number == 1 and minus.inputs[1] is z:
                    return self.reset(h, self.gate(z), self.gate(g))
        raise Mismatch

    def reset(self, h: Wire, update: Gate, candidate: Gate) -> None:
        terms = candidate.terms
        inner_values = [x for x in terms if isinstance(x, Wire) and x not in self.sequences]
        for key, (r, scaled) in [(x, pair) for x in inner_values for pair in operands(x, "Mul")]:
            if kind_of(r) == update.activation != "Affine" and h not in terms:
                weights, gates = terms.pop(key), [update, self.gate(r), candidate]
                if without_ones(scaled) is h:
                    terms[h] = weights
                    return self.add("GRU", [h], gates)
                inner = self.columns(scaled, 0, width(scaled))
                expect(np.array_equal(weights, np.eye(len(weights))) and {*inner} - {None} == {h})
                terms[h] = inner[h]
                return self.add("GRU", [h], gates, [], inner.get(None, 0), linear_before_reset=1)
        raise Mismatch

    def plain(self, h: Wire) -> None:
        self.add("RNN", [h], [self.gate(self.following[h])])

    def add(
        self,
        op_type: str,
        states: Sequence[Wire],
        gates: Sequence[Gate],
        more_activations: Sequence[str] = (),
        last_bias: Any = 0,
        **attrs: Any,
    ) -> None:
        """Add a layer whose gates are in ONNX's order. `last_bias` goes with the last one's R."""
        out, h, size = self.out, states[0], width(self.following[states[0]])
        sources = {key: len(x) for gate in gates for key, x in gate.terms.items() if key}
        expect(sources.pop(h, None) == size and sources)
        expect(len({gate.activation for gate in gates[:-1]}) < 2)
        expect(all(x.shape[-1] == size for gate in gates for x in gate.terms.values()))
        inputs = list(map(self.sequence, sources))

        def joined(key: Any, *rows: int) -> Any:
            return np.hstack([gate.terms.get(key, np.zeros((*rows, size))) for gate in gates])

        state_bias = np.zeros(len(gates) * size)
        state_bias[-size:] = last_bias
        arrays = {
            "W": np.vstack([joined(key, rows) for key, rows in sources.items()]).T,
            "R": joined(h, size).T,
            "B": np.hstack([joined(None), state_bias]),
        }
        weights = [out.constant(x[None], h.dtype, f"{out.scope}/{n}") for n, x in arrays.items()]
        activations = [each.activation for each in (*gates[:-1][:1], gates[-1])]
        activations += more_activations
        if sloped := sum(each in ("HardSigmoid", "Affine") for each in activations):
            attrs |= {"activation_alpha": [1.0] * sloped, "activation_beta": [0.0] * sloped}
        starts = [self.starts[each] for each in states]
        x = out.add("Concat", *inputs, axis=2) if inputs[1:] else inputs[0]
        if forwards := None if self.lengths else _unreversed(out, x):
            x, attrs["direction"] = forwards, "reverse"
        steps, *lasts = out.add_many(
            op_type,
            [None] * (1 + len(states)),
            x,
            *weights,
            self.clipped_lengths(),
            *[None if uniform_value(x) == 0 else out.unsqueeze(x, 0) for x in starts],
            hidden_size=size,
            activations=activations,
            **attrs,
        )
        time, batch, _ = inputs[0].dims or (None,) * 3
        rows = shaped(out.add("Squeeze", steps, [1]), (time, batch, size))
        if forwards:
            rows = shaped(out.add("Slice", rows, [-1], [-(2**63)], [0], [-1]), rows.dims)
        self.sequences[self.following[h]] = rows
        for state, start, last in zip(states, starts, lasts, strict=True):
            self.lasts[state] = last = shaped(out.add("Squeeze", last, [0]), (batch, size))
            if self.lengths and uniform_value(start) != 0:  # An empty sequence would give zeros.
                is_empty = out.unsqueeze(out.add("Less", self.lengths, 1), 1)
                self.lasts[state] = out.add("Where", is_empty, start, last)

    def sequence(self, source: Wire | Step) -> Wire:
        """Return the values that something in the body has at every step."""
        if isinstance(source, Wire):
            found: Wire = expect(self.sequences.get(source))
            return found
        x = source.sequence
        if elements(self.count) == [size_of(x, 0)]:
            return x
        first = self.out.add("Slice", x, [0], self.out.unsqueeze(self.count, 0), [0])
        return shaped(first, x.dims and (None, *x.dims[1:]))

    def clipped_lengths(self) -> Wire | None:
        if self.lengths is None:
            return None
        lengths, count = (self.out.cast(x, dtypes.int32) for x in (self.lengths, self.count))
        return self.out.add("Clip", lengths, 0, count)


def _unreversed(out: OnnxBuilder, x: Wire) -> Wire | None:
    """Return the sequence that `x` is the reverse of, if it is."""
    transpose = x.made_by("Transpose")
    x, perm = (transpose.inputs[0], transpose.attrs["perm"]) if transpose else (x, [0, 1, 2])
    return (
        out.transpose(x.node.inputs[0], perm) if x.node and reversed_axes(x) == perm[:1] else None
    )


@RULES.on("Gather")
def last_step(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """The last of a layer's outputs is its last state, so the others need not be kept."""
    rows, index = node.inputs
    last = ((rows.dims and rows.dims[0]) or 0) - 1
    if index.dims != () or index.number not in (-1, last) or node.attrs.get("axis"):
        return None
    tail = rows.made_by("Slice")
    if tail and [x and x.number for x in tail.inputs[1:]] == [-1, np.iinfo(np.int64).max, 0]:
        rows = tail.inputs[0]
    if (is_reversed := reversed_axes(rows) == [0]) and rows.node:
        rows = rows.node.inputs[0]
    steps = squeeze.inputs[0] if (squeeze := rows.made_by("Squeeze")) else rows
    if not (squeeze and (layer := steps.made_by("LSTM", "GRU", "RNN"))):
        return None
    is_plain = steps is layer.outputs[0] and layer.outputs[1:] and not any(layer.inputs[4:5])
    if is_plain and layer.attrs.get("direction") == ("reverse" if is_reversed else None):
        return out.add("Squeeze", layer.outputs[1], [0])
    return None
