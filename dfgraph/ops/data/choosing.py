"""The op types that pick elements at random, by a second dataset, or for being new."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.data import streams
from dfgraph.ops.data.base import INPUT, Dataset, Typed, as_dataset, dataset_op
from dfgraph.ops.data.seeds import Seeds
from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Array, Context, since_v2
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.rows import Element
from dfgraph.ops.queues.shuffle_rng import random_words


@dataset_op(RandomDataset="seed:int64 seed2:int64")
class _Random(Typed):
    stateful = True

    def make(self, context: Context, *given: Array) -> Dataset:
        seeds = Seeds(*given)

        def start() -> Items:
            words = seeds.words() if seeds.are_given else random_words(*seeds.next_pair())
            return streams.polled_by_clock(zip(map(np.int64, words)), context.check_running)

        return Dataset(start, seeds=seeds)


@dataset_op(UniqueDataset=INPUT)
class _Unique(Typed):
    def make(self, context: Context, source: Dataset) -> Dataset:
        def start() -> Items:
            seen = set[tuple[Any, ...]]()

            def is_new(element: Element) -> bool:
                count = len(seen)
                seen.add(tuple(np.asarray(element[0]).flat))
                return len(seen) > count

            return filter(is_new, source.elements())

        return Dataset(start)


@dataset_op(
    DirectedInterleaveDataset="selector_input_dataset:variant data_input_datasets:N*variant"
)
class _DirectedInterleave(Typed):
    stop_on_empty_dataset: bool = since_v2(False)

    def make(self, context: Context, selector: Dataset, *inputs: Any) -> Dataset:
        sources = list(map(as_dataset, inputs))
        needed = len(sources) if self.stop_on_empty_dataset else 1

        def start() -> Items:
            choices, live = selector.elements(), dict(enumerate(map(Dataset.elements, sources)))

            def step() -> Element | None:
                while len(live) >= needed:
                    index = scalar_index(next(choices)[0], "the choice")
                    if not 0 <= index < len(sources):
                        raise ValueError(f"the choice {index} is not in [0, {len(sources)})")
                    if index in live and (element := next(live[index], None)) is not None:
                        return element
                    live.pop(index, None)
                return None

            return iter(step, None)

        return Dataset(start)
