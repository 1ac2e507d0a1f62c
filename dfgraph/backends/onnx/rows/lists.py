"""Tensor lists, and the tensor arrays of version 1, whose `flow` carries the sequence."""

from __future__ import annotations

from typing import NamedTuple

from dfgraph.backends.onnx import sequences
from dfgraph.backends.onnx.rows.checks import OUT_OF_RANGE, unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    require,
    stored_dtype,
    translates,
)
from dfgraph.core.dims import Dims


def _element_dims(shape: Wire) -> Dims:
    if shape.constant is None or shape.dims == ():
        return None
    return tuple([None if size < 0 else size for size in shape.constant.tolist()])


def _rows_of_output(node: Node) -> Dims:
    return node.outputs[0].dims and node.outputs[0].dims[1:]


def _checked(sequence: Wire) -> Wire:
    require(sequence.is_sequence, "its list is not made within the model")
    return sequence


def _place(out: OnnxBuilder, index: Wire) -> Wire:
    return unwrapped(Term(out, index), -OUT_OF_RANGE).wire  # A list may grow to a positive one.


def _count_from_zero(indices: Wire) -> Wire | int | None:
    """Return how many the indices are, if they are 0, 1, 2 and so on."""
    if indices.constant is not None:
        values = indices.constant.tolist()
        return len(values) if values == list(range(len(values))) else None
    while cast := indices.made_by("Cast"):
        indices = cast.inputs[0]
    start, limit, step = node.inputs if (node := indices.made_by("Range")) else [indices] * 3
    return limit if node and start.constant == 0 and step.constant == 1 else None


@translates("TensorListReserve", "EmptyTensorList")
def reserve(out: OnnxBuilder, node: Node, shape: Wire, count: Wire) -> Wire:
    count = count if node.type == "TensorListReserve" else out.constant(0, dtypes.int64)
    require(not node.spec.element_dtype.is_complex, "it has complex values")
    return sequences.reserved(
        out, count, stored_dtype(node.spec.element_dtype), _element_dims(shape)
    )


@translates("TensorListFromTensor")
def from_tensor(out: OnnxBuilder, node: Node, x: Wire, shape: Wire) -> Wire:
    return sequences.of_rows(out, x)


@translates("TensorListSplit")
def split(out: OnnxBuilder, node: Node, x: Wire, shape: Wire, lengths: Wire) -> Wire:
    return sequences.of_pieces(out, x, lengths)


@translates("TensorListLength")
def length(out: OnnxBuilder, node: Node, items: Wire) -> Wire:
    return out.cast(sequences.length(out, _checked(items)), dtypes.int32)


@translates("TensorListGetItem")
def get_item(out: OnnxBuilder, node: Node, items: Wire, index: Wire, shape: Wire) -> Wire:
    return sequences.item_at(out, _checked(items), _place(out, out.reshape(index, [])))


@translates("TensorListSetItem")
def set_item(out: OnnxBuilder, node: Node, items: Wire, index: Wire, item: Wire) -> Wire:
    grows = node.spec.resize_if_index_out_of_bounds
    return sequences.with_item(out, _checked(items), _place(out, index), item, grows)


@translates("TensorListPushBack")
def push_back(out: OnnxBuilder, node: Node, items: Wire, item: Wire) -> Wire:
    return sequences.appended(out, _checked(items), item)


@translates("TensorListPopBack")
def pop_back(out: OnnxBuilder, node: Node, items: Wire, shape: Wire) -> list[Wire]:
    last = sequences.item_at(out, _checked(items), out.constant(-1, dtypes.int64))
    return [sequences.without_last(out, items), last]


@translates("TensorListStack")
def stack(out: OnnxBuilder, node: Node, items: Wire, shape: Wire) -> Wire:
    return sequences.stacked(out, _checked(items), _rows_of_output(node))


@translates("TensorListGather")
def gather(out: OnnxBuilder, node: Node, items: Wire, indices: Wire, shape: Wire) -> Wire:
    return out.add("Gather", stack(out, node, items, shape), _place(out, indices))


