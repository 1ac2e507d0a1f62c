"""Descriptions of features, and the functions that parse examples by them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.core.shapes import as_dims
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import (
    Dims,
    DTypeLike,
    ShapeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.parsing import examples
from dfgraph.ops.sparse.layout import sparse_merge

Features = Mapping[str, Any]
Parsed = dict[str, Any]
_NO_NAMES = np.array([], object)


class FixedLenFeature(NamedTuple):
    """A dense feature. Without a `default_value`, every example must have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: TensorLike = None


class VarLenFeature(NamedTuple):
    """A feature of any length, parsed into a `SparseTensor`."""

    dtype: DTypeLike


class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of `shape`, padded with `default_value` to the longest in a batch."""

    shape: ShapeLike
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: TensorLike = None


class SparseFeature(NamedTuple):
    """A `SparseTensor` whose indices and values are stored as separate features."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: DTypeLike
    size: int | Sequence[int]
    already_sorted: bool = False

    @property
    def index_keys(self) -> Sequence[str]:
        return [self.index_key] if isinstance(self.index_key, str) else self.index_key


class _Plan:
    """Features sorted into the lists that the ops take. `of_lists` is for a sequence's steps."""

    def __init__(self, features: Features | None, of_lists: bool = False) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DTypeLike] = {}
        self.dense: dict[str, DTypeLike] = {}
        self.shapes: list[Dims] = []
        self.defaults: list[Tensor] = []
        self.optional: list[str] = []
        for key, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                self.sparse[key] = feature.dtype
            elif isinstance(feature, FixedLenSequenceFeature):
                self._add_sequence(key, feature, of_lists)
            elif isinstance(feature, FixedLenFeature) and not of_lists:
                self._add_fixed(key, feature)
            elif isinstance(feature, SparseFeature) and not of_lists:
                self.sparse |= dict.fromkeys(feature.index_keys, dtypes.int64)
                self.sparse[feature.value_key] = feature.dtype
            else:
                raise ValueError(f"Feature {key!r} cannot be {feature!r} here.")

    def _add_dense(
        self, key: str, feature: FixedLenFeature | FixedLenSequenceFeature
    ) -> tuple[int, ...]:
        shape = as_dims(feature.shape)
        if not dims.fully_known(shape):
            raise ValueError(f"Feature {key!r} needs a known shape, got {dims.show(shape)}.")
        self.dense[key] = feature.dtype
        return shape

    def _add_fixed(self, key: str, feature: FixedLenFeature) -> None:
        shape = self._add_dense(key, feature)
        self.shapes.append(shape)
        if feature.default_value is None:
            self.defaults.append(convert_to_tensor([], feature.dtype))
        else:
            default = convert_to_tensor(feature.default_value, feature.dtype)
            self.defaults.append(apply("Reshape", default, np.array(shape, np.int32)))

    def _add_sequence(self, key: str, feature: FixedLenSequenceFeature, of_lists: bool) -> None:
        shape, padding = self._add_dense(key, feature), feature.default_value
        if of_lists:
            if padding is not None:
                raise ValueError(f"Feature list {key!r} cannot have a default_value.")
            self.shapes.append(shape)
            self.optional += [key] if feature.allow_missing else []
        elif feature.allow_missing:
            padding = zero_of(dtypes.as_dtype(feature.dtype)) if padding is None else padding
            self.shapes.append((None, *shape))
            self.defaults.append(convert_to_tensor(padding, feature.dtype))
        else:
            raise ValueError(f"Outside a SequenceExample, {key!r} needs allow_missing=True.")

    def take(self, outputs: Iterator[Tensor]) -> Parsed:
        """Return the features by key, from the next outputs of a parsing op."""
        parts = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        found: Parsed = dict(zip(self.sparse, map(SparseTensor, *parts), strict=True))
        found |= {key: next(outputs) for key in self.dense}

        def merged(feature: SparseFeature) -> SparseTensor:
            ids, sizes = [found[key] for key in feature.index_keys], np.ravel(feature.size)
            return sparse_merge(ids, found[feature.value_key], sizes, None, feature.already_sorted)

        return {
            key: merged(feature) if isinstance(feature, SparseFeature) else found[key]
            for key, feature in self.features.items()
        }


