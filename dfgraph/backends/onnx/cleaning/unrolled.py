"""Recurrent layers that have a copy of their cell for each step, as `static_rnn` makes them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning.cells import Cell, add_layer, gated_cells
from dfgraph.backends.onnx.cleaning.gates import Gates, Mismatch, Step, expect
from dfgraph.backends.onnx.cleaning.rewriting import Replacement, Rules, rewrite
from dfgraph.backends.onnx.graph import OnnxGraph, OnnxNode, Wire
from dfgraph.core import dtypes


class _Copy(NamedTuple):
    """One step, which takes row `time` of `x` along `axis`."""

    x: Wire
    axis: int
    time: int
    olds: list[Wire]
    news: list[Wire]


class _Rows(Gates):
    def source(self, wire: Wire) -> Wire | Step:
        node = wire.made_by("Gather")
        is_row = node and node.inputs[1].dims == () and node.inputs[1].constant is not None
        if node and is_row and len(node.inputs[0].dims or ()) == 3:
            return Step(wire)
        return wire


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
    gather = expect(step).wire.node
    x, axis, time = gather.inputs[0], gather.attrs.get("axis", 0) % 3, gather.inputs[1].number
    others = cell.updates if cell.op_type == "LSTM" else {}
    expect(axis < 2 and time >= 0 and (others or h in cell.updates))
    return _Copy(x, axis, time, [h, *others], [new, *others.values()])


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
    return copy[:2] == last[:2] and copy.olds == last.news and copy.time - last.time in strides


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
            x, times = first.x, [each.time for each in run]
            x = out.transpose(x, [first.axis, 1 - first.axis, 2])
            if times != list(range((x.dims and x.dims[0]) or 0)):
                x = shaped(out.add("Gather", x, times), x.dims and (len(times), *x.dims[1:]))
            results.extend(add_layer(out, cell, first.olds[0], x, first.olds, None))
        if wire in last.news[1:]:
            return results[-1]
        if wire in positions:
            return out.add("Gather", results[0], np.int64(positions[wire]))
        return None

    return rules
