"""Slim's input pipeline: a description of some files, and the queues that read them."""

from __future__ import annotations

import glob
from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import dfgraph as tf
from dfgraph.core import nest
from dfgraph.core.tensor import Tensor

Sources = str | Sequence[Any]
"""A path, a pattern, or a list of those."""


class Dataset(SimpleNamespace):
    """Files, their reader and their decoder. Further keywords become attributes too."""

    def __init__(
        self,
        data_sources: Sources,
        reader: Callable[..., Any],
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Mapping[str, str] | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.data_sources, self.reader, self.decoder = data_sources, reader, decoder
        self.num_samples, self.items_to_descriptions = num_samples, items_to_descriptions


class DataProvider:
    """The tensors of one example, by name."""

    def __init__(self, items_to_tensors: Mapping[str, Any], num_samples: int) -> None:
        self._items_to_tensors, self._num_samples = items_to_tensors, num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        if isinstance(items, str) or not set(items) <= self.list_items():
            raise ValueError(
                f"Expected a list of some of {list(self.list_items())}, got {items!r}."
            )
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> KeysView[str]:
        return self._items_to_tensors.keys()

    def num_samples(self) -> int:
        return self._num_samples


class DatasetDataProvider(DataProvider):
    """The next example of a `Dataset`, decoded, with its key as the item `record_key`."""

    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        names = dataset.decoder.list_items()
        if record_key in names:
            raise ValueError(f"record_key is {record_key!r}, which is also the name of an item.")
        reading = (dataset.reader, num_epochs, num_readers, reader_kwargs, shuffle)
        queueing = (common_queue_capacity, common_queue_min, seed, scope)
        key, record = parallel_read(dataset.data_sources, *reading, None, *queueing)
        items = dict(zip(names, dataset.decoder.decode(record, names), strict=True))
        super().__init__(items | {record_key: key}, dataset.num_samples)


def get_data_files(data_sources: Sources) -> list[str]:
    """Return the files that some paths and patterns stand for."""
    files: list[str] = []
    for source in nest.flatten(data_sources) or [""]:
        found = tf.gfile.Glob(source) if glob.has_magic(source) else [source]
        if not any(found):
            raise ValueError(f"No data files found in {source!r}.")
        files += found
    return files


def parallel_read(
    data_sources: Sources,
    reader_class: Callable[..., Any],
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Mapping[str, Any] | None = None,
    shuffle: bool = True,
    dtypes: Sequence[Any] | None = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """Return a key and a record from a queue that several readers fill."""
    files, types = get_data_files(data_sources), dtypes or [tf.string, tf.string]
    with tf.name_scope(scope, "parallel_read"):
        names = tf.train.string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        queue = (
            tf.RandomShuffleQueue(
                capacity, min_after_dequeue, types, seed=seed, name="common_queue"
            )
            if shuffle
            else tf.FIFOQueue(capacity, types, name="common_queue")
        )
        readers = [reader_class(**reader_kwargs or {}) for _ in range(num_readers)]
        _keep_filled(queue, capacity, [queue.enqueue(each.read(names)) for each in readers])
        return queue.dequeue()


def single_pass_read(
    data_sources: Sources,
    reader_class: Callable[..., Any],
    reader_kwargs: Mapping[str, Any] | None = None,
    scope: str | None = None,
) -> Any:
    """Return a key and a record, going through the files once and in order."""
    files = get_data_files(data_sources)
    with tf.name_scope(scope, "single_pass_read"):
        names = tf.train.string_input_producer(files, 1, False, capacity=1, name="filenames")
        return reader_class(**reader_kwargs or {}).read(names)


def prefetch_queue(
    tensors: Sequence[Tensor] | Mapping[str, Tensor],
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Return a queue that threads fill with values of `tensors`."""
    names = sorted(tensors) if isinstance(tensors, Mapping) else None
    flat, kind = nest.flatten(tensors), tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue
    with tf.name_scope(name, "prefetch_queue", flat):
        queue = kind(capacity, [x.dtype for x in flat], [x.shape for x in flat], names, shared_name)
        _keep_filled(queue, capacity, [queue.enqueue(tensors)] * num_threads)
        return queue


def _keep_filled(queue: Any, capacity: int, enqueues: list[Any]) -> None:
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, enqueues))
    tf.summary.scalar(f"fraction_of_{capacity}_full", tf.to_float(queue.size()) / capacity)


@contextmanager
def QueueRunners(session: tf.Session) -> Iterator[Any]:
    """Run the graph's queue runners during a block, and yield their coordinator."""
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    try:
        yield coordinator
    finally:
        coordinator.request_stop()
        coordinator.join(threads)
