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
from dfgraph.backends.onnx.cleaning.masks import Packing, flags_of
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
    for reader in (_Layers, _MaskedLayers):
        with suppress(Mismatch):
            return reader(out, loop).results()
    return None


class _Layers(Gates):
    """The cells of one loop. Each may take the output of another, as in `MultiRNNCell`."""

    def __init__(self, out: OnnxBuilder, loop: OnnxNode) -> None:
        self.body = body = loop.attrs["body"]
        self.nodes = set(body.nodes)
        self.out, self.count = out, loop.inputs[0]
        self.starts: dict[Wire, Wire] = dict(zip(body.inputs[2:], loop.inputs[2:], strict=True))
        self.sequences: dict[Wire, Wire] = {}
        """For the new output of each cell that is found, all its values."""
        self.lasts: dict[Wire, Wire] = {}
        self.read_outputs()

    def read_outputs(self) -> None:
        """Find the lengths, and what each state and stacked output is until they are reached."""
        cut = [self.until_length(each) for each in self.body.outputs[1:]]
        (self.lengths, *others) = {lengths for lengths, _, _ in cut} or {None}
        expect(not others)
        self.following = {now: new for now, (_, _, new) in zip(self.starts, cut, strict=False)}
        self.stacked = [new for _, _, new in cut[len(self.starts) :]]
        for now, (_, idle, _) in zip([*self.starts, *[None] * len(cut)], cut, strict=False):
            expect(idle is None or (idle is now if now else uniform_value(idle) == 0))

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
        self.add_cells()
        stacks = [expect(self.sequences.get(each)) for each in self.stacked]
        return [*map(self.lasts.__getitem__, self.starts), *stacks]

    def add_cells(self) -> None:
        while left := [each for each in self.following if each not in self.lasts]:
            expect(any(map(self.add_cell_of, left)))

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


class _MaskedLayers(_Layers):
    """The cells of a loop that keeps its states at the steps that a mask turns off."""

    def read_outputs(self) -> None:
        self.choices = [expect(each.made_by("Where")).inputs for each in self.body.outputs[1:]]
        (flags, *others) = expect({flags_of(mask) for mask, _, _ in self.choices})
        step = expect(not others and flags.made_by("Gather"))
        mask, index = step.inputs
        expect(self.is_outside(mask) and is_index(index, self.body) and not step.attrs.get("axis"))
        # Keras also carries its last output round, which no cell reads.
        taken = self.body.needs([new for _, new, _ in self.choices])
        self.carried = dict(zip(self.starts, self.choices, strict=False))
        self.following = {now: new for now, (_, new, _) in self.carried.items() if now in taken}
        expect(self.following and all(self.carried[now][2] is now for now in self.following))
        self.packing = Packing(self.out, mask, self.count, self.starts[next(iter(self.following))])
        self.lengths = self.packing.lengths.wire

    def sequence(self, source: Wire | Step) -> Wire:
        x = super().sequence(source)
        return self.packing.pack(x) if isinstance(source, Step) else x

    def results(self) -> list[Wire]:
        self.add_cells()
        lasts = [self.lasts.get(now) or self.last(*self.carried[now][1:]) for now in self.starts]
        return [*lasts, *(self.rows(new, idle) for _, new, idle in self.choices[len(lasts) :])]

    def rows(self, new: Wire, idle: Wire) -> Wire:
        """Return all the values of an output that is `idle` at the steps that are skipped."""
        repeats = self.carried.get(idle, [])[1:] == [new, idle]
        expect(repeats or uniform_value(idle) == 0)
        return self.packing.unpack(expect(self.sequences.get(new)), self.starts.get(idle))

    def last(self, new: Wire, idle: Wire) -> Wire:
        rows = self.rows(new, idle)
        for state, following in self.following.items() if idle in self.starts else ():
            starts = {uniform_value(self.starts[each]) for each in (state, idle)}
            if following is new and starts == {0}:
                return self.lasts[state]
        return self.out.add("Gather", rows, np.int64(-1))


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
