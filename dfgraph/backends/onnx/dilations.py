"""Dilated convolutions, which TensorFlow writes as SpaceToBatchND, a plain one and the way back."""

from __future__ import annotations

from dfgraph.core.static import constant_int, constant_ints, constant_value
from dfgraph.core.tensor import Tensor
from dfgraph.ops.basic import Identity
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")
_Index = tuple[int, ...]
_Amount = tuple[int, tuple[Tensor, _Index] | None]  # A number, and an element to add to it.


def fuse_dilations(ir: PlanGraph) -> None:
    """Make each such convolution a dilated one, and the nodes around it identities."""
    ends = [node for node in ir.nodes if node.type == "BatchToSpaceND"]
    users = ir.users() if ends else {}
    for last in ends:
        chain = [last]
        while len(chain) < 5 and chain[0].type != "SpaceToBatchND":
            value = chain[0].inputs[0]
            if not (value.node and value.node.inputs and len(users[value]) == 1):
                break
            chain.insert(0, value.node)
        if not any(node.outputs[0] in ir.fetches for node in chain[:-1]):
            _fuse(chain)


def _fuse(chain: list[PlanNode]) -> None:
    first, convolution, last = chain[0], chain[len(chain) // 2], chain[-1]
    if first.type != "SpaceToBatchND" or convolution.type not in _CONVOLUTIONS:
        return
    spec, rates = convolution.spec, constant_ints(first.source.inputs[1])
    is_plain = spec.attrs["padding"] == "VALID" and spec.attrs["data_format"] == "NHWC"
    if not (is_plain and {*spec.attrs["strides"], *spec.attrs["dilations"]} == {1}):
        return
    if rates is None or rates != constant_ints(last.source.inputs[1]):
        return
    if (pads := _net_padding(first.source.inputs[2], last.source.inputs[2], len(rates))) is None:
        return
    dilations = list(rates)
    if [node.type for node in chain[1::2]] == ["ExpandDims", "Squeeze"] and len(rates) == 1:
        added = constant_value(chain[1].source.inputs[1])  # A convolution in one dimension.
        axis = None if added is None else added.item() % 4
        if axis not in (1, 2) or [x % 4 for x in chain[3].spec.attrs["squeeze_dims"]] != [axis]:
            return
        dilations.insert(axis - 1, 1)
        pads[2 * axis - 2 : 2 * axis - 2] = [0, 0]
    elif (len(chain), len(rates)) != (3, 2):
        return
    changes = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads, 0, 0]}
    convolution.spec = spec.of(**{**spec.attrs, **changes, "dilations": [1, *dilations, 1]})
    for node in (first, last):
        node.spec, node.inputs = Identity.of(T=node.spec.attrs["T"]), node.inputs[:1]
    for node in chain[:-1]:
        _forget_sizes(node.outputs[0])


def _forget_sizes(value: Value) -> None:
    value.dims = value.dims and (*[None] * (len(value.dims) - 1), value.dims[-1])


def _net_padding(paddings: Tensor, crops: Tensor, rank: int) -> list[int] | None:
    """Return the padding that is not cropped again, if that is the same for every size."""
    amounts = []
    for index in range(2 * rank):
        (added, a), (removed, b) = (_amount(each, divmod(index, 2)) for each in (paddings, crops))
        if a != b or added < removed:
            return None
        amounts.append(added - removed)
    return amounts


def _amount(tensor: Tensor, index: _Index) -> _Amount:
    """Follow one element of a table that `required_space_to_batch_paddings` may have made."""
    node, attrs = tensor.op, tensor.op.spec.attrs
    if (value := constant_value(tensor)) is not None:
        return int(value[index]), None
    if node.spec.is_identity:
        return _amount(node.inputs[0], index)
    if node.type == "Pack" and attrs["axis"] == 0:
        return _amount(node.inputs[index[0]], index[1:])
    if node.type == "ConcatV2" and constant_int(node.inputs[-1]) == 0:
        parts = node.inputs[:-1]
        if all(x.dims and x.dims[0] == 1 for x in parts):
            return _amount(parts[index[0]], (0, *index[1:]))
    if node.type == "StridedSlice" and not (attrs["ellipsis_mask"] or attrs["new_axis_mask"]):
        begin, _, strides = map(constant_ints, node.inputs[1:])
        if begin and begin[0] >= 0 and strides == (1,) and not attrs["begin_mask"]:
            row, *rest = (0, *index) if attrs["shrink_axis_mask"] else index
            return _amount(node.inputs[0], (begin[0] + row, *rest))
    if node.type in ("Add", "AddV2") and all(x.dims == tensor.dims for x in node.inputs):
        (first, a), (second, b) = (_amount(each, index) for each in node.inputs)
        if not (a and b):
            return first + second, a or b
    return 0, (tensor, index)
