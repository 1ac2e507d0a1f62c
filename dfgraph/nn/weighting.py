"""Lining up labels, predictions and weights, for `tf.losses` and `tf.metrics`."""

from __future__ import annotations

from dfgraph.ops.array import broadcast_to, expand_dims, reshape, shape, squeeze
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dims
from dfgraph.ops.math import cast


def require_same_shape(labels: Tensor, predictions: Tensor) -> None:
    if not dims.compatible(labels.dims, predictions.dims):
        raise ValueError(
            f"predictions of shape {predictions.shape} do not match labels of {labels.shape}"
        )


def squeezed_to(x: Tensor, rank: int | None) -> Tensor:
    """Drop a last axis of size 1 if that gives `x` this rank."""
    spare = x.dims and len(x.dims) - 1 == rank and x.dims[-1] in (1, None)
    return squeeze(x, [-1]) if spare else x


def aligned(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """Return both in one shape. Either may come with an extra last axis of size 1."""
    labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
    labels, predictions = (
        squeezed_to(labels, predictions.rank),
        squeezed_to(predictions, labels.rank),
    )
    require_same_shape(labels, predictions)
    if labels.rank is None or predictions.rank is None:
        labels = reshape(labels, shape(predictions))
    return labels, predictions


def checked_weights(weights: TensorLike, values: Tensor) -> Tensor:
    """Convert a scalar, or weights with the rank of `values` and sizes that match or are 1."""
    tensor = cast(
        convert_to_tensor(weights, name="weights", preferred_dtype=values.dtype), values.dtype
    )
    if tensor.dims and values.dims is not None:
        sizes = tuple([None if size == 1 else size for size in tensor.dims])
        if not dims.compatible(sizes, values.dims):
            raise ValueError(
                f"weights can not be broadcast to values: shapes {tensor.shape} and {values.shape}"
            )
    return tensor


def weight_of_each(weights: TensorLike, values: Tensor) -> Tensor:
    """Return a weight for each of `values`: 1 by default. Either may have a last axis of size 1."""
    tensor = convert_to_tensor(1 if weights is None else weights, preferred_dtype=values.dtype)
    tensor = squeezed_to(tensor, values.rank)
    if tensor.rank and tensor.rank + 1 == values.rank:
        tensor = expand_dims(tensor, -1)
    return broadcast_to(checked_weights(tensor, values), shape(values))
