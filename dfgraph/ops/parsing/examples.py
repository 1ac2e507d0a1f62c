"""The ops that parse `Example` and `SequenceExample` messages.

They differ in where they take their keys from. A scalar input gives outputs with no batch axis.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from operator import getitem
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.parsing.columns import (
    FEATURE_TYPES,
    Column,
    by_part,
    padded_rows,
    parse_messages,
    without_batch,
)
from dfgraph.ops.sparse.partitions import sparse_rows, splits_of

_EXAMPLE_OUTPUTS = (
    "sparse_indices:{0}*int64 sparse_values:sparse_types... sparse_shapes:{0}*int64 "
    "dense_values:Tdense...".format
)
_CONTEXT_OUTPUTS = (
    "context_sparse_indices:Ncontext_sparse*int64 context_sparse_values:context_sparse_types... "
    "context_sparse_shapes:Ncontext_sparse*int64 context_dense_values:Tcontext_dense..."
)
_LIST_OUTPUTS = (
    "feature_list_sparse_indices:Nfeature_list_sparse*int64 "
    "feature_list_sparse_values:feature_list_sparse_types... "
    "feature_list_sparse_shapes:Nfeature_list_sparse*int64 "
    "feature_list_dense_values:feature_list_dense_types..."
)
_LENGTHS = "feature_list_dense_lengths:Nfeature_list_dense*int64"


class FeatureLayout(NamedTuple):
    """The types and shapes of the features that are asked for."""

    sparse_types: Sequence[DType]
    dense_types: Sequence[DType]
    dense_shapes: Sequence[Dims]
    ragged_types: Sequence[DType] = ()
    split_types: Sequence[DType] = ()

    def split_keys(self, keys: Sequence[str]) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
        """Divide keys into those of the sparse, the dense and the ragged features."""
        first, second = len(self.sparse_types), len(self.sparse_types) + len(self.dense_types)
        dims.merge_dim(len(keys), second + len(self.ragged_types), "the numbers of keys and types")
        return keys[:first], keys[first:second], keys[second:]

    def shapes(self, leading: Dims) -> list[Dims]:
        """Return the shapes of the sparse and dense outputs, whose first axes are `leading`."""
        rank = None if leading is None else len(leading) + 1
        sparse = by_part([[(None, rank), (None,), (rank,)]] * len(self.sparse_types))
        return sparse + [
            None if leading is None or x is None else leading + x for x in self.dense_shapes
        ]

    def example_shapes(self, batch: Dims) -> list[Dims]:
        return self.shapes(batch) + [(None,)] * 2 * len(self.ragged_types)

    def list_shapes(self, batch: Dims, with_lengths: bool) -> list[Dims]:
        lengths = [batch] * len(self.dense_types) * with_lengths
        leading = None if batch is None else (*batch, None)
        return self.shapes(leading) + lengths + [(None,)] * 3 * len(self.ragged_types)

    def read_features(
        self, maps: Iterable[Any], keys: Sequence[str], defaults: Sequence[Array], single: bool
    ) -> list[Array]:
        """Return the outputs for maps from keys to serialized `Feature` messages."""

        # A map gives empty bytes for a key that it lacks.
        found = [list(map(getitem, itertools.repeat(features), keys)) for features in maps]
        by_key = dict(zip(keys, zip(*found, strict=True), strict=False))

        def columns(keys: Sequence[str], types: Sequence[DType]) -> Iterator[Column]:
            for key, dtype in zip(keys, types, strict=True):
                yield Column(key, dtype, by_key.get(key, ()))

        sparse_keys, dense_keys, ragged_keys = self.split_keys(keys)
        sparse = [column.sparse() for column in columns(sparse_keys, self.sparse_types)]
        dense = [
            column.dense(shape, default)
            for column, shape, default in zip(
                columns(dense_keys, self.dense_types), self.dense_shapes, defaults, strict=True
            )
        ]
        ragged = [
            (column.values, splits_of(column.lengths, dtype.numpy))
            for column, dtype in zip(
                columns(ragged_keys, self.ragged_types), self.split_types, strict=True
            )
        ]
        if single:
            sparse, dense = [without_batch(*x) for x in sparse], [x[0, ...] for x in dense]
            ragged = [(values, splits[:0]) for values, splits in ragged]  # One row needs no splits.
        return by_part(sparse) + dense + by_part(ragged)

    def read_lists(
        self,
        maps: Sequence[Any],
        keys: Sequence[str],
        optional: Sequence[str],
        single: bool,
        with_lengths: bool,
    ) -> list[Array]:
        """Return the outputs for maps from keys to lists of serialized `Feature` messages."""

        def steps_of(key: str, dtype: DType) -> tuple[Column, Array]:
            lists: list[Any] = [each[key].value[:] if key in each else [] for each in maps]
            steps = np.array(list(map(len, lists)), np.int64)
            return Column(key, dtype, list(itertools.chain(*lists))), steps

        sparse_keys, dense_keys, ragged_keys = self.split_keys(keys)
        sparse, dense, lengths, ragged = [], [], [], []
        for column, steps in map(steps_of, sparse_keys, self.sparse_types):
            (outer, shape), (inner, width) = sparse_rows(steps), sparse_rows(column.lengths)
            indices = np.column_stack([outer[inner[:, 0]], inner[:, 1]])
            sparse.append([indices, column.values, np.append(shape, width[1])])
        for key, dtype, sizes in zip(dense_keys, self.dense_types, self.dense_shapes, strict=True):
            if key not in optional and not all(key in each for each in maps):
                raise ValueError(f"feature list {key!r} is required, but an example lacks it")
            column, steps = steps_of(key, dtype)
            dense.append(padded_rows(column.dense(sizes), steps, zero_of(dtype)))
            lengths.append(steps)
        for key, dtype, splits in zip(
            ragged_keys, self.ragged_types, self.split_types, strict=True
        ):
            column, steps = steps_of(key, dtype)
            ragged.append(
                [column.values, *(splits_of(x, splits.numpy) for x in (steps, column.lengths))]
            )
        dense += lengths if with_lengths else []
        if single:
            sparse, dense = [without_batch(*x) for x in sparse], [x[0, ...] for x in dense]
        return by_part(sparse) + dense + by_part(ragged)


def _keys(*tensors: Array) -> list[str]:
    return [key.decode() for tensor in tensors for key in tensor.flat]


class Parsing(Op):
    serialized_rank: ClassVar[int | None] = None  # Or else either 0 or 1.
    grad = no_gradient

    def batch_shape(self, serialized: Dims) -> Dims:
        if self.serialized_rank is not None:
            return dims.with_rank(serialized, self.serialized_rank, "serialized")
        return dims.with_rank(serialized, 1, "serialized") if serialized else serialized


class ExampleParsing(Parsing):
    sparse_types: tuple[DType, ...] = one_of(FEATURE_TYPES)
    Tdense: tuple[DType, ...] = one_of(FEATURE_TYPES)
    dense_shapes: tuple[Dims, ...]

    @property
    def layout(self) -> FeatureLayout:
        return FeatureLayout(self.sparse_types, self.Tdense, self.dense_shapes)

    def keys(self, inputs: Sequence[Array]) -> Sequence[str]:
        """Return the keys, given the inputs between the messages and the defaults."""
        return _keys(*inputs[1:])

    def infer_shape(self, serialized: Tensor, *_: Tensor) -> list[Dims]:
        return self.layout.example_shapes(self.batch_shape(serialized.dims))

    def kernel(self) -> Kernel:
        layout = self.layout

        def parse(serialized: Array, *rest: Array) -> list[Array]:
            single, cut = not self.batch_shape(serialized.shape), len(rest) - len(self.Tdense)
            maps = (each.features.feature for each in parse_messages("ShallowExample", serialized))
            return layout.read_features(maps, self.keys(rest[:cut]), rest[cut:], single)

        return parse


@op(
    "ParseExample",
    inputs="serialized:string names:string sparse_keys:Nsparse*string dense_keys:Ndense*string "
    "dense_defaults:Tdense...",
    outputs=_EXAMPLE_OUTPUTS("Nsparse"),
)
class ParseExample(ExampleParsing):
    serialized_rank = 1


@op(
    "ParseExampleV2",
    inputs="serialized:string names:string sparse_keys:string dense_keys:string ragged_keys:string "
    "dense_defaults:Tdense...",
    outputs=f"{_EXAMPLE_OUTPUTS('num_sparse')} ragged_values:ragged_value_types... "
    "ragged_row_splits:ragged_split_types...",
)
class ParseExampleV2(ExampleParsing):
    ragged_value_types: tuple[DType, ...] = one_of(FEATURE_TYPES)
    ragged_split_types: tuple[DType, ...] = one_of(dtypes.INDEX)

    @property
    def layout(self) -> FeatureLayout:
        return super().layout._replace(
            ragged_types=self.ragged_value_types, split_types=self.ragged_split_types
        )


@op(
    "ParseSingleExample",
    inputs="serialized:string dense_defaults:Tdense...",
    outputs=_EXAMPLE_OUTPUTS("num_sparse"),
)
class ParseSingleExample(ExampleParsing):
    sparse_keys: tuple[str, ...]
    dense_keys: tuple[str, ...]

    serialized_rank = 0

    def keys(self, inputs: Sequence[Array]) -> Sequence[str]:
        return self.sparse_keys + self.dense_keys


class Request(NamedTuple):
    """What one run asks of sequence examples."""

    context_keys: Sequence[str]
    list_keys: Sequence[str]
    optional_lists: Sequence[str]
    defaults: Sequence[Array]


class SequenceParsing(Parsing):
    Ncontext_sparse: int = 0
    Nfeature_list_sparse: int = 0
    Nfeature_list_dense: int = 0
    context_sparse_types: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    Tcontext_dense: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    context_dense_shapes: tuple[Dims, ...] = ()
    feature_list_sparse_types: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    feature_list_dense_types: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    feature_list_dense_shapes: tuple[Dims, ...] = ()

    with_lengths: ClassVar[bool] = True

    def layouts(self) -> tuple[FeatureLayout, FeatureLayout]:
        """Return the layouts of the context and of the feature lists."""
        return (
            FeatureLayout(
                self.context_sparse_types, self.Tcontext_dense, self.context_dense_shapes
            ),
            FeatureLayout(
                self.feature_list_sparse_types,
                self.feature_list_dense_types,
                self.feature_list_dense_shapes,
            ),
        )

    def request(self, *inputs: Array) -> Request:
        """Read the inputs that follow the messages."""
        raise NotImplementedError

    def infer_shape(self, serialized: Tensor, *_: Tensor) -> list[Dims]:
        (context, lists), batch = self.layouts(), self.batch_shape(serialized.dims)
        return context.example_shapes(batch) + lists.list_shapes(batch, self.with_lengths)

    def kernel(self) -> Kernel:
        context, lists = self.layouts()

        def parse(serialized: Array, *rest: Array) -> list[Array]:
            single, asked = not self.batch_shape(serialized.shape), self.request(*rest)
            messages = list(parse_messages("ShallowExample", serialized))
            contexts = [each.features.feature for each in messages]
            sequences = [each.feature_lists.feature_list for each in messages]
            return [
                *context.read_features(contexts, asked.context_keys, asked.defaults, single),
                *lists.read_lists(
                    sequences, asked.list_keys, asked.optional_lists, single, self.with_lengths
                ),
            ]

        return parse


@op(
    "ParseSingleSequenceExample",
    inputs="serialized:string feature_list_dense_missing_assumed_empty:string "
    "context_sparse_keys:Ncontext_sparse*string context_dense_keys:Ncontext_dense*string "
    "feature_list_sparse_keys:Nfeature_list_sparse*string "
    "feature_list_dense_keys:Nfeature_list_dense*string "
    "context_dense_defaults:Tcontext_dense... debug_name:string",
    outputs=f"{_CONTEXT_OUTPUTS} {_LIST_OUTPUTS}",
)
class ParseSingleSequenceExample(SequenceParsing):
    Ncontext_dense: int = 0

    serialized_rank = 0
    with_lengths = False

    def request(self, *inputs: Array) -> Request:
        first = 1 + self.Ncontext_sparse + self.Ncontext_dense
        second = first + self.Nfeature_list_sparse + self.Nfeature_list_dense
        return Request(
            _keys(*inputs[1:first]),
            _keys(*inputs[first:second]),
            _keys(inputs[0]),
            inputs[second:-1],
        )


@op(
    "ParseSequenceExample",
    inputs="serialized:string debug_name:string context_dense_defaults:Tcontext_dense...",
    outputs=f"{_CONTEXT_OUTPUTS} {_LIST_OUTPUTS} {_LENGTHS}",
)
class ParseSequenceExample(SequenceParsing):
    Ncontext_dense: int = 0
    feature_list_dense_missing_assumed_empty: tuple[str, ...]
    context_sparse_keys: tuple[str, ...]
    context_dense_keys: tuple[str, ...]
    feature_list_sparse_keys: tuple[str, ...]
    feature_list_dense_keys: tuple[str, ...]

    serialized_rank = 1

    def request(self, *inputs: Array) -> Request:
        return Request(
            self.context_sparse_keys + self.context_dense_keys,
            self.feature_list_sparse_keys + self.feature_list_dense_keys,
            self.feature_list_dense_missing_assumed_empty,
            inputs[1:],
        )


@op(
    "ParseSequenceExampleV2",
    inputs="serialized:string debug_name:string context_sparse_keys:string "
    "context_dense_keys:string context_ragged_keys:string feature_list_sparse_keys:string "
    "feature_list_dense_keys:string feature_list_ragged_keys:string "
    "feature_list_dense_missing_assumed_empty:bool context_dense_defaults:Tcontext_dense...",
    outputs=f"{_CONTEXT_OUTPUTS} context_ragged_values:context_ragged_value_types... "
    f"context_ragged_row_splits:context_ragged_split_types... {_LIST_OUTPUTS} {_LENGTHS} "
    "feature_list_ragged_values:feature_list_ragged_value_types... "
    "feature_list_ragged_outer_splits:feature_list_ragged_split_types... "
    "feature_list_ragged_inner_splits:feature_list_ragged_split_types...",
)
class ParseSequenceExampleV2(SequenceParsing):
    context_ragged_value_types: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    context_ragged_split_types: tuple[DType, ...] = one_of(dtypes.INDEX, ())
    feature_list_ragged_value_types: tuple[DType, ...] = one_of(FEATURE_TYPES, ())
    feature_list_ragged_split_types: tuple[DType, ...] = one_of(dtypes.INDEX, ())

    def layouts(self) -> tuple[FeatureLayout, FeatureLayout]:
        context, lists = super().layouts()
        return (
            context._replace(
                ragged_types=self.context_ragged_value_types,
                split_types=self.context_ragged_split_types,
            ),
            lists._replace(
                ragged_types=self.feature_list_ragged_value_types,
                split_types=self.feature_list_ragged_split_types,
            ),
        )

    def request(self, *inputs: Array) -> Request:
        optional = _keys(inputs[5][inputs[7]])
        return Request(_keys(*inputs[1:4]), _keys(*inputs[4:7]), optional, inputs[8:])
