"""`tf.estimator.inputs`: input functions over data in memory, which stays out of the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.api import data
from dfgraph.core import nest

__all__ = ["numpy_input_fn", "pandas_input_fn"]


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Any]:
    """Return an `input_fn` that gives batches of `x` and any `y`, each an array or a dict of them.

    Batches run on from one epoch into the next, so only the last may be short.
    """
    if not isinstance(shuffle, bool):
        raise ValueError(f"shuffle must be True or False, got {shuffle!r}.")

    def input_fn() -> Any:
        arrays = x if y is None else (x, y)
        if not all(isinstance(each, np.ndarray) for each in nest.flatten(arrays)):
            raise TypeError("x and y must each be a NumPy array, or a dict of them.")
        sizes = {len(each) for each in nest.flatten(arrays)}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"The arrays must have one length, not 0; got {sorted(sizes)}.")
        (size,), seed = sizes, tf.get_default_graph().seed

        def batches() -> Iterator[Any]:
            random = np.random.default_rng(None if seed is None else seed % 2**64)
            epochs = islice(count(), num_epochs)
            rows = chain.from_iterable(
                random.permutation(size) if shuffle else range(size) for _ in epochs
            )
            while chosen := list(islice(rows, batch_size)):
                yield nest.map_structure(lambda each: each[chosen], arrays)

        types = nest.map_structure(lambda each: tf.as_dtype(each.dtype), arrays)
        rows = batch_size if num_epochs is None else None
        shapes = nest.map_structure(lambda each: tf.TensorShape([rows, *each.shape[1:]]), arrays)
        dataset = data.Dataset.from_generator(batches, types, shapes)
        return dataset.make_one_shot_iterator().get_next()

    return input_fn


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Any]:
    """Like `numpy_input_fn`, for a DataFrame and a Series or DataFrame of labels."""
    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("x and y must have the same index.")

    def arrays(table: Any) -> Any:
        return (
            table.to_numpy() if table.ndim == 1 else {key: table[key].to_numpy() for key in table}
        )

    labels = None if y is None else arrays(y)
    return numpy_input_fn(arrays(x), labels, batch_size, num_epochs, shuffle)
