"""A compiled run: from a pruned plan graph to one function of the feeds."""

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
from dfgraph.runtime.ir import PlanGraph, PlanNode
from dfgraph.runtime.node_errors import error_at_node
from dfgraph.runtime.passes import PASSES, Pass
from dfgraph.runtime.schedule import schedule
from dfgraph.runtime.source import Line
from dfgraph.runtime.state import NodeContext, SessionState

Observer = Callable[[PlanNode, Kernel], Kernel]
"""Wraps the kernel of each node, to time it or to look at its values."""


class _Code(NamedTuple):
    function: Callable[..., Sequence[Any]]
    scope: dict[str, Any]
    line_at: dict[int, Line]
    owned: list[bool]

    def explain(self, error: Exception) -> OpError | None:
        """Find the failed node from the line number, so that a run pays nothing to track it."""
        for frame, number in traceback.walk_tb(error.__traceback__):
            line = self.line_at.get(number) if frame.f_globals is self.scope else None
            if line is not None and line.node is not None:
                break
        else:
            return None
        if signals.is_interruption(error):
            return None
        scope = self.scope | frame.f_locals
        is_call = line.template.endswith(",)")
        inputs = [scope.get(name.text) for name in line.reads[1:]] if is_call else None
        return error_at_node(error, line.node.source, inputs)


class Plan:
    """Computes the fetches of a plan graph. It holds no values of a run, so threads can share it.

    With an observer the plan graph is not rewritten, so that every node of the graph is seen.
    """

    def __init__(
        self, ir: PlanGraph, state: SessionState, observer: Observer | None = None
    ) -> None:
        self._state, self._observer = state, observer
        self._rewrites = state.rewrites and observer is None
        self._bound: dict[Operation, Kernel] = {}
        # Placement on a GPU gives nodes their kernels. The passes know only those of the CPU.
        is_open = self._rewrites and not any(node.kernel for node in ir.nodes)
        self._candidate = numba.candidate(ir) if is_open else None
        self._code = self._compile(ir, PASSES if is_open else ())
        self.owned = self._code.owned
        self._needs_threads = self._candidate is not None or any(
            node.spec.parallel or isinstance(node.spec, Call) for node in ir.nodes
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
                self._code = self._compile(candidate.ir.copy(), passes)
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

    def _compile(self, ir: PlanGraph, passes: Sequence[Pass]) -> _Code:
        with np.errstate(all="ignore"):
            for rewrite in passes:
                rewrite(ir)
        top = schedule(ir)
        private = buffers.private_values(ir)
        if self._rewrites:
            buffers.reuse_dead_inputs(ir, top, private)
        source = generate(ir, top, self._kernel_for, self._state.check_running)
        function = source.compile()
        if first_update(top):
            function = partial(signals.releasing, function)
        return _Code(function, source.globals, source.line_at, buffers.owned_fetches(ir, private))

    def _kernel_for(self, node: PlanNode) -> Kernel:
        kernel = node.kernel or self._bind(node.spec, node.source)
        return kernel if self._observer is None else self._observer(node, kernel)

    def _bind(self, spec: Op, node: Operation) -> Kernel:
        try:
            if type(spec).bind is Op.bind:
                return spec.shared_kernel
            if node not in self._bound:  # Compiled again, a plan carries on with the same state.
                self._bound[node] = spec.bind(NodeContext(self._state, node))
            return self._bound[node]
        except (NotImplementedError, OpError, TypeError, ValueError) as error:
            raise error_at_node(error, node) from None
