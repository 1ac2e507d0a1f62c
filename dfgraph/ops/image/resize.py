"""Resizing images by bilinear interpolation or by nearest neighbour."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph_proto.limits import limits


def _resized_dims(images: Tensor, size: Tensor) -> Dims:
    batch, _, _, channels = dims.with_rank(images.dims, 4, "images")
    dims.merge(size.dims, (2,))
    return (batch, *dims.with_rank(constant_dims(size), 2, "the shape in size"), channels)


def _add_along(values: Array, positions: Array, size: int, axis: int) -> Array:
    """Undo `take` for gradients: sum the slices of `values` that share one of sorted `positions`."""
    total = np.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype)
    targets, starts = np.unique(positions, return_index=True)
    total[(slice(None),) * axis + (targets,)] = np.add.reduceat(values, starts, axis)
    return total


class Resize(Op):
    """Positions are worked out in float32, since TensorFlow's rounding decides between pixels."""

    T: DType = one_of(dtypes.REAL)
    align_corners: bool = False
    half_pixel_centers: bool = False

    fresh = True

    def kernel(self) -> Kernel:
        return self.compute

    def compute(self, *inputs: Any, **_: Any) -> Any:
        raise NotImplementedError(f"{self.signature.type} has no kernel")

    def check(self, images: Array, size: Array) -> list[int]:
        """Return the height and width in `size`, once they and the images are found valid."""
        if self.align_corners and self.half_pixel_centers:
            raise ValueError("align_corners and half_pixel_centers cannot both be set")
        dims.with_rank(images.shape, 4, "images")
        if size.shape != (2,) or size.min() < 1:
            raise ValueError(f"size must be two positive numbers, got {size.tolist()}")
        if not all(images.shape[1:]):
            raise ValueError(f"images must not be empty, got shape {dims.show(images.shape)}")
        height, width = size.tolist()
        pixels = max(height, images.shape[1]) * max(width, images.shape[2])
        needed = max(len(images), 1) * pixels * images.shape[3] * max(images.itemsize, 4)
        limits.check("tensor_bytes", needed, "a resized image")
        return [height, width]

    def centers(self, old: int, new: int) -> Array:
        """Return where each new pixel lies along an axis of the old image."""
        ends = int(self.align_corners and new > 1)
        scale = np.float32(old - ends) / np.float32(new - ends)
        return (np.arange(new, dtype=np.float32) + 0.5 * self.half_pixel_centers) * scale

    def neighbours(self, old: int, new: int, axis: int) -> tuple[Array, Array, Array]:
        """Return the old pixels either side of each new one, and the weight of the second."""
        centers = self.centers(old, new) - 0.5 * self.half_pixel_centers
        below = np.floor(centers)
        lower, upper = np.clip([below, np.ceil(centers)], 0, old - 1).astype(np.intp)
        return lower, upper, (centers - below).reshape((new,) + (1,) * (3 - axis))

    def nearest(self, old: int, new: int) -> Array:
        centers = self.centers(old, new).astype(np.float64) + 0.5 * self.align_corners
        return np.minimum(centers.astype(np.intp), old - 1)


@op("ResizeBilinear", inputs="images:T size:int32", outputs="resized_images:float32")
class ResizeBilinear(Resize):
    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return _resized_dims(images, size)

    def compute(self, images: Array, size: Array) -> Array:
        height, width = self.check(images, size)
        if images.shape[1:3] == (height, width):
            return images.astype(np.float32)
        for axis, new in ((2, width), (1, height)):
            lower, upper, weight = self.neighbours(images.shape[axis], new, axis)
            start = images.take(lower, axis).astype(np.float32, copy=False)
            images = images.take(upper, axis).astype(np.float32, copy=False)
            images -= start
            images *= weight
            images += start
        return images

    def grad(self, g: Tensor, out: Tensor, images: Tensor, size: Tensor) -> list[Tensor]:
        return [apply(ResizeBilinearGrad, g, images, **self.attrs)] if self.T.is_floating else []


