"""Sessions that show each node of a run to an observer, within functions too."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any

from dfgraph.core.arrays import as_array
from dfgraph.core.library import Call
from dfgraph.core.registry import Kernel
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.plan import NodeContext
from dfgraph.runtime.session import Session, SessionView
from dfgraph_proto.tensors import Array


class ObservedSession(SessionView):
    """Stands in for a session, and shares its variables. Its plans are not rewritten.

    A node of a function is seen under the name of its caller, as in `call/dense/MatMul`.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session, partial(self._enter, ""))
        self._observed = session

    def observe(self, node: PlanNode, kernel: Kernel) -> Kernel:
        """Return what runs in place of a node's kernel. Subclasses wrap it, then call this."""
        inner = self._observed
        return inner.observe(node, kernel) if isinstance(inner, ObservedSession) else kernel

    def _enter(self, prefix: str, node: PlanNode, kernel: Kernel) -> Kernel:
        name = prefix + node.source.name
        if isinstance(node.spec, Call):
            within = partial(self._enter, f"{name}/")
            kernel = node.spec.bind(NodeContext(self.state, node.source, node.device, within))
        if prefix:
            node = copy.copy(node)
            node.source = copy.copy(node.source)
            node.source.name = name
        return self.observe(node, kernel)


def output_arrays(node: PlanNode, result: Any) -> dict[int, Array]:
    """Return what a node's kernel gave by output index, apart from variables and other handles."""
    values = result if node.outputs and node.spec.signature.returns_list else [result]
    return {
        index: as_array(value)
        for index, (output, value) in enumerate(zip(node.outputs, values, strict=False))
        if not (output.dtype.is_handle or output.dtype.is_ref)
    }
