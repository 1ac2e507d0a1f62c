"""Reductions, scans, searches and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from dfgraph.backends.torch.devices import TYPES, Device
from dfgraph.backends.torch.table import kernel, plain
from dfgraph.core import dims
from dfgraph.core.registry import Kernel
from dfgraph.ops.array.arguments import one_int
from dfgraph_proto.tensors import Array


def _product(x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    for axis in reversed(axes):
        x = x.prod(axis, keep)
    return x


# The function of a tensor, its sorted axes and `keep_dims`; and the result for no elements.
_FOLDS: dict[str, tuple[Kernel, float]] = {
    "Sum": (lambda x, axes, keep: x.sum(axes, keep, dtype=x.dtype), 0),
    "Mean": (torch.mean, math.nan),
    "Prod": (_product, 1),
    "Max": (torch.amax, -math.inf),
    "Min": (torch.amin, math.inf),
    "All": (torch.all, True),
    "Any": (torch.any, False),
}


@lru_cache(256)
def _distinct(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    found = sorted({dims.normalize_axis(axis, rank) for axis in axes})
    if len(found) < len(axes):
        raise ValueError(f"each axis may be given once, got {list(axes)}")
    return tuple(found)


@kernel("Mean", "Prod", "Max", "Min", host="reduction_indices")
@kernel("Sum", "All", "Any", host="reduction_indices", any_type=True)
def reduction(spec: Any, device: Device) -> Kernel:
    (fold, neutral), keep = _FOLDS[spec.signature.type], spec.keep_dims

    def reduce(x: Tensor, indices: Array) -> Any:
        axes = _distinct(tuple(indices.ravel().tolist()), x.ndim)
        if not axes:  # To PyTorch, no axes would mean all.
            return x
        if not x.numel():
            return x.new_full(x.sum(axes, keep).shape, neutral)
        return fold(x, axes, keep)

    return reduce


plain("L2Loss", lambda x: x.square().sum() / 2)


@kernel("ArgMax", "ArgMin", host="dimension", checked=True)
def position(spec: Any, device: Device) -> Kernel:
    find, dtype = torch.argmax if spec.largest else torch.argmin, TYPES[spec.output_type]
    worst = float(spec.T.min if spec.largest else spec.T.max)
    bounds = (worst, None) if spec.largest else (None, worst)

    def search(x: Tensor, dimension: Array) -> Tensor:
        axis = dims.normalize_axis(one_int(dimension, "the axis"), x.ndim)
        candidates = torch.where(x.isnan(), worst, x.clamp(*bounds))  # A NaN never wins.
        return find(candidates, axis).to(dtype)

    return search


@kernel("TopK", "TopKV2", host="k", checked=True)
def top(spec: Any, device: Device) -> Kernel:
    dtype = TYPES[spec.output_dtypes[1]]

    def take(x: Tensor, k: Array | None = None) -> tuple[Tensor, Tensor]:
        count = spec.k if k is None else int(k)
        if not 0 <= count <= x.shape[-1]:
            raise ValueError(f"k must be from 0 to {x.shape[-1]}, got {count}")
        # `torch.topk` gives equal elements in any order.
        order = (-x).argsort(dim=-1, stable=True)[..., :count]
        return x.gather(-1, order), order.to(dtype)

    return take


@kernel("Cumsum", "Cumprod", host="axis", checked=True)
def scan(spec: Any, device: Device) -> Kernel:
    accumulate = torch.cumsum if spec.signature.type == "Cumsum" else torch.cumprod

    def run(x: Tensor, axis: Array) -> Tensor:
        index = dims.normalize_axis(one_int(axis, "the axis"), x.ndim)
        x = x.flip(index) if spec.reverse else x
        if spec.exclusive and x.numel():
            x = x.roll(1, index)
            x.select(index, 0).fill_(spec.ufunc.identity)
        x = accumulate(x, index)
        return x.flip(index) if spec.reverse else x

    return run


@kernel("MatMul")
def matrix_product(spec: Any, device: Device) -> Kernel:
    flip_a, flip_b = spec.transpose_a, spec.transpose_b
    if not (flip_a or flip_b):
        return torch.mm
    return lambda a, b: torch.mm(a.t() if flip_a else a, b.t() if flip_b else b)


@kernel("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", checked=True)
def batch_product(spec: Any, device: Device) -> Kernel | None:
    if len({*spec.input_dtypes, *spec.output_dtypes}) > 1:
        return None
    return lambda x, y: torch.matmul(x.mT if spec.adj_x else x, y.mT if spec.adj_y else y)


@kernel("Einsum", checked=True)
def einsum(spec: Any, device: Device) -> Kernel | None:
    labels = spec.equation.partition("->")[2].replace("...", "")
    if len(set(labels)) < len(labels):  # PyTorch cannot write a diagonal.
        return None
    return lambda *operands: torch.einsum(spec.equation, *operands)
