"""Ops that cut boxes out of images."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.image.sampling import (
    cached_parts,
    check_images,
    height_and_width,
    resized_dims,
    size_dims,
)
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
    dims,
    dtypes,
    errors,
    no_gradient,
    one_of,
    op,
    renamed_argument,
)
from dfgraph_proto.limits import limits

_METHODS = ("bilinear", "nearest")


class _Axis(NamedTuple):
    """Where the pixels of each crop lie along one axis of the image."""

    lower: Array
    upper: Array
    weight: Array  # Of the upper pixel.
    inside: Array


def _sample_axis(start: Array, stop: Array, old: int, new: int, nearest: bool) -> _Axis:
    if new > 1:
        step = (stop - start) * (old - 1) / (new - 1)
        at = start * (old - 1) + np.arange(new, dtype=np.float32) * step
    else:
        at = 0.5 * (start + stop) * (old - 1)
    inside = (at >= 0) & (at <= old - 1)
    at = np.where(inside, np.floor(at + 0.5) if nearest else at, 0)
    lower = np.floor(at)
    return _Axis(lower.astype(np.intp), np.ceil(at).astype(np.intp), at - lower, inside)


class _Grid:
    """The four pixels around each pixel of each crop."""

    def __init__(self, shape: Any, boxes: Array, box_ind: Array, size: Any, method: str) -> None:
        batch, height, width, channels = shape
        boxes = boxes if boxes.size else boxes.reshape(0, 4)
        dims.merge(dims.with_rank(boxes.shape, 2, "boxes"), (box_ind.size, 4))
        if not np.isfinite(boxes).all():
            raise ValueError("boxes must be finite")
        if ((box_ind < 0) | (box_ind >= batch)).any():
            raise errors.OutOfRangeError.of(f"box_ind must be in [0, {batch})")
        self.shape = (len(boxes), *size, channels)
        limits.check("tensor_bytes", 4 * math.prod(self.shape), "the crops")
        top, left, bottom, right = boxes.T[..., None]
        y = _sample_axis(top, bottom, height, size[0], method == "nearest")
        x = _sample_axis(left, right, width, size[1], method == "nearest")
        rows = [(box_ind.reshape(-1, 1) * np.intp(height) + each) * width for each in y[:2]]
        # Positions among all the pixels: top left, top right, bottom left, bottom right.
        self.corners = [row[:, :, None] + column[:, None] for row in rows for column in x[:2]]
        self.down, self.right = y.weight[:, :, None, None], x.weight[:, None, :, None]
        self.inside = y.inside[:, :, None] & x.inside[:, None]

    def read(self, image: Array, crops: slice = slice(None)) -> list[Array]:
        pixels = image.reshape(-1, image.shape[3])
        return [pixels.take(x[crops], 0).astype(np.float32, copy=False) for x in self.corners]

    def masked(self, g: Array) -> Array:
        dims.merge(g.shape, self.shape)
        return np.where(self.inside[..., None], g, 0)


def _blend(start: Array, stop: Array, weight: Array) -> Array:
    """Interpolate, overwriting `stop`."""
    stop -= start
    stop *= weight
    stop += start
    return stop


@op(
    "CropAndResize",
    inputs="image:T boxes:float32 box_ind:int32 crop_size:int32",
    outputs="crops:float32",
)
class CropAndResize(Op):
    T: DType = one_of(dtypes.REAL)
    method: str = one_of(_METHODS, "bilinear")
    extrapolation_value: float = 0.0

    allocates_outputs = True

    def infer_shape(self, image: Tensor, boxes: Tensor, box_ind: Tensor, size: Tensor) -> Dims:
        (count,) = dims.with_rank(box_ind.dims, 1, "box_ind")
        count, _ = dims.with_rank(dims.merge(boxes.dims, (count, 4)), 2)
        return (count, *size_dims(size), dims.with_rank(image.dims, 4, "image")[3])

    def kernel(self) -> Kernel:
        def crop(image: Array, boxes: Array, box_ind: Array, size: Array) -> Array:
            check_images(image)
            grid = _Grid(image.shape, boxes, box_ind, height_and_width(size), self.method)
            image = np.ascontiguousarray(image)
            if self.method == "nearest":
                pixels = image.reshape(-1, image.shape[3])
                crops: Array = pixels.take(grid.corners[0], 0).astype(np.float32, copy=False)
            else:
                crops = np.empty(grid.shape, np.float32)
                for part in cached_parts(crops):
                    a, b, c, d = grid.read(image, part)
                    right = grid.right[part].repeat(image.shape[3], 3)
                    crops[part] = _blend(_blend(a, b, right), _blend(c, d, right), grid.down[part])
            crops[~grid.inside] = self.extrapolation_value
            return crops

        return crop

    def grad(
        self, g: Tensor, out: Tensor, image: Tensor, boxes: Tensor, box_ind: Tensor, size: Tensor
    ) -> list[Tensor | None]:
        to_image = None
        if self.T.is_floating:
            inputs = (g, boxes, box_ind, apply("Shape", image))
            to_image = apply(CropAndResizeGradImage, *inputs, T=self.T, method=self.method)
        return [to_image, apply(CropAndResizeGradBoxes, g, image, boxes, box_ind)]


@op(
    "CropAndResizeGradImage",
    inputs="grads:float32 boxes:float32 box_ind:int32 image_size:int32",
    outputs="output:T",
)
class CropAndResizeGradImage(Op):
    T: DType = one_of(dtypes.FLOAT)
    method: str = one_of(_METHODS, "bilinear")

    allocates_outputs = True

    def infer_shape(self, grads: Tensor, boxes: Tensor, box_ind: Tensor, size: Tensor) -> Dims:
        return dims.with_rank(constant_dims(size), 4, "the shape in image_size")

    def kernel(self) -> Kernel:
        from scipy.sparse import csc_array

        def spread(g: Array, boxes: Array, box_ind: Array, image_size: Array) -> Array:
            check_images(g)
            shape = image_size.tolist()
            if image_size.shape != (4,) or min(shape[1:]) < 1:
                raise ValueError(f"image_size must be the shape of a batch of images, got {shape}")
            limits.check("tensor_bytes", 8 * math.prod(shape), "the gradient")
            grid = _Grid(shape, boxes, box_ind, g.shape[1:3], self.method)
            g, count = grid.masked(g).reshape(-1, shape[3]), math.prod(shape[:3])
            weights = [
                y * x for y in (1 - grid.down, grid.down) for x in (1 - grid.right, grid.right)
            ]
            entries = np.stack(weights, -1).ravel(), np.stack(grid.corners, -1).ravel()
            total: Array = csc_array((*entries, np.arange(len(g) + 1) * 4), (count, len(g))) @ g
            return total.reshape(shape).astype(self.T.numpy, copy=False)

        return spread


@op(
    "CropAndResizeGradBoxes",
    inputs="grads:float32 image:T boxes:float32 box_ind:int32",
    outputs="output:float32",
)
class CropAndResizeGradBoxes(Op):
    T: DType = one_of(dtypes.REAL)
    method: str = one_of(("bilinear",), "bilinear")

    allocates_outputs = True

    def infer_shape(self, grads: Tensor, image: Tensor, boxes: Tensor, box_ind: Tensor) -> Dims:
        return boxes.dims

    def kernel(self) -> Kernel:
        def to_edges(moves: Array, old: int) -> Array:
            """Share the gradient of each row or column of the crops between its box's edges."""
            new = moves.shape[1]
            along = np.linspace(0, 1, new) if new > 1 else np.array([0.5])
            shares: Array = moves @ np.stack([1 - along, along], 1) * (old - 1)
            return shares

        def differentiate(g: Array, image: Array, boxes: Array, box_ind: Array) -> Array:
            check_images(g)
            check_images(image)
            grid = _Grid(image.shape, boxes, box_ind, g.shape[1:3], self.method)
            g, (a, b, c, d) = grid.masked(g), grid.read(image)
            y = to_edges((g * _blend(c - a, d - b, grid.right)).sum((2, 3)), image.shape[1])
            x = to_edges((g * _blend(b - a, d - c, grid.down)).sum((1, 3)), image.shape[2])
            edges: Array = np.stack([y, x], 2, dtype=np.float32).reshape(-1, 4)
            return edges

        return differentiate


