"""Resizing an image or a batch of them, by any method."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from dfgraph.api.image.geometry import pad_to_bounding_box
from dfgraph.api.image.layout import as_batch, as_images
from dfgraph.ops import array, math
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)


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


def _joining_height_and_width(resize: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(resize)
    def with_one_size(*args: Any, **named: Any) -> Tensor:
        if len(args) > 2 and isinstance(args[1], int | np.integer):
            args = (args[0], args[1:3], *args[3:])
        return resize(*args, **named)

    return with_one_size


@_joining_height_and_width
def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return an image or a batch of them at `size`. The 0.x `(images, height, width)` works too."""
    if method not in _OP_TYPE_OF_METHOD:
        raise ValueError(f"method must be one of ResizeMethod's, got {method!r}.")
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.rank is None:
            raise ValueError("'images' contains no shape: give it one with set_shape.")
        given, size = as_images(images), convert_to_tensor(size, dtypes.int32, "size")
        if not dims.compatible(size.dims, (2,)):
            raise ValueError(f"size must be a height and a width, got shape {size.shape}.")
        if preserve_aspect_ratio:
            old = math.to_float(array.shape(given)[-3:-1])
            size = math.to_int32(math.round(old * math.reduce_min(math.to_float(size) / old)))
        wanted = constant_dims(size)
        if dims.fully_known(wanted) and wanted == (given.dims or ())[-3:-1]:
            return given
        op_type = _OP_TYPE_OF_METHOD[method]
        return as_batch(lambda x: apply(op_type, x, size, align_corners=align_corners), given)


def resize_image_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Resize without distortion to fit the target, and fill the rest with zeros."""
    with name_scope(None, "resize_image_with_pad", [image]):
        image = as_images(image)
        old = math.to_float(array.shape(image)[-3:-1])
        target = math.to_float([target_height, target_width])
        fitted = old / math.reduce_max(old / target)
        top, left = array.unstack(math.to_int32((target - fitted) / 2))
        resized = resize_images(image, math.to_int32(fitted), method, align_corners)
        return pad_to_bounding_box(resized, top, left, target_height, target_width)
