"""Greyscale dilation and erosion."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.nn.pool import element_numbers, peaks, summed_at
from dfgraph.ops.nn.windows import Sliding, Windows, check_gradient

_GRAD_INPUTS = "input:T filter:T out_backprop:T"


class Dilation(Sliding):
    T: DType = one_of(dtypes.REAL)
    rates: tuple[int, ...]

    def dilated_dims(self, input: Dims, filter: Dims) -> Dims:
        image = self.image_dims(input)
        *window, depth = dims.with_rank(filter, 3, "filter")
        depth = dims.merge_dim(image[-1], depth, "the depths of input and filter")
        return self.output_dims(image, window, depth)

    def fit(self, x: Array, filter: Array) -> Windows:
        self.dilated_dims(x.shape, filter.shape)
        return self.windows(x.shape, filter.shape[:2])


@op("Dilation2D", inputs="input:T filter:T", outputs="output:T")
class Dilation2D(Dilation):
    def infer_shape(self, input: Tensor, filter: Tensor) -> Dims:
        return self.dilated_dims(input.dims, filter.dims)

    def compute(self, x: Array, filter: Array) -> Array:
        return peaks(x, self.fit(x, filter), filter)[0]

    def grad(self, g: Tensor, out: Tensor, input: Tensor, filter: Tensor) -> list[Tensor]:
        kinds = Dilation2DBackpropInput, Dilation2DBackpropFilter
        return [apply(kind, input, filter, g, **self.attrs) for kind in kinds]


@op("Dilation2DBackpropInput", inputs=_GRAD_INPUTS, outputs="in_backprop:T")
class Dilation2DBackpropInput(Dilation):
    def infer_shape(self, input: Tensor, filter: Tensor, g: Tensor) -> Dims:
        return input.dims

    def compute(self, x: Array, filter: Array, g: Array) -> Array:
        windows = self.fit(x, filter)
        check_gradient(g, len(x), windows, x.shape[-1])
        _, pixels = peaks(x, windows, filter)
        found = pixels >= 0  # A window with wide gaps may meet nothing but padding.
        return summed_at(element_numbers(pixels, x.shape, True)[found], g[found], x.shape)


@op("Dilation2DBackpropFilter", inputs=_GRAD_INPUTS, outputs="filter_backprop:T")
class Dilation2DBackpropFilter(Dilation):
    def infer_shape(self, input: Tensor, filter: Tensor, g: Tensor) -> Dims:
        return filter.dims

    def compute(self, x: Array, filter: Array, g: Array) -> Array:
        windows = self.fit(x, filter)
        check_gradient(g, len(x), windows, x.shape[-1])
        _, pixels = peaks(x, windows, filter)
        positions, total = windows.positions(), np.empty_like(filter)
        for tap in windows.taps():
            total[tap] = g.sum((0, 1, 2), where=(pixels == positions[tap]) & (pixels >= 0))
        return total


def dilation2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    filters: TensorLike = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Return the largest sum of each window and a filter of shape [height, width, channels]."""
    filter = renamed_argument("filters", filters, "filter", filter)
    rates = renamed_argument("dilations", dilations, "rates", rates)
    return apply(
        Dilation2D, input, filter, strides=strides, rates=rates, padding=padding, name=name
    )


def erosion2d(
    value: TensorLike,
    kernel: TensorLike,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Return the smallest difference between each window and the mirrored `kernel`."""
    with name_scope(name, "erosion2d", [value, kernel]):
        value, kernel = convert_alike(value, kernel, names=("value", "kernel"))
        mirrored = apply("ReverseV2", kernel, [0, 1])
        return apply("Neg", dilation2d(-value, mirrored, strides, rates, padding))
