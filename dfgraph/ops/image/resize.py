"""Resizing images by nearest neighbour, by area, or by bilinear or bicubic interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.image.sampling import Taps, checked_size, resized_dims
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    one_of,
    op,
)

_CUBIC_STEPS = 1024  # TensorFlow reads its cubic weights from a table with this many rows.


def _scale(old: int, new: int, align_corners: bool) -> np.float32:
    ends = int(align_corners and new > 1)
    return np.float32(old - ends) / np.float32(new - ends)


class Resizing(Op):
    """Positions are worked out in float32, since TensorFlow's rounding decides between pixels."""

    T: DType = one_of(dtypes.REAL)
    align_corners: bool = False
    half_pixel_centers: bool = False

    allocates_outputs = True

    def kernel(self) -> Kernel:
        return self.compute

    def compute(self, *inputs: Any, **_: Any) -> Any:
        raise NotImplementedError(f"{self.signature.type} has no kernel")

    def check(self, images: Array, size: Array) -> list[int]:
        """Return the height and width in `size`, once they and the images are found valid."""
        if self.align_corners and self.half_pixel_centers:
            raise ValueError("align_corners and half_pixel_centers cannot both be set")
        return checked_size(images, size)

    def centers(self, old: int, new: int) -> Array:
        """Return where each new pixel lies along an axis of the old image."""
        scale = _scale(old, new, self.align_corners)
        return (np.arange(new, dtype=np.float32) + 0.5 * self.half_pixel_centers) * scale

    def neighbours(self, old: int, new: int, axis: int) -> tuple[Array, Array, Array]:
        """Return the old pixels either side of each new one, and the weight of the second."""
        centers = self.centers(old, new) - 0.5 * self.half_pixel_centers
        below = np.floor(centers)
        lower, upper = np.clip([below, np.ceil(centers)], 0, old - 1).astype(np.intp)
        return lower, upper, (centers - below).reshape((new,) + (1,) * (3 - axis))

    def cubic(self, old: int, new: int) -> Taps:
        """Return the four old pixels around each new one, with their weights."""
        centers = self.centers(old, new)[:, None] - 0.5 * self.half_pixel_centers
        below, around = np.floor(centers), np.arange(-1, 3)
        x = abs(np.rint((centers - below) * _CUBIC_STEPS) / _CUBIC_STEPS - around)
        a = -0.5 if self.half_pixel_centers else -0.75
        weights = np.where(x <= 1, ((a + 2) * x - a - 3) * x * x + 1, a * (x - 1) * (x - 2) ** 2)
        sources = below + around
        if self.half_pixel_centers:  # Pixels past the edge are left out, not repeated.
            weights *= (sources >= 0) & (sources < old)
            weights /= weights.sum(1, keepdims=True)
        return Taps(old, sources, weights)

    def nearest(self, old: int, new: int) -> Array:
        centers = self.centers(old, new).astype(np.float64) + 0.5 * self.align_corners
        return np.minimum(centers.astype(np.intp), old - 1)


@op("ResizeBilinear", inputs="images:T size:int32", outputs="resized_images:float32")
class ResizeBilinear(Resizing):
    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return resized_dims(images, size)

    def compute(self, images: Array, size: Array) -> Array:
        height, width = self.check(images, size)
        if images.shape[1:3] == (height, width):
            return images.astype(np.float32)
        for axis, new in ((2, width), (1, height)):
            lower, upper, weight = self.neighbours(images.shape[axis], new, axis)
            if axis == 2:  # NumPy broadcasts slowly over a few channels.
                weight = weight.repeat(images.shape[3], 1)
            start = images.take(lower, axis).astype(np.float32, copy=False)
            images = images.take(upper, axis).astype(np.float32, copy=False)
            images -= start
            images *= weight
            images += start
        return images

    def grad(self, g: Tensor, out: Tensor, images: Tensor, size: Tensor) -> list[Tensor]:
        return [apply(ResizeBilinearGrad, g, images, **self.attrs)] if self.T.is_floating else []


class Unresizing(Resizing):
    """The gradient of an interpolation, which hands each new pixel back to its sources."""

    T: DType = one_of(dtypes.FLOAT)

    def taps(self, old: int, new: int) -> Taps:
        raise NotImplementedError

    def infer_shape(self, grads: Tensor, original_image: Tensor) -> Dims:
        return original_image.dims

    def compute(self, g: Array, original: Array) -> Array:
        dims.with_rank(original.shape, 4, "original_image")
        dims.merge(g.shape, (len(original), None, None, original.shape[3]))
        for axis, old in enumerate(self.check(g, np.array(original.shape[1:3])), 1):
            g = self.taps(old, g.shape[axis]).scatter(g, axis)
        return g.astype(original.dtype, copy=False)


