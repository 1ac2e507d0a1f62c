"""Sessions that show each node of a run to an observer, within functions too."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from dfgraph.core.arrays import as_array
from dfgraph.core.attributes import Function
from dfgraph.core.importer import import_function
from dfgraph.core.library import Call, library_of
from dfgraph.core.registry import Kernel
from dfgraph.core.tensor import Operation
from dfgraph.runtime.ir import PlanNode, prune
from dfgraph.runtime.plan import Observer, Plan
from dfgraph.runtime.session import Session
from dfgraph.runtime.state import NodeContext, SessionState
from dfgraph_proto.tensors import Array


class ObservedSession(Session):
    """Stands in for a session, and shares its variables. Its plans are not rewritten.

    A node of a function is seen under the name of its caller, as in `call/dense/MatMul`.
    """

    def __init__(self, session: Session) -> None:
        vars(self).update(vars(session))
        self._prepared = {}
        self._observed = session

    def observe(self, node: PlanNode, kernel: Kernel) -> Kernel:
        """Return what runs in place of a node's kernel. Subclasses wrap it, then call this."""
        inner = self._observed
        return inner.observe(node, kernel) if isinstance(inner, ObservedSession) else kernel

    def _prepare(
        self, leaves: Sequence[Any], feed_dict: Mapping[Any, Any], observer: Observer | None = None
    ) -> Any:
        if observer is not None:
            raise ValueError("An observed session takes no trace_level. Use a Profiler.")
        return super()._prepare(leaves, feed_dict, partial(self._enter, ""))

    def _enter(self, prefix: str, node: PlanNode, kernel: Kernel) -> Kernel:
        name = prefix + node.source.name
        if isinstance(node.spec, Call):
            within = partial(self._enter, f"{name}/")
            kernel = node.spec.bind(_ObservingContext(self._state, node.source, within))
        if prefix:
            node = copy.copy(node)
            node.source = copy.copy(node.source)
            node.source.name = name
        return self.observe(node, kernel)


class _ObservingContext(NodeContext):
    def __init__(self, session: SessionState, node: Operation, observer: Observer) -> None:
        super().__init__(session, node)
        self._observer = observer

    def function(self, function: Function) -> Callable[..., Sequence[Any]]:
        body = import_function(library_of(self.node.graph), function)
        ir = prune(body.arguments, body.results, body.targets(self.node))
        compile_body = partial(Plan, ir, self.session, self._observer)
        return self.session.apart(body.graph.get_operations(), compile_body)


def output_arrays(node: PlanNode, result: Any) -> dict[int, Array]:
    """Return what a node's kernel gave by output index, apart from variables and other handles."""
    values = result if node.outputs and node.spec.signature.returns_list else [result]
    return {
        index: as_array(value)
        for index, (output, value) in enumerate(zip(node.outputs, values, strict=False))
        if not (output.dtype.is_handle or output.dtype.is_ref)
    }
