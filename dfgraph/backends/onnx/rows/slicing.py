"""Slices, reversals and rolls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.checks import unless, unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    formulas,
    require,
)
from dfgraph.backends.onnx.rows.scattering import scatter_flat
from dfgraph.core.dims import Dims

_FAR = 2**62  # Beyond the end of any axis.


@formula("Slice")
def slice_(node: Node, x: Term, begin: Term, size: Term) -> Term:
    if begin.dims == (0,):
        return x
    begin, size = begin.int64(), size.int64()
    ends = (size < 0).Where(np.int64(_FAR), begin + size)
    if not stays_inside(x.dims, begin.value, size.value):  # ONNX would give a shorter slice.
        ends = unless((begin.Min(size + 1) < 0) | (begin + size.Max(0) > x.shape()), ends)
    return x.Slice(begin, ends)


def stays_inside(dims: Dims, begin: Any, size: Any) -> bool:
    """Whether a slice is known to lie within its tensor. What is unknown is None."""
    if dims is None or begin is None or size is None:
        return False
    axes = zip(dims, begin.flat, size.flat, strict=True)
    return all(
        start >= 0 and count >= -1 and start + max(count, 0) <= (whole or 0)
        for whole, start, count in axes
    )


def _axes(items: Sequence[int], ellipsis: int) -> dict[int, int]:
    """Number some items of a key. Those after its ellipsis count from the end, so any rank does."""
    return {item: i if item < ellipsis else i - len(items) for i, item in enumerate(items)}


@formula("StridedSlice")
def strided_slice(node: Node, x: Term, begin: Term, end: Term, strides: Term) -> Term:
    spec, count = node.spec, max([x.dims[0] or 0 for x in (begin, end, strides) if x.dims] or [0])
    require(count or begin.dims == (0,), "the length of its key is unknown")
    ellipsis = spec.ellipsis_mask.bit_length() - 1 if spec.ellipsis_mask else count
    items = [i for i in range(count) if i != ellipsis]
    new = [i for i in items if spec.new_axis_mask >> i & 1]
    axes = _axes([i for i in items if i not in new], ellipsis)
    shrunk = [i for i in axes if spec.shrink_axis_mask >> i & 1]
    is_open = spec.begin_mask & spec.end_mask
    whole = [i for i in axes if is_open >> i & 1 and strides.at(i).value == 1]
    if cut := {i: axis for i, axis in axes.items() if i not in shrunk + whole}:
        x = _cut(spec, x, cut, *[each.int64().Gather(list(cut)) for each in (begin, end, strides)])
    for i in sorted(shrunk, key=lambda i: -abs(axes[i])):
        x = x.at(begin.at(i), axes[i])
    placed = _axes([i for i in items if i not in shrunk], ellipsis)
    return x.unsqueeze(*[placed[i] for i in new])


def _cut(spec: Any, x: Term, axes: dict[int, int], starts: Term, ends: Term, steps: Term) -> Term:
    forwards = steps > 0
    if (is_open := np.array([spec.begin_mask >> i & 1 for i in axes], bool)).any():
        starts = x.add("Where", is_open, forwards.int64() - 1, starts)
    if (is_open := np.array([spec.end_mask >> i & 1 for i in axes], bool)).any():
        ends = x.add("Where", is_open, steps.Sign() * _FAR, ends)
    if not np.all(forwards.value) and not np.all((starts >= -1).value):
        # Going backwards from before the first element, ONNX would still take that element.
        sizes = x.vector(*map(x.length, axes.values()))
        ends = (forwards | (starts + sizes >= 0)).Where(ends, 0)
    result = x.Slice(starts, ends, list(axes.values()), steps)
    return result.shaped(x.dims and (None,) * x.rank)


@formula("TensorStridedSliceUpdate")
def strided_update(node: Node, x: Term, begin: Term, end: Term, strides: Term, value: Term) -> Term:
    return scatter_flat(x, strided_slice(node, x.positions(), begin, end, strides), value)


@formula("StridedSliceGrad")
def strided_slice_grad(node: Node, shape: Term, *inputs: Term) -> Term:
    return strided_update(node, inputs[-1].constant(0).expand(shape), *inputs)


def flipped(x: Term, axes: Term) -> Term:
    if axes.dims == (0,):
        return x
    back = axes.int64() * 0 - 1
    return x.Slice(back, back * _FAR, axes.int64(), back)


@formula("Roll")
def roll(node: Node, x: Term, shifts: Term, axes: Term) -> Term:
    for i, axis in enumerate(np.ravel(axes.known("the axes")).tolist()):
        size = x.length(axis)
        x = x.Gather((size.counting() - x.vector(shifts).at(i)) % size.Max(1), axis=axis)
    return x


@formula("ReverseSequence")
def reverse_sequence(node: Node, x: Term, lengths: Term) -> Term:
    first = [node.spec.batch_dim % x.rank, node.spec.seq_dim % x.rank]
    perm = first + [axis for axis in range(x.rank) if axis not in first]
    lengths = unwrapped(lengths).int64().Max(1)
    result = x.transpose(*perm).ReverseSequence(lengths, batch_axis=0, time_axis=1)
    return result.transpose(*np.argsort(perm).tolist())


formulas(
    Reverse=lambda x, mask: flipped(x, x.vector(np.flatnonzero(mask.known("the axes")))),
    ReverseV2=flipped,
)
