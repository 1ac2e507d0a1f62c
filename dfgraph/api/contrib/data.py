"""`tf.contrib.data`, where `tf.data` and `tf.data.experimental` began."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data import (
    Dataset,
    FixedLengthRecordDataset,
    Iterator,
    TextLineDataset,
    TFRecordDataset,
    experimental,
)
from dfgraph.api.data.experimental import *  # noqa: F403
from dfgraph.api.data.experimental.transformations import Transformation
from dfgraph.core.tensor import TensorLike

__all__ = [
    "Dataset",
    "FixedLengthRecordDataset",
    "Iterator",
    "TFRecordDataset",
    "TextLineDataset",
    "batch_and_drop_remainder",
    "padded_batch_and_drop_remainder",
    "sloppy_interleave",
]
__all__ += experimental.__all__


def batch_and_drop_remainder(batch_size: TensorLike) -> Transformation:
    """Like `batch`, without a last batch that is short."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: TensorLike, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    """Like `padded_batch`, without a last batch that is short."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def sloppy_interleave(
    map_func: Any, cycle_length: TensorLike, block_length: TensorLike = 1
) -> Transformation:
    """Like `interleave`, which may give elements in any order."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)
