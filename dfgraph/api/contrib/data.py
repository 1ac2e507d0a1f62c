"""`tf.contrib.data`, where `tf.data` and `tf.data.experimental` began."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data import Dataset as Dataset
from dfgraph.api.data import FixedLengthRecordDataset as FixedLengthRecordDataset
from dfgraph.api.data import Iterator as Iterator
from dfgraph.api.data import TextLineDataset as TextLineDataset
from dfgraph.api.data import TFRecordDataset as TFRecordDataset
from dfgraph.api.data import experimental as _experimental
from dfgraph.api.data.experimental.transformations import Transformation as _Transformation
from dfgraph.api.importing import declare_namespace
from dfgraph.core.tensor import TensorLike


def batch_and_drop_remainder(batch_size: TensorLike) -> _Transformation:
    """Like `batch`, without a last batch that is short."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: TensorLike, padded_shapes: Any, padding_values: Any = None
) -> _Transformation:
    """Like `padded_batch`, without a last batch that is short."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def sloppy_interleave(
    map_func: Any, cycle_length: TensorLike, block_length: TensorLike = 1
) -> _Transformation:
    """Like `interleave`, which may give elements in any order."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


declare_namespace(
    __name__, {name: f"{_experimental.__name__}:{name}" for name in _experimental.__all__}
)
