"""What is built of a list of columns: the input of a network, a linear model, a parsing spec."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api.feature_column.base import CategoricalColumn, Column, DenseColumn, Inputs
from dfgraph.ops.kit import Tensor


def _each_in_scope(
    given: Any, inputs: Inputs, cols_to_vars: dict[Any, Any] | None
) -> Iterator[Any]:
    """Yield the columns by name, each while its variable scope is open."""
    if isinstance(given, Mapping):
        raise ValueError("Expected feature_columns to be iterable, found dict.")
    columns = [given] if isinstance(given, Column) else list(given)
    if not columns or not all(isinstance(each, Column) for each in columns):
        raise ValueError(f"feature_columns must be one or more feature columns, got {columns}.")
    if len(set(names := [each.name for each in columns])) != len(names):
        raise ValueError(f"Duplicate feature column names in {names}.")
    for column in sorted(columns, key=lambda each: each.name):
        first = len(inputs.variables)
        with tf.variable_scope(None, re.sub(r"[^\w./-]", "_", column.scope_name, flags=re.ASCII)):
            yield column
        if cols_to_vars is not None:
            cols_to_vars[column] = inputs.variables[first:]


def _rows(column: DenseColumn, inputs: Inputs) -> Tensor:
    value = column.dense(inputs)
    return tf.reshape(value, [tf.shape(value)[0], math.prod(column.variable_shape)])


def input_layer(
    features: Mapping[str, Any],
    feature_columns: Any,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
    cols_to_output_tensors: dict[Any, Any] | None = None,
) -> Tensor:
    """Return a row of floats for each example: the columns side by side, in the order of names."""
    inputs, parts = Inputs(features, weight_collections, trainable), {}
    with tf.variable_scope(None, "input_layer"):
        for column in _each_in_scope(feature_columns, inputs, cols_to_vars):
            if not isinstance(column, DenseColumn):
                raise ValueError(f"Wrap {column.name} in an embedding_column or indicator_column.")
            parts[column] = _rows(column, inputs)
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(parts)
        return tf.concat(list(parts.values()), 1)


def _weighted_sum(column: Any, inputs: Inputs, units: int, combiner: str) -> Tensor:
    zeros = tf.zeros_initializer()
    if not isinstance(column, CategoricalColumn):
        rows = _rows(column, inputs)
        return tf.matmul(rows, inputs.variable("weights", [rows.shape[1], units], zeros))
    ids, weights = column.sparse(inputs)
    in_rows = [ids.dense_shape[0], -1]
    ids, weights = tf.sparse_reshape(ids, in_rows), weights and tf.sparse_reshape(weights, in_rows)
    table = inputs.variable("weights", [column.num_buckets, units], zeros)
    return tf.nn.safe_embedding_lookup_sparse(table, ids, weights, combiner)


def linear_model(
    features: Mapping[str, Any],
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
) -> Tensor:
    """Return `units` weighted sums for each example, with a weight for each number and each id."""
    inputs = Inputs(features, weight_collections, trainable)
    with tf.variable_scope(None, "linear_model"):
        columns = _each_in_scope(feature_columns, inputs, cols_to_vars)
        total = tf.add_n([_weighted_sum(each, inputs, units, sparse_combiner) for each in columns])
        bias = inputs.variable("bias_weights", [units], tf.zeros_initializer())
        if cols_to_vars is not None:
            cols_to_vars["bias"] = [bias]
        return tf.nn.bias_add(total, bias, name="weighted_sum")


def make_parse_example_spec(feature_columns: Iterable[Column]) -> dict[str, Any]:
    """Return the `features` argument of `tf.parse_example` that the columns need."""
    spec: dict[str, Any] = {}
    for column in feature_columns:
        for key, feature in column.parse_example_spec.items():
            if spec.setdefault(key, feature) != feature:
                raise ValueError(f"The columns parse {key} both as {spec[key]} and as {feature}.")
    return spec
