"""Edges in images, and how alike two images are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.api.image.colors import convert_image_dtype
from dfgraph.api.image.layout import as_images
from dfgraph.ops import array, math
from dfgraph.ops.checking import checked_shape
from dfgraph.ops.kit import (
    Array,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.naming import skip_name

_PIXEL_AXES = [-3, -2, -1]
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik, 2003.


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    """Return each image's sum of absolute differences between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        down, across = (
            math.reduce_sum(abs(x), _PIXEL_AXES) for x in _differences(as_images(images))
        )
        return down + across


def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """Return each pixel's difference from the next below and the next on the right."""
    image = convert_to_tensor(image, name="image")
    dims.with_rank(image.dims, 4, "image")
    down, across = _differences(image)
    none, after = [0, 0], [0, 1]
    down = array.pad(down, [none, after, none, none], name="Reshape")
    return down, array.pad(across, [none, none, after, none], name="Reshape")


def _filtered(images: Tensor, weights: Array) -> Tensor:
    """Filter each channel alone, with (height, width, filters) weights and no padding."""
    weights = weights[:, :, None].astype(images.dtype.numpy)
    filter = array.tile(weights, [1, 1, array.shape(images)[3], 1])
    return apply("DepthwiseConv2dNative", images, filter, strides=[1] * 4, padding="VALID")


def sobel_edges(image: TensorLike) -> Tensor:
    """Return the vertical and horizontal Sobel responses of a batch, along a new last axis."""
    image, vertical = convert_to_tensor(image, name="image"), np.outer([-1, 0, 1], [1, 2, 1])
    padded = array.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    edges = _filtered(padded, np.stack([vertical, vertical.T], -1))
    result = array.reshape(edges, array.concat([array.shape(image), [2]], 0))
    result.set_shape(image.shape.concatenate([2]))
    return result


def _as_floats(a: TensorLike, b: TensorLike, max_val: TensorLike) -> list[Tensor]:
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    for each in (a, b):
        dims.at_least_rank(each.dims, 3, "an image")
    dims.merge(a.dims and a.dims[-3:], b.dims and b.dims[-3:])
    if not all(dims.fully_known(each.dims and each.dims[-3:]) for each in (a, b)):
        batched = array.concat([array.shape(b)[:-3], array.shape(a)[-3:]], 0)
        b = checked_shape(b, batched, "the images must have one size")
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, math.cast(max_val, a.dtype))]


def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Tensor:
    """Return the peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _as_floats(a, b, max_val)
        error = math.reduce_mean(math.squared_difference(a, b), _PIXEL_AXES)
        return math.multiply(math.log(peak * peak / error), float(10 / np.log(10)), "Identity_3")


def _batched(images: Tensor) -> Tensor:
    return array.reshape(images, array.concat([[-1], array.shape(images)[-3:]], 0))


def _unbatched(batch: Tensor, like: Tensor) -> Tensor:
    return array.reshape(batch, array.concat([array.shape(like)[:-3], array.shape(batch)[1:]], 0))


def _similarity(
    a: Tensor, b: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """Return each channel's SSIM, and the part of it that leaves out brightness."""
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    bell /= bell.sum()

    def local_mean(x: Tensor) -> Tensor:
        down = _filtered(_batched(x), bell.reshape(-1, 1, 1))
        return _unbatched(_filtered(down, bell.reshape(1, -1, 1)), x)

    c1, c2 = math.square(k1 * peak), math.square(k2 * peak)
    mean_a, mean_b = local_mean(a), local_mean(b)
    cross, squares = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    brightness = (cross + c1) / (squares + c1)
    structure = (2 * local_mean(a * b) - cross + c2) / (local_mean(a * a + b * b) - squares + c2)
    whole = math.reduce_mean(brightness * structure, [-3, -2], name="ssim")
    return whole, math.reduce_mean(structure, [-3, -2], name="structure")


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Return the structural similarity of each pair of images (Wang et al., 2004)."""
    with name_scope(None, "SSIM", [img1, img2]):
        a, b, peak = _as_floats(img1, img2, max_val)
        by_channel = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)[0]
    skip_name("Mean")
    skip_name("Mean")
    return math.reduce_mean(by_channel, -1)


def _halved(images: Tensor) -> Tensor:
    window = [1, 2, 2, 1]
    pooled = apply("AvgPool", _batched(images), ksize=window, strides=window, padding="SAME")
    return _unbatched(pooled, images)


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Return the structural similarity over several scales, each half the size of the last."""
    with name_scope(None, "MS-SSIM", [img1, img2]):
        a, b, peak = _as_floats(img1, img2, max_val)
        terms = []
        for _ in power_factors[:-1]:
            terms.append(_similarity(a, b, peak, filter_size, filter_sigma, k1, k2)[1])
            a, b = _halved(a), _halved(b)
        terms.append(_similarity(a, b, peak, filter_size, filter_sigma, k1, k2)[0])
        weighted = math.maximum(array.stack(terms, -1), 0) ** list(power_factors)
        return math.reduce_mean(math.reduce_prod(weighted, -1), -1)
