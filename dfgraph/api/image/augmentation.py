"""Random changes to training images."""

from __future__ import annotations

from dfgraph.api.image import colors
from dfgraph.api.image.layout import as_images
from dfgraph.ops import array
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    dtypes,
    name_scope,
)
from dfgraph.ops.random import random_uniform


def _random_flip(image: TensorLike, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        image = as_images(image)
        draws = random_uniform(array.shape(image)[:-3], seed=seed)
        flips = draws < 0.5 if image.rank == 3 else draws > 0.5  # So seeds act as in TensorFlow.
        flipped = array.reverse(image, [axis])
        return array.where(flips, flipped, image, "Merge" if image.rank == 3 else "add")


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Mirror each image along its width, half of the time."""
    return _random_flip(image, -2, seed, "random_flip_left_right")


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """Mirror each image along its height, half of the time."""
    return _random_flip(image, -3, seed, "random_flip_up_down")


def _random_factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"Need 0 <= lower < upper, got {lower} and {upper}.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """Adjust the brightness by up to `max_delta` either way."""
    if max_delta < 0:
        raise ValueError(f"max_delta must not be negative, got {max_delta}.")
    return colors.adjust_brightness(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """Adjust the contrast by a factor between `lower` and `upper`."""
    return colors.adjust_contrast(image, _random_factor(lower, upper, seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """Rotate the hue by up to `max_delta` turns either way."""
    if not 0 <= max_delta <= 0.5:
        raise ValueError(f"max_delta must be in [0, 0.5], got {max_delta}.")
    return colors.adjust_hue(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_saturation(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """Adjust the saturation by a factor between `lower` and `upper`."""
    return colors.adjust_saturation(image, _random_factor(lower, upper, seed))


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """Add the artefacts of JPEG compression, at a quality between the two."""
    bounds = (min_jpeg_quality, max_jpeg_quality)
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError(f"The qualities must rise, within [0, 100], got {bounds}.")
    return colors.adjust_jpeg_quality(image, random_uniform([], *bounds, dtypes.int32, seed))
