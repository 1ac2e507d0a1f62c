"""Noticing that a model's variables have changed, and undoing that between the inputs of a job.

An update never keeps a variable's array, even if it keeps the memory, so identity tells.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph.runtime.session import Session, state_of
from dfgraph_proto.tensors import Array


def _values(session: Session) -> dict[VariableStorage, Array]:
    variables = (each for each in state_of(session).all() if isinstance(each, VariableStorage))
    return {each: each.value for each in variables if each.value is not None}


def watch(session: Session) -> Callable[[], list[str]]:
    """Return a function that names the variables changed since now. It keeps no value alive."""
    before = {each: weakref.ref(value) for each, value in _values(session).items()}
    return lambda: [
        each.name
        for each, value in _values(session).items()
        if each not in before or before[each]() is not value
    ]


class Snapshot:
    """The values that a session's variables have now."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._values = _values(session)
        self._lock = threading.Lock()
        self._has_changed = self._has_run = False

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Undo the updates of a block. Threads take turns, unless the model has shown none."""
        with nullcontext() if self._has_run and not self._has_changed else self._lock:
            try:
                yield
            finally:
                for each, value in _values(self._session).items():
                    if value is not self._values.get(each):
                        each.value, self._has_changed = self._values.get(each), True
            self._has_run = True
