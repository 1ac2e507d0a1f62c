"""A compiled run: from a pruned draft to one function of the feeds."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfgraph.backends import numba
from dfgraph.core import forks, signals, workers
from dfgraph.core.errors import OpError
from dfgraph.core.library import Call
from dfgraph.core.registry import Kernel, Op
from dfgraph.core.tensor import Operation
from dfgraph.runtime import buffers
from dfgraph.runtime.codegen import first_update, generate
from dfgraph.runtime.ir import Draft, Step
from dfgraph.runtime.node_errors import error_at_node
from dfgraph.runtime.passes import PASSES, Pass
from dfgraph.runtime.schedule import schedule
from dfgraph.runtime.source import Line
from dfgraph.runtime.state import NodeContext, SessionState

Observer = Callable[[Step, Kernel], Kernel]
"""Wraps the kernel of each step, to time it or to look at its values."""


class _Code(NamedTuple):
    function: Callable[..., Sequence[Any]]
    scope: dict[str, Any]
    line_at: dict[int, Line]
    owned: list[bool]

    def explain(self, error: Exception) -> OpError | None:
        """Find the failed step from the line number, so that a run pays nothing to track it."""
        for frame, number in traceback.walk_tb(error.__traceback__):
            line = self.line_at.get(number) if frame.f_globals is self.scope else None
            if line is not None and line.step is not None:
                break
        else:
            return None
        if signals.is_interruption(error):
            return None
        scope = self.scope | frame.f_locals
        is_call = line.template.endswith(",)")
        inputs = [scope.get(name.text) for name in line.reads[1:]] if is_call else None
        return error_at_node(error, line.step.source, inputs)


class Plan:
    """Computes the fetches of a draft. It holds no values of a run, so threads can share it.

    With an observer the draft is not rewritten, so that every node of the graph is seen.
    """

    def __init__(self, draft: Draft, state: SessionState, observer: Observer | None = None) -> None:
        self._state, self._observer = state, observer
        self._rewrites = state.rewrites and observer is None
        self._bound: dict[Operation, Kernel] = {}
        # Placement on a GPU gives steps their kernels. The passes know only those of the CPU.
        is_open = self._rewrites and not any(step.kernel for step in draft.steps)
        self._candidate = numba.candidate(draft) if is_open else None
        self._code = self._compile(draft, PASSES if is_open else ())
        self.owned = self._code.owned
        self._needs_threads = self._candidate is not None or any(
            step.spec.parallel or isinstance(step.spec, Call) for step in draft.steps
        )

    def __call__(self, *feeds: Any) -> Sequence[Any]:
        if self._needs_threads and not workers.in_thread_scope():
            with workers.thread_scope(self._state.threads):
                return self(*feeds)
        if (candidate := self._candidate) and candidate.is_due():
            self._candidate = None
            with forks.postponed:
                passes = numba.passes()
            if passes:  # Two threads may get here, so each edits a copy.
                self._code = self._compile(candidate.draft.copy(), passes)
        code = self._code
        try:
            return candidate.run(code.function, feeds) if candidate else code.function(*feeds)
        except Exception as error:
            explained = code.explain(error)
            if explained is None:
                raise
            # The traceback of a failure that the message covers would only be noise.
            expected = isinstance(error, OpError | ValueError)
            raise explained from (error.__cause__ if expected else error)

    def _compile(self, draft: Draft, passes: Sequence[Pass]) -> _Code:
        with np.errstate(all="ignore"):
            for rewrite in passes:
                rewrite(draft)
        top = schedule(draft)
        private = buffers.private_values(draft)
        if self._rewrites:
            buffers.reuse_dead_inputs(draft, top, private)
        source = generate(draft, top, self._kernel_for, self._state.check_running)
        function = source.compile()
        if first_update(top):
            function = partial(signals.releasing, function)
        return _Code(
            function, source.globals, source.line_at, buffers.owned_fetches(draft, private)
        )

    def _kernel_for(self, step: Step) -> Kernel:
        kernel = step.kernel or self._bind(step.spec, step.source)
        return kernel if self._observer is None else self._observer(step, kernel)

    def _bind(self, spec: Op, node: Operation) -> Kernel:
        try:
            if type(spec).bind is Op.bind:
                return spec.shared_kernel
            if node not in self._bound:  # Compiled again, a plan carries on with the same state.
                self._bound[node] = spec.bind(NodeContext(self._state, node))
            return self._bound[node]
        except (NotImplementedError, OpError, TypeError, ValueError) as error:
            raise error_at_node(error, node) from None
