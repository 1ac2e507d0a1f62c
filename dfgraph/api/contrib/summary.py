"""`tf.contrib.summary`: operations that write their summaries to a log themselves."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import dfgraph as tf
from dfgraph.api import summary, train
from dfgraph.api.contrib.framework import smart_cond
from dfgraph.api.importing import declare_namespace
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph_proto.files import StrPath

__all__ = [
    "SummaryWriter",
    "all_summary_ops",
    "always_record_summaries",
    "audio",
    "create_file_writer",
    "create_summary_file_writer",
    "eval_dir",
    "flush",
    "generic",
    "histogram",
    "image",
    "initialize",
    "never_record_summaries",
    "record_summaries_every_n_global_steps",
    "scalar",
    "should_record_summaries",
    "summary_writer_initializer_op",
]

_OPS, _WRITERS = "_SUMMARY_V2", ("__summary_writers",)


class _Defaults(threading.local):
    writer: SummaryWriter | None = None
    should_record: Any = False


_defaults = _Defaults()


@contextmanager
def _setting(name: str, value: Any) -> Iterator[Any]:
    outer = getattr(_defaults, name)
    setattr(_defaults, name, value)
    try:
        yield value
    finally:
        setattr(_defaults, name, outer)


class SummaryWriter:
    """A log that opens when it is first used. Each summary is in the file when its run ends."""

    def __init__(self, logdir: StrPath | None, filename_suffix: str = ".v2") -> None:
        self._logdir, self._suffix = logdir, filename_suffix
        self._log: summary.FileWriter | None = None
        self._lock = threading.Lock()

    def _opened(self) -> summary.FileWriter:
        with self._lock:
            if self._log is None:
                options = {"filename_suffix": self._suffix, "write_to_disk": bool(self._logdir)}
                self._log = summary.FileWriter(self._logdir, **options)  # type: ignore[arg-type]
            return self._log

    def _write(self, serialized: bytes, step: int) -> bool:
        self._opened().add_summary(serialized, step)
        self._opened().flush()
        return True

    def _call(self, method: str) -> Operation:
        operation: Operation = tf.py_func(lambda: getattr(self._opened(), method)(), [], [])
        return operation

    def as_default(self) -> AbstractContextManager[SummaryWriter]:
        return _setting("writer", self)

    def set_as_default(self) -> None:
        _defaults.writer = self

    def flush(self) -> Operation:
        return self._call("flush")

    init = flush

    def close(self) -> Operation:
        return self._call("close")


def create_file_writer(
    logdir: StrPath | None,
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
) -> SummaryWriter:
    """Return a writer for a folder. Without a folder, it writes nothing."""
    writer = SummaryWriter(logdir, filename_suffix or ".v2")
    tf.add_to_collection(_WRITERS, writer)
    return writer


create_summary_file_writer = create_file_writer


def always_record_summaries() -> AbstractContextManager[Any]:
    return _setting("should_record", True)


def never_record_summaries() -> AbstractContextManager[Any]:
    return _setting("should_record", False)


def record_summaries_every_n_global_steps(
    n: int, global_step: Any = None
) -> AbstractContextManager[Any]:
    return _setting("should_record", tf.equal(_step(global_step) % n, 0))


def should_record_summaries() -> Tensor:
    return tf.convert_to_tensor(_defaults.should_record)


def _step(step: TensorLike) -> Tensor:
    return tf.cast(train.get_or_create_global_step() if step is None else step, tf.int64)


def _written(build: Callable[..., Tensor], family: str | None, step: TensorLike) -> Any:
    """Return whether a run wrote a summary. One that is not due is not computed."""
    if (writer := _defaults.writer) is None:
        return tf.no_op()
    scope, step = tf.get_default_graph().get_name_scope(), _step(step)

    def write() -> Tensor:
        with tf.name_scope(scope and f"{scope}/"):  # Or the tag would start with "cond".
            serialized = build(collections=[], family=family)
        return tf.ensure_shape(tf.py_func(writer._write, [serialized, step], tf.bool), [])

    written = smart_cond(_defaults.should_record, write, lambda: tf.constant(False))
    tf.add_to_collection(_OPS, written)
    return written


def scalar(name: str, tensor: TensorLike, family: str | None = None, step: Any = None) -> Any:
    return _written(partial(summary.scalar, name, tensor), family, step)


def histogram(name: str, tensor: TensorLike, family: str | None = None, step: Any = None) -> Any:
    return _written(partial(summary.histogram, name, tensor), family, step)


def generic(
    name: str, tensor: TensorLike, metadata: Any = None, family: str | None = None, step: Any = None
) -> Any:
    build = partial(summary.tensor_summary, name, tensor, summary_metadata=metadata)
    return _written(build, family, step)


def image(
    name: str,
    tensor: TensorLike,
    bad_color: None = None,
    max_images: int = 3,
    family: str | None = None,
    step: Any = None,
) -> Any:
    if bad_color is not None:
        raise NotImplementedError("bad_color is unsupported: pixels that are not finite are red.")
    return _written(partial(summary.image, name, tensor, max_images), family, step)


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int,
    family: str | None = None,
    step: Any = None,
) -> Any:
    return _written(partial(summary.audio, name, tensor, sample_rate, max_outputs), family, step)


def all_summary_ops() -> list[Any]:
    """Return what to run for the summaries to be written."""
    return tf.get_collection(_OPS)


def summary_writer_initializer_op() -> list[Operation]:
    """Return the operations that open the graph's logs."""
    return [writer.init() for writer in tf.get_collection(_WRITERS)]


def initialize(graph: Any = None, session: Any = None) -> None:
    """Open the default writer's log, and write `graph` to it."""
    if _defaults.writer is None:
        raise RuntimeError("No summary writer is the default. Use `with writer.as_default():`.")
    log = _defaults.writer._opened()
    if graph is not None:
        log.add_graph(graph)
    log.flush()


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> Operation:
    writer = writer or _defaults.writer
    return tf.no_op() if writer is None else writer.flush()


def eval_dir(model_dir: StrPath, name: str | None = None) -> str:
    """Return the folder in which an estimator logs an evaluation."""
    return os.path.join(model_dir, f"eval_{name}" if name else "eval")


declare_namespace(__name__)
