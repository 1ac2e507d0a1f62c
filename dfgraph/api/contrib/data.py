"""`tf.contrib.data`, where `tf.data` and `tf.data.experimental` began."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api.data import (
    Dataset,
    FixedLengthRecordDataset,
    Iterator,
    TextLineDataset,
    TFRecordDataset,
    experimental,
    structure,
)
from dfgraph.api.data.experimental import *  # noqa: F403
from dfgraph.api.data.experimental.transformations import Transformation
from dfgraph.core.building import apply
from dfgraph.core.tensor import TensorLike

__all__ = [
    "Dataset",
    "FixedLengthRecordDataset",
    "Iterator",
    "LMDBDataset",
    "TFRecordDataset",
    "TextLineDataset",
    "assert_element_shape",
    "batch_and_drop_remainder",
    "padded_batch_and_drop_remainder",
    "read_batch_features",
    "reduce_dataset",
    "sliding_window_batch",
    "sloppy_interleave",
]
__all__ += experimental.__all__


class LMDBDataset(Dataset):
    """The keys and values of some LMDB databases, in order. It needs the package `lmdb`."""

    def __init__(self, filenames: TensorLike) -> None:
        spec = structure.declared((tf.string, tf.string), ((), ()))
        super().__init__(apply("LMDBDataset", filenames, **structure.attrs(spec)), spec)


def assert_element_shape(expected_shapes: Any) -> Transformation:
    """Check the shape of each component, and make it known."""

    def transform(dataset: Dataset) -> Dataset:
        form = dataset.element_spec
        shapes = structure.leaves_along(form, expected_shapes)

        def check(*parts: Any) -> Any:
            return structure.packed(form, map(tf.ensure_shape, structure.leaves(parts), shapes))

        return dataset.map(check)

    return transform


def read_batch_features(
    file_pattern: Any,
    batch_size: int,
    features: Any,
    reader: Any = TFRecordDataset,
    reader_args: Any = None,
    randomize_input: bool = True,
    num_epochs: int | None = None,
    capacity: int = 10000,
) -> Any:
    """Return the next batch of `make_batched_features_dataset`."""
    dataset = experimental.make_batched_features_dataset(
        *(file_pattern, batch_size, features, reader),
        reader_args=reader_args,
        num_epochs=num_epochs,
        shuffle=randomize_input,
        shuffle_buffer_size=capacity,
    )
    return dataset.make_one_shot_iterator().get_next()


def reduce_dataset(dataset: Dataset, reducer: experimental.Reducer) -> Any:
    """Return a reducer's last state. As in TensorFlow 1.15, its `finalize_func` goes unused."""
    return dataset.reduce(reducer.init_func(tf.constant(0, tf.int64)), reducer.reduce_func)


def sliding_window_batch(
    window_size: int,
    stride: int | None = None,
    window_shift: int | None = None,
    window_stride: int = 1,
) -> Transformation:
    """Stack each full window. `stride` is the older name of `window_shift`."""
    if stride is not None and window_shift is not None:
        raise ValueError("Give stride or window_shift, not both.")
    shift = next((each for each in (stride, window_shift) if each is not None), 1)

    def stacked(*parts: Any) -> Dataset:
        return Dataset.zip(parts if len(parts) > 1 else parts[0]).batch(window_size)

    return lambda dataset: dataset.window(window_size, shift, window_stride, True).flat_map(stacked)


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
