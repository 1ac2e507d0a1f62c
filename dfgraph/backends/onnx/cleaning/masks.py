"""Keras's masks, which skip any steps of a sequence. ONNX's recurrent ops skip only last ones."""

from __future__ import annotations

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.gates import expect
from dfgraph.backends.onnx.cleaning.rewriting import constant_ints
from dfgraph.backends.onnx.cleaning.sizes import elements
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.rows.terms import Term, join


def flags_of(mask: Wire) -> Wire:
    """Return the flags, one for each row, that are repeated along the rows of a matrix."""
    expect(len(mask.dims or ()) == 2)
    if node := mask.made_by("Tile"):
        expect((elements(node.inputs[1]) or [0])[0] == 1)
        return flags_of(node.inputs[0])
    if node := mask.made_by("Expand"):
        return flags_of(node.inputs[0])
    if node := mask.made_by("Reshape", "Unsqueeze"):
        columns = [[-1, 1]] if node.type == "Reshape" else [[1], [-1]]
        expect(constant_ints(node, 1) in columns or (mask.dims or ())[1] == 1)
        flags: Wire = node.inputs[0]
        return flags if len(flags.dims or ()) == 1 else flags_of(flags)
    expect(mask.dims and mask.dims[1] == 1)
    return mask


class Packing:
    """Moves the steps that a mask keeps to the start of each sequence, and back. Time is axis 0."""

    def __init__(self, out: OnnxBuilder, mask: Wire, count: Wire, state: Wire) -> None:
        self.out, steps = out, Term(out, count).int64()
        self.batch, flags = Term(out, state).length(0), Term(out, mask).cut(0, 0, steps)
        self.kept = flags.reshape(steps, flags.count(1)).expand(steps, self.batch)
        self.seen = self.kept.int64().CumSum(steps.constant(0))
        self.lengths = self.kept.int64().sum(0).shaped((None,))
        time = steps.counting().unsqueeze(1).Expand(self.kept.shape())
        places = self.kept.Where(self.seen - 1, self.lengths + time - self.seen)
        self.order = time.ScatterElements(places, time)

    def pack(self, x: Wire) -> Wire:
        return self._at(Term(self.out, x), self.order).shaped(x.dims).wire

    def unpack(self, rows: Wire, start: Wire | None) -> Wire:
        """A skipped step repeats the one before it, or `start`. Without `start` it gives zeros."""
        steps = Term(self.out, rows)
        if start:
            found = self._at(join([Term(self.out, start).unsqueeze(0), steps], 0), self.seen)
        else:
            found = self.kept.unsqueeze(2).Where(self._at(steps, self.seen - 1), 0)
        return found.shaped(rows.dims).wire

    def _at(self, x: Term, times: Term) -> Term:
        return x.reshape(-1, x.length(2)).Gather(times * self.batch + self.batch.counting())
