"""`SessionRunHook`: code that a monitored session calls around each run."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from dfgraph.api.train.coordinator import Coordinator
from dfgraph.api.train.steps import get_global_step, global_step
from dfgraph.runtime.session import Session
from dfgraph_proto import RunMetadata, RunOptions


class SessionRunArgs(NamedTuple):
    """What a caller or a hook asks of a run."""

    fetches: Any
    feed_dict: Any = None
    options: RunOptions | None = None


class SessionRunValues(NamedTuple):
    """The values of a hook's fetches, with the run's options and metadata."""

    results: Any
    options: RunOptions | None
    run_metadata: RunMetadata


class SessionRunContext:
    """The run in progress: what its caller asked for, and the session without hooks."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self.original_args = original_args
        self.session = session
        self.stop_requested = False

    def request_stop(self) -> None:
        """Make the monitored session's `should_stop` true after this run."""
        self.stop_requested = True


class SessionRunHook:
    """The base of hooks. Each method does nothing until a subclass replaces it."""

    def begin(self) -> None:
        """Called once, while operations can still be added to the graph."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called whenever a session has been initialized or restored."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each run. Returns fetches, feeds and options to add to it."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run that succeeds."""

    def end(self, session: Session) -> None:
        """Called before the session closes, unless an error ends it."""


class StepHook(SessionRunHook):
    """The base of the hooks that follow the global step."""

    def begin(self) -> None:
        step = get_global_step()
        if step is None:
            raise RuntimeError(
                f"Global step should be created to use {type(self).__name__}. "
                "Call tf.train.get_or_create_global_step() first."
            )
        self._global_step_tensor = step

    def _step(self, session: Session) -> int:
        return global_step(session, self._global_step_tensor)


class SecondOrStepTimer:
    """Says when something is due: at first, and then every so many seconds or steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("Give the interval either in seconds or in steps, and not both.")
        self._every_secs = every_secs
        self._every_steps = every_steps
        self.reset()

    def reset(self) -> None:
        self._last_step: int | None = None
        self._last_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last_step is None or step == self._last_step:
            return self._last_step is None
        if self._every_secs is not None:
            return time.monotonic() >= self._last_time + self._every_secs
        return step >= self._last_step + (self._every_steps or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """Note that it happened. Returns the seconds and steps since the time before."""
        last_step, last_time = self._last_step, self._last_time
        self._last_step, self._last_time = step, time.monotonic()
        if last_step is None:
            return None, None
        return self._last_time - last_time, step - last_step

    def last_triggered_step(self) -> int | None:
        return self._last_step
