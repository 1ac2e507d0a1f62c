"""Loops whose bodies are recurrent cells, as ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning.cells import Cell, add_layer, gated_cells
from dfgraph.backends.onnx.cleaning.gates import (
    Gates,
    Mismatch,
    Step,
    expect,
)
from dfgraph.backends.onnx.cleaning.neutral import uniform_value
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules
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
        self.body = body = loop.attrs["body"]
        self.nodes = set(body.nodes)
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

    def is_outside(self, wire: Wire) -> bool:
        return wire not in self.body.inputs and wire.node not in self.nodes

    def source(self, wire: Wire) -> Wire | Step:
        node = wire.made_by("Gather")
        if node and not node.attrs.get("axis") and self.is_outside(node.inputs[0]):
            expect(is_index(node.inputs[1], self.body) and len(node.inputs[0].dims or ()) == 3)
            return Step(node.inputs[0])
        return wire

    def results(self) -> list[Wire]:
        while left := [each for each in self.starts if each not in self.lasts]:
            expect(any(map(self.add_cell_of, left)))
        stacks = [expect(self.sequences.get(each)) for each in self.stacked]
        return [*map(self.lasts.__getitem__, self.starts), *stacks]

    def add_cell_of(self, h: Wire) -> bool:
        """Add the layer whose output is `h`, if there is one and its inputs are ready."""
        for cell in gated_cells(self, self.following[h]):
            with suppress(Mismatch):
                expect(all(self.following.get(old) is new for old, new in cell.updates.items()))
                expect((h in cell.updates) == (cell.op_type == "GRU"))
                return self.add(cell, h)
        with suppress(Mismatch):
            return self.add(Cell("RNN", [self.gate(self.following[h])], {}), h)
        return False

    def add(self, cell: Cell, h: Wire) -> bool:
        out, states = self.out, list(dict.fromkeys([h, *cell.updates]))
        inputs = list(map(self.sequence, cell.inputs(h)))
        x = out.add("Concat", *inputs, axis=2) if inputs[1:] else inputs[0]
        starts = [self.starts[each] for each in states]
        rows, *lasts = add_layer(out, cell, h, x, starts, self.clipped_lengths())
        self.sequences[self.following[h]] = rows
        for state, start, last in zip(states, starts, lasts, strict=True):
            self.lasts[state] = last
            if self.lengths and uniform_value(start) != 0:  # An empty sequence would give zeros.
                is_empty = out.unsqueeze(out.add("Less", self.lengths, 1), 1)
                self.lasts[state] = out.add("Where", is_empty, start, last)
        return True

    def sequence(self, source: Wire | Step) -> Wire:
        """Return the values that something in the body has at every step."""
        if isinstance(source, Wire):
            found: Wire = expect(self.sequences.get(source))
            return found
        x = source.wire
        if elements(self.count) == [size_of(x, 0)]:
            return x
        first = self.out.add("Slice", x, [0], self.out.unsqueeze(self.count, 0), [0])
        return shaped(first, x.dims and (None, *x.dims[1:]))

    def clipped_lengths(self) -> Wire | None:
        if self.lengths is None:
            return None
        lengths, count = (self.out.cast(x, dtypes.int32) for x in (self.lengths, self.count))
        return self.out.add("Clip", lengths, 0, count)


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