def _require(*features: Features | None) -> None:
    if not any(features):
        raise ValueError("There are no features to parse.")


def parse_example(
    serialized: TensorLike,
    features: Features,
    name: str | None = None,
    example_names: TensorLike = None,
) -> Parsed:
    """Parse a vector of `Example` messages into a batch of each feature."""
    _require(features)
    with name_scope(name, "ParseExample", [serialized]):
        plan, names = _Plan(features), _NO_NAMES if example_names is None else example_names
        parsed = apply_op(
            examples.ParseExample,
            serialized,
            names,
            list(plan.sparse),
            list(plan.dense),
            plan.defaults,
            sparse_types=plan.sparse.values(),
            dense_shapes=plan.shapes,
            name=name,
        )
        return plan.take(iter(parsed.outputs))


def parse_single_example(
    serialized: TensorLike,
    features: Features,
    name: str | None = None,
    example_names: TensorLike = None,
) -> Parsed:
    """Parse one `Example` message into a tensor for each feature."""
    _require(features)
    with name_scope(name, "ParseSingleExample", [serialized]):
        plan = _Plan(features)
        parsed = apply_op(
            examples.ParseSingleExample,
            serialized,
            plan.defaults,
            num_sparse=len(plan.sparse),
            sparse_keys=plan.sparse,
            dense_keys=plan.dense,
            sparse_types=plan.sparse.values(),
            dense_shapes=plan.shapes,
            name=name,
        )
        return plan.take(iter(parsed.outputs))


def _sequence_attrs(context: _Plan, lists: _Plan) -> dict[str, Any]:
    return {
        "Ncontext_sparse": len(context.sparse),
        "Ncontext_dense": len(context.dense),
        "Nfeature_list_sparse": len(lists.sparse),
        "Nfeature_list_dense": len(lists.dense),
        "context_sparse_types": context.sparse.values(),
        "context_dense_shapes": context.shapes,
        "feature_list_sparse_types": lists.sparse.values(),
        "feature_list_dense_types": lists.dense.values(),
        "feature_list_dense_shapes": lists.shapes,
    }


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """Parse one `SequenceExample` into its context and its feature lists."""
    _require(context_features, sequence_features)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        context, lists = _Plan(context_features), _Plan(sequence_features, of_lists=True)
        keys = map(list, (context.sparse, context.dense, lists.sparse, lists.dense))
        parsed = apply_op(
            examples.ParseSingleSequenceExample,
            serialized,
            lists.optional,
            *keys,
            context.defaults,
            "" if example_name is None else example_name,
            **_sequence_attrs(context, lists),
        )
        outputs = iter(parsed.outputs)
        return context.take(outputs), lists.take(outputs)


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: TensorLike = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, Parsed]:
    """Parse a vector of `SequenceExample`s into contexts, lists, and the dense lists' lengths."""
    _require(context_features, sequence_features)
    with name_scope(name, "ParseSequenceExample", [serialized]):
        context, lists = _Plan(context_features), _Plan(sequence_features, of_lists=True)
        parsed = apply_op(
            examples.ParseSequenceExample,
            serialized,
            _NO_NAMES if example_names is None else example_names,
            context.defaults,
            feature_list_dense_missing_assumed_empty=lists.optional,
            context_sparse_keys=context.sparse,
            context_dense_keys=context.dense,
            feature_list_sparse_keys=lists.sparse,
            feature_list_dense_keys=lists.dense,
            **_sequence_attrs(context, lists),
        )
        outputs = iter(parsed.outputs)
        return (
            context.take(outputs),
            lists.take(outputs),
            dict(zip(lists.dense, outputs, strict=True)),
        )
