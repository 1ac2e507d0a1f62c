"""Datasets that pick from others: at random, by a second dataset, or to balance classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import dfgraph as tf
from dfgraph.api.data import structure
from dfgraph.api.data.dataset import Dataset, seeds
from dfgraph.api.data.experimental.transformations import Transformation, scan
from dfgraph.api.data.structure import Spec
from dfgraph.ops.kit import Tensor, TensorLike, apply

_NUMBER = Spec(tf.int64, ())
_PRIOR_COUNT = 10  # How often `rejection_resample` assumes to have seen each class at the start.


class RandomDataset(Dataset):
    """Random int64 numbers below 2**32, without end."""

    def __init__(self, seed: TensorLike = None) -> None:
        super().__init__(apply("RandomDataset", *seeds(seed), **structure.attrs(_NUMBER)), _NUMBER)


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """Take each element from the dataset that the next choice names, unless that one has ended."""
    if choice_dataset.element_spec != _NUMBER:
        raise TypeError("`choice_dataset` must be a dataset of int64 scalars.")
    spec = reduce(structure.relaxed, [each.element_spec for each in datasets])
    sources = [each._variant_tensor for each in datasets]
    return choice_dataset.derive("DirectedInterleaveDataset", sources, spec=spec)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: TensorLike = None
) -> Dataset:
    """Take each element from a random dataset. `weights` is a vector, or a dataset of them."""
    if not isinstance(weights, Dataset):
        chances = tf.convert_to_tensor([1.0] * len(datasets) if weights is None else weights)
        if not chances.dtype.is_floating:
            raise TypeError("`weights` must be convertible to a tensor of floats.")
        if not chances.shape.is_compatible_with([len(datasets)]):
            raise ValueError("`weights` must be a vector of length `len(datasets)`.")
        weights = Dataset.from_tensors(chances).repeat()

    def choose(chances: Tensor, key: Tensor) -> Tensor:
        return tf.random.stateless_multinomial(tf.log(chances)[None], 1, key)[0, 0]

    choices = Dataset.zip((weights, RandomDataset(seed).batch(2))).map(choose)
    return choose_from_datasets(datasets, choices)


def rejection_resample(
    class_func: Callable[..., Any],
    target_dist: TensorLike,
    initial_dist: TensorLike = None,
    seed: int | None = None,
) -> Transformation:
    """Drop elements until the classes have the shares of `target_dist`. Gives (class, element)."""

    def transform(dataset: Dataset) -> Dataset:
        target = tf.cast(target_dist, tf.float64)

        def judge(counts: Tensor, pair: tuple[Any, Tensor]) -> tuple[Tensor, Any]:
            element, draw = pair
            label = class_func(*element) if type(element) is tuple else class_func(element)
            if initial_dist is None:
                counts += tf.one_hot(label, tf.size(target), dtype=tf.float64)
            need = tf.div_no_nan(target, counts)
            is_kept = tf.cast(draw, tf.float64) / 2**32 < need[label] / tf.reduce_max(need)
            return counts, (is_kept, (label, element))

        start = tf.zeros_like(target) + _PRIOR_COUNT if initial_dist is None else initial_dist
        judged = Dataset.zip((dataset, RandomDataset(seed))).apply(
            scan(tf.cast(start, tf.float64), judge)
        )
        return judged.filter(lambda is_kept, _: is_kept).map(lambda _, pair: pair)

    return transform


def unique() -> Transformation:
    """Drop the elements that have come before. They are integers or strings."""

    def transform(dataset: Dataset) -> Dataset:
        if dataset.output_types not in (tf.int32, tf.int64, tf.string):
            raise TypeError("unique() takes elements of one int32, int64 or string tensor.")
        return dataset.derive("UniqueDataset")

    return transform
