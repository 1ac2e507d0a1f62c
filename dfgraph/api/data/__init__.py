"""`tf.data`: input pipelines as datasets, read through iterators."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data import experimental
from dfgraph.api.data.dataset import Dataset, DatasetSpec, Options
from dfgraph.api.data.experimental import AUTOTUNE
from dfgraph.api.data.files import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from dfgraph.api.data.iterator import Iterator

__all__ = [
    "AUTOTUNE",
    "Dataset",
    "DatasetSpec",
    "FixedLengthRecordDataset",
    "Iterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "experimental",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "make_initializable_iterator",
    "make_one_shot_iterator",
]


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """Return an iterator that needs no initializer."""
    return dataset.make_one_shot_iterator()


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """Return an iterator that starts when its `initializer` is run."""
    return dataset.make_initializable_iterator(shared_name)


def get_output_types(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return the type of each component of an element."""
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return the static shape of each component of an element."""
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return `Tensor` or `SparseTensor` for each component of an element."""
    return dataset_or_iterator.output_classes
