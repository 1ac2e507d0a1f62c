"""What feature columns share, and the features of one batch as they see them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dfgraph as tf
from dfgraph.formats.saveables import parts_of
from dfgraph.ops.kit import Tensor


class Column:
    """One input of a model, made of raw features or of other columns."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def scope_name(self) -> str:
        """The variable scope of its weights."""
        return self.name

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        """How `tf.parse_example` must read the raw features."""
        raise NotImplementedError

    def transform(self, inputs: Inputs) -> Any:
        """Return its value for a batch, short of anything that needs variables."""
        raise NotImplementedError


class DenseColumn(Column):
    """One that gives each example a tensor of floats."""

    @property
    def variable_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def dense(self, inputs: Inputs) -> Tensor:
        return tf.cast(inputs[self], tf.float32)


class CategoricalColumn(Column):
    """One that gives each example any number of ids below `num_buckets`."""

    @property
    def num_buckets(self) -> int:
        raise NotImplementedError

    def sparse(self, inputs: Inputs) -> tuple[tf.SparseTensor, tf.SparseTensor | None]:
        """Return the ids, and their weights if they have any."""
        return inputs[self], None


class Inputs:
    """Gives a raw feature by its key, or a column's value, and builds each only once."""

    def __init__(
        self, features: Mapping[Any, Any], weight_collections: Any, trainable: bool
    ) -> None:
        self._features = features
        self._built: dict[Any, Any] = {}
        self._collections = {tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES}
        self._collections.update(weight_collections or ())
        self._trainable = trainable
        self.variables: list[Any] = []

    def __getitem__(self, key: Any) -> Any:
        if key not in self._built:
            self._built[key] = key.transform(self) if isinstance(key, Column) else self._raw(key)
        return self._built[key]

    def _raw(self, key: str) -> Any:
        """A feature with one value for each example gets a second axis."""
        if key not in self._features:
            raise ValueError(f"Feature {key} is not in features dictionary.")
        value = tf.convert_to_tensor_or_sparse_tensor(self._features[key])
        if value.shape.ndims == 0:
            raise ValueError(f"Feature {key} cannot have rank 0: it needs an axis for the batch.")
        if isinstance(value, tf.SparseTensor):
            if (value.shape.ndims or 0) > 1:
                return value
            value.values.set_shape([None])
            ones = tf.ones([tf.maximum(2 - tf.size(value.dense_shape), 0)], tf.int64)
            return tf.sparse_reshape(value, tf.concat([value.dense_shape, ones], 0))
        if value.shape.ndims is None:
            return tf.cond(tf.rank(value) < 2, lambda: value[..., None], lambda: value)
        return value[:, None] if value.shape.ndims == 1 else value

    def present(self, key: str) -> tf.SparseTensor:
        """Return a raw feature as a sparse tensor. In a dense one, "" and -1 are missing values."""
        if isinstance(value := self[key], tf.SparseTensor):
            return value
        missing = "" if value.dtype is tf.string else -1 if value.dtype.is_integer else 0
        indices = tf.where(tf.not_equal(value, missing))
        shape = tf.shape(value, out_type=tf.int64)
        return tf.SparseTensor(indices, tf.gather_nd(value, indices), shape)

    def variable(self, name: str, shape: Any, initializer: Any, trainable: bool = True) -> Any:
        """Return a variable of the model, and note it in `variables`."""
        trainable, collections = trainable and self._trainable, sorted(self._collections)
        made = tf.get_variable(
            name, shape, tf.float32, initializer, trainable=trainable, collections=collections
        )
        self.variables += parts_of(made)
        return made


def at_least(value: int | None, least: int, what: str) -> int:
    if value is None or value < least:
        raise ValueError(f"{what} must be at least {least}, got {value}.")
    return value
