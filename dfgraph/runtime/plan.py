"""A compiled run: from a pruned plan graph to one function of the feeds.

A node may call a library function, whose body is a plan of its own. So plans, and the contexts in
which their nodes are bound, are defined together.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dfgraph.core import signals, workers
from dfgraph.core.attributes import Function
from dfgraph.core.errors import OpError, PermissionDeniedError
from dfgraph.core.importer import import_function
from dfgraph.core.library import Call, library_of
from dfgraph.core.registry import Kernel, Op
from dfgraph.core.tensor import Operation
from dfgraph.ops.queues.mutexes import MutexLock, releasing_locks
from dfgraph.runtime import buffers
from dfgraph.runtime.backend import Backend, Request, Stage, attached, passes_with
from dfgraph.runtime.codegen import first_update, generate
from dfgraph.runtime.ir import Device, PlanGraph, PlanNode, prune
from dfgraph.runtime.node_errors import cause_to_show, error_at_node
from dfgraph.runtime.passes.fusing import Fused
from dfgraph.runtime.placement import place_body
from dfgraph.runtime.regions import Compiled
from dfgraph.runtime.schedule import schedule
from dfgraph.runtime.source import Line
from dfgraph.runtime.state import SessionState
from dfgraph_proto.paths import as_path, is_allowed

_State = TypeVar("_State")

Observer = Callable[[PlanNode, Kernel], Kernel]
"""Wraps the kernel of each node, to time it or to look at its values."""


class _Code(NamedTuple):
    ir: PlanGraph
    text: str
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
        if isinstance(line.node.spec, Fused | Compiled) and getattr(error, "op", None):
            return None  # It already names one of the nodes that were joined.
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
        stages = (Stage.SIMPLIFIED, Stage.LAYERS_FUSED) if self._rewrites else ()
        backends = attached(ir, Request(state.config), *stages)
        self._code = self._compile(ir, backends)
        self.owned = self._code.owned
        self._needs_threads = bool(backends) or any(
            (node.spec.parallel and node.device is None) or isinstance(node.spec, Call)
            for node in ir.nodes
        )

    def __call__(self, *feeds: Any) -> Sequence[Any]:
        if self._needs_threads and not workers.in_thread_scope():
            with workers.thread_scope(self._state.threads):
                return self(*feeds)
        code = self._code
        try:
            return code.function(*feeds)
        except Exception as error:
            explained = code.explain(error)
            if explained is None:
                raise
            raise explained from cause_to_show(error)

    def __str__(self) -> str:
        """Return the nodes that are left after all rewrites, one to a line."""
        return str(self._code.ir)

    @property
    def source(self) -> str:
        """The generated Python, with a comment that names the node of each line."""
        rows = self._code.text.split("\n")
        for number, line in self._code.line_at.items():
            if line.node is not None:
                rows[number - 1] += f"  # {line.node.type} {line.node.source.name!r}"
        return "\n".join(rows)

    def _compile(self, ir: PlanGraph, backends: Sequence[Backend]) -> _Code:
        with np.errstate(all="ignore"):
            for rewrite in passes_with(backends) if self._rewrites else ():
                rewrite(ir)
        top = schedule(ir)
        private = buffers.private_values(ir)
        if self._rewrites:
            buffers.reuse_dead_inputs(ir, top, private)
        source = generate(ir, top, self._kernel_for, self._state.check_running)
        text, function = source.compile()
        if any(isinstance(node.spec, MutexLock) for node in ir.nodes):
            function = partial(releasing_locks, function)
        if first_update(top):
            function = partial(signals.releasing, function)
        owned = buffers.owned_fetches(ir, private)
        return _Code(ir, text, function, source.globals, source.line_at, owned)

    def _kernel_for(self, node: PlanNode) -> Kernel:
        kernel = node.kernel or self._bind(node)
        return kernel if self._observer is None else self._observer(node, kernel)

    def _bind(self, node: PlanNode) -> Kernel:
        spec, source = node.spec, node.source
        try:
            if type(spec).bind is Op.bind:
                return spec.shared_kernel
            return spec.bind(NodeContext(self._state, source, node.device))
        except (NotImplementedError, OpError, TypeError, ValueError) as error:
            raise error_at_node(error, source) from None


class NodeContext:
    """The `Context` of one node in one session.

    The functions that the node calls run on `device` where they can, under the `observer`.
    """

    def __init__(
        self,
        session: SessionState,
        node: Operation,
        device: Device | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.session, self.node = session, node
        self._device, self._observer = device, observer
        self._functions: dict[Function, Callable[..., Sequence[Any]]] = {}

    def state(self, create: Callable[[], _State], shared_name: object = None) -> _State:
        return self.session.get(shared_name or self.node, create)

    def function(self, function: Function) -> Callable[..., Sequence[Any]]:
        if function not in self._functions:
            # Python calls a bound method faster than it calls an object.
            self._functions[function] = self._plan_of(function).__call__
        return self._functions[function]

    def _plan_of(self, function: Function) -> Plan:
        """All callers share one plan, unless it is observed or its nodes have state of their own.

        In TensorFlow each call site has its own random streams.
        """
        library = library_of(self.node.graph)
        body = import_function(library, function)
        targets = body.targets(self.node)

        def compile_body() -> Plan:
            ir = prune(body.arguments, body.results, targets)
            if self._device is not None:
                place_body(ir, self.session.config, self._device)
            return Plan(ir, self.session, self._observer)

        if self._observer or library.traits(function.name).keeps_state:
            return self.session.apart(body.graph.get_operations(), compile_body)
        return self.session.get((body.graph, self._device, *targets), compile_body)

    def check_running(self) -> None:
        self.session.check_running()

    def check_file(self, path: str | bytes, writing: bool = False) -> None:
        if self.node.stored is not None or not self.session.restricts_only_imported:
            self.session.check_file(path, writing)
        is_imported = self.node.stored is not None and library_of(self.node.graph).has_imports
        if is_imported and not is_allowed(path):
            raise PermissionDeniedError.of(
                f"An imported graph wants to open {str(as_path(path))!r}. "
                "If you trust it, pass that URL or its folder to dfgraph.gfile.allow_urls."
            )
