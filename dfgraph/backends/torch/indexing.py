"""Gathers, scatters and sums of segments. Their indices stay on the host, to be checked there."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dfgraph.backends.torch.devices import Device
from dfgraph.backends.torch.table import allowed, kernel
from dfgraph.backends.torch.variables import read_variable, storage_of
from dfgraph.core import dims
from dfgraph.core.registry import Kernel
from dfgraph.ops.array.arguments import int_vector, one_int
from dfgraph.ops.array.gathering import addressed, check_indices
from dfgraph.ops.array.rows import distinct_rounds
from dfgraph_proto.tensors import Array

_COMBINE: dict[str, Kernel] = {
    "Update": lambda old, new: new,
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": torch.div,
    "Min": lambda old, new: torch.where(new < old, new, old),  # This passes over a new NaN.
    "Max": lambda old, new: torch.where(new > old, new, old),
}


def _take(device: Device, params: Tensor, indices: Array, axis: int) -> Tensor:
    axis = dims.normalize_axis(axis, params.ndim)
    check_indices(indices, params.shape[axis])
    shape = (*params.shape[:axis], *indices.shape, *params.shape[axis + 1 :])
    return params.index_select(axis, device.indices(indices)).reshape(shape)


@kernel("Gather", "GatherV2", host="indices axis", any_type=True)
def gather(spec: Any, device: Device) -> Kernel | None:
    def run(params: Tensor, indices: Array, axis: Array | None = None) -> Tensor:
        return _take(device, params, indices, 0 if axis is None else one_int(axis, "the axis"))

    return None if getattr(spec, "batch_dims", 0) else run


@kernel("ResourceGather", host="indices")
def gather_from_variable(spec: Any, device: Device) -> Kernel | None:
    read: Any = read_variable(spec, device)
    return (
        None
        if spec.batch_dims
        else lambda storage, indices: _take(device, read(storage), indices, 0)
    )


@kernel("GatherNd", host="indices", any_type=True, checked=True)
def gather_at_coordinates(spec: Any, device: Device) -> Kernel:
    find_rows = spec.row_finder()

    def run(params: Tensor, indices: Array) -> Tensor:
        depth = indices.shape[-1]
        table = params.flatten(0, depth - 1) if depth else params[None]
        return _take(device, table, np.asarray(find_rows(indices, params.shape)), 0)

    return run


def _summed_rows(device: Device, data: Tensor, rows: Array, count: int) -> Tensor:
    """Return `count` rows, each the sum of the parts of `data` that have its number."""
    row = data.shape[rows.ndim :]
    total = data.new_zeros(allowed([count, *row], data))
    return total.index_add_(0, device.indices(rows), data.reshape(rows.size, *row))


@kernel("ScatterNd", host="indices shape")
def scatter_at_coordinates(spec: Any, device: Device) -> Kernel:
    find_rows = spec.row_finder()

    def run(indices: Array, updates: Tensor, shape: Array) -> Tensor:
        sizes = torch.Size(allowed(int_vector(shape, "the shape"), updates))
        indices = indices[:, None] if indices.ndim == 1 else indices
        dims.merge(tuple(updates.shape), addressed(tuple(sizes), indices.shape))
        rows, count = np.asarray(find_rows(indices, sizes)), sizes[: indices.shape[-1]].numel()
        return _summed_rows(device, updates, rows, count).reshape(sizes)

    return run


@kernel("UnsortedSegmentSum", host="segment_ids num_segments", checked=True)
def sum_segments(spec: Any, device: Device) -> Kernel:
    def run(data: Tensor, ids: Array, num_segments: Array) -> Tensor:
        (count,) = allowed([one_int(num_segments, "the count")], data)
        check_indices(ids[ids >= 0], count, "segment ids")
        # What has a negative id is dropped, by way of one more row.
        return _summed_rows(device, data, np.where(ids < 0, count, ids), count + 1)[:count]

    return run


@kernel(*[f"{kind}Scatter{how}" for kind in ("", "Resource") for how in _COMBINE], host="indices")
def scatter(spec: Any, device: Device) -> Kernel:
    def updated(table: Tensor, rows: Array, updates: Tensor) -> Tensor:
        if spec.how in ("Add", "Sub"):
            sign = 1 if spec.how == "Add" else -1
            return table.index_add(0, device.indices(rows), updates, alpha=sign)
        table = table.clone()
        for positions in distinct_rounds(rows):  # CUDA writes repeated rows in any order.
            some = device.indices(rows[positions])
            new = updates[positions if isinstance(positions, slice) else device.indices(positions)]
            table.index_copy_(0, some, _COMBINE[spec.how](table[some], new))
        return table

    def run(variable: Any, indices: Array, updates: Tensor) -> Any:
        storage = storage_of(variable)
        with storage.lock:
            table = storage.tensor(to_update=True)
            spec.check(tuple(table.shape), indices.shape, tuple(updates.shape))
            check_indices(indices, len(table))
            shape = (indices.size, *table.shape[1:])
            each = updates.reshape(shape) if updates.ndim else updates.expand(shape)
            storage.set_tensor(updated(table, indices.reshape(-1), each))
        return variable

    return run
