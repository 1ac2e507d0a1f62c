"""Fitting sequences and dilated windows to the ops, which know only images and volumes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dfgraph.ops.kit import Tensor, TensorLike, apply, constant_ints, convert_to_tensor
from dfgraph.ops.nn.channels import channel_axis, to_channels_last
from dfgraph.ops.nn.windows import PADDINGS, Ints, per_axis

_PLANAR_FORMATS = {None: "NHWC", "NWC": "NHWC", "NHWC": "NHWC", "NCW": "NCHW", "NCHW": "NCHW"}


def spatial_rank(x: Tensor, data_format: str | None, filter: Tensor | None = None) -> int:
    """Return the number of spatial axes, from whichever argument tells it."""
    rank = x.rank or (filter is not None and filter.rank) or len(data_format or "")
    if rank not in (3, 4, 5):
        raise ValueError(f"input must have a known rank of 3, 4 or 5, got shape {x.shape}")
    return rank - 2


def planar_format(data_format: str | None) -> str:
    """Return the format of images that matches a format of sequences."""
    if data_format not in _PLANAR_FORMATS:
        raise ValueError(f"data_format must be 'NWC' or 'NCW', got {data_format!r}")
    return _PLANAR_FORMATS[data_format]


def planar_numbers(value: Any, data_format: str | None, name: str) -> Ints:
    """Return a stride or size along a sequence as one for each axis of an image."""
    layout = planar_format(data_format)
    batch, width, channels = to_channels_last(per_axis(value, layout, name, 3), layout)
    return (batch, 1, width, channels) if layout == "NHWC" else (batch, channels, 1, width)


def as_planar(
    build: Callable[[Tensor, str], Tensor], x: TensorLike, data_format: str | None
) -> Tensor:
    """Call `build` with sequences as images one row high, and with the format of those."""
    layout = planar_format(data_format)
    axis = layout.index("H")
    return apply("Squeeze", build(apply("ExpandDims", x, axis), layout), squeeze_dims=[axis])


def sizes_of(x: Tensor, axes: Sequence[int]) -> list[Any]:
    """Return the size of each axis: a number if it is known, or else a tensor."""
    known = [None if x.dims is None else x.dims[axis] for axis in axes]
    pairs = zip(axes, known, strict=True)
    return [apply("Shape", x)[axis] if size is None else size for axis, size in pairs]


def with_space_to_batch(
    input: TensorLike,
    dilation_rate: TensorLike,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: TensorLike = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Return `op(input, num_spatial_dims, padding)` as if its window had gaps."""
    x = convert_to_tensor(input, name="input")
    rates = constant_ints(dilation_rate) if isinstance(dilation_rate, Tensor) else dilation_rate
    if rates is None or min(rates) < 1:
        raise ValueError(f"dilation_rate must be positive constants, got {dilation_rate}")
    if padding not in PADDINGS:
        raise ValueError(f"padding must be 'SAME' or 'VALID', got {padding!r}")
    if max(rates) == 1:
        return op(x, len(rates), padding)
    if padding == "SAME" and filter_shape is None:
        raise ValueError("SAME padding needs a filter_shape")
    first = 2 if channel_axis(data_format or "NHWC") == 1 else 1
    axes = range(first, first + len(rates)) if spatial_dims is None else spatial_dims
    block: list[Any] = [1] * max(axes)
    pads: list[Any] = [[0, 0]] * max(axes)
    crops = pads.copy()
    for index, (axis, rate, size) in enumerate(zip(axes, rates, sizes_of(x, axes), strict=True)):
        margin = (filter_shape[index] - 1) * rate if padding == "SAME" else 0
        spare = -(size + margin) % rate
        block[axis - 1], crops[axis - 1] = rate, [0, spare]
        pads[axis - 1] = [margin // 2, margin - margin // 2 + spare]
    result = op(apply("SpaceToBatchND", x, block, pads), len(rates), "VALID")
    return apply("BatchToSpaceND", result, block, crops)