@op("ResizeBilinearGrad", inputs="grads:float32 original_image:T", outputs="output:T")
class ResizeBilinearGrad(Unresizing):
    def taps(self, old: int, new: int) -> Taps:
        lower, upper, weight = self.neighbours(old, new, axis=2)
        return Taps(old, np.stack([lower, upper], 1), np.hstack([1 - weight, weight]))


@op("ResizeNearestNeighbor", inputs="images:T size:int32", outputs="resized_images:T")
class ResizeNearestNeighbor(Resizing):
    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return resized_dims(images, size)

    def compute(self, images: Array, size: Array) -> Array:
        height, width = self.check(images, size)
        columns = images.take(self.nearest(images.shape[2], width), 2)
        return columns.take(self.nearest(images.shape[1], height), 1)

    def grad(self, g: Tensor, out: Tensor, images: Tensor, size: Tensor) -> list[Tensor]:
        return [apply(ResizeNearestNeighborGrad, g, apply("Shape", images)[1:3], **self.attrs)]


@op("ResizeNearestNeighborGrad", inputs="grads:T size:int32", outputs="output:T")
class ResizeNearestNeighborGrad(Resizing):
    def infer_shape(self, grads: Tensor, size: Tensor) -> Dims:
        return resized_dims(grads, size)

    def compute(self, g: Array, size: Array) -> Array:
        for axis, old in enumerate(self.check(g, size), 1):
            sources = self.nearest(old, g.shape[axis])[:, None]
            g = Taps(old, sources, np.ones_like(sources)).scatter(g, axis)
        return g


@op("ResizeBicubic", inputs="images:T size:int32", outputs="resized_images:float32")
class ResizeBicubic(Resizing):
    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return resized_dims(images, size)

    def compute(self, images: Array, size: Array) -> Array:
        for axis, new in enumerate(self.check(images, size), 1):
            images = self.cubic(images.shape[axis], new).gather(images, axis)
        return images

    def grad(self, g: Tensor, out: Tensor, images: Tensor, size: Tensor) -> list[Tensor]:
        differentiable = self.T in (dtypes.float32, dtypes.float64)
        return [apply(ResizeBicubicGrad, g, images, **self.attrs)] if differentiable else []


@op("ResizeBicubicGrad", inputs="grads:float32 original_image:T", outputs="output:T")
class ResizeBicubicGrad(Unresizing):
    def taps(self, old: int, new: int) -> Taps:
        return self.cubic(old, new)


@op("ResizeArea", inputs="images:T size:int32", outputs="resized_images:float32")
class ResizeArea(Op):
    T: DType = one_of(dtypes.REAL)
    align_corners: bool = False

    allocates_outputs = True

    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return resized_dims(images, size)

    def kernel(self) -> Kernel:
        def resize(images: Array, size: Array) -> Array:
            for axis, new in enumerate(checked_size(images, size), 1):
                images = self._shares(images.shape[axis], new).gather(images, axis)
            return images

        return resize

    def _shares(self, old: int, new: int) -> Taps:
        """Weigh each old pixel by how much of a new one it covers."""
        scale = _scale(old, new, self.align_corners)
        edges = np.arange(new + 1, dtype=np.float32)[:, None] * scale
        starts, stops = edges[:-1], edges[1:]
        sources = np.floor(starts) + np.arange(int(scale) + 2)
        covered = np.minimum(sources + 1, stops) - np.maximum(sources, starts)
        return Taps(old, sources, np.maximum(covered, 0) / scale, covered > 0)


def resize_area(
    images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None
) -> Tensor:
    """Return a batch of images at `size`, each pixel the mean of the area that it covers."""
    return apply(ResizeArea, images, size, align_corners=align_corners, name=name)


def resize_bicubic(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Return a batch of images interpolated to `size` by cubics, as float32."""
    attrs = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return apply(ResizeBicubic, images, size, name=name, **attrs)


def resize_bilinear(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Return a batch of images interpolated to `size`, a height and a width, as float32."""
    attrs = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return apply(ResizeBilinear, images, size, name=name, **attrs)


def resize_nearest_neighbor(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Return a batch of images brought to `size` by repeating or dropping pixels."""
    attrs = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return apply(ResizeNearestNeighbor, images, size, name=name, **attrs)
