"""`Supervisor`: the older way to prepare a session, with threads that save and log."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dfgraph.api.train import steps
from dfgraph.api.train.coordinator import Coordinator, LooperThread
from dfgraph.api.train.queue_runner import QueueRunner
from dfgraph.api.train.supervision.hook import SecondOrStepTimer
from dfgraph.api.train.supervision.manager import SessionManager
from dfgraph.api.train.supervision.saving_hooks import log_step_rate, write_graph_file
from dfgraph.api.train.supervision.scaffold import DEFAULTS, Scaffold
from dfgraph.core import errors
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto, RunOptions, SessionLog
from dfgraph_proto.files import StrPath
from dfgraph_writer import SummaryWriter

USE_DEFAULT = 0


def is_default(value: object) -> bool:
    return isinstance(value, int) and value == USE_DEFAULT


def _piece(name: str, given: Any) -> Any:
    return Scaffold.get_or_default(name, *DEFAULTS[name]) if is_default(given) else given


class Supervisor:
    """Restores a model from `logdir` or initializes it, and finalizes its graph.

    An argument left at `USE_DEFAULT` is found or built as `Scaffold` does; None turns it off.
    """

    USE_DEFAULT = USE_DEFAULT

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: StrPath | None = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float | None = 120,
        save_model_secs: float | None = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Session], object] | None = None,
        local_init_run_options: RunOptions | None = None,
    ) -> None:
        self._graph = graph or get_default_graph()
        with self._graph.as_default():
            self.ready_op = _piece("ready_op", ready_op)
            local_init_op = _piece("local_init_op", local_init_op)
            self.ready_for_local_init_op = (
                None
                if local_init_op is None
                else _piece("ready_for_local_init_op", ready_for_local_init_op)
            )
            self.saver = _piece("saver", saver)
            self.summary_op = _piece("summary_op", summary_op)
            self.init_op = _piece("init_op", init_op) if is_chief else None
            self.global_step = steps.get_global_step() if is_default(global_step) else global_step
        self.is_chief = is_chief
        self.init_feed_dict = init_feed_dict
        self.save_summaries_secs = save_summaries_secs
        self.save_model_secs = save_model_secs
        self.coord = Coordinator()
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            self._graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._logdir = logdir if is_chief else None
        self.save_path = os.path.join(self._logdir, checkpoint_basename) if self._logdir else None
        if is_default(summary_writer):
            summary_writer = SummaryWriter(self._logdir) if self._logdir else None
        self.summary_writer = summary_writer if is_chief else None
        self._init_fn = init_fn
        self._stop_grace_secs = stop_grace_secs
        self.request_stop = self.RequestStop = self.coord.request_stop
        self.should_stop = self.ShouldStop = self.coord.should_stop
        self.stop_on_exception = self.StopOnException = self.coord.stop_on_exception
        self.wait_for_stop = self.WaitForStop = self.coord.wait_for_stop
        self._graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """Return a session whose model is ready: made so by the chief, awaited by the others."""
        self.coord.clear_stop()
        if self.summary_writer:
            self.summary_writer.reopen()
        if self.is_chief:
            sess = self.session_manager.prepare_session(
                master,
                self.init_op,
                self.saver,
                self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            self._write_graph()
        else:
            sess = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            if self.is_chief:
                self.start_standard_services(sess)
            self.start_queue_runners(sess)
        return sess

    @contextmanager
    def managed_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """Give a ready session to a block, then stop. The end of the input ends it quietly."""
        sess = self.prepare_or_wait_for_session(
            master, config, False, math.inf, start_standard_services
        )
        try:
            yield sess
        except Exception as error:
            self.request_stop(error)
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                sess.close()

    def start_standard_services(self, sess: Session) -> list[LooperThread]:
        """Start the threads that log summaries and the rate of steps, and save checkpoints."""
        if not self.is_chief:
            raise RuntimeError("Only the chief's Supervisor starts the standard services.")
        services: list[tuple[float, Callable[[], None]]] = []
        writer, timer = self.summary_writer, SecondOrStepTimer(every_steps=1)
        if writer and self.global_step is not None:
            writer.add_session_log(SessionLog(status=SessionLog.START), self._step(sess))
        if writer and (secs := self.save_summaries_secs):
            if self.summary_op is not None:
                services.append((secs, lambda: self._summarize(sess)))
            if self.global_step is not None:
                services.append((secs, lambda: log_step_rate(timer, self._step(sess), writer)))
        if self.saver and self.save_path and self.save_model_secs:
            services.append((self.save_model_secs, lambda: self._save(sess)))
        return [self.loop(*service) for service in services]

    def start_queue_runners(
        self, sess: Session, queue_runners: Iterable[QueueRunner] | None = None
    ) -> list[threading.Thread]:
        """Start the threads of some queue runners, by default of all in the graph."""
        if queue_runners is None:
            queue_runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS)
        return [
            thread
            for runner in queue_runners
            for thread in runner.create_threads(sess, self.coord, daemon=True, start=True)
        ]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start a thread that keeps calling `target` until the supervisor stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def summary_computed(self, sess: Session, summary: Any, global_step: Any = None) -> None:
        """Log a summary, by default at the current global step."""
        if not self.summary_writer:
            raise RuntimeError("Writing a summary needs a logdir or a summary_writer.")
        step = self._step(sess) if global_step is None else global_step
        self.summary_writer.add_summary(summary, step)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Stop the services and wait for them. Raises the first error of any thread."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self.summary_writer.add_session_log(SessionLog(status=SessionLog.STOP))
                self.summary_writer.close()

    # The 0.x spellings.
    PrepareSession = prepare_or_wait_for_session
    StartStandardServices = start_standard_services
    StartQueueRunners = start_queue_runners
    Loop = loop
    SummaryComputed = summary_computed
    Stop = stop

    def _step(self, sess: Session) -> int:
        return 0 if self.global_step is None else steps.global_step(sess, self.global_step)

    def _write_graph(self) -> None:
        if self._logdir:
            write_graph_file(self._graph, self._logdir)
        if self.summary_writer:
            self.summary_writer.add_graph(self._graph)

    def _summarize(self, sess: Session) -> None:
        self.summary_computed(sess, sess.run(self.summary_op))

    def _save(self, sess: Session) -> None:
        self.saver.save(sess, self.save_path, self.global_step)
        if self.summary_writer:
            saved = SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self.save_path)
            self.summary_writer.add_session_log(saved, self._step(sess))


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., object],
    args: Any = None,
    kwargs: Any = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, ...)` until told to stop. An aborted session is made anew."""
    while True:
        with suppress(errors.AbortedError):
            with supervisor.managed_session(master) as session:
                while not supervisor.should_stop():
                    train_step_fn(session, *args or (), **kwargs or {})
            return
