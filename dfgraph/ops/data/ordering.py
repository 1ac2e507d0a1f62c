"""The op types that choose, repeat, join and shuffle the elements of datasets."""

from __future__ import annotations

import os
from functools import cache
from itertools import chain
from typing import Any

from dfgraph.core import signals
from dfgraph.ops.data import streams
from dfgraph.ops.data.ahead import Ahead, Pace
from dfgraph.ops.data.base import (
    INPUT,
    Dataset,
    Typed,
    as_dataset,
    dataset_op,
    parallelism,
    positive,
)
from dfgraph.ops.data.deferring import deferrable
from dfgraph.ops.data.seeds import Seeds
from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Array, Context, Dims, Kernel, dtypes, errors, op, since_v2
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.handles import Poll, Resource, UsesResource
from dfgraph.ops.queues.shuffle_rng import random_words
from dfgraph.ops.strings.elementwise import scalar_item

_COUNTED = f"{INPUT} count:int64"
_SEEDED = f"{INPUT} buffer_size:int64 seed:int64 seed2:int64"


@dataset_op(PrefetchDataset=f"{INPUT} buffer_size:int64")
class _Prefetch(Typed):
    def make(self, context: Context, source: Dataset, buffer_size: Array) -> Dataset:
        size = scalar_index(buffer_size, "buffer_size")
        if not size or source.columns or source.is_timely:  # Slices of arrays are at hand.
            return source
        depth, pace = parallelism(buffer_size, "buffer_size"), context.state(Pace)
        return Dataset(lambda: Ahead(source.start(), pace, context.check_running, depth))


@dataset_op(
    ModelDataset=INPUT,
    FinalizeDataset=INPUT,
    RewriteDataset=f"{INPUT} rewrite_name:string",
    OptimizeDataset=f"{INPUT} optimizations:string",
    OptimizeDatasetV2=f"{INPUT} optimizations_enabled:string optimizations_disabled:string "
    "optimizations_default:string",
    MaxIntraOpParallelismDataset=f"{INPUT} max_intra_op_parallelism:int64",
    PrivateThreadPoolDataset=f"{INPUT} num_threads:int64",
)
class _Tuned(Typed):
    """These tune TensorFlow's own threads and rewrites, and change no element."""

    def make(self, context: Context, source: Dataset, *hints: Array) -> Dataset:
        return source


@dataset_op(OptionsDataset=INPUT)
class _Options(_Tuned):
    serialized_options: bytes


@dataset_op(RepeatDataset=_COUNTED)
class _Repeat(Typed):
    def make(self, context: Context, source: Dataset, count: Array) -> Dataset:
        return source.repeated(scalar_index(count, "count"), context.check_running)


@dataset_op(TakeDataset=_COUNTED)
class _Take(Typed):
    def make(self, context: Context, source: Dataset, count: Array) -> Dataset:
        number = scalar_index(count, "count")
        return source.reordered(lambda items: streams.taken(items, number))


@dataset_op(SkipDataset=_COUNTED)
class _Skip(Typed):
    def make(self, context: Context, source: Dataset, count: Array) -> Dataset:
        if (number := scalar_index(count, "count")) < 0:
            return source.repeated(0, context.check_running)
        return source.reordered(
            lambda items: streams.every(items, number, 1, context.check_running)
        )


@dataset_op(ShardDataset=f"{INPUT} num_shards:int64 index:int64")
class _Shard(Typed):
    require_non_empty: bool = False

    def make(self, context: Context, source: Dataset, num_shards: Array, index: Array) -> Dataset:
        if self.require_non_empty:
            raise NotImplementedError("require_non_empty is not supported")
        count, first = positive(num_shards, "num_shards"), scalar_index(index)
        if not 0 <= first < count:
            raise ValueError(f"index must be between 0 and {count - 1}, got {first}")
        return source.reordered(
            lambda items: streams.every(items, first, count, context.check_running)
        )


