"""`QueueRunner`: the threads that keep a queue full."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from dfgraph.api.train.coordinator import Coordinator
from dfgraph.core import errors
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_stacks import get_default_session
from dfgraph.core.graph import get_default_graph
from dfgraph.formats.collections import Rescoping
from dfgraph.runtime.session import Session
from dfgraph_proto import QueueRunnerDef

_ERROR_BY_CODE = {each.code: each for each in errors.OpError.__subclasses__()[::-1]}


class QueueRunner:
    """Runs each of `enqueue_ops` over and over in a thread, and closes the queue when all end."""

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: tuple[type[errors.OpError], ...] | None = None,
        queue_runner_def: QueueRunnerDef | None = None,
        import_scope: str | None = None,
    ) -> None:
        ends = queue_closed_exception_types
        if queue_runner_def is not None:
            if queue or enqueue_ops:
                raise ValueError("queue_runner_def and queue are mutually exclusive.")
            stored = Rescoping.into(import_scope).message(queue_runner_def)
            find = get_default_graph().as_graph_element
            queue, enqueue_ops = find(stored.queue_name), list(map(find, stored.enqueue_op_name))
            close_op, cancel_op = find(stored.close_op_name), find(stored.cancel_op_name)
            ends = (
                tuple(_ERROR_BY_CODE[each] for each in stored.queue_closed_exception_types) or None
            )
        if not queue or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        if ends is not None and not (
            ends and isinstance(ends, tuple) and all(issubclass(x, errors.OpError) for x in ends)
        ):
            raise TypeError(f"queue_closed_exception_types must be a tuple of tf.errors: {ends}")
        self.queue = queue
        self.enqueue_ops = enqueue_ops
        self.close_op = close_op or queue.close()
        self.cancel_op = cancel_op or queue.close(cancel_pending_enqueues=True)
        self.queue_closed_exception_types = ends or (errors.OutOfRangeError,)
        self.exceptions_raised: list[Exception] = []
        """What the threads raised, if they had no coordinator to tell."""
        self._lock = threading.Lock()
        self._running: WeakKeyDictionary[Session, int] = WeakKeyDictionary()

    @property
    def name(self) -> str:
        return str(self.queue.name)

    def create_threads(
        self,
        sess: Session,
        coord: Coordinator | None = None,
        daemon: bool = False,
        start: bool = False,
    ) -> list[threading.Thread]:
        """Return the threads for a session, or none if it has them already."""
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess], self.exceptions_raised = len(self.enqueue_ops), []

        def thread(job: str, target: Callable[..., None], *args: Any) -> threading.Thread:
            name = f"QueueRunnerThread-{self.name}-{job}"
            return threading.Thread(None, target, name, (sess, coord, *args), daemon=daemon)

        threads = [
            thread(getattr(each, "name", each), self._fill, each) for each in self.enqueue_ops
        ]
        if coord:
            threads.append(thread("close_on_stop", self._cancel_on_stop))
        for each in threads:
            if coord:
                coord.register_thread(each)
            if start:
                each.start()
        return threads

    def _fill(self, sess: Session, coord: Coordinator | None, enqueue_op: Any) -> None:
        try:
            is_exhausted = False
            try:
                while not (coord and coord.should_stop()):
                    sess.run(enqueue_op)
            except self.queue_closed_exception_types:
                is_exhausted = True
            finally:
                with self._lock:
                    self._running[sess] -= 1
                    is_last = not self._running[sess]
            if is_exhausted and is_last:
                sess.run(self.close_op)
        except Exception as error:
            if sess.closed:  # Many programs end without stopping their threads.
                return
            if coord is None:
                self.exceptions_raised.append(error)
                raise
            coord.request_stop(error)

    def _cancel_on_stop(self, sess: Session, coord: Coordinator) -> None:
        coord.wait_for_stop()
        with suppress(RuntimeError):  # A closed session has no queue left to close.
            sess.run(self.cancel_op)

    def to_proto(self, export_scope: str | None = None) -> QueueRunnerDef | None:
        """Return the runner as a meta graph stores it, or None if it is outside the scope."""
        stored = QueueRunnerDef(
            queue_name=self.name,
            enqueue_op_name=[each.name for each in self.enqueue_ops],
            close_op_name=self.close_op.name,
            cancel_op_name=self.cancel_op.name,
            queue_closed_exception_types=[each.code for each in self.queue_closed_exception_types],
        )
        renamed: QueueRunnerDef | None = Rescoping.out_of(export_scope).message(stored)
        return renamed

    @staticmethod
    def from_proto(
        queue_runner_def: QueueRunnerDef, import_scope: str | None = None
    ) -> QueueRunner:
        """Return the runner whose nodes are in the default graph already."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


def add_queue_runner(qr: QueueRunner, collection: Hashable = GraphKeys.QUEUE_RUNNERS) -> None:
    """Have `start_queue_runners` start a runner."""
    get_default_graph().add_to_collection(collection, qr)


def start_queue_runners(
    sess: Session | None = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: Hashable = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Start the threads of every runner in the session's graph, and return them."""
    sess = sess or get_default_session()
    if sess is None:
        raise ValueError(
            "Cannot start queue runners: No default session is registered. "
            "Use `with sess.as_default():` or pass `sess=sess`."
        )
    if not isinstance(sess, Session):
        if hasattr(sess, "should_stop"):  # A monitored session has started them itself.
            return []
        raise TypeError(f"sess must be a `tf.Session` object, got {type(sess).__name__}")
    runners = sess.graph.get_collection(collection)
    return [
        each for runner in runners for each in runner.create_threads(sess, coord, daemon, start)
    ]
