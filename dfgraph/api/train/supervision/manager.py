"""`SessionManager`: getting a session whose variables have values."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from dfgraph.api import logging
from dfgraph.core import errors
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.formats.checkpoint_state import get_checkpoint_state
from dfgraph.formats.saver import Saver
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto, RunOptions
from dfgraph_proto.files import StrPath

_FIRST_PAUSE_SECONDS = 0.05


class SessionManager:
    """Initializes or restores a model for the chief, and waits for that in the other workers.

    A ready op gives the names of the variables that have no value yet.
    """

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: RunOptions | None = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("A ready_for_local_init_op needs a local_init_op.")
        self._local_init_op = local_init_op
        self._ready_op = ready_op
        self._ready_for_local_init_op = ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._recovery_wait_secs = recovery_wait_secs
        self._local_init_run_options = local_init_run_options

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Saver | None = None,
        checkpoint_dir: StrPath | None = None,
        checkpoint_filename_with_path: StrPath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], object] | None = None,
    ) -> Session:
        """Return a session restored from a checkpoint, or else by `init_op` and `init_fn`."""
        session = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        if not self._restore(
            session, saver, checkpoint_dir, checkpoint_filename_with_path, patience
        ):
            if init_op is None and init_fn is None and self._local_init_op is None:
                raise RuntimeError("There is no checkpoint, init_op, init_fn or local_init_op.")
            if init_op is not None:
                session.run(init_op, init_feed_dict)
            if init_fn:
                init_fn(session)
        if lack := self._finish(session):
            raise RuntimeError(f"Init operations did not make model ready. {lack}")
        return session

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: StrPath | None = None,
        checkpoint_filename_with_path: StrPath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
    ) -> tuple[Session, bool]:
        """Return a session, and whether a checkpoint made it ready."""
        session = Session(master, self._graph, config)
        patience = max_wait_secs if wait_for_checkpoint else 0
        restored = self._restore(
            session, saver, checkpoint_dir, checkpoint_filename_with_path, patience
        )
        return session, not self._finish(session) and restored

    def wait_for_session(
        self, master: str, config: ConfigProto | None = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """Return a session once another task has initialized the model."""
        lack = None
        for _ in self._attempts(math.inf if max_wait_secs is None else max_wait_secs):
            session = Session(master, self._graph, config)
            if not (lack := self._finish(session)):
                return session
            session.close()
            logging.info("Waiting for the chief. %s", lack)
        raise errors.DeadlineExceededError.of(
            f"Session was not ready after waiting {max_wait_secs} secs. {lack}"
        )

    def _attempts(self, patience: float) -> Iterator[None]:
        """Yield now, and then after pauses that grow to `recovery_wait_secs`."""
        deadline, pause = time.monotonic() + patience, _FIRST_PAUSE_SECONDS
        yield
        while (left := deadline - time.monotonic()) > 0:
            pause = min(pause * 1.5, self._recovery_wait_secs)
            time.sleep(min(pause, left))
            yield

    def _restore(
        self,
        session: Session,
        saver: Saver | None,
        folder: StrPath | None,
        prefix: StrPath | None,
        patience: float,
    ) -> bool:
        if folder and prefix:
            raise ValueError("Give checkpoint_dir or checkpoint_filename_with_path, not both.")
        if saver and prefix:
            saver.restore(session, prefix)
            return True
        if saver and folder:
            for _ in self._attempts(patience):
                if state := get_checkpoint_state(folder):
                    saver.restore(session, state.model_checkpoint_path)
                    saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
                    return True
        return False

    def _finish(self, session: Session) -> str | None:
        """Initialize what is local, if that can be done yet. Return what the model still lacks."""
        if self._local_init_op is not None:
            if lack := _lack(session, self._ready_for_local_init_op):
                return lack
            session.run(self._local_init_op, options=self._local_init_run_options)
        return _lack(session, self._ready_op)


def _lack(session: Session, ready_op: Any) -> str | None:
    try:
        names = None if ready_op is None else session.run(ready_op)
    except errors.FailedPreconditionError as error:  # From `assert_variables_initialized`.
        return error.message
    if names is None or not names.size:
        return None
    return f"Variables not initialized: {b', '.join(names).decode()}"
