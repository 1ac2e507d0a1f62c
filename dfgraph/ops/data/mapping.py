"""The op types that call a function on each element of a dataset."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import starmap, takewhile
from typing import Any

import numpy as np

from dfgraph.ops.data import streams
from dfgraph.ops.data.ahead import Ahead, Pace
from dfgraph.ops.data.base import (
    CAPTURED,
    INPUT,
    Dataset,
    Typed,
    as_dataset,
    calls_timely_ops,
    dataset_op,
    has_timely,
    parallelism,
    positive,
)
from dfgraph.ops.data.batches import batched, listed
from dfgraph.ops.data.deferring import deferrable
from dfgraph.ops.data.iterators import GivesElement
from dfgraph.ops.data.seeds import Seeds
from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Array, Context, DType, Function, Kernel, dtypes, errors, op
from dfgraph.ops.queues.rows import Element

_CALLING = f"{INPUT} {CAPTURED}"
_CYCLING = f"{_CALLING} cycle_length:int64 block_length:int64"
_READING_AHEAD = "buffer_output_elements:int64 prefetch_input_elements:int64"
_MAP_AND_BATCH = f"{_CALLING} batch_size:int64 num_parallel_calls:int64 drop_remainder:bool"
_WITH_STATE = f"{INPUT} initial_state:Tstate... {CAPTURED}"


def _only(results: Sequence[Any], dtype: DType) -> Any:
    """Return the one scalar that a function must give."""
    if len(results) != 1 or results[0].ndim or results[0].dtype != dtype.numpy:
        raise ValueError(f"the function must return one scalar of type {dtype.name}")
    return results[0]


def _input(context: Context, source: Dataset) -> Iterator[Element]:
    """Start a pass for a function, which may take any time over each element."""
    return streams.polled_by_clock(source.elements(), context.check_running)


def _opened(seeds: Seeds, results: Sequence[Any]) -> Iterator[Element]:
    """Start the dataset that a function gave. The seeds that it lacks come from the caller's."""
    dataset = as_dataset(results[0] if len(results) == 1 else results)
    if dataset.is_random:
        dataset = dataset.for_one_reader(
            cache(lambda own: own.pair if own.are_given else seeds.next_pair())
        )
    return dataset.elements()


def _read_ahead(parts: Iterator[Items], context: Context, calls: int, depth: int) -> Items:
    """Read each part on a thread of its own, `calls` of them at a time."""
    pace, turns = context.state(Pace), threading.Semaphore(calls)
    return map(
        partial(Ahead, pace=pace, poll=context.check_running, depth=depth, turns=turns), parts
    )


class _Applies(Typed):
    f: Function
    Targuments: tuple[DType, ...]

    def function(self, context: Context, inputs: Sequence[Any]) -> Callable[[Element], Element]:
        """Return `f` as a function of an element. `inputs` begins with what it captured."""
        f, captured = context.function(self.f), inputs[: len(self.Targuments)]
        return lambda element: f(*element, *captured)

    def parallel_calls(self, context: Context, source: Dataset, inputs: Sequence[Any]) -> int:
        """Return how many threads may work at once. The settings are the last of `inputs`."""
        names = [each.name for each in self.signature.inputs]
        if "num_parallel_calls" not in names:
            return 1
        setting = inputs[names.index("num_parallel_calls") - len(names)]
        calls = parallelism(setting, "num_parallel_calls")
        return 1 if has_timely([source, *inputs]) or calls_timely_ops(context) else calls


class _OneForOne(_Applies):
    """Its function gives one element for each, or else ends the input by `OutOfRangeError`."""

    preserve_cardinality: bool = False

    def function(self, context: Context, inputs: Sequence[Any]) -> Callable[[Element], Element]:
        f, captured = context.function(self.f), inputs[: len(self.Targuments)]

        def call(element: Element) -> Element:
            try:
                return f(*element, *captured)
            except errors.OutOfRangeError as error:
                if self.preserve_cardinality:
                    raise ValueError(f"the function ended the input early: {error}") from None
                raise StopIteration from None

        return call


@dataset_op(
    MapDataset=_CALLING,
    ParallelMapDataset=f"{_CALLING} num_parallel_calls:int32",
    ParallelMapDatasetV2=f"{_CALLING} num_parallel_calls:int64",
)
class _Map(_OneForOne):
    def make(self, context: Context, source: Dataset, *inputs: Any) -> Dataset:
        f = deferrable(self.function(context, inputs))
        calls = self.parallel_calls(context, source, inputs)
        if calls == 1:
            return Dataset(lambda: map(f, _input(context, source)))
        pace, poll = context.state(Pace), context.check_running
        return Dataset(lambda: Ahead(_input(context, source), pace, poll, calls, f, calls))


@dataset_op(MapAndBatchDataset=_MAP_AND_BATCH, ExperimentalMapAndBatchDataset=_MAP_AND_BATCH)
class _MapAndBatch(_Map):
    def make(self, context: Context, source: Dataset, *inputs: Any) -> Dataset:
        batch_size, _, drop_remainder = inputs[-3:]
        return batched(super().make(context, source, *inputs), batch_size, bool(drop_remainder))


