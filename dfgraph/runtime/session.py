"""`Session`: runs parts of a graph, and holds the state of its variables."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from dfgraph.core import default_stacks, errors, forks, nest
from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.tensor import Tensor
from dfgraph.runtime.partial_runs import PartialRun
from dfgraph.runtime.placement import DeviceAttributes
from dfgraph.runtime.plan import Observer
from dfgraph.runtime.requests import Feeds, Fetches
from dfgraph.runtime.state import SessionState
from dfgraph.runtime.targets import Executable, Target, connector_for
from dfgraph.runtime.tracing import measured
from dfgraph_proto import ConfigProto, GraphDef, RunMetadata, RunOptions
from dfgraph_proto.paths import local_path

_PLANS_KEPT = 256
_NO_FEEDS: Mapping[Any, Any] = {}

default_config = ConfigProto()
"""What `tf.config` sets, for the sessions that are given no config."""


class _Prepared(NamedTuple):
    feeds: Feeds
    plan: Executable
    fetches: Fetches

    # Overflow and division by zero give inf and NaN, silently, as in TensorFlow.
    @np.errstate(all="ignore")
    def run(self, feed_dict: Mapping[Any, Any]) -> list[Any]:
        feeds, plan, fetches = self
        return fetches.results(plan(*feeds.convert(feed_dict.values())), plan.owned)


class Session:
    """Runs one graph. Each session has its own variable values, and serves many threads at once.

    With a `target`, which is a `train.Server`'s or a Dask scheduler's address, the variables are
    the cluster's, and outlive the session.
    Rewrites of the plan are switched off by `graph_options.optimizer_options.opt_level = L0`.
    """

    _is_entered = False

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None
    ) -> None:
        if graph is not None and not isinstance(graph, Graph):
            raise TypeError(f"graph must be a tf.Graph, but got {type(graph).__name__}")
        if config is not None and not isinstance(config, ConfigProto):
            raise TypeError(f"config must be a tf.ConfigProto, but got {type(config).__name__}")
        if not isinstance(target, str | bytes):
            raise TypeError(
                f"target must be a string, but got {type(target).__name__}. "
                "Did you mean Session(graph=...) or Session(config=...)?"
            )
        graph = get_default_graph() if graph is None else graph
        own_config = ConfigProto()
        own_config.CopyFrom(config or default_config)
        address = os.fsdecode(target)
        connected = connector_for(address).connect(address, graph, own_config)
        self._attach(target, graph, own_config, connected)

    def _attach(self, address: str, graph: Graph, config: ConfigProto, target: Target) -> None:
        self.sess_str = address
        self._graph = graph
        self._config = config
        self._target = target
        self._state = target.state
        self._timeout_ms = config.operation_timeout_in_ms
        self._prepared: dict[object, _Prepared] = {}
        self._partial_runs: dict[str, PartialRun] = {}
        self._preparing = forks.lock()
        self._defaults: list[ExitStack] = []

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def closed(self) -> bool:
        return self._state.closed

    @property
    def extend(self) -> NoReturn:
        raise AttributeError("dfgraph leaves out Session.extend: graphs grow by themselves.")

    @property
    def graph_def(self) -> GraphDef:
        return self._graph.as_graph_def(add_shapes=self._config.graph_options.infer_shapes)

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """Compute `fetches`, and return their values nested as they were.

        A fetch is a tensor, a variable, an operation (whose value is None), the name of one, or a
        list, tuple or dict of fetches. `feed_dict` gives values to any tensors for this run.
        With a `trace_level` in `options`, `run_metadata` gets each node's time and memory.
        """
        feed_dict = feed_dict or _NO_FEEDS
        is_nested = type(fetches) is not Tensor and nest.is_nested(fetches)
        leaves = nest.flatten(fetches) if is_nested else (fetches,)
        key = (self._graph.edits, len(leaves), *leaves, *feed_dict)
        observer = None
        if options is not None and options.trace_level and run_metadata is not None:
            key, observer = (*key, measured), measured
        try:
            prepared = self._prepared[key]
        except (KeyError, TypeError):  # Not yet planned, or no fetch at all: `_prepare` says so.
            prepared = None
        if prepared is None:  # Outside the handler, so that no traceback starts with a KeyError.
            prepared = self._remember(key, self._prepare(leaves, feed_dict, observer))
        if options is None and not self._timeout_ms:
            results = prepared.run(feed_dict)
        else:
            with self._target.recording(run_metadata) if observer else nullcontext():
                results = self._run_with(options or RunOptions(), prepared, feed_dict)
        return nest.refill(fetches, iter(results)) if is_nested else results[0]

    @collector_paused()
    def _prepare(
        self, leaves: Sequence[Any], feed_dict: Mapping[Any, Any], observer: Observer | None = None
    ) -> _Prepared:
        if self._state.closed:
            raise RuntimeError("Attempted to use a closed Session.")
        if not self._graph.operations:
            raise RuntimeError("The Session graph is empty. Add operations before calling run().")
        feeds, fetches = Feeds(self._graph, feed_dict), Fetches(self._graph, leaves)
        return _Prepared(feeds, self._target.plan(feeds, fetches, observer), fetches)

    def _remember(self, key: object, prepared: _Prepared) -> _Prepared:
        with self._preparing:
            if len(self._prepared) >= _PLANS_KEPT:
                del self._prepared[next(iter(self._prepared))]
            if not self._state.closed:
                self._prepared[key] = prepared
        return prepared

    def _run_with(
        self, options: RunOptions, prepared: _Prepared, feed_dict: Mapping[Any, Any]
    ) -> list[Any]:
        deadline, timeout_ms = self._state.deadline, options.timeout_in_ms or self._timeout_ms
        outer, deadline.at = (
            deadline.at,
            time.monotonic() + timeout_ms / 1000 if timeout_ms else None,
        )
        try:
            return prepared.run(feed_dict)
        finally:
            deadline.at = outer

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] = (), accept_options: bool = False
    ) -> Callable[..., Any]:
        """Return a function that runs `fetches` with its arguments fed to `feed_list`.

        It takes the keywords `options` and `run_metadata` whatever `accept_options` says.
        """
        return lambda *values, **keywords: self.run(
            fetches, dict(zip(feed_list or (), values, strict=True)), **keywords
        )

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> str:
        """Begin a run that `partial_run` makes in steps, and return its handle."""
        if self.closed:
            raise RuntimeError("Attempted to use a closed Session.")
        if self.sess_str:
            raise errors.UnimplementedError.of("A session of a cluster makes no partial runs.")
        handle = uuid.uuid4().hex
        self._partial_runs[handle] = PartialRun(self._graph, self._prepare, fetches, feeds)
        return handle

    def partial_run(
        self, handle: str, fetches: Any, feed_dict: Mapping[Any, Any] | None = None
    ) -> Any:
        """Feed and fetch some more of what was set up. In all the steps, each node runs once."""
        if (run := self._partial_runs.get(handle)) is None:
            raise errors.InvalidArgumentError.of(
                "Must run 'setup' before performing partial runs, and again once all is fetched."
            )
        results = run.advance(fetches, feed_dict or _NO_FEEDS)
        if run.is_over:
            del self._partial_runs[handle]
        return results

    def list_devices(self) -> list[DeviceAttributes]:
        """Return the devices that nodes can be placed on."""
        return self._target.list_devices()

    def restrict_files(
        self, folders: Iterable[str | os.PathLike[str]], only_imported: bool = False
    ) -> None:
        """From now on let the graph's ops write no file, and read only these files and folders.

        With `only_imported`, ops that this program builds, such as a `Saver`'s, stay free.
        """
        paths = [Path(local_path(folder)).resolve() for folder in folders]
        self._target.restrict_files(paths, only_imported)

    def as_default(self) -> AbstractContextManager[Any]:
        """Make this the session that `eval` and `run` use in a block. It stays open afterwards."""
        return default_stacks.sessions.holding(self)

    def close(self) -> None:
        """Free the variables and plans. Runs that are waiting in other threads are cancelled."""
        with self._preparing:
            self._target.close()
            self._prepared.clear()
            self._partial_runs.clear()

    @staticmethod
    def reset(
        target: str, containers: Sequence[str] | None = None, config: ConfigProto | None = None
    ) -> None:
        """End a cluster's sessions, and drop its variables and queues, or those in `containers`.

        Without a target there is nothing to do, for no state outlives its session.
        """
        address = os.fsdecode(target or "")
        connector_for(address).reset(address, list(map(os.fsdecode, containers or [""])))

    def _become_default(self, with_graph: bool) -> None:
        self._defaults.append(stack := ExitStack())
        if with_graph:
            stack.enter_context(self._graph.as_default())
        stack.enter_context(self.as_default())

    def __enter__(self) -> Self:
        if self._is_entered and not self.closed:
            raise RuntimeError("An inner `with` would close the session. Use `as_default()`.")
        self._is_entered = True
        self._become_default(with_graph=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._defaults.pop().close()
        self.close()


def state_of(session: Session) -> SessionState:
    """Return what a session keeps between runs."""
    return session._state


class SessionView(Session):
    """Another session's graph and variables, with plans of its own whose nodes `observer` sees."""

    def __init__(self, session: Session, observer: Observer) -> None:
        self._attach(session.sess_str, session._graph, session._config, session._target)
        self._viewed = session
        self._observer = observer

    @property
    def state(self) -> SessionState:
        return self._state

    def _prepare(
        self, leaves: Sequence[Any], feed_dict: Mapping[Any, Any], observer: Observer | None = None
    ) -> _Prepared:
        if observer is not None:
            raise ValueError("An observed session takes no trace_level. Use a Profiler.")
        return super()._prepare(leaves, feed_dict, self._observer)

    def close(self) -> None:
        self._viewed.close()
        super().close()


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None
    ) -> None:
        super().__init__(target, graph, config)
        self._become_default(with_graph=graph is not None)

    def close(self) -> None:
        super().close()
        while self._defaults:
            self._defaults.pop().close()
