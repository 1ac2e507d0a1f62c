"""The columns that give floats: numbers, their buckets, and the indicators or embeddings of ids."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.api.feature_column.base import CategoricalColumn, DenseColumn, Inputs, at_least
from dfgraph.ops.kit import DType, Tensor, apply


@dataclass(frozen=True, eq=False)
class NumericColumn(DenseColumn):
    """Numbers as they are, or after `normalizer_fn`. `default_value` serves only parsing."""

    key: str
    shape: Any = (1,)
    default_value: Any = None
    dtype: DType = tf.float32
    normalizer_fn: Callable[[Tensor], Any] | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(size, int) and size > 0 for size in self.variable_shape):
            raise ValueError(f"The shape of {self.key} must be positive integers: {self.shape}.")
        if not (self.dtype.is_integer or self.dtype.is_floating):
            raise ValueError(f"The dtype of {self.key} must convert to float: {self.dtype!r}.")

    @property
    def name(self) -> str:
        return self.key

    @property
    def variable_shape(self) -> tuple[int, ...]:
        return tuple(np.ravel(self.shape).tolist())

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        shape, default = self.variable_shape, self.default_value
        default = None if default is None else np.broadcast_to(default, shape).tolist()
        return {self.key: tf.FixedLenFeature(shape, self.dtype, default)}

    def transform(self, inputs: Inputs) -> Tensor:
        if isinstance(value := inputs[self.key], tf.SparseTensor):
            raise ValueError(f"The numeric column {self.key} takes no SparseTensor.")
        return tf.cast(self.normalizer_fn(value) if self.normalizer_fn else value, tf.float32)


@dataclass(frozen=True, eq=False)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    """For each number, how many of the rising `boundaries` it has reached."""

    source_column: NumericColumn
    boundaries: Sequence[float]

    def __post_init__(self) -> None:
        source = self.source_column
        if not isinstance(source, NumericColumn) or len(source.variable_shape) > 1:
            raise ValueError(f"source_column must be a numeric column of one axis, got {source}.")
        if not len(self.boundaries) or any(a >= b for a, b in pairwise(self.boundaries)):
            raise ValueError(f"boundaries must be a sorted list, got {self.boundaries}.")

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def variable_shape(self) -> tuple[int, ...]:
        return (*self.source_column.variable_shape, len(self.boundaries) + 1)

    @property
    def num_buckets(self) -> int:
        return math.prod(self.variable_shape)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.source_column.parse_example_spec

    def transform(self, inputs: Inputs) -> Tensor:
        boundaries = list(map(float, self.boundaries))
        buckets = apply("Bucketize", inputs[self.source_column], boundaries=boundaries)
        return tf.cast(buckets, tf.int64)

    def dense(self, inputs: Inputs) -> Tensor:
        return tf.one_hot(inputs[self], self.variable_shape[-1])

    def sparse(self, inputs: Inputs) -> tuple[tf.SparseTensor, None]:
        """Each number of an example has a range of ids to itself."""
        firsts = np.arange(0, self.num_buckets, self.variable_shape[-1])
        ids = tf.reshape(inputs[self], [-1, len(firsts)]) + firsts
        shape = tf.shape(ids, out_type=tf.int64)
        return tf.SparseTensor(tf.where(ids >= 0), tf.reshape(ids, [-1]), shape), None


@dataclass(frozen=True, eq=False)
class _OfIds(DenseColumn):
    categorical_column: CategoricalColumn

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec


class IndicatorColumn(_OfIds):
    """How often an example has each id, or the sum of its weights."""

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def variable_shape(self) -> tuple[int, ...]:
        return (self.categorical_column.num_buckets,)

    def transform(self, inputs: Inputs) -> Tensor:
        ids, weights = self.categorical_column.sparse(inputs)
        hot = tf.one_hot(tf.sparse_tensor_to_dense(ids, -1), self.variable_shape[0])
        if weights is not None:
            hot *= tf.sparse_tensor_to_dense(weights)[..., None]
        return tf.reduce_sum(hot, -2)


@dataclass(frozen=True, eq=False)
class EmbeddingColumn(_OfIds):
    """A learned vector for each id, combined over an example's by "mean", "sum" or "sqrtn"."""

    dimension: int
    combiner: str = "mean"
    initializer: Any = None
    ckpt_to_load_from: str | None = None
    tensor_name_in_ckpt: str | None = None
    max_norm: float | None = None
    trainable: bool = True
    shared_collection: str | None = None
    """Where the columns that share their vectors find them."""

    def __post_init__(self) -> None:
        at_least(self.dimension, 1, "dimension")
        if (self.ckpt_to_load_from is None) != (self.tensor_name_in_ckpt is None):
            raise ValueError("Give both ckpt_to_load_from and tensor_name_in_ckpt, or neither.")

    @property
    def name(self) -> str:
        shared = "_shared" if self.shared_collection else ""
        return f"{self.categorical_column.name}{shared}_embedding"

    @property
    def scope_name(self) -> str:
        return self.shared_collection or self.name

    @property
    def variable_shape(self) -> tuple[int, ...]:
        return (self.dimension,)

    def _vectors(self, inputs: Inputs) -> Any:
        shared = tf.get_collection_ref(self.shared_collection) if self.shared_collection else []
        if not shared:
            shape = self.categorical_column.num_buckets, self.dimension
            start = self.initializer or tf.truncated_normal_initializer(0, self.dimension**-0.5)
            shared.append(inputs.variable("embedding_weights", shape, start, self.trainable))
            if self.ckpt_to_load_from and self.tensor_name_in_ckpt:
                wanted = {self.tensor_name_in_ckpt: shared[0]}
                tf.train.init_from_checkpoint(self.ckpt_to_load_from, wanted)
        return shared[0]

    def dense(self, inputs: Inputs) -> Tensor:
        vectors, (ids, weights) = self._vectors(inputs), self.categorical_column.sparse(inputs)
        return tf.nn.safe_embedding_lookup_sparse(
            vectors, ids, weights, self.combiner, max_norm=self.max_norm
        )


def shared_embedding_columns(
    categorical_columns: Sequence[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: str | None = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: float | None = None,
    trainable: bool = True,
) -> list[EmbeddingColumn]:
    """Return an embedding column for each of some columns, all with the same vectors."""
    if len({each.num_buckets for each in categorical_columns}) != 1:
        raise ValueError("Columns that share an embedding must have the same number of buckets.")
    names = sorted(each.name for each in categorical_columns)
    collection = shared_embedding_collection_name or "_".join([*names, "shared_embedding"])
    settings = ckpt_to_load_from, tensor_name_in_ckpt, max_norm, trainable, collection
    return [
        EmbeddingColumn(each, dimension, combiner, initializer, *settings)
        for each in categorical_columns
    ]
