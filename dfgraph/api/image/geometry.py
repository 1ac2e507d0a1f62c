"""Flipping, turning, cropping and padding an image or a batch of them."""

from __future__ import annotations

from dfgraph.api.image.layout import Size, as_images, known, sizes_of
from dfgraph.ops import array, flow, math
from dfgraph.ops.checking import checked
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    convert_to_tensor,
    dtypes,
    name_scope,
)
from dfgraph.ops.naming import named


def flip_left_right(image: TensorLike) -> Tensor:
    """Mirror along the width."""
    with name_scope(None, "flip_left_right", [image]):
        return array.reverse(as_images(image), [-2])


def flip_up_down(image: TensorLike) -> Tensor:
    """Mirror along the height."""
    with name_scope(None, "flip_up_down", [image]):
        return array.reverse(as_images(image), [-3])


def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    """Swap height and width."""
    with name_scope(name, "transpose", [image]):
        image = as_images(image)
        return array.transpose(
            image, [1, 0, 2] if image.rank == 3 else [0, 2, 1, 3], name or "transpose"
        )


def _turned(image: Tensor, quarters: int) -> Tensor:
    if quarters % 2:
        return array.reverse(transpose(image), [-3 if quarters == 1 else -2])
    return array.reverse(image, [-3, -2]) if quarters else image


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Tensor:
    """Turn anticlockwise by `k` right angles."""
    with name_scope(name, "rot90", [image, k]):
        images, k = as_images(image), convert_to_tensor(k, dtypes.int32, "k")
        if (quarters := known(k)) is not None:
            return named(_turned(images, quarters % 4), "cond/Merge")
        half = flow.cond(k % 4 >= 2, lambda: _turned(images, 2), lambda: images, name="half")
        turned: Tensor = flow.cond(k % 2 > 0, lambda: _turned(half, 1), lambda: half)
        turned.set_shape([*images.shape[:-3], None, None, images.shape[-1]])
        return turned


def _require(what: str, least: int, *sizes: TensorLike) -> None:
    """Check what is known now. `Slice` and `Pad` check the rest when they run."""
    for size in map(known, sizes):
        if size is not None and size < least:
            raise ValueError(f"{what} must be >= {least}, got {size}.")


def _at_size(result: Tensor, image: Tensor, height: TensorLike, width: TensorLike) -> Tensor:
    result.set_shape([*image.shape[:-3], known(height), known(width), image.shape[-1]])
    return result


def crop_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    """Return the part of the given size whose top left corner is at the offsets."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        image = as_images(image)
        *batch, height, width, _ = sizes_of(image)
        _require("each offset", 0, offset_height, offset_width)
        _require("each target size", 1, target_height, target_width)
        spare = (height - offset_height - target_height, width - offset_width - target_width)
        _require("the image's size minus the offset and the target", 0, *spare)
        for size in (target_height, target_width):  # To `Slice`, -1 would mean all the rest.
            image = checked(image, size >= 1, "each target size must be >= 1, got", size)
        begin = [*[0 for _ in batch], offset_height, offset_width, 0]
        part = array.slice(image, begin, [*batch, target_height, target_width, -1])
        return _at_size(part, image, target_height, target_width)


def pad_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    """Return zeros of the given size, with the image's top left corner at the offsets."""
    with name_scope(None, "pad_to_bounding_box", [image]):
        image = as_images(image)
        *batch, height, width, _ = sizes_of(image)
        below, right = target_height - offset_height - height, target_width - offset_width - width
        _require("each offset", 0, offset_height, offset_width)
        _require("the target minus the offset and the image's size", 0, below, right)
        margins = [*[[0, 0] for _ in batch], [offset_height, below], [offset_width, right], [0, 0]]
        return _at_size(array.pad(image, margins), image, target_height, target_width)


def _excess(size: TensorLike, bound: TensorLike) -> Size:
    difference = size - bound
    return math.maximum(difference, 0) if isinstance(difference, Tensor) else max(difference, 0)


def resize_image_with_crop_or_pad(
    image: TensorLike, target_height: TensorLike, target_width: TensorLike
) -> Tensor:
    """Bring to a size by cropping or padding with zeros, evenly on both sides."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        image = as_images(image)
        _require("each target size", 1, target_height, target_width)
        height, width = sizes_of(image)[-3:-1]
        tall, wide = _excess(height, target_height), _excess(width, target_width)
        part = crop_to_bounding_box(image, tall // 2, wide // 2, height - tall, width - wide)
        top, left = _excess(target_height, height) // 2, _excess(target_width, width) // 2
        padded = pad_to_bounding_box(part, top, left, target_height, target_width)
        return named(padded, "control_dependency_1" if image.rank == 4 else "Squeeze")


def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    """Return the middle part, which has this fraction of the height and of the width."""
    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_fraction must be within (0, 1], got {central_fraction}.")

    def margin(size: Size) -> Size:
        if isinstance(size, Tensor):
            size = math.to_double(size)
            return math.to_int32((size - size * central_fraction) / 2)
        return int((size - size * central_fraction) / 2)

    with name_scope(None, "central_crop", [image]):
        image = as_images(image)
        height, width = sizes_of(image)[-3:-1]
        top, left = margin(height), margin(width)
        part = crop_to_bounding_box(image, top, left, height - 2 * top, width - 2 * left)
        return named(part, "Slice")
