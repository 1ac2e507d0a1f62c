"""`tf.contrib.resampler`, with which spatial transformers and optical flow warp images."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = ["resampler"]


def resampler(data: TensorLike, warp: TensorLike, name: str = "resampler") -> Tensor:
    """Read each image bilinearly at the points [x, y] of its row of `warp`. Outside it is 0."""
    with tf.name_scope(name, "resampler", [data, warp]):
        data = tf.convert_to_tensor(data, name="data")
        warp = tf.convert_to_tensor(warp, data.dtype.base_dtype, "warp")
        data.shape.assert_has_rank(4)
        batch, height, width, channels = tf.unstack(tf.shape(data))
        size = tf.cast([width, height], warp.dtype.base_dtype)
        points = tf.reshape(warp, [batch, -1, 2])
        is_near = tf.reduce_all((points > -1) & (points < size), -1, keepdims=True)
        # A far point moves to the corner of a border of zeros, where it has no gradient.
        points = tf.where_v2(is_near, points, -tf.ones_like(points))
        corner = tf.floor(points)
        x, y = tf.unstack(tf.to_int32(corner) + 1, axis=-1)
        right, down = tf.split(points - corner, 2, -1)
        pixels = tf.reshape(tf.pad(data, [[0, 0], [1, 1], [1, 1], [0, 0]]), [-1, channels])
        first = (tf.range(batch)[:, None] * (height + 2) + y) * (width + 2) + x

        def along_row(index: Tensor) -> Tensor:
            return tf.gather(pixels, index) * (1 - right) + tf.gather(pixels, index + 1) * right

        values = along_row(first) * (1 - down) + along_row(first + width + 2) * down
        result = tf.reshape(values, tf.concat([tf.shape(warp)[:-1], [channels]], 0))
        result.set_shape(warp.shape[:-1].concatenate(data.shape[-1:]))
        return result
