"""Recurrent layers that have a copy of their cell for each step, as `static_rnn` makes them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning.cells import Cell, add_layer, gated_cells
from dfgraph.backends.onnx.cleaning.gates import Gates, Mismatch, Step, expect, width
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, constant_ints, rewrite
from dfgraph.backends.onnx.graph import OnnxGraph, OnnxNode, Wire
from dfgraph.core import dtypes


class _Sequence(NamedTuple):
    """A tensor whose time is `axis`. A matrix has that and its neighbour as one, in `pieces`."""

    x: Wire
    axis: int
    pieces: int = 0

    def by_time(self, out: OnnxBuilder) -> Wire:
        x = self.x
        if self.pieces:
            sizes = [-1, self.pieces, width(x) // self.pieces]
            x = out.reshape(x, sizes if self.axis else [self.pieces, -1, width(x)])
        return out.transpose(x, [self.axis, 1 - self.axis, 2])


class _Copy(NamedTuple):
    """One step, which takes row `time` of a sequence."""

    sequence: _Sequence
    time: int
    olds: list[Wire]
    news: list[Wire]


def _row(wire: Wire) -> tuple[_Sequence, int] | None:
    """Return the sequence that a matrix is one step of, by indexing or splitting, and which."""
    if (node := wire.made_by("Gather")) and len(node.inputs[0].dims or ()) == 3:
        x, index = node.inputs
        is_row = index.dims == () and index.constant is not None
        return (_Sequence(x, node.attrs.get("axis", 0) % 3), index.number) if is_row else None
    squeeze = wire.made_by("Squeeze")
    piece = squeeze.inputs[0] if squeeze else wire
    if not (node := piece.made_by("Split")) or not _is_even(node):
        return None
    x, time = node.inputs[0], node.outputs.index(piece)
    if not (x.dims and x.dims[-1]) or x.rank != (3 if squeeze else 2):
        return None
    axis = node.attrs.get("axis", 0) % x.rank
    if squeeze:
        return (_Sequence(x, axis), time) if constant_ints(squeeze, 1) == [axis] else None
    count = len(node.outputs)  # Two pieces are the states of an LSTM.
    return (_Sequence(x, axis, count), time) if count > 2 else None


def _is_even(split: OnnxNode) -> bool:
    return not split.inputs[1:] or split.inputs[1].number is not None


class _Rows(Gates):
    def source(self, wire: Wire) -> Wire | Step:
        return Step(wire) if _row(wire) else wire


def roll_up(graph: OnnxGraph, opset: int) -> None:
    """Replace one layer at a time, since that makes the inputs of the next the rows of a tensor."""
    while found := _first_layer(graph):
        rewrite(graph, _replacing(*found), opset)


def _copies(graph: OnnxGraph) -> Iterator[tuple[Cell, _Copy]]:
    for node in graph.nodes:
        if (new := node.outputs[0]).dtype is dtypes.float32 and len(new.dims or ()) == 2:
            for cell in gated_cells(_Rows(), new):
                with suppress(Mismatch):
                    yield cell, _copy(cell, new)
                    break


def _copy(cell: Cell, new: Wire) -> _Copy:
    h = expect(next((each for each in cell.gates[0].terms if isinstance(each, Wire)), None))
    step, *more = cell.inputs(h)
    expect(isinstance(step, Step) and not more)
    sequence, time = expect(_row(expect(step).wire))
    others = cell.updates if cell.op_type == "LSTM" else {}
    expect(sequence.axis < 2 and time >= 0 and (others or h in cell.updates))
    return _Copy(sequence, time, [h, *others], [new, *others.values()])


def _first_layer(graph: OnnxGraph) -> tuple[Cell, list[_Copy]] | None:
    """Return the first run of two or more copies that are alike and take neighbouring rows."""
    runs: dict[Wire, tuple[Cell, list[_Copy]]] = {}  # By the output of their last copy.
    for cell, copy in _copies(graph):
        first, run = runs.pop(copy.olds[0], (cell, []))
        if run and not (_follows(run, copy) and _alike(first, run[0], cell, copy)):
            runs[copy.olds[0]], first, run = (first, run), cell, []
        runs[copy.news[0]] = first, [*run, copy]
    return next((each for each in runs.values() if len(each[1]) > 1), None)


def _follows(run: list[_Copy], copy: _Copy) -> bool:
    strides = (1, -1) if len(run) == 1 else (run[1].time - run[0].time,)
    last = run[-1]
    is_next = copy.sequence == last.sequence and copy.olds == last.news
    return is_next and copy.time - last.time in strides


def _alike(a: Cell, first: _Copy, b: Cell, second: _Copy) -> bool:
    pairs = zip(a.weights(first.olds[0]).values(), b.weights(second.olds[0]).values(), strict=True)
    return a.attrs() == b.attrs() and all(np.array_equal(*pair) for pair in pairs)


def _replacing(cell: Cell, run: list[_Copy]) -> Rules:
    first, last = run[0], run[-1]
    positions = {each.news[0]: index for index, each in enumerate(run)}
    results: list[Wire] = []
    rules = Rules()

    @rules.on("Add", "Mul")
    def replace(out: OnnxBuilder, node: OnnxNode) -> Replacement:
        if (wire := node.outputs[0]) is first.news[0]:
            x, times = first.sequence.by_time(out), [each.time for each in run]
            if times != list(range((x.dims and x.dims[0]) or 0)):
                x = shaped(out.add("Gather", x, times), x.dims and (len(times), *x.dims[1:]))
            results.extend(add_layer(out, cell, first.olds[0], x, first.olds, None))
        if wire in last.news[1:]:
            return results[-1]
        if wire in positions:
            return out.add("Gather", results[0], np.int64(positions[wire]))
        return None

    return rules
