"""Scaling and shifting images through a filter, and projective transforms."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.image.sampling import Taps, checked_size, resized_dims
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    apply,
    dims,
    dtypes,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.math.casts import cast


class Filter(NamedTuple):
    """A weight for each distance up to `radius`."""

    radius: float
    weight: Callable[[Array], Array]


def _lanczos(lobes: int, x: Array) -> Array:
    return np.where(x <= lobes, np.sinc(x) * np.sinc(x / lobes), 0)


def _cubic(near: list[float], far: list[float], x: Array) -> Array:
    return np.select([x < 1, x < 2], [np.polyval(near, x), np.polyval(far, x)])


FILTERS = {
    "lanczos1": Filter(1, partial(_lanczos, 1)),
    "lanczos3": Filter(3, partial(_lanczos, 3)),
    "lanczos5": Filter(5, partial(_lanczos, 5)),
    "gaussian": Filter(1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": Filter(1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": Filter(1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": Filter(2, partial(_cubic, [1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2])),
    "mitchellcubic": Filter(
        2, partial(_cubic, [7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9])
    ),
}


class Filtering(Op):
    kernel_type: str = one_of(FILTERS, "lanczos3")
    antialias: bool = True

    allocates_outputs = True

    def taps(self, old: int, new: int, scale: Array, translation: Array, axis: int) -> Taps:
        if scale.shape != (2,) or translation.shape != (2,) or not (scale > 0).all():
            raise ValueError(
                "scale must be two positive numbers and translation two numbers, "
                f"got {scale.tolist()} and {translation.tolist()}"
            )
        radius, weight = FILTERS[self.kernel_type]
        step = 1 / scale[axis - 1]
        stretch = max(step, 1) if self.antialias else 1
        centers = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * step
        centers -= step * translation[axis - 1]
        first = np.clip(np.ceil(centers - radius * stretch - 0.5), 0, old - 1)
        count = min(2 * math.ceil(min(radius * stretch, old)) + 1, old)
        sources = first + np.arange(count, dtype=np.float32)
        weights = weight(abs(sources + 0.5 - centers) / stretch)
        last = np.clip(np.floor(centers + radius * stretch - 0.5), 0, old - 1)
        is_inside = (centers >= 0) & (centers <= old)
        weights *= (sources <= last) & is_inside
        totals = weights.sum(1, keepdims=True)
        sources -= first * ~is_inside
        used = self.reads(sources < old, weights)
        return Taps(old, sources, weights / np.where(totals == 0, 1, totals), used)

    def reads(self, exists: Array, weights: Array) -> Array:
        """Return the taps that pass on a NaN. TensorFlow's windows all have the widest's size."""
        return exists


@op(
    "ScaleAndTranslate",
    inputs="images:T size:int32 scale:float32 translation:float32",
    outputs="resized_images:float32",
)
class ScaleAndTranslate(Filtering):
    T: DType = one_of(dtypes.REAL)

    def infer_shape(self, images: Tensor, size: Tensor, *_: Tensor) -> Dims:
        return resized_dims(images, size)

    def kernel(self) -> Kernel:
        def resample(images: Array, size: Array, scale: Array, translation: Array) -> Array:
            for axis, new in enumerate(checked_size(images, size), 1):
                taps = self.taps(images.shape[axis], new, scale, translation, axis)
                images = taps.gather(images, axis)
            return images

        return resample

    def grad(
        self, g: Tensor, out: Tensor, images: Tensor, size: Tensor, *motion: Tensor
    ) -> list[Tensor]:
        original = cast(images, dtypes.float32)
        attrs: dict[str, Any] = self.attrs | {"T": dtypes.float32}
        return [cast(apply(ScaleAndTranslateGrad, g, original, *motion, **attrs), self.T)]


@op(
    "ScaleAndTranslateGrad",
    inputs="grads:T original_image:T scale:float32 translation:float32",
    outputs="output:T",
)
class ScaleAndTranslateGrad(Filtering):
    T: DType = one_of({dtypes.float32})

    def infer_shape(self, grads: Tensor, original_image: Tensor, *_: Tensor) -> Dims:
        return original_image.dims

    def reads(self, exists: Array, weights: Array) -> Array:
        return weights.astype(bool)

    def kernel(self) -> Kernel:
        def hand_back(g: Array, original: Array, scale: Array, translation: Array) -> Array:
            for axis, old in enumerate(checked_size(g, np.array(original.shape[1:3])), 1):
                g = self.taps(old, g.shape[axis], scale, translation, axis).scatter(g, axis)
            return g

        return hand_back


def _reflected(at: Array, size: int) -> Array:
    lap = np.fmod(at, 2 * size)
    before = np.where(lap < -size, lap + 2 * size, -lap - 1)
    return np.where(at < 0, before, np.where(lap >= size, 2 * size - lap - 1, lap))


def _wrapped(at: Array, size: int) -> Array:
    laps = np.where(at < 0, np.trunc(-at / (size - 1)) + 1, -np.trunc(at / (size - 1)))
    return np.where((at < 0) | (at > size - 1), at + size * laps, at) if size > 1 else at * 0


_FOLDS: dict[str, Callable[[Array, int], Array]] = {
    "REFLECT": _reflected,
    "WRAP": _wrapped,
    "NEAREST": lambda at, size: at,
}


@op(
    "ImageProjectiveTransformV2",
    inputs="images:dtype transforms:float32 output_shape:int32",
    outputs="transformed_images:dtype",
)
class ImageProjectiveTransformV2(Op):
    """Each row of eight numbers maps a pixel of the output to where it is read from."""

    dtype: DType = one_of(dtypes.REAL)
    interpolation: str = one_of(("NEAREST", "BILINEAR"))
    fill_mode: str = since_v2(one_of(("CONSTANT", *_FOLDS), "CONSTANT"))

    allocates_outputs = True

    def infer_shape(self, images: Tensor, transforms: Tensor, size: Tensor, *_: Tensor) -> Dims:
        return resized_dims(images, size)

    def kernel(self) -> Kernel:
        return self._transform

    def _transform(self, images: Array, transforms: Array, size: Array, *fill: Array) -> Array:
        height, width = checked_size(images, size)
        if transforms.shape not in ((1, 8), (len(images), 8)):
            raise ValueError(
                f"transforms must have shape [1,8] or [{len(images)},8], "
                f"got {dims.show(transforms.shape)}"
            )
        a, b, c, d, e, f, g, h = transforms.T[..., None, None]
        row, column = np.indices((height, width), np.float32, sparse=True)
        depth = g * column + h * row + 1
        y = self._folded((d * column + e * row + f) / depth, images.shape[1])
        x = self._folded((a * column + b * row + c) / depth, images.shape[2])
        outside = np.asarray(fill[0] if fill else 0).astype(images.dtype)
        batch = np.arange(len(images))[:, None, None]

        def read(y: Array, x: Array) -> Array:
            inside = (y >= 0) & (y < images.shape[1]) & (x >= 0) & (x < images.shape[2])
            rows, columns = (np.where(inside, each, 0).astype(np.intp) for each in (y, x))
            return np.where(inside[..., None], images[batch, rows, columns], outside)

        if self.interpolation == "NEAREST":
            result = read(*(np.trunc(each + np.copysign(0.5, each)) for each in (y, x)))
        else:
            top, left = np.floor(y), np.floor(x)
            down, right = (y - top)[..., None], (x - left)[..., None]
            upper, lower = (
                (1 - right) * read(line, left) + right * read(line, left + 1)
                for line in (top, top + 1)
            )
            result = ((1 - down) * upper + down * lower).astype(images.dtype)
        return np.where((depth == 0)[..., None], outside, result)

    def _folded(self, at: Array, size: int) -> Array:
        if self.fill_mode == "CONSTANT":
            return at
        return np.clip(_FOLDS[self.fill_mode](at, size), 0, size - 1)

    def grad(
        self,
        g: Tensor,
        out: Tensor,
        images: Tensor,
        transforms: Tensor,
        size: Tensor,
        *fill: Tensor,
    ) -> list[Tensor]:
        """Transform `g` back, which is TensorFlow's estimate of the gradient."""
        rows = apply("PadV2", transforms, [[0, 0], [0, 1]], 1.0)
        inverse = apply("MatrixInverse", apply("Reshape", rows, [-1, 3, 3]))
        rows = apply("Reshape", inverse, [-1, 9])
        back, size = rows[:, :8] / rows[:, 8:], apply("Shape", images)[1:3]
        return [apply(type(self), g, back, size, *[0.0 for _ in fill], **self.attrs)]


@op(
    "ImageProjectiveTransform",
    inputs="images:dtype transforms:float32",
    outputs="transformed_images:dtype",
)
class ImageProjectiveTransform(Op):
    """The first form, from `tf.contrib.image`, keeps the size."""

    dtype: DType = one_of(dtypes.REAL)
    interpolation: str = one_of(("NEAREST", "BILINEAR"))

    def infer_shape(self, images: Tensor, transforms: Tensor) -> Dims:
        return dims.with_rank(images.dims, 4, "images")

    def kernel(self) -> Kernel:
        transform = ImageProjectiveTransformV2.of(**self.attrs).shared_kernel
        return lambda images, rows: transform(images, rows, np.array(images.shape[1:3]))


@op(
    "ImageProjectiveTransformV3",
    inputs="images:dtype transforms:float32 output_shape:int32 fill_value:float32",
    outputs="transformed_images:dtype",
)
class ImageProjectiveTransformV3(ImageProjectiveTransformV2):
    pass
