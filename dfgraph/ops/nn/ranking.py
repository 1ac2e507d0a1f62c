"""Whether the right class is among those with the highest scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    index_type,
    name_scope,
    no_gradient,
    op,
)


def _batch_dims(predictions: Dims, targets: Dims) -> Dims:
    batch, _ = dims.with_rank(predictions, 2, "predictions")
    (count,) = dims.with_rank(targets, 1, "targets")
    return (dims.merge_dim(batch, count, "the batch sizes of predictions and targets"),)


def _in_top(predictions: Array, targets: Array, k: Any) -> Array:
    """Ties count in the target's favour. A row with a score that is not finite never counts."""
    _batch_dims(predictions.shape, targets.shape)
    dims.with_rank(np.shape(k), 0, "k")
    hits: Array = (targets >= 0) & (targets < predictions.shape[1])
    hits &= np.isfinite(predictions).all(1)
    rows = predictions[hits]
    hits[hits] = (rows > np.take_along_axis(rows, targets[hits, None], 1)).sum(1) < k
    return hits


class InTop(Op):
    T: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, predictions: Tensor, targets: Tensor, *_: Tensor) -> Dims:
        return _batch_dims(predictions.dims, targets.dims)


@op("InTopK", inputs="predictions:float32 targets:T", outputs="precision:bool")
class InTopK(InTop):
    k: int

    def kernel(self) -> Kernel:
        return lambda predictions, targets: _in_top(predictions, targets, self.k)


@op("InTopKV2", inputs="predictions:float32 targets:T k:T", outputs="precision:bool")
class InTopKV2(InTop):
    def kernel(self) -> Kernel:
        return _in_top


def in_top_k(
    predictions: TensorLike, targets: TensorLike, k: TensorLike, name: str | None = None
) -> Tensor:
    """Return whether each row's target is among its `k` highest predictions."""
    with name_scope(name, "in_top_k", [predictions, targets]):
        return apply(InTopKV2, predictions, targets, k, name=name)
