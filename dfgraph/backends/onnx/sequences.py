"""Tensor lists and tensor arrays as ONNX sequences.

Most lists only carry the rows of a tensor into a loop, or its results out. So each sequence notes
how it was made, and those uses become `Gather` and stacked outputs, which leave no sequence behind.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, Operand, shaped
from dfgraph.backends.onnx.control import is_index
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.table import require
from dfgraph.core import dims, dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType

_BLANK_RANK = 9  # An element of unknown shape that was never set is an empty tensor of this rank.


class Rows(NamedTuple):
    tensor: Wire


class Reserved(NamedTuple):
    size: Wire


class Written(NamedTuple):
    earlier: Wire
    position: Wire | None
    """None for an item that was appended."""
    item: Wire


def _add(out: OnnxBuilder, op_type: str, *inputs: Operand, held: Any = None, **attrs: Any) -> Wire:
    result = out.add(op_type, *inputs, **attrs)
    result.is_sequence, result.held = True, held
    return result


def of_rows(out: OnnxBuilder, x: Wire) -> Wire:
    return _add(out, "SplitToSequence", x, keepdims=0, held=Rows(x))


def of_pieces(out: OnnxBuilder, x: Wire, lengths: Wire) -> Wire:
    return _add(out, "SplitToSequence", x, out.int64(lengths))


def _zeros(out: OnnxBuilder, shape: Wire, dtype: DType) -> Wire:
    return out.fill(shape, b"" if dtype is dtypes.string else 0, dtype)


def _copies(out: OnnxBuilder, count: Wire, shape: Operand, dtype: DType) -> Wire:
    sizes = out.add("Concat", out.reshape(count, [1]), shape, axis=0)
    return _add(out, "SplitToSequence", _zeros(out, sizes, dtype), keepdims=0)


def _blank_shape(element: Dims) -> list[int]:
    return list(element) if dims.fully_known(element) else [0] * _BLANK_RANK


def reserved(out: OnnxBuilder, count: Wire, dtype: DType, element: Dims) -> Wire:
    """Return a sequence of elements that read as zeros until they are set."""
    require(not dtype.is_handle, "its elements are lists")
    result = _copies(out, count := out.int64(count), _blank_shape(element), dtype)
    result.held = Reserved(count)
    return result


def length(out: OnnxBuilder, sequence: Wire) -> Wire:
    if isinstance(sequence.held, Reserved):
        return sequence.held.size
    if isinstance(sequence.held, Rows):
        return out.reshape(out.shape(sequence.held.tensor, 0, 1), [])
    return shaped(out.add("SequenceLength", sequence), ())


def item_at(out: OnnxBuilder, sequence: Wire, index: Operand) -> Wire:
    if isinstance(sequence.held, Rows):
        rows = sequence.held.tensor
        return shaped(out.add("Gather", rows, index), rows.dims and rows.dims[1:])
    is_just_filled = sequence.made_by("Loop") and sequence.node in out.graph.nodes
    if is_just_filled and (filled := _stacked_by_loop(out, sequence)):
        return out.add("Gather", filled, index)
    return out.add("SequenceAt", sequence, index)


def appended(out: OnnxBuilder, sequence: Wire, item: Wire) -> Wire:
    return _add(out, "SequenceInsert", sequence, item, held=Written(sequence, None, item))


def without_last(out: OnnxBuilder, sequence: Wire) -> Wire:
    return _add(out, "SequenceErase", sequence)


def repeat(
    out: OnnxBuilder, count: Wire, sequence: Wire, step: Callable[[Wire, Wire], Wire]
) -> Wire:
    """Return what `step(sequence, index)` makes of a sequence in `count` rounds."""
    return out.loop(count, None, [sequence], lambda index, now: [None, step(now, index)])[0]


def with_item(out: OnnxBuilder, sequence: Wire, index: Wire, item: Wire, grows: bool) -> Wire:
    """Return the sequence with one element set. If it `grows`, that may be past its end."""
    position, filled = out.int64(out.reshape(index, [])), sequence
    if grows:
        lacking = out.add("Sub", out.add("Add", position, 1), length(out, sequence))
        filler = _zeros(out, out.shape(item), item.dtype)
        filled = repeat(out, lacking, sequence, lambda now, _: appended(out, now, filler))
    # The first item shows what shape the zeros have in the places that are never set.
    rank = out.add("Size", out.add("Shape", out.add("SequenceAt", filled, position)))
    (filled,) = out.branch(
        out.add("Equal", rank, _BLANK_RANK),
        lambda: [_copies(out, length(out, filled), out.shape(item), item.dtype)],
        lambda: [filled],
    )
    rest = _add(out, "SequenceErase", filled, position)
    return _add(out, "SequenceInsert", rest, item, position, held=Written(sequence, index, item))


def scattered(out: OnnxBuilder, sequence: Wire, indices: Wire, x: Wire, grows: bool) -> Wire:
    """Return the sequence with the rows of `x` at `indices`."""

    def step(now: Wire, row: Wire) -> Wire:
        return with_item(
            out, now, out.add("Gather", indices, row), out.add("Gather", x, row), grows
        )

    return repeat(out, out.add("Size", indices), sequence, step)


def joined(out: OnnxBuilder, sequence: Wire, rows: Dims, new_axis: bool) -> Wire:
    """Stack or concatenate the elements. `rows` is the shape after the first axis, if none is."""
    nothing = np.zeros([0, *[size or 0 for size in rows or ()]], sequence.dtype.numpy)
    return out.branch(
        out.add("Equal", length(out, sequence), 0),
        lambda: [out.constant(nothing, sequence.dtype)],
        lambda: [out.add("ConcatFromSequence", sequence, axis=0, new_axis=int(new_axis))],
    )[0]


def stacked(out: OnnxBuilder, sequence: Wire, element: Dims) -> Wire:
    if isinstance(sequence.held, Rows):
        return sequence.held.tensor
    return _stacked_by_loop(out, sequence) or joined(out, sequence, element, new_axis=True)


def _stacked_by_loop(out: OnnxBuilder, sequence: Wire) -> Wire | None:
    """If a loop set one element of a new list in each iteration, have it stack them itself."""
    if not (loop := sequence.made_by("Loop")):
        return None
    position, body = loop.outputs.index(sequence), loop.attrs["body"]
    start, written = loop.inputs[2 + position].held, body.outputs[1 + position].held
    if not (isinstance(start, Reserved) and isinstance(written, Written)):
        return None
    if written.earlier is not body.inputs[2 + position]:
        return None
    size, index = start.size.constant, written.position
    # Keras keeps a recurrent layer's last output in a list of one.
    keeps_last = size == 1 and index is not None and index.constant == 0
    if not (keeps_last or (is_index(index, body) if index else size == 0)):
        return None
    if written.item not in body.outputs[len(loop.inputs) - 1 :]:
        body.outputs.append(written.item)
        loop.outputs.append(Wire(written.item.dtype, node=loop))
    rows = loop.outputs[len(body.outputs) - 2 - body.outputs[::-1].index(written.item)]
    if keeps_last:
        return out.add("Slice", rows, [-1], [np.iinfo(np.int64).max], [0])
    is_full = size == 0 or loop.inputs[:2] == [start.size, None]
    return rows if is_full else padded(out, rows, start.size)


def padded(out: OnnxBuilder, rows: Wire, count: Wire) -> Wire:
    """Return a tensor with rows of zeros after its own, if it has fewer than `count`."""
    lacking = out.add("Max", out.add("Sub", out.reshape(count, [1]), out.shape(rows, 0, 1)), 0)
    shape = out.add("Concat", lacking, out.shape(rows, 1), axis=0)
    result = out.add("Concat", rows, _zeros(out, shape, rows.dtype), axis=0)
    return shaped(result, rows.dims and (None, *rows.dims[1:]))
