"""Reading a recurrent cell as gates: activations of sums of products with constant weights."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dfgraph.backends.onnx.cleaning.neutral import uniform_value
from dfgraph.backends.onnx.cleaning.rewriting import constant_ints, operands
from dfgraph.backends.onnx.cleaning.sizes import size_of
from dfgraph.backends.onnx.graph import Wire
from dfgraph_proto.tensors import Array


class Step(NamedTuple):
    """An input of a cell. In a loop it is known by its whole sequence, whose first axis is time."""

    wire: Wire


Sum = dict[Wire | Step | None, Array]
"""The matrix that each value is multiplied by, and under None the bias."""


class Gate(NamedTuple):
    activation: str
    """ONNX's name for it. `HardSigmoid` and `Affine` have slope 1 and offset 0."""
    terms: Sum


class Mismatch(Exception):
    """The nodes are not the recurrent layer that they were taken for."""


def expect(value: Any) -> Any:
    if not value:
        raise Mismatch
    return value


def width(wire: Wire) -> int:
    size: int = expect(wire.dims and wire.dims[-1])
    return size


def without_ones(wire: Wire) -> Wire:
    """Look through the mask of a dropout that is off."""
    return next((x for x, mask in operands(wire, "Mul") if uniform_value(mask) == 1), wire)


def activation_of(wire: Wire) -> tuple[str, Wire, float]:
    """Return the activation that makes a wire, its argument, and a factor for that."""
    if node := wire.made_by("Sigmoid", "Tanh", "Relu", "Softsign"):
        return node.type, node.inputs[0], 1
    clipped, top = wire, 1.0
    if (node := wire.made_by("Div", "Mul")) and (number := node.inputs[1].number):
        clipped, top = node.inputs[0], number if node.type == "Div" else 1 / number
    if (node := clipped.made_by("Clip")) and all(node.inputs) and len(node.inputs) == 3:
        x, low, high = node.inputs
    elif (node := clipped.made_by("Max")) and (inner := node.inputs[0].made_by("Min")):
        (x, high), low = inner.inputs, node.inputs[1]
    else:
        return "Affine", wire, 1
    is_hard = low.number == 0 and np.isclose(high.number or 0, top, 1e-6, 0)
    return ("HardSigmoid", x, 1 / top) if is_hard else ("Affine", wire, 1)


def _whole(piece: Wire) -> tuple[Wire, int]:
    """Return the matrix that a wire is some columns of, and the first of them."""
    if (node := piece.made_by("Split")) and node.attrs.get("axis") in (1, -1):
        return node.inputs[0], sum(map(width, node.outputs[: node.outputs.index(piece)]))
    if node := piece.made_by("Slice"):
        starts, axes, steps = (constant_ints(node, each) for each in (1, 3, 4))
        if starts and axes in ([1], [-1]) and steps == [1]:
            return node.inputs[0], range(width(node.inputs[0]))[starts[0] :].start
    return piece, 0


def kind_of(gate: Wire) -> str:
    return activation_of(_whole(gate)[0])[0]


def _plus(a: Sum, b: Sum) -> Sum:
    return a | b | {key: a[key] + b[key] for key in a if key in b}


def _times(terms: Sum, factor: Any) -> Sum:
    return {key: value * factor for key, value in terms.items()}


class Gates:
    """Reads gates. A subclass says which values are the inputs of a step."""

    def source(self, wire: Wire) -> Wire | Step:
        raise NotImplementedError

    def gate(self, wire: Wire) -> Gate:
        whole, start = _whole(wire)
        activation, argument, factor = activation_of(whole)
        return Gate(activation, _times(self.columns(argument, start, start + width(wire)), factor))

    def columns(self, wire: Wire, start: int, stop: int, depth: int = 16) -> Sum:
        """Return some columns of a matrix as a sum."""
        if wire.constant is not None:
            row = wire.constant.ravel()
            expect(row.size == 1 or row.size == width(wire))
            return {None: np.broadcast_to(row if row.size == 1 else row[start:stop], stop - start)}
        expect(stop <= width(wire) and wire.rank == 2 and depth)

        def part(x: Wire, offset: int = 0) -> Sum:
            return self.columns(x, start + offset, stop + offset, depth - 1)

        if node := wire.made_by("Add"):
            return _plus(*map(part, node.inputs))
        for x, factor in operands(wire, "Mul"):
            if factor.constant is not None:
                return _times(part(x), part(factor)[None])
        if (node := wire.made_by("MatMul")) and node.inputs[1].constant is not None:
            expect(node.inputs[1].rank == 2)
            return self.product(node.inputs[0], node.inputs[1].constant[:, start:stop])
        if (piece := _whole(wire))[0] is not wire:
            return part(*piece)
        step = self.source(wire)
        if isinstance(step, Step) and (node := step.wire.made_by("Reshape")):
            with suppress(Mismatch):
                expect(width(node.inputs[0]) == width(wire))
                return self.hoisted(step.wire, part(node.inputs[0]))
        return {step: np.eye(width(wire), stop - start, -start, np.float32)}

    def hoisted(self, sequence: Wire, terms: Sum) -> Sum:
        """Follow products that were computed for all steps at once, with time and batch as one."""
        found: Sum = {}
        for rows, weights in terms.items():
            if isinstance(rows, Wire):
                x = expect(rows.made_by("Reshape")).inputs[0]
                expect(len(x.dims or ()) == 3 and width(x) == width(rows))
                expect(all(size_of(x, axis) == size_of(sequence, axis) for axis in (0, 1)))
                found[Step(x)] = weights
            else:
                found[rows] = weights
        return found

    def product(self, x: Wire, weights: Array) -> Sum:
        x, terms = without_ones(x), Sum()
        if not ((node := x.made_by("Concat")) and node.attrs["axis"] in (1, -1)):
            return {self.source(x): weights}
        for piece in node.inputs:
            terms = _plus(terms, self.product(piece, weights[: width(piece)]))
            weights = weights[width(piece) :]
        return terms
