"""`MonitoredSession`: a session that prepares its model, starts its queues and calls hooks."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, NoReturn, Self, TypeVar

from dfgraph.api import logging
from dfgraph.api.train.coordinator import Coordinator
from dfgraph.api.train.queue_runner import start_queue_runners
from dfgraph.api.train.supervision.creators import (
    ChiefSessionCreator,
    SessionCreator,
    WorkerSessionCreator,
)
from dfgraph.api.train.supervision.hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from dfgraph.api.train.supervision.saving_hooks import (
    CheckpointSaverHook,
    StepCounterHook,
    SummarySaverHook,
)
from dfgraph.api.train.supervision.scaffold import Scaffold
from dfgraph.core import errors
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto, RunMetadata, RunOptions
from dfgraph_proto.files import StrPath

_Result = TypeVar("_Result")
_NOT_GIVEN: Any = object()
_RETRY_SECONDS = 0.5
_LOSSES = (errors.AbortedError, errors.UnavailableError)


class MonitoredSession:
    """Runs hooks around each run, and starts afresh when a task of its cluster is lost.

    In a `with` block, the end of the input (`OutOfRangeError`) ends the block quietly.
    """

    _recovers_from: ClassVar[tuple[type[Exception], ...]] = _LOSSES

    class StepContext(NamedTuple):
        """What `run_step_fn` gives its function."""

        session: Session
        run_with_hooks: Callable[..., Any]

        def request_stop(self) -> NoReturn:
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._creator = session_creator or ChiefSessionCreator()
        self._hooks = list(hooks or ())
        self._grace_secs = stop_grace_period_secs
        self._graph = get_default_graph()
        self._was_finalized = self._graph.finalized
        self._stop_requested = self._closed = False
        for hook in self._hooks:
            hook.begin()
        self._open()

    @property
    def graph(self) -> Graph:
        return self._sess.graph

    def should_stop(self) -> bool:
        """Return whether a hook or a thread has asked to stop, or the session is closed.

        If a thread reported that a task was lost, this makes a new session instead.
        """
        if self._closed:
            return True
        try:
            self._coord.raise_requested_exception()
        except self._recovers_from as error:
            self._recover(error)
        except Exception:
            if not self._recovers_from:
                raise  # Otherwise `close` does.
        return self._stop_requested or self._coord.should_stop()

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """Like `Session.run`, with whatever the hooks add."""
        return self._recovering(
            lambda: self._run_watched(fetches, feed_dict, options, run_metadata)
        )

    def run_step_fn(self, step_fn: Callable[[StepContext], Any]) -> Any:
        """Call a function that may run with or without hooks, again if the session is lost."""
        try:
            inspect.signature(step_fn).bind(None)
        except TypeError:
            raise ValueError("step_fn must take one argument, the step's context.") from None
        return self._recovering(lambda: step_fn(self.StepContext(self._sess, self._run_watched)))

    def close(self) -> None:
        """End the hooks, stop the threads and close the session."""
        if self._closed:
            raise RuntimeError("Session is already closed.")
        self._close(self._hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        is_clean = isinstance(error, errors.OutOfRangeError | StopIteration | None)
        if not self._closed:
            self._close(self._hooks if is_clean else ())
        return is_clean

    def _tf_sess(self) -> Session:
        """Libraries get the plain session under this name, as for `Saver.save`."""
        return self._sess

    def _open(self) -> None:
        while True:
            try:
                self._start_session()
                return
            except self._recovers_from as error:
                logging.warning("Could not create a session; trying again. %s", error)
                time.sleep(_RETRY_SECONDS)

    def _start_session(self) -> None:
        with self._graph.as_default():
            self._sess = self._creator.create_session()
        self._coord = Coordinator(clean_stop_exception_types=())
        self._stop_requested = False
        try:
            start_queue_runners(self._sess, self._coord)
            for hook in self._hooks:
                hook.after_create_session(self._sess, self._coord)
        except BaseException:
            self._stop_session()
            raise

    def _recover(self, error: Exception) -> None:
        logging.warning("The session was lost; creating a new one. %s", error)
        self._stop_session()
        self._open()

    def _recovering(self, action: Callable[[], _Result]) -> _Result:
        while True:
            try:
                return action()
            except self._recovers_from as error:
                self._recover(error)

    def _run_watched(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._run_hooked(*args, **kwargs)
        except Exception:
            try:  # A thread that loses a task closes its queue, and so fails this run.
                self._coord.raise_requested_exception()
            except _LOSSES:
                raise
            except Exception:
                pass  # `close` raises it.
            raise

    def _run_hooked(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        if self._closed or self._stop_requested:
            raise RuntimeError("Run called even after should_stop requested.")
        own = SessionRunArgs(fetches, feed_dict, options)
        result, self._stop_requested = run_with_hooks(self._sess, self._hooks, own, run_metadata)
        return result

    def _close(self, hooks: Iterable[SessionRunHook]) -> None:
        try:
            for hook in hooks:
                hook.end(self._sess)
        finally:
            self._closed, self._graph.finalized = True, self._was_finalized
            self._stop_session()

    def _stop_session(self) -> None:
        self._coord.request_stop()
        try:
            with suppress(*self._recovers_from):
                self._coord.join(None, self._grace_secs, ignore_live_threads=True)
        finally:
            self._sess.close()


def run_with_hooks(
    session: Session,
    hooks: Sequence[SessionRunHook],
    own: SessionRunArgs,
    run_metadata: RunMetadata | None,
) -> tuple[Any, bool]:
    """Make one run with what the hooks add. Return its result, and whether a hook asked to stop."""
    context = SessionRunContext(own, session)
    asked = [hook.before_run(context) or SessionRunArgs(None) for hook in hooks]
    extra = {at: each.fetches for at, each in enumerate(asked) if each.fetches is not None}
    options = _merged_options([own, *asked])
    metadata = RunMetadata() if run_metadata is None else run_metadata
    feeds = _merged_feeds([own, *asked])
    result, results = session.run((own.fetches, extra), feeds, options, metadata)
    for at, hook in enumerate(hooks):
        hook.after_run(context, SessionRunValues(results.get(at), options, metadata))
    return result, context.stop_requested


def _merged_feeds(requests: Sequence[SessionRunArgs]) -> dict[Any, Any]:
    feeds: dict[Any, Any] = {}
    for request in requests:
        if request.feed_dict:
            if twice := feeds.keys() & request.feed_dict.keys():
                raise RuntimeError(f"A hook feeds what is fed already: {twice}")
            feeds.update(request.feed_dict)
    return feeds


def _merged_options(requests: Sequence[SessionRunArgs]) -> RunOptions | None:
    given = [request.options for request in requests if request.options is not None]
    if not given:
        return None
    merged = RunOptions()
    for options in given:
        merged.MergeFrom(options)
    merged.trace_level = max(options.trace_level for options in given)
    merged.timeout_in_ms = max(options.timeout_in_ms for options in given)
    return merged


class SingularMonitoredSession(MonitoredSession):
    """A monitored session for one process, which does not recover from errors."""

    _recovers_from = ()

    def __init__(
        self,
        hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        checkpoint_dir: StrPath | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: StrPath | None = None,
    ) -> None:
        creator = ChiefSessionCreator(
            scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path
        )
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session | None:
        """Return the session itself, whose runs call no hooks, until it is closed."""
        return None if self._closed else self._sess


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: StrPath | None = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[SessionRunHook] | None = None,
    chief_only_hooks: Iterable[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = _NOT_GIVEN,
    save_summaries_steps: int | None = _NOT_GIVEN,
    save_summaries_secs: float | None = _NOT_GIVEN,
    config: ConfigProto | None = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = _NOT_GIVEN,
    summary_dir: StrPath | None = None,
) -> MonitoredSession:
    """Return a monitored session in which the chief resumes from, and saves to, `checkpoint_dir`.

    By default it saves every 600 seconds and logs summaries every 100 steps; None turns either off.
    """
    scaffold = scaffold or Scaffold()
    if not is_chief:
        worker = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(worker, hooks, stop_grace_period_secs)
    all_hooks = list(chief_only_hooks or ())
    if summary_dir := summary_dir or checkpoint_dir:
        if log_step_count_steps:
            all_hooks.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        secs, steps = _interval(save_summaries_secs, save_summaries_steps, default=(None, 100))
        if secs or steps:
            all_hooks.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
    secs, steps = _interval(save_checkpoint_secs, save_checkpoint_steps, default=(600, None))
    if checkpoint_dir and (secs or steps):
        all_hooks.append(CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold))
    chief = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(chief, [*all_hooks, *(hooks or ())], stop_grace_period_secs)


def _interval(secs: Any, steps: Any, default: tuple[Any, Any]) -> tuple[Any, ...]:
    if secs is _NOT_GIVEN and steps is _NOT_GIVEN:
        return default
    return tuple(None if each is _NOT_GIVEN else each or None for each in (secs, steps))