@dataset_op(
    CacheDataset=f"{INPUT} filename:string",
    CacheDatasetV2=f"{INPUT} filename:string cache:resource",
)
class _Cache(Typed):
    def make(self, context: Context, source: Dataset, filename: Array, *_: Any) -> Dataset:
        if not (prefix := os.fsdecode(scalar_item(filename, "filename"))):
            return Dataset(streams.cached(source.start), source.columns)
        from dfgraph.ops.data.caches import FileCache  # It loads the code of checkpoints.

        cache = FileCache(prefix, self.output_types, context)
        return Dataset(lambda: cache.read() if cache.exists() else cache.write(source.elements()))


@dataset_op(ConcatenateDataset=f"{INPUT} another_dataset:variant")
class _Concatenate(Typed):
    def make(self, context: Context, *sources: Any) -> Dataset:
        parts = list(map(as_dataset, sources))
        return Dataset(lambda: streams.flattened(map(Dataset.elements, parts)))


@dataset_op(ZipDataset="input_datasets:N*variant")
class _Zip(Typed):
    def make(self, context: Context, *sources: Any) -> Dataset:
        parts = list(map(as_dataset, sources))

        def start() -> Items:
            rows = streams.zipped(list(map(Dataset.elements, parts)))
            return map(deferrable(lambda row: list(chain.from_iterable(row))), rows)

        return Dataset(start)


@dataset_op(IgnoreErrorsDataset=INPUT, ExperimentalIgnoreErrorsDataset=INPUT)
class _IgnoreErrors(Typed):
    def make(self, context: Context, source: Dataset) -> Dataset:
        def sound(items: Items) -> Items:
            def step() -> Any:
                while True:
                    try:
                        return next(items)
                    except (errors.OpError, ValueError) as error:
                        if signals.is_interruption(error):
                            raise
                        context.check_running()

            return iter(step, None)

        return source.reordered(sound)


class _Reshuffled(Dataset):
    """Each pass draws its own seeds from the stream of the op's."""

    def __init__(self, source: Dataset, size: int, seeds: Seeds) -> None:
        super().__init__(lambda: self._pass(random_words(*seeds.next_pair())), source.columns)
        self._source, self._size, self._seeds = source, size, seeds

    def _pass(self, words: Items) -> Items:
        return streams.shuffled(self._source.start(), self._size, words)

    def repeated(self, count: int, poll: Poll) -> Dataset:
        """TensorFlow 1.15 fuses this with the shuffle, and all passes share the op's own stream."""
        words = cache(self._seeds.words)
        return Dataset(lambda: self._pass(words()), self.columns).repeated(count, poll)


@dataset_op(ShuffleDataset=_SEEDED, ShuffleDatasetV3=f"{_SEEDED} seed_generator:resource")
class _Shuffle(Typed):
    reshuffle_each_iteration: bool = since_v2(True)

    def make(self, context: Context, source: Dataset, buffer_size: Array, *rest: Any) -> Dataset:
        size, seeds = positive(buffer_size, "buffer_size"), Seeds(*rest[:2])
        if not self.reshuffle_each_iteration:
            shuffled = source.reordered(lambda items: streams.shuffled(items, size, seeds.words()))
        elif self.input_dtypes[-1] is dtypes.resource:  # TensorFlow 2's repeats as any other does.
            shuffled = Dataset(_Reshuffled(source, size, seeds).start, source.columns)
        else:
            shuffled = _Reshuffled(source, size, seeds)
        shuffled.seeds = seeds
        return shuffled


@dataset_op(
    ShuffleAndRepeatDataset=f"{_SEEDED} count:int64",
    ShuffleAndRepeatDatasetV2=f"{_SEEDED} count:int64 seed_generator:resource",
)
class _ShuffleAndRepeat(_Shuffle):
    def make(self, context: Context, source: Dataset, buffer_size: Array, *rest: Any) -> Dataset:
        shuffled = super().make(context, source, buffer_size, *rest)
        repeated = shuffled.repeated(scalar_index(rest[2]), context.check_running)
        repeated.seeds = shuffled.seeds
        return repeated


@op("DummySeedGenerator", outputs="handle:resource")
class DummySeedGenerator(UsesResource):
    """Stands in for the state that eager TensorFlow keeps outside a dataset."""

    def infer_shape(self) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return Resource


@op("DummyMemoryCache", outputs="handle:resource")
class DummyMemoryCache(DummySeedGenerator):
    pass
