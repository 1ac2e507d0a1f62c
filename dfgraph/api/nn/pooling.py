"""Pooling over one, two or three spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from dfgraph.api.nn.spatial import as_planar, planar_numbers, spatial_rank, with_space_to_batch
from dfgraph.ops.kit import (
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.nn.pool import AvgPool, AvgPool3D, MaxPool, MaxPool3D
from dfgraph.ops.nn.pool_variants import MaxPoolWithArgmax
from dfgraph.ops.nn.windows import Sliding, padding_attrs, per_axis


def _pool(
    kind: type[Sliding],
    x: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    ksize = per_axis(ksize, data_format, "ksize", kind.rank)
    strides = per_axis(strides, data_format, "strides", kind.rank)
    attrs = padding_attrs(padding)
    return apply(kind, x, ksize=ksize, strides=strides, data_format=data_format, name=name, **attrs)


def _pool1d(
    kind: type[Sliding],
    x: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None,
    name: str,
) -> Tensor:
    ksize = planar_numbers(ksize, data_format, "ksize")
    strides = planar_numbers(strides, data_format, "strides")
    with name_scope(name, values=[x]) as scope:
        return as_planar(
            lambda rows, layout: _pool(kind, rows, ksize, strides, padding, layout, scope),
            x,
            data_format,
        )


def max_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the largest element of each window of a batch of images."""
    value = renamed_argument("input", input, "value", value)
    return _pool(MaxPool, value, ksize, strides, padding, data_format, name)


def avg_pool(
    value: TensorLike = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str | None = None,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
) -> Tensor:
    """Return the mean of each window of a batch of images. Padding does not count."""
    value = renamed_argument("input", input, "value", value)
    return _pool(AvgPool, value, ksize, strides, padding, data_format, name)


def max_pool1d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """Return `max_pool` of a batch of sequences."""
    return _pool1d(MaxPool, input, ksize, strides, padding, data_format, name or "MaxPool1d")


def avg_pool1d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NWC",
    name: str | None = None,
) -> Tensor:
    """Return `avg_pool` of a batch of sequences."""
    return _pool1d(AvgPool, input, ksize, strides, padding, data_format, name or "AvgPool1D")


def max_pool2d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return `max_pool` under its later name."""
    return _pool(MaxPool, input, ksize, strides, padding, data_format, name or "MaxPool2d")


def max_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return `max_pool` of a batch of volumes."""
    return _pool(MaxPool3D, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return `avg_pool` of a batch of volumes."""
    return _pool(AvgPool3D, input, ksize, strides, padding, data_format, name)


def max_pool_v2(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `max_pool` over as many spatial axes as `input` has."""
    x = convert_to_tensor(input, name="input")
    pooling = (max_pool1d, max_pool, max_pool3d)[spatial_rank(x, data_format) - 1]
    return pooling(x, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `avg_pool` over as many spatial axes as `input` has."""
    x = convert_to_tensor(input, name="input")
    pooling = (avg_pool1d, avg_pool, avg_pool3d)[spatial_rank(x, data_format) - 1]
    return pooling(x, ksize, strides, padding, data_format, name)


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Return the "MAX" or "AVG" of each window, which may have gaps."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', got {pooling_type!r}")
    pooling = max_pool_v2 if pooling_type == "MAX" else avg_pool_v2
    rank = len(window_shape) + 2
    rates = renamed_argument("dilations", dilations, "dilation_rate", dilation_rate)
    rates = per_axis(rates, None, "dilation_rate", rank)[1:-1]
    if max(rates) > 1 and (padding == "SAME" or max(per_axis(strides, None, "strides", rank)) > 1):
        raise ValueError("a dilation_rate above 1 needs VALID padding and strides of 1")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        x = convert_to_tensor(input, name="input")
        x = x if x.rank else apply("EnsureShape", x, shape=[None] * rank)

        def undilated(x: Tensor, _: int, padding: str) -> Tensor:
            return pooling(x, window_shape, strides, padding, data_format, scope)

        return with_space_to_batch(x, rates, padding, undilated, data_format=data_format)


class Peaks(NamedTuple):
    """What `max_pool_with_argmax` returns."""

    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: DTypeLike = None,
    name: str | None = None,
    output_dtype: DTypeLike = None,
    include_batch_in_index: bool = False,
) -> Peaks:
    """Return `max_pool`, and the flat index of each result within its image or the batch."""
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', got {data_format!r}")
    node = apply_op(
        MaxPoolWithArgmax,
        input,
        ksize=per_axis(ksize, None, "ksize"),
        strides=per_axis(strides, None, "strides"),
        padding=padding,
        Targmax=renamed_argument("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return Peaks(*node.outputs)
