"""Ops that measure, reshape, join, cut, pad and fill tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dfgraph.backends.torch.devices import Device
from dfgraph.backends.torch.table import allowed, kernel, plain
from dfgraph.core import dims
from dfgraph.core.registry import Kernel
from dfgraph.ops.array.arguments import int_vector, margins, one_int
from dfgraph_proto.tensors import Array


@kernel("Shape", "ShapeN", "Rank", "EnsureShape", "Squeeze", "Unpack", any_type=True)
@kernel("ExpandDims", "Slice", host="dim begin size", any_type=True)
@kernel("Split", "SplitV", host="split_dim size_splits", any_type=True)
def same_as_on_host(spec: Any, device: Device) -> Kernel:
    """These kernels only index and reshape, which a tensor does as an array does."""
    found: Kernel = spec.shared_kernel
    return found


@kernel("Size", any_type=True)
def size(spec: Any, device: Device) -> Kernel:
    return lambda x: spec.out_type.numpy.type(math.prod(x.shape))


@kernel("Reshape", host="shape", any_type=True)
def reshape(spec: Any, device: Device) -> Kernel:
    def run(x: Tensor, shape: Array) -> Tensor:
        if not x.numel():  # PyTorch refuses to work out the -1 then.
            return x.reshape(spec.shared_kernel(np.empty(x.shape), shape).shape)
        return x.reshape(int_vector(shape, "the new shape"))

    return run


def _tile(x: Tensor, multiples: Array) -> Tensor:
    counts = int_vector(multiples, "multiples")
    dims.with_rank(tuple(x.shape), len(counts), f"an input with {len(counts)} multiples")
    allowed([size * count for size, count in zip(x.shape, counts, strict=True)], x)
    return x.repeat(counts)


def _broadcast(x: Tensor, shape: Array) -> Tensor:
    return x.expand(allowed(int_vector(shape, "the shape"), x))


def _fill(sizes: Array, value: Tensor) -> Tensor:
    if value.shape not in ((), (1,)):
        raise ValueError(f"the value must be a scalar, got shape {list(value.shape)}")
    return _broadcast(value.reshape(()), sizes)


def _concatenate(axis: Array, *values: Tensor) -> Tensor:
    for each in values:  # PyTorch would skip an empty vector among matrices.
        dims.with_rank(tuple(each.shape), values[0].ndim, "each input")
    return torch.cat(values, one_int(axis, "the axis"))


def _pad(x: Tensor, paddings: Array, value: Tensor | None = None) -> Tensor:
    spans = list(zip(x.shape, margins(paddings, x.ndim, "paddings"), strict=True))
    shape = allowed([size + sum(pair) for size, pair in spans], x)
    result = x.new_zeros(shape) if value is None else value.expand(shape).clone()
    result[tuple(slice(before, before + size) for size, (before, _) in spans)] = x
    return result


def _reverse(x: Tensor, axis: Array) -> Tensor:
    return x.flip(int_vector(axis, "the axes")) if x.ndim else x


plain("Transpose", lambda x, perm: x.permute(int_vector(perm, "perm")), host="perm", any_type=True)
plain("Tile", _tile, host="multiples", any_type=True)
plain("BroadcastTo", _broadcast, host="shape", any_type=True)
plain("Fill", _fill, host="dims", any_type=True)
plain("ZerosLike", torch.zeros_like, any_type=True)
plain("OnesLike", torch.ones_like, any_type=True)
plain("Concat", _concatenate, host="concat_dim", any_type=True)
plain("ConcatV2", lambda *all: _concatenate(all[-1], *all[:-1]), host="axis", any_type=True)
plain("Pad PadV2", _pad, host="paddings", any_type=True, checked=True)
plain("ReverseV2", _reverse, host="axis", any_type=True)


@kernel("Pack", any_type=True)
def pack(spec: Any, device: Device) -> Kernel:
    return lambda *values: torch.stack(values, spec.axis)


@kernel("MirrorPad", host="paddings", any_type=True)
def mirror(spec: Any, device: Device) -> Kernel:
    def pad(x: Tensor, paddings: Array) -> Tensor:
        for axis, pair in enumerate(margins(paddings, x.ndim, "paddings")):
            if any(pair):  # The host pads the positions along the axis.
                sources = spec.shared_kernel(np.arange(x.shape[axis]), np.array([pair]))
                x = x.index_select(axis, device.indices(sources))
        return x

    return pad


@kernel("OneHot", host="depth", any_type=True, checked=True)
def one_hot(spec: Any, device: Device) -> Kernel:
    def run(indices: Tensor, depth: Array, on: Tensor, off: Tensor) -> Tensor:
        *_, count = allowed([*indices.shape, one_int(depth, "depth")], on)
        is_hot = indices[..., None] == torch.arange(count, device=indices.device)
        return torch.where(is_hot, on, off).movedim(-1, spec.axis)

    return run


def _forwards(key: tuple[Any, ...], shape: torch.Size) -> tuple[tuple[Any, ...], list[int]]:
    """PyTorch cannot step backwards: return a key that does not, and the axes to flip after it."""
    if not any(isinstance(item, slice) and item.step < 0 for item in key):
        return key, []
    skipped = len(shape) - sum(item is not None and item is not ... for item in key)
    if skipped < 0:
        raise ValueError(f"there are too many indices for rank {len(shape)}")
    items, flips, axis, result_axis = list(key), [], 0, 0
    for position, item in enumerate(key):
        if isinstance(item, slice) and item.step < 0:
            taken = range(shape[axis])[item][::-1]
            items[position] = slice(taken.start, taken.stop, taken.step) if taken else slice(0)
            flips.append(result_axis)
        axis += skipped if item is ... else item is not None
        result_axis += skipped if item is ... else not isinstance(item, int)
    return tuple(items), flips


@kernel("StridedSlice", host="begin end strides", any_type=True)
def strided_slice(spec: Any, device: Device) -> Kernel:
    read_key = spec.key_reader()

    def run(x: Tensor, *bounds: Array) -> Tensor:
        key, flips = _forwards(read_key(*bounds), x.shape)
        return x[key].flip(flips) if flips else x[key]

    return run


@kernel("StridedSliceGrad", host="shape begin end strides")
def strided_slice_gradient(spec: Any, device: Device) -> Kernel:
    read_key = spec.key_reader()

    def run(shape: Array, begin: Array, end: Array, strides: Array, g: Tensor) -> Tensor:
        result = g.new_zeros(allowed(int_vector(shape, "the shape"), g))
        key, flips = _forwards(read_key(begin, end, strides), result.shape)
        dims.merge(tuple(result[key].shape), tuple(g.shape))
        result[key] = g.flip(flips) if flips else g
        return result

    return run