_GLIMPSE_INPUTS = "input:float32 size:int32 offsets:float32"


@op("ExtractGlimpse", inputs=_GLIMPSE_INPUTS, outputs="glimpse:float32")
class ExtractGlimpse(Op):
    """Cuts a window from each image. What lies outside is noise in the image's range, or zero."""

    centered: bool = True
    normalized: bool = True
    uniform_noise: bool = True
    noise: str = one_of(("", "uniform", "gaussian", "zero"), "uniform")

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, input: Tensor, size: Tensor, offsets: Tensor) -> Dims:
        dims.merge(offsets.dims, (dims.with_rank(input.dims, 4, "input")[0], 2))
        return resized_dims(input, size)

    def corners(self, offsets: Array, image: Array, window: Array) -> Array:
        """Return the top left corner of each window, given the sizes of images and windows."""
        at = offsets * image if self.normalized else offsets
        return (at / 2 + image / 2 if self.centered else at) - window / 2

    def kernel(self) -> Kernel:
        if self.uniform_noise and self.noise not in ("", "uniform"):
            raise ValueError(f"uniform_noise contradicts noise {self.noise!r}")

        def glimpse(images: Array, size: Array, offsets: Array) -> Array:
            check_images(images)
            dims.merge(offsets.shape, (len(images), 2))
            shape = (len(images), *height_and_width(size), images.shape[3])
            limits.check("tensor_bytes", 4 * math.prod(shape), "the glimpses")
            bounds = np.array(images.shape[1:3], np.float32)
            top, left = self.corners(offsets, bounds, size.astype(np.float32)).astype(np.intp).T
            y = top[:, None, None] + np.arange(shape[1])[:, None]
            x = left[:, None, None] + np.arange(shape[2])
            rows, columns = y.clip(0, images.shape[1] - 1), x.clip(0, images.shape[2] - 1)
            result: Array = images[np.arange(len(images))[:, None, None], rows, columns]
            outside = (rows != y) | (columns != x)
            if outside.any():
                result[outside] = self._noise(images, shape)[outside]
            return result

        return glimpse

    def _noise(self, images: Array, shape: tuple[int, ...]) -> Array:
        noise = self.noise or ("uniform" if self.uniform_noise else "gaussian")
        if noise == "zero":
            return np.zeros(shape, np.float32)
        low, high, mean, deviation = (
            measure(images, (1, 2), keepdims=True) for measure in (np.min, np.max, np.mean, np.std)
        )
        generator = np.random.default_rng()
        if noise == "uniform":
            return generator.uniform(low, high, shape)
        return np.clip(generator.normal(mean, deviation, shape), low, high)


@op("ExtractGlimpseV2", inputs=_GLIMPSE_INPUTS, outputs="glimpse:float32")
class ExtractGlimpseV2(ExtractGlimpse):
    def corners(self, offsets: Array, image: Array, window: Array) -> Array:
        if self.normalized:
            return super().corners(offsets, image, window) if self.centered else offsets * image
        return offsets + image / 2 if self.centered else offsets


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike = None,
    crop_size: TensorLike = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike = None,
) -> Tensor:
    """Return each box `[top, left, bottom, right]`, in fractions of its image, at `crop_size`."""
    inputs = (image, boxes, renamed_argument("box_indices", box_indices, "box_ind", box_ind))
    attrs = {"method": method, "extrapolation_value": extrapolation_value}
    return apply(CropAndResize, *inputs, crop_size, name=name, **attrs)


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return a window of `size` from each image, around its row of `offsets`."""
    attrs = {"centered": centered, "normalized": normalized, "uniform_noise": uniform_noise}
    return apply(ExtractGlimpse, input, size, offsets, name=name, **attrs)