@op("ResizeBilinearGrad", inputs="grads:float32 original_image:T", outputs="output:T")
class ResizeBilinearGrad(Resize):
    T: DType = one_of(dtypes.FLOAT)

    def infer_shape(self, grads: Tensor, original_image: Tensor) -> Dims:
        return original_image.dims

    def compute(self, g: Array, original: Array) -> Array:
        dims.with_rank(original.shape, 4, "original_image")
        dims.merge(g.shape, (len(original), None, None, original.shape[3]))
        for axis, old in enumerate(self.check(g, np.array(original.shape[1:3])), 1):
            lower, upper, weight = self.neighbours(old, g.shape[axis], axis)
            to_lower = _add_along(g * (1 - weight), lower, old, axis)
            g = to_lower + _add_along(g * weight, upper, old, axis)
        return g.astype(original.dtype, copy=False)


@op("ResizeNearestNeighbor", inputs="images:T size:int32", outputs="resized_images:T")
class ResizeNearestNeighbor(Resize):
    def infer_shape(self, images: Tensor, size: Tensor) -> Dims:
        return _resized_dims(images, size)

    def compute(self, images: Array, size: Array) -> Array:
        height, width = self.check(images, size)
        columns = images.take(self.nearest(images.shape[2], width), 2)
        return columns.take(self.nearest(images.shape[1], height), 1)

    def grad(self, g: Tensor, out: Tensor, images: Tensor, size: Tensor) -> list[Tensor]:
        return [apply(ResizeNearestNeighborGrad, g, apply("Shape", images)[1:3], **self.attrs)]


@op("ResizeNearestNeighborGrad", inputs="grads:T size:int32", outputs="output:T")
class ResizeNearestNeighborGrad(Resize):
    def infer_shape(self, grads: Tensor, size: Tensor) -> Dims:
        return _resized_dims(grads, size)

    def compute(self, g: Array, size: Array) -> Array:
        for axis, old in enumerate(self.check(g, size), 1):
            g = _add_along(g, self.nearest(old, g.shape[axis]), old, axis)
        return g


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


class ResizeMethod:
    """The values of `method` in `resize_images`."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_OP_TYPE_OF_METHOD = {
    ResizeMethod.BILINEAR: "ResizeBilinear",
    ResizeMethod.NEAREST_NEIGHBOR: "ResizeNearestNeighbor",
    ResizeMethod.BICUBIC: "ResizeBicubic",
    ResizeMethod.AREA: "ResizeArea",
}


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return an image or a batch of them at `size`. The 0.x `(images, height, width)` works too."""
    if isinstance(size, int | np.integer):  # The later arguments then sit one place further on.
        size, method = [size, method], int(align_corners)
        align_corners, preserve_aspect_ratio = preserve_aspect_ratio, False
    if method not in _OP_TYPE_OF_METHOD:
        raise ValueError(f"method must be one of ResizeMethod's, got {method!r}")
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.rank not in (3, 4):
            raise ValueError(f"images must have rank 3 or 4, got shape {dims.show(images.dims)}")
        size = convert_to_tensor(size, dtypes.int32, "size")
        if not dims.compatible(size.dims, (2,)):
            raise ValueError(f"size must be a height and a width, got shape {dims.show(size.dims)}")
        if preserve_aspect_ratio:
            size = _largest_within(apply("Shape", images)[-3:-1], size)
        wanted = constant_dims(size)
        if dims.fully_known(wanted) and wanted == images.dims[-3:-1]:
            return images  # type: ignore[no-any-return]
        batch = images if images.rank == 4 else apply("ExpandDims", images, 0)
        resized = apply(_OP_TYPE_OF_METHOD[method], batch, size, align_corners=align_corners)
        return resized if images.rank == 4 else apply("Squeeze", resized, squeeze_dims=[0])


def _largest_within(size: Tensor, bounds: Tensor) -> Tensor:
    """Scale a height and a width alike, until one meets its bound."""
    size, bounds = (apply("Cast", each, DstT=dtypes.float32) for each in (size, bounds))
    scaled = size * apply("Min", bounds / size, 0)
    return apply("Cast", apply("Round", scaled), DstT=dtypes.int32)