@translates("TensorListConcat", "TensorListConcatV2")
def concat(out: OnnxBuilder, node: Node, items: Wire, *shapes: Wire) -> Wire:
    require(not shapes or shapes[1].dims == (0,), "it is given the lengths of unset elements")
    return sequences.joined(out, _checked(items), _rows_of_output(node), new_axis=False)


@translates("TensorListScatterIntoExistingList")
def scatter_into(out: OnnxBuilder, node: Node, items: Wire, x: Wire, indices: Wire) -> Wire:
    return sequences.scattered(out, _checked(items), _place(out, indices), x, grows=True)


@translates("TensorListScatter", "TensorListScatterV2")
def scatter(out: OnnxBuilder, node: Node, x: Wire, indices: Wire, _: Wire, *count: Wire) -> Wire:
    size = out.add("Max", count[0], 0) if count else out.constant(0, dtypes.int64)
    return scatter_into(out, node, sequences.reserved(out, size, x.dtype, None), x, indices)


class _Array(NamedTuple):
    """What the handle of a tensor array stands for."""

    size: Wire
    grows: bool


def _versions(verb: str) -> list[str]:
    return [f"TensorArray{verb}{version}" for version in ("", "V2", "V3")]


def _array(handle: Wire) -> _Array:
    require(isinstance(handle.held, _Array), "its array is not made within the model")
    found: _Array = handle.held
    return found


@translates("TensorArrayV3")
def array(out: OnnxBuilder, node: Node, size: Wire) -> list[Wire]:
    spec = node.spec
    require(not spec.dtype.is_complex, "it has complex values")
    flow = sequences.reserved(out, size, stored_dtype(spec.dtype), spec.element_shape)
    return [Wire(dtypes.resource, held=_Array(size, spec.dynamic_size)), flow]


@translates(*_versions("Write"))
def write(out: OnnxBuilder, node: Node, handle: Wire, index: Wire, item: Wire, flow: Wire) -> Wire:
    return sequences.with_item(out, _checked(flow), _place(out, index), item, _array(handle).grows)


@translates(*_versions("Read"))
def read(out: OnnxBuilder, node: Node, handle: Wire, index: Wire, flow: Wire) -> Wire:
    return get_item(out, node, flow, index, handle)


@translates(*_versions("Size"))
def size(out: OnnxBuilder, node: Node, handle: Wire, flow: Wire) -> Wire:
    return length(out, node, flow) if _array(handle).grows else _array(handle).size


@translates(*_versions("Scatter"))
def unstack(out: OnnxBuilder, node: Node, handle: Wire, indices: Wire, x: Wire, flow: Wire) -> Wire:
    count, made = _count_from_zero(indices), _array(handle)
    if count is None or not isinstance(flow.held, sequences.Reserved):
        return sequences.scattered(out, _checked(flow), _place(out, indices), x, made.grows)
    if not _is_same(count, made.size):  # The array may have room to spare.
        x = sequences.padded(out, x, flow.held.size)
    return sequences.of_rows(out, x)


@translates("TensorArrayUnpack")
def unpack(out: OnnxBuilder, node: Node, handle: Wire, x: Wire, flow: Wire) -> Wire:
    return sequences.of_rows(out, x)


@translates("TensorArrayPack")
def pack(out: OnnxBuilder, node: Node, handle: Wire, flow: Wire) -> Wire:
    return stack(out, node, flow, handle)


@translates(*_versions("Split"))
def split_array(out: OnnxBuilder, node: Node, _: Wire, x: Wire, lengths: Wire, flow: Wire) -> Wire:
    return sequences.of_pieces(out, x, lengths)


@translates(*_versions("Gather"))
def gather_array(out: OnnxBuilder, node: Node, handle: Wire, indices: Wire, flow: Wire) -> Wire:
    count, made = _count_from_zero(indices), _array(handle)
    if count is not None and not made.grows and _is_same(count, made.size):
        return stack(out, node, flow, handle)
    return gather(out, node, flow, indices, handle)


@translates(*_versions("Concat"))
def concat_array(out: OnnxBuilder, node: Node, handle: Wire, flow: Wire) -> Wire:
    return concat(out, node, flow)


def _is_same(count: Wire | int, size: Wire) -> bool:
    return count is size or (isinstance(count, int) and size.constant == count)
