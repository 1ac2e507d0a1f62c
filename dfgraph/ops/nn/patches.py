"""Copying each window of an image or volume into the channels of one pixel."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.nn.windows import Sliding, allocate


class Patches(Sliding):
    T: DType = one_of(dtypes.NUMERIC | {dtypes.bool})
    ksizes: tuple[int, ...]

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        super().__init__(attrs)
        self.window = self.spatial("ksizes", self.ksizes)

    def check_attributes(self) -> None:
        self.require_spatial("ksizes", "strides", "rates")

    def infer_shape(self, images: Tensor) -> Dims:
        image = self.image_dims(images.dims)
        return self.output_dims(image, self.window, dims.product((*self.window, image[-1])))

    def compute(self, x: Array) -> Array:
        windows = self.windows(x.shape, self.window)
        patches = windows.patches(windows.pad(x))
        out = allocate((len(x), *windows.steps, math.prod(self.window) * x.shape[-1]), x.dtype)
        np.copyto(out.reshape(patches.shape), patches)
        return out

    def grad(self, g: Tensor, out: Tensor, images: Tensor) -> list[Tensor]:
        # The same op on pixel numbers says where each element of `g` belongs; padding gives 0.
        shape = apply("Shape", images)
        pixels = apply("Prod", shape[:-1], 0)
        one_channel = apply("ConcatV2", [shape[:-1], [1]], 0)
        numbers = apply("Reshape", apply("Range", 1, pixels + 1, 1), one_channel)
        attrs: dict[str, Any] = {**self.attrs, "T": dtypes.int32}
        sources = apply(type(self), numbers, **attrs) - 1
        rows = apply("Reshape", g, [-1, shape[-1]])
        sums = apply("UnsortedSegmentSum", rows, apply("Reshape", sources, [-1]), pixels)
        return [apply("Reshape", sums, shape)]


@op("ExtractImagePatches", inputs="images:T", outputs="patches:T")
class ExtractImagePatches(Patches):
    rates: tuple[int, ...]


@op("ExtractVolumePatches", inputs="input:T", outputs="patches:T")
class ExtractVolumePatches(Patches):
    rank = 5


def extract_image_patches(
    images: TensorLike,
    ksizes: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Sequence[int] | None = None,
) -> Tensor:
    """Return each window of `images`, flattened into the last axis."""
    ksizes = renamed_argument("sizes", sizes, "ksizes", ksizes)
    return apply(
        ExtractImagePatches,
        images,
        ksizes=ksizes,
        strides=strides,
        rates=rates,
        padding=padding,
        name=name,
    )


def extract_volume_patches(
    input: TensorLike,
    ksizes: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """Return each window of a batch of volumes, flattened into the last axis."""
    return apply(
        ExtractVolumePatches, input, ksizes=ksizes, strides=strides, padding=padding, name=name
    )


def extract_patches(
    images: TensorLike,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """`extract_image_patches`, under its later name."""
    return extract_image_patches(images, sizes, strides, rates, padding, name)
