"""`tf.contrib.image`: rotations, shifts and other projective transforms, and a matcher."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api.importing import declare_namespace
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "angles_to_projective_transforms",
    "bipartite_match",
    "compose_transforms",
    "flat_transforms_to_matrices",
    "matrices_to_flat_transforms",
    "rotate",
    "transform",
    "translate",
    "translations_to_projective_transforms",
]


def _as_batch(images: Tensor) -> Tensor:
    if images.rank not in (2, 3, 4):
        raise TypeError(f"The images must have a known rank of 2, 3 or 4, got {images.shape}.")
    return (
        images
        if images.rank == 4
        else images[None]
        if images.rank == 3
        else images[None, ..., None]
    )


def transform(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: str = "NEAREST",
    output_shape: TensorLike = None,
    name: str | None = None,
) -> Tensor:
    """Warp images. Each row of eight numbers maps an output pixel to where it is read from."""
    with tf.name_scope(name, "transform"):
        images = tf.convert_to_tensor(images, name="images")
        batch, rows = _as_batch(images), tf.reshape(tf.to_float(transforms), [-1, 8])
        size = tf.shape(batch)[1:3] if output_shape is None else output_shape
        mode = interpolation.upper()
        warped = apply("ImageProjectiveTransformV2", batch, rows, size, interpolation=mode)
        if output_shape is None:
            warped.set_shape(batch.shape)
        return warped if images.rank == 4 else warped[0] if images.rank == 3 else warped[0, ..., 0]


def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> Tensor:
    """Return the transforms that turn an image counterclockwise about its center, in radians."""
    with tf.name_scope(name, "angles_to_projective_transforms"):
        angles = tf.reshape(tf.to_float(angles), [-1])
        cos, sin, zero = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
        x, y = (image_width - 1) / 2, (image_height - 1) / 2
        shifts = x - (cos * x - sin * y), y - (sin * x + cos * y)
        return tf.stack([cos, -sin, shifts[0], sin, cos, shifts[1], zero, zero], 1)


def translations_to_projective_transforms(
    translations: TensorLike, name: str | None = None
) -> Tensor:
    """Return the transforms that move an image by each [dx, dy]."""
    with tf.name_scope(name, "translations_to_projective_transforms"):
        dx, dy = tf.unstack(tf.reshape(tf.to_float(translations), [-1, 2]), axis=1)
        one, zero = tf.ones_like(dx), tf.zeros_like(dx)
        return tf.stack([one, zero, -dx, zero, one, -dy, zero, zero], 1)


def rotate(
    images: TensorLike, angles: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Turn images counterclockwise, by one angle in radians or by one each."""
    with tf.name_scope(name, "rotate"):
        size = tf.to_float(tf.shape(_as_batch(tf.convert_to_tensor(images))))
        turns = angles_to_projective_transforms(angles, size[1], size[2])
        return transform(images, turns, interpolation)


def translate(
    images: TensorLike,
    translations: TensorLike,
    interpolation: str = "NEAREST",
    name: str | None = None,
) -> Tensor:
    """Move images, by one [dx, dy] or by one each."""
    with tf.name_scope(name, "translate"):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def flat_transforms_to_matrices(transforms: TensorLike) -> Tensor:
    """Return a 3 by 3 matrix for each row of eight numbers."""
    rows = tf.pad(tf.reshape(transforms, [-1, 8]), [[0, 0], [0, 1]], constant_values=1)
    return tf.reshape(rows, [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: TensorLike) -> Tensor:
    """Return a row of eight numbers for each 3 by 3 matrix."""
    rows = tf.reshape(transform_matrices, [-1, 9])
    return rows[:, :8] / rows[:, 8:]


def compose_transforms(*transforms: TensorLike) -> Tensor:
    """Return the transform that applies all of these, the first one first."""
    product, *rest = map(flat_transforms_to_matrices, transforms)
    for matrices in rest:
        product @= matrices
    return matrices_to_flat_transforms(product)


def bipartite_match(
    distance_mat: TensorLike,
    num_valid_rows: TensorLike,
    top_k: int = -1,
    name: str = "bipartite_match",
) -> tuple[Tensor, Tensor]:
    """Pair the nearest row and column that are free, `top_k` times if that is positive.

    Returns the column of each row and the row of each column, with -1 for none. Of equal
    distances the first wins, where TensorFlow takes any.
    """
    with tf.name_scope(name, values=[distance_mat, num_valid_rows]):
        distances = tf.convert_to_tensor(distance_mat, tf.float32)
        height, width = tf.unstack(tf.shape(distances), 2)
        valid = tf.to_int32(tf.reshape(num_valid_rows, []))
        valid = tf.where(valid < 0, height, tf.minimum(valid, height))
        count = tf.minimum(valid, width)

        def pair(done: Tensor, of_rows: Tensor, of_columns: Tensor) -> list[Tensor]:
            free_rows, free_columns = (tf.where(x < 0)[:, 0] for x in (of_rows[:valid], of_columns))
            left = tf.gather(tf.gather(distances, free_rows), free_columns, axis=1)
            nearest = tf.argmin(tf.reshape(left, [-1]), output_type=tf.int32)
            row = tf.to_int32(free_rows[nearest // (width - done)])
            column = tf.to_int32(free_columns[nearest % (width - done)])
            of_rows = tf.where_v2(tf.equal(tf.range(height), row), column, of_rows)
            return [
                done + 1,
                of_rows,
                tf.where_v2(tf.equal(tf.range(width), column), row, of_columns),
            ]

        start = [0, tf.fill([height], -1), tf.fill([width], -1)]
        most = top_k if top_k > 0 else None
        _, of_rows, of_columns = tf.while_loop(
            lambda done, *_: done < count, pair, start, back_prop=False, maximum_iterations=most
        )
        return of_rows, of_columns


declare_namespace(__name__)
