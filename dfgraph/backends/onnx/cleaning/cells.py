"""Recognising one step of an LSTM, a GRU or a plain RNN, and adding ONNX's op for all the steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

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
from dfgraph.backends.onnx.cleaning.rewriting import operands
from dfgraph.backends.onnx.cleaning.sizes import reversed_axes
from dfgraph.backends.onnx.graph import Wire
from dfgraph_proto.tensors import Array


class Cell(NamedTuple):
    op_type: str
    gates: Sequence[Gate]
    """In ONNX's order."""
    updates: Mapping[Wire, Wire]
    """The new value of each state that the cell takes other than through its gates."""
    last_activation: str | None = None
    reset_bias: Any = None
    """For a GRU that resets after its product with the state, the bias of that product."""

    @property
    def size(self) -> int:
        return int(next(iter(self.gates[0].terms.values())).shape[-1])

    def inputs(self, h: Wire) -> dict[Wire | Step, int]:
        """Return what the gates take beside the state `h`, and the width of each."""
        found = {key: len(x) for gate in self.gates for key, x in gate.terms.items() if key}
        expect(found.pop(h, None) == self.size and found)
        expect(all(x.shape[-1] == self.size for gate in self.gates for x in gate.terms.values()))
        return found

    def weights(self, h: Wire) -> dict[str, Array]:
        def joined(key: Any, *rows: int) -> Array:
            return np.hstack([x.terms.get(key, np.zeros((*rows, self.size))) for x in self.gates])

        state_bias = np.zeros(len(self.gates) * self.size)
        state_bias[-self.size :] = 0 if self.reset_bias is None else self.reset_bias
        return {
            "W": np.vstack([joined(key, rows) for key, rows in self.inputs(h).items()]).T,
            "R": joined(h, self.size).T,
            "B": np.hstack([joined(None), state_bias]),
        }

    def attrs(self) -> dict[str, Any]:
        names = [each.activation for each in (*self.gates[:-1][:1], self.gates[-1])]
        names += [self.last_activation] if self.last_activation else []
        sloped = sum(each in ("HardSigmoid", "Affine") for each in names)
        return {
            "hidden_size": self.size,
            "activations": names,
            "activation_alpha": [1.0] * sloped or None,
            "activation_beta": [0.0] * sloped or None,
            "linear_before_reset": None if self.reset_bias is None else 1,
        }


def gated_cells(reader: Gates, new: Wire) -> Iterator[Cell]:
    """Yield each way to read a wire as the output of an LSTM or a GRU."""
    for o, shown in operands(new, "Mul"):  # c = f * c + i * g, and h = o * activation(c).
        activation, c, factor = activation_of(shown)
        for (old, f), (i, g) in _blends(c):
            with suppress(Mismatch):
                expect(factor == 1 and kind_of(i) == kind_of(o) == kind_of(f) != "Affine")
                yield Cell("LSTM", list(map(reader.gate, (i, o, f, g))), {old: c}, activation)
    for (old, z), (rest, g) in _blends(new):  # h = z * h + (1 - z) * g.
        if (minus := rest.made_by("Sub")) and minus.inputs[0].number == 1 and minus.inputs[1] is z:
            with suppress(Mismatch):
                yield from _resets(reader, {old: new}, reader.gate(z), reader.gate(g))


def _blends(wire: Wire) -> Iterator[tuple[tuple[Wire, Wire], ...]]:
    """Yield the factors of a sum of two products, in every order."""
    for kept, added in operands(wire, "Add"):
        yield from product(operands(kept, "Mul"), operands(added, "Mul"))


def _resets(reader: Gates, updates: dict[Wire, Wire], z: Gate, g: Gate) -> Iterator[Cell]:
    """In a GRU, a gate `r` scales the state before or after its product in `g`."""
    (h,) = updates
    expect(h not in g.terms and z.activation != "Affine")
    for key, weights in g.terms.items():
        for r, scaled in operands(key, "Mul") if isinstance(key, Wire) else ():
            with suppress(Mismatch):
                expect(kind_of(r) == z.activation)
                inner, bias = weights, None
                if without_ones(scaled) is not h:
                    terms = reader.columns(scaled, 0, width(scaled))
                    bias = terms.pop(None, 0)
                    expect(terms.keys() == {h} and np.array_equal(weights, np.eye(len(weights))))
                    inner = terms[h]
                others = {source: x for source, x in g.terms.items() if source is not key}
                gates = [z, reader.gate(r), g._replace(terms={**others, h: inner})]
                yield Cell("GRU", gates, updates, reset_bias=bias)


def add_layer(
    out: OnnxBuilder, cell: Cell, h: Wire, x: Wire, starts: Sequence[Wire], lengths: Wire | None
) -> list[Wire]:
    """Run a cell along the first axis of `x`. Return all its outputs, and then its last states."""
    time, batch, _ = x.dims or (None,) * 3
    forwards = None if lengths else _unreversed(out, x)
    steps, *lasts = out.add_many(
        cell.op_type,
        [None] * (1 + len(starts)),
        forwards or x,
        *[out.constant(v[None], h.dtype, f"{out.scope}/{k}") for k, v in cell.weights(h).items()],
        lengths,
        *[None if uniform_value(each) == 0 else out.unsqueeze(each, 0) for each in starts],
        direction=forwards and "reverse",
        **cell.attrs(),
    )
    rows = shaped(out.add("Squeeze", steps, [1]), (time, batch, cell.size))
    if forwards:
        rows = shaped(out.add("Slice", rows, [-1], [-(2**63)], [0], [-1]), rows.dims)
    return [rows, *(shaped(out.add("Squeeze", each, [0]), (batch, cell.size)) for each in lasts)]


def _unreversed(out: OnnxBuilder, x: Wire) -> Wire | None:
    """Return the sequence that `x` is the reverse of, if it is."""
    transpose = x.made_by("Transpose")
    x, perm = (transpose.inputs[0], transpose.attrs["perm"]) if transpose else (x, [0, 1, 2])
    is_reversed = reversed_axes(x) == perm[:1]
    return out.transpose(x.node.inputs[0], perm) if x.node and is_reversed else None
