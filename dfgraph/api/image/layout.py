"""How the image functions read an image, or a batch of them."""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.ops import array
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    constant_int,
    convert_to_tensor,
    dims,
)

Size = int | Tensor


def as_images(images: TensorLike) -> Tensor:
    """Return an image or a batch as a tensor. One of unknown rank is taken to be an image."""
    tensor = convert_to_tensor(images, name="images")
    if tensor.rank is None:
        tensor = apply("Identity", tensor)
        tensor.set_shape([None] * 3)
    if tensor.rank not in (3, 4):
        raise ValueError(f"'images' must have 3 or 4 dimensions, got shape {tensor.shape}.")
    if 0 in (tensor.dims or ())[-3:]:
        raise ValueError(f"'images' must not be empty, got shape {tensor.shape}.")
    return tensor


def sizes_of(tensor: Tensor) -> list[Size]:
    """Return the size of each axis: a number where it is known, and else a tensor."""
    known = tensor.dims or ()
    if dims.fully_known(known):
        return list(known)
    found = array.unstack(array.shape(tensor))
    return [found[axis] if size is None else size for axis, size in enumerate(known)]


def known(size: TensorLike) -> int | None:
    """Return a size as a number, unless only a run can tell it."""
    return constant_int(size) if isinstance(size, Tensor) else int(size)


def as_batch(transform: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Apply a function of batches to a batch or to one image."""
    if images.rank == 4:
        return transform(images)
    return array.squeeze(transform(array.expand_dims(images, 0)), [0])
