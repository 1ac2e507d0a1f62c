"""`tf.data.experimental`: transformations for `Dataset.apply`, and more sources and ends."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from dfgraph.api.data.dataset import Dataset
from dfgraph.api.data.dataset import DatasetSpec as DatasetStructure
from dfgraph.api.data.experimental.choosing import (
    RandomDataset,
    choose_from_datasets,
    rejection_resample,
    sample_from_datasets,
    unique,
)
from dfgraph.api.data.experimental.counting import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    cardinality,
)
from dfgraph.api.data.experimental.databases import SqlDataset
from dfgraph.api.data.experimental.optionals import Optional, get_next_as_optional
from dfgraph.api.data.experimental.optionals import OptionalSpec as OptionalStructure
from dfgraph.api.data.experimental.reading import (
    CsvDataset,
    TFRecordWriter,
    make_batched_features_dataset,
    make_csv_dataset,
    parse_example_dataset,
)
from dfgraph.api.data.experimental.saving import (
    CheckpointInputPipelineHook,
    make_saveable_from_iterator,
)
from dfgraph.api.data.experimental.statistics import (
    StatsAggregator,
    bytes_produced_stats,
    latency_stats,
)
from dfgraph.api.data.experimental.transformations import (
    Counter,
    Reducer,
    bucket_by_sequence_length,
    copy_to_device,
    dense_to_sparse_batch,
    enumerate_dataset,
    get_single_element,
    group_by_reducer,
    group_by_window,
    ignore_errors,
    map_and_batch,
    parallel_interleave,
    prefetch_to_device,
    scan,
    shuffle_and_repeat,
    take_while,
    unbatch,
)
from dfgraph.api.data.structure import HasElements, from_specs
from dfgraph.api.importing import declare_namespace
from dfgraph.api.toplevel.specs import SparseTensorSpec, TensorArraySpec, TensorSpec
from dfgraph.api.toplevel.specs import TypeSpec as Structure
from dfgraph.ops.data.base import AUTOTUNE
from dfgraph.ops.kit import DTypeLike, ShapeLike, Tensor

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "CheckpointInputPipelineHook",
    "Counter",
    "CsvDataset",
    "DatasetStructure",
    "DistributeOptions",
    "MapVectorizationOptions",
    "OptimizationOptions",
    "Optional",
    "OptionalStructure",
    "RandomDataset",
    "Reducer",
    "SparseTensorStructure",
    "SqlDataset",
    "StatsAggregator",
    "StatsOptions",
    "Structure",
    "TFRecordWriter",
    "TensorArrayStructure",
    "TensorStructure",
    "ThreadingOptions",
    "bucket_by_sequence_length",
    "bytes_produced_stats",
    "cardinality",
    "choose_from_datasets",
    "copy_to_device",
    "dense_to_sparse_batch",
    "enumerate_dataset",
    "from_variant",
    "get_next_as_optional",
    "get_single_element",
    "get_structure",
    "group_by_reducer",
    "group_by_window",
    "ignore_errors",
    "latency_stats",
    "make_batched_features_dataset",
    "make_csv_dataset",
    "make_saveable_from_iterator",
    "map_and_batch",
    "map_and_batch_with_legacy_function",
    "parallel_interleave",
    "parse_example_dataset",
    "prefetch_to_device",
    "rejection_resample",
    "sample_from_datasets",
    "scan",
    "shuffle_and_repeat",
    "take_while",
    "to_variant",
    "unbatch",
    "unique",
]

# Of all their settings, only the aggregator and its prefix have an effect here.
DistributeOptions = MapVectorizationOptions = SimpleNamespace
OptimizationOptions = StatsOptions = ThreadingOptions = SimpleNamespace

map_and_batch_with_legacy_function = map_and_batch


def TensorStructure(dtype: DTypeLike, shape: ShapeLike) -> TensorSpec:
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: DTypeLike, shape: ShapeLike) -> SparseTensorSpec:
    return SparseTensorSpec(shape, dtype)


def TensorArrayStructure(
    dtype: DTypeLike, element_shape: ShapeLike, dynamic_size: bool, infer_shape: bool
) -> TensorArraySpec:
    return TensorArraySpec(element_shape, dtype, dynamic_size, infer_shape)


def get_structure(dataset_or_iterator: HasElements) -> Any:
    """Return the `element_spec`."""
    return dataset_or_iterator.element_spec


def to_variant(dataset: Dataset) -> Tensor:
    """Return the tensor that stands for a dataset."""
    return dataset._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """Return the dataset that a tensor stands for, given the form of its elements."""
    return Dataset(variant, from_specs(structure))


declare_namespace(__name__)
