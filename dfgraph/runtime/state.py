"""What a session keeps between runs, and lends to kernels."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from dfgraph.core import errors, forks, signals, tasks
from dfgraph.core.tensor import Operation
from dfgraph_proto import ConfigProto, OptimizerOptions
from dfgraph_proto.paths import as_path

_State = TypeVar("_State")


class _Deadline(threading.local):
    at: float | None = None


class Store:
    """Objects that are made when first asked for, once among all threads."""

    def __init__(self) -> None:
        self._objects: dict[Any, Any] = {}
        self._lock = forks.lock()

    def get(self, key: object, create: Callable[[], _State]) -> _State:
        with self._lock:
            if key not in self._objects:
                self._objects[key] = create()
            found: _State = self._objects[key]
            return found

    def all(self) -> list[Any]:
        with self._lock:
            return list(self._objects.values())


def allows_rewrites(config: ConfigProto) -> bool:
    return bool(config.graph_options.optimizer_options.opt_level != OptimizerOptions.L0)


class SessionState(Store):
    """The variables, queues and random streams of one session."""

    def __init__(self, config: ConfigProto) -> None:
        super().__init__()
        self.config = config
        self.rewrites = allows_rewrites(config)
        self.threads = max(config.intra_op_parallelism_threads, 0)
        """How many threads one kernel may use; 0 leaves it to the environment."""
        self.closed = False
        self.deadline = _Deadline()
        self.readable_folders: list[Path] | None = None
        """If set, kernels write no file, and read only these files and within these folders."""
        self.restricts_only_imported = False

    def apart(self, nodes: Iterable[Operation], bind: Callable[[], _State]) -> _State:
        """Call `bind`, and leave the state that it makes for `nodes` to its kernels alone."""
        with self._lock:
            bound = bind()
            for node in nodes:
                self._objects.pop(node, None)
            return bound

    def close(self) -> None:
        self.closed = True
        self._objects = {}

    def check_running(self) -> None:
        signals.deliver_overdue()
        tasks.check_others()
        if self.closed:
            raise errors.CancelledError.of("The session was closed.")
        if self.deadline.at is not None and time.monotonic() > self.deadline.at:
            raise errors.DeadlineExceededError.of("The run timed out.")

    def check_file(self, path: str | bytes, writing: bool) -> None:
        if self.readable_folders is None:
            return
        target = as_path(path).resolve()
        if writing or not any(map(target.is_relative_to, self.readable_folders)):
            action, why = ("write", "") if writing else ("read", ", which is not one of its own")
            raise errors.PermissionDeniedError.of(
                f"The model wants to {action} the file {str(target)!r}{why}. "
                "If you trust it, pass allow_files=True to dfgraph.load, or --allow-files to dfg."
            )
