"""Lining up labels, predictions and weights, for `tf.losses` and `tf.metrics`.

Where a rank is unknown, the graph does at run time what is otherwise done while building.
"""

from __future__ import annotations

import dfgraph as tf
from dfgraph.ops.array import broadcast_to, concat, expand_dims, ones, rank, reshape, shape, squeeze
from dfgraph.ops.checking import checked
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dims, dtypes
from dfgraph.ops.math import cast, equal

_MISMATCH = "weights can not be broadcast to values: shapes"


def require_same_shape(labels: Tensor, predictions: Tensor) -> None:
    if not dims.compatible(labels.dims, predictions.dims):
        raise ValueError(
            f"predictions of shape {predictions.shape} do not match labels of {labels.shape}"
        )


def squeezed_to(x: Tensor, other: Tensor, fewer: int = 0) -> Tensor:
    """Drop a last axis of size 1 if that leaves `x` with the rank of `other`, less `fewer`."""
    if x.dims is not None and (not x.dims or x.dims[-1] not in (1, None)):
        return x
    if x.rank is not None and other.rank is not None:
        return squeeze(x, [-1]) if x.rank - 1 == other.rank - fewer else x
    spare = cast(equal(rank(x) - 1, rank(other) - fewer), dtypes.int32)
    return reshape(x, shape(x)[: rank(x) - spare])


def expanded_to(x: Tensor, other: Tensor) -> Tensor:
    """Add a last axis of size 1 if that gives `x` the rank of `other`."""
    if x.rank == 0:
        return x
    if x.rank is not None and other.rank is not None:
        return expand_dims(x, -1) if x.rank + 1 == other.rank else x
    lacking = cast(equal(rank(x) + 1, rank(other)), dtypes.int32)
    return reshape(x, concat([shape(x), ones([lacking], dtypes.int32)], 0))


def aligned(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """Return both in one shape. Either may come with an extra last axis of size 1."""
    labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
    labels, predictions = squeezed_to(labels, predictions), squeezed_to(predictions, labels)
    require_same_shape(labels, predictions)
    return labels, predictions


def checked_weights(weights: TensorLike, values: Tensor) -> Tensor:
    """Convert weights. A scalar stays one; others need the rank of `values`, and get its shape."""
    tensor = cast(
        convert_to_tensor(weights, name="weights", preferred_dtype=values.dtype), values.dtype
    )
    if tensor.rank == 0:
        return tensor
    if tensor.dims is None or values.dims is None:
        fits = equal(rank(tensor), 0) | equal(rank(tensor), rank(values))
        tensor = checked(tensor, fits, _MISMATCH, shape(tensor), shape(values))
    elif not dims.compatible(tuple([None if n == 1 else n for n in tensor.dims]), values.dims):
        raise ValueError(f"{_MISMATCH} {tensor.shape} and {values.shape}")
    return broadcast_to(tensor, shape(values))


def weight_of_each(weights: TensorLike, values: Tensor) -> Tensor:
    """Return a weight for each of `values`: 1 by default. Either may have a last axis of size 1."""
    tensor = convert_to_tensor(1 if weights is None else weights, preferred_dtype=values.dtype)
    tensor = checked_weights(expanded_to(squeezed_to(tensor, values), values), values)
    return broadcast_to(tensor, shape(values)) if tensor.rank == 0 else tensor


def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike = None,
    global_batch_size: TensorLike = None,
) -> Tensor:
    """Return the weighted sum of the losses over the size of the batch, or `global_batch_size`."""
    loss = tf.convert_to_tensor(per_example_loss)
    count = tf.shape(loss)[0] if global_batch_size is None else global_batch_size
    if sample_weight is not None:
        weights = tf.cast(sample_weight, loss.dtype.base_dtype)
        # Either may have a last axis of one that the other lacks.
        if weights.rank and weights.rank + 1 == loss.rank:
            weights = weights[..., None]
        elif loss.rank and loss.rank + 1 == weights.rank:
            weights = tf.squeeze(weights, -1)
        loss *= weights
    return tf.reduce_sum(loss) / tf.cast(count, loss.dtype.base_dtype)


def scale_regularization_loss(regularization_loss: TensorLike) -> Tensor:
    """Return the sum over the number of replicas, which is one."""
    return tf.reduce_sum(regularization_loss)