@dataset_op(FlatMapDataset=_CALLING)
class _FlatMap(_Applies):
    def make(self, context: Context, source: Dataset, *inputs: Any) -> Dataset:
        f, seeds = self.function(context, inputs), Seeds()
        settings = inputs[len(self.Targuments) :]
        calls = self.parallel_calls(context, source, inputs)

        def start() -> Iterator[Element]:
            parts: Iterator[Items] = map(partial(_opened, seeds), map(f, _input(context, source)))
            if calls > 1:
                block = positive(settings[1], "block_length")
                parts = _read_ahead(parts, context, calls, block)
            return self.join(context, parts, settings)

        return Dataset(start, seeds=seeds)

    def join(self, context: Context, parts: Iterator[Items], settings: Sequence[Array]) -> Items:
        return streams.flattened(parts)


@dataset_op(
    InterleaveDataset=_CYCLING,
    ParallelInterleaveDataset=f"{_CYCLING} sloppy:bool {_READING_AHEAD}",
    ParallelInterleaveDatasetV2=f"{_CYCLING} num_parallel_calls:int64",
    ParallelInterleaveDatasetV3=f"{_CYCLING} num_parallel_calls:int64",
    ParallelInterleaveDatasetV4=f"{_CYCLING} {_READING_AHEAD} num_parallel_calls:int64",
)
class _Interleave(_FlatMap):
    def join(self, context: Context, parts: Iterator[Items], settings: Sequence[Array]) -> Items:
        cycle, block = settings[:2]
        width = parallelism(cycle, "cycle_length")
        return streams.interleaved(
            parts, width, positive(block, "block_length"), context.check_running
        )


@dataset_op(FilterDataset=_CALLING)
class _Filter(Typed):
    predicate: Function

    def make(self, context: Context, source: Dataset, *captured: Any) -> Dataset:
        predicate = context.function(self.predicate)

        def holds(element: Element) -> bool:
            return bool(_only(predicate(*element, *captured), dtypes.bool))

        return Dataset(lambda: self.choose(holds, _input(context, source)))

    def choose(self, holds: Callable[[Element], bool], items: Items) -> Items:
        return filter(holds, items)


@dataset_op(TakeWhileDataset=_CALLING)
class _TakeWhile(_Filter):
    def choose(self, holds: Callable[[Element], bool], items: Items) -> Items:
        return takewhile(holds, items)


@dataset_op(ScanDataset=_WITH_STATE)
class _Scan(_OneForOne):
    Tstate: tuple[DType, ...]

    def make(self, context: Context, source: Dataset, *inputs: Any) -> Dataset:
        count = len(self.Tstate)
        f = self.function(context, inputs[count:])

        def start() -> Iterator[Element]:
            state = list(inputs[:count])

            def step(element: Element) -> Element:
                results = f([*state, *element])
                state[:] = results[:count]
                return results[count:]

            return map(step, _input(context, source))

        return Dataset(start)


@dataset_op(
    GroupByWindowDataset=f"{INPUT} key_func_other_arguments:Tkey_func_other_arguments... "
    "reduce_func_other_arguments:Treduce_func_other_arguments... "
    "window_size_func_other_arguments:Twindow_size_func_other_arguments..."
)
class _GroupByWindow(Typed):
    key_func: Function
    reduce_func: Function
    window_size_func: Function
    Tkey_func_other_arguments: tuple[DType, ...]
    Treduce_func_other_arguments: tuple[DType, ...]

    def make(self, context: Context, source: Dataset, *captured: Any) -> Dataset:
        functions = self.key_func, self.reduce_func, self.window_size_func
        key_func, reduce_func, size_func = map(context.function, functions)
        first = len(self.Tkey_func_other_arguments)
        second = first + len(self.Treduce_func_other_arguments)
        seeds = Seeds()

        def key_of(element: Element) -> int:
            return int(_only(key_func(*element, *captured[:first]), dtypes.int64))

        def size_of(key: int) -> int:
            size = _only(size_func(np.int64(key), *captured[second:]), dtypes.int64)
            return positive(size, "the window size")

        def reduce(key: int, group: Sequence[Element]) -> Iterator[Element]:
            results = reduce_func(np.int64(key), listed(group), *captured[first:second])
            return _opened(seeds, results)

        def start() -> Iterator[Element]:
            groups = streams.grouped(_input(context, source), key_of, size_of)
            return streams.flattened(starmap(reduce, groups))

        return Dataset(start, seeds=seeds)


@op("ReduceDataset", inputs=_WITH_STATE, outputs="components:output_types...")
class ReduceDataset(GivesElement):
    f: Function
    Tstate: tuple[DType, ...]

    def bind(self, context: Context) -> Kernel:
        f, count = context.function(self.f), len(self.Tstate)

        def reduce(source: Any, *inputs: Any) -> Element:
            state: Element = inputs[:count]
            for element in _input(context, as_dataset(source).for_one_reader()):
                state = f(*state, *element, *inputs[count:])
            return self.checked(state)

        return reduce
