"""A compiled run: from a pruned draft to one function of the feeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

import numpy as np

from dfgraph.core import workers
from dfgraph.core.errors import OpError
from dfgraph.core.library import Call
from dfgraph.core.registry import Kernel, Op
from dfgraph.runtime import buffers
from dfgraph.runtime.blame import blame
from dfgraph.runtime.codegen import generate
from dfgraph.runtime.draft import Draft, Step
from dfgraph.runtime.passes import PASSES
from dfgraph.runtime.schedule import schedule
from dfgraph.runtime.state import NodeContext, SessionState

Observer = Callable[[Step, Kernel], Kernel]
"""Wraps the kernel of each step, to time it or to look at its values."""


class Plan:
    """Computes the fetches of a draft. It holds no values of a run, so threads can share it.

    With an observer the draft is not rewritten, so that every node of the graph is seen.
    """

    def __init__(self, draft: Draft, state: SessionState, observer: Observer | None = None) -> None:
        rewrites = state.rewrites and observer is None
        # Placement on a GPU gives steps their kernels. The passes know only those of the CPU.
        is_settled = any(step.kernel for step in draft.steps)
        with np.errstate(all="ignore"):
            for rewrite in PASSES if rewrites and not is_settled else ():
                rewrite(draft)
        top = schedule(draft)
        private = buffers.private_values(draft)
        if rewrites:
            buffers.reuse_dead_inputs(draft, top, private)
        self.owned = buffers.owned_fetches(draft, private)

        def kernel_for(step: Step) -> Kernel:
            kernel = step.kernel or _bind(step, state)
            return kernel if observer is None else observer(step, kernel)

        source = generate(draft, top, kernel_for, state.check_running)
        self._function = source.compile()
        self._line_at = source.line_at
        self._threads = state.threads
        self._needs_team = any(
            step.spec.parallel or isinstance(step.spec, Call) for step in draft.steps
        )

    def __call__(self, *feeds: Any) -> Sequence[Any]:
        try:
            if self._needs_team and not workers.has_team():
                with workers.team(self._threads):
                    return self._function(*feeds)  # type: ignore[no-any-return]
            return self._function(*feeds)  # type: ignore[no-any-return]
        except Exception as error:
            explained = self._explain(error, error.__traceback__)
            if explained is None:
                raise
            # The traceback of a failure that the message covers would only be noise.
            expected = isinstance(error, OpError | ValueError)
            raise explained from (error.__cause__ if expected else error)

    def _explain(self, error: Exception, trace: TracebackType | None) -> OpError | None:
        """Find the failed step from the line number, so that a run pays nothing to track it."""
        while trace is not None and trace.tb_frame.f_code is not self._function.__code__:
            trace = trace.tb_next
        line = None if trace is None else self._line_at.get(trace.tb_lineno)
        if trace is None or line is None or line.step is None:
            return None
        scope = trace.tb_frame.f_globals | trace.tb_frame.f_locals
        is_call = line.template.endswith(",)")
        inputs = [scope.get(name.text) for name in line.reads[1:]] if is_call else None
        return blame(error, line.step.source, inputs)


def _bind(step: Step, state: SessionState) -> Kernel:
    spec = step.spec
    try:
        if type(spec).bind is Op.bind:
            return spec.shared_kernel
        return spec.bind(NodeContext(state, step.source))
    except (NotImplementedError, OpError, TypeError, ValueError) as error:
        raise blame(error, step.source) from None
