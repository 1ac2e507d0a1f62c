"""The op types that gather the elements of a dataset into batches and windows, or undo that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfgraph.ops.data import streams
from dfgraph.ops.data.base import INPUT, Dataset, MakesDataset, Typed, dataset_op, positive
from dfgraph.ops.data.deferring import deferrable
from dfgraph.ops.kit import Array, Context, Dims, dims
from dfgraph.ops.lists.elements import index_list
from dfgraph.ops.queues import rows
from dfgraph.ops.queues.rows import Element
from dfgraph_proto.limits import limits

_SIZED = f"{INPUT} batch_size:int64"
_PADDED = f"{_SIZED} padded_shapes:N*int64 padding_values:Toutput_types..."


def batched(source: Dataset, batch_size: Array, drop_remainder: bool) -> Dataset:
    size = positive(batch_size, "batch_size")
    row_bytes = max((column[:1].nbytes for column in source.columns), default=0)

    def gather(numbers: list[int]) -> Element:
        limits.check("tensor_bytes", len(numbers) * row_bytes, "the batch")
        indices = np.array(numbers, np.intp)
        return [column[indices] for column in source.columns]

    def start() -> Iterator[Element]:
        chunks = streams.chunked(source.start(), size, drop_remainder)
        return map(deferrable(gather if source.columns else rows.batched), chunks)

    return Dataset(start)


def listed(elements: Sequence[Element]) -> Dataset:
    """Return a dataset of elements that are at hand."""
    return Dataset(lambda: iter(elements))


@dataset_op(
    BatchDataset=_SIZED,
    BatchDatasetV2=f"{_SIZED} drop_remainder:bool",
    ParallelBatchDataset=f"{_SIZED} num_parallel_calls:int64 drop_remainder:bool",
)
class _Batch(Typed):
    def make(self, context: Context, source: Dataset, batch_size: Array, *rest: Array) -> Dataset:
        return batched(source, batch_size, bool(rest and rest[-1]))


@dataset_op(PaddedBatchDataset=_PADDED, PaddedBatchDatasetV2=f"{_PADDED} drop_remainder:bool")
class _PaddedBatch(MakesDataset):
    output_shapes: tuple[Dims, ...]
    N: int

    def make(self, context: Context, source: Dataset, batch_size: Array, *rest: Array) -> Dataset:
        size, count = positive(batch_size, "batch_size"), self.N
        sizes = [index_list(each, "a padded shape") for each in rest[:count]]
        shapes = [tuple(None if size < 0 else size for size in each) for each in sizes]
        fills, drop_remainder = rest[count : 2 * count], any(rest[2 * count :])
        for fill in fills:
            dims.with_rank(fill.shape, 0, "a padding value")

        @deferrable
        def pad(batch: list[Element]) -> Element:
            parts = zip(zip(*batch, strict=True), shapes, fills, strict=True)
            return [rows.padded(*each) for each in parts]

        return Dataset(lambda: map(pad, streams.chunked(source.elements(), size, drop_remainder)))


@dataset_op(UnbatchDataset=INPUT, ExperimentalUnbatchDataset=INPUT)
class _Unbatch(Typed):
    def make(self, context: Context, source: Dataset) -> Dataset:
        return Dataset(lambda: streams.flattened(map(iter, map(rows.unbatched, source.elements()))))


@dataset_op(WindowDataset=f"{INPUT} size:int64 shift:int64 stride:int64 drop_remainder:bool")
class _Window(Typed):
    def make(self, context: Context, source: Dataset, *settings: Array) -> Dataset:
        size, shift, stride = map(positive, settings, ("size", "shift", "stride"))

        def by_component(window: list[Element]) -> list[Any]:
            return [listed(list(zip(each))) for each in zip(*window, strict=True)]

        def start() -> Iterator[Element]:
            windows = streams.windowed(source.elements(), size, shift, stride, bool(settings[3]))
            return map(by_component, windows)

        return Dataset(start)
