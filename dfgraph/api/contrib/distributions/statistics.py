"""Statistics of a sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import dfgraph as tf
from dfgraph.core.tensor import Tensor, TensorLike

# For a place that is counted from the largest value.
_ROUNDINGS = {"lower": tf.ceil, "higher": tf.floor, "nearest": tf.round}


def percentile(
    x: TensorLike,
    q: TensorLike,
    axis: int | Sequence[int] | None = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the element that `q` percent of the others are below. A `q` is kept to 0 to 100."""
    if (rounding := _ROUNDINGS.get(interpolation or "nearest")) is None:
        raise ValueError(f"interpolation must be one of {list(_ROUNDINGS)}, got {interpolation!r}.")
    with tf.name_scope(name, "percentile", [x, q]):
        x, q = tf.convert_to_tensor(x, name="x"), tf.to_double(q, name="q")
        q.shape.assert_has_rank(0)
        rows, axes = tf.reshape(x, [-1]), None
        if axis is not None:
            axes = [range(len(x.shape))[each] for each in np.ravel(axis)]
            kept = [each for each in range(len(x.shape)) if each not in axes]
            sizes = [tf.shape(x)[each] for each in kept]
            rows = tf.reshape(tf.transpose(x, kept + axes), [*sizes, -1])
        checks = [tf.Assert((q >= 0) & (q <= 100), [q])] if validate_args else []
        with tf.control_dependencies(checks):
            last = tf.shape(rows)[-1] - 1
            place = tf.to_int32(rounding(tf.to_double(last) * (1 - q / 100)))
        falling = tf.nn.top_k(rows, last + 1).values
        found = tf.gather(falling, tf.clip_by_value(place, 0, last), axis=-1)
        return tf.reshape(found, tf.shape(tf.reduce_max(x, axes, True))) if keep_dims else found
