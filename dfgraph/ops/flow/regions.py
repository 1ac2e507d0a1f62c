"""A branch or a loop while it is built. It routes outer tensors through `Switch` or `Enter`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from dfgraph.core.graph import Graph
from dfgraph.ops.basic import constant, identity
from dfgraph.ops.flow.frames import Enter, Exit, LoopCond, Merge, NextIteration, enter, switch
from dfgraph.ops.kit import Dims, Op, Operation, Tensor, apply


class Verbatim:
    """In this context a node gets exactly the edges that it is given, even from within a loop."""

    loop: object = None

    def adopt(
        self, spec: Op, inputs: Sequence[Tensor], control_inputs: Sequence[Operation]
    ) -> tuple[Sequence[Tensor], Sequence[Operation]]:
        return inputs, control_inputs


class Region:
    """The operations that run only when `pivot` does."""

    pivot: Operation

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        outer = graph.scope_state.flow_context
        self.outer = outer if isinstance(outer, Region) else None
        self.loop: object = self.outer and self.outer.loop
        self.prefix = graph.scope_state.prefix
        self._captured: dict[Tensor, Tensor] = {}

    def inside(self) -> AbstractContextManager[None]:
        return self.graph.setting(flow_context=self, control_inputs=())

    def outside(self) -> AbstractContextManager[None]:
        return self.graph.setting(flow_context=self.outer, control_inputs=())

    def adopt(
        self, spec: Op, inputs: Sequence[Tensor], control_inputs: Sequence[Operation]
    ) -> tuple[Sequence[Tensor], Sequence[Operation]]:
        inputs = list(map(self.visible, inputs))
        waits = list(map(self.awaitable, control_inputs))
        if self.needs_pivot(inputs, waits):
            waits.append(self.pivot)
        return inputs, waits

    def visible(self, tensor: Tensor) -> Tensor:
        """Return the tensor that stands for `tensor` in here."""
        if self.holds(tensor.op):
            return tensor
        if tensor not in self._captured:
            self._captured[tensor] = self.capture(tensor)
        return self._captured[tensor]

    def holds(self, operation: Operation) -> bool:
        """Whether the outputs of `operation` are in this region, or in a branch within it."""
        region = operation.flow_context
        while region is not self and isinstance(region, Branch):
            region = region.outer
        return region is self

    def capture(self, tensor: Tensor) -> Tensor:
        with self.outside():
            gated = self.gate(tensor if self.outer is None else self.outer.visible(tensor))
        gated.op.flow_context = self
        return gated

    def gate(self, tensor: Tensor) -> Tensor:
        """Add the node through which a tensor of the region around this one comes in."""
        raise NotImplementedError

    def awaitable(self, operation: Operation) -> Operation:
        """Return what to wait for in here, in order to wait for `operation`."""
        raise NotImplementedError

    def needs_pivot(self, inputs: Sequence[Tensor], waits: Sequence[Operation]) -> bool:
        """Whether a node with these edges would run even when the region does not."""
        raise NotImplementedError


class Branch(Region):
    """One side of a `cond`. `taken` exists only when the predicate equals `side`."""

    def __init__(self, predicate: Tensor, side: bool, taken: Tensor) -> None:
        super().__init__(predicate.graph)
        self.predicate, self.side, self.taken = predicate, side, taken
        self.pivot = taken.op
        self.pivot.flow_context = self

    def gate(self, tensor: Tensor) -> Tensor:
        return switch(tensor, self.predicate)[self.side]

    def awaitable(self, operation: Operation) -> Operation:
        if self.outer is None or self.holds(operation):
            return operation
        return self.outer.awaitable(operation)

    def needs_pivot(self, inputs: Sequence[Tensor], waits: Sequence[Operation]) -> bool:
        return not inputs


class LoopVariable(NamedTuple):
    """One tensor that a loop carries: as the body sees it, and when the loop is over."""

    merge: Operation
    current: Tensor
    final: Tensor


class Loop(Region):
    """A `while_loop`. A variable takes `begin` and, once the condition is set, `fork`, `close`."""

    def __init__(self, graph: Graph, parallel_iterations: int = 10) -> None:
        super().__init__(graph)
        self.loop = self
        self.name = graph.unique_name("while_context")
        self.parallel_iterations = parallel_iterations

    def gate(self, tensor: Tensor) -> Tensor:
        return enter(tensor, self.name, True, self.parallel_iterations)

    def awaitable(self, operation: Operation) -> Operation:
        if self.holds(operation):
            return operation
        if self.outer is None and operation.loop:
            raise ValueError(f"Cannot wait for {operation.name!r}: it is in another while loop.")
        # A control edge cannot enter a loop, but a tensor that waits for it can.
        with self.outside(), self.graph.control_dependencies([operation]):
            return self.visible(constant(True, name="done")).op

    def needs_pivot(self, inputs: Sequence[Tensor], waits: Sequence[Operation]) -> bool:
        return all(isinstance(each.spec, Enter) for each in (*waits, *(x.op for x in inputs)))

    def begin(self, initial: Tensor, dims: Dims) -> Tensor:
        """Add a variable of static shape `dims`, and return it as the condition sees it."""
        with self.graph.setting(flow_context=self.outer):
            entered = apply(
                Enter, initial, frame_name=self.name, parallel_iterations=self.parallel_iterations
            )
        entered.dims = dims
        with self.graph.setting(flow_context=Verbatim(), control_inputs=()):
            merged = apply(Merge, [entered, entered])
        entered.op.flow_context = merged.op.flow_context = self
        return merged

    def set_condition(self, predicate: Tensor) -> None:
        with self.inside():
            self.condition = apply(LoopCond, predicate)

    def fork(self, merged: Tensor) -> LoopVariable:
        with self.inside():
            done, again = switch(merged, self.condition)
            variable = LoopVariable(merged.op, identity(again), apply(Exit, done))
        variable.final.op.flow_context = self.outer
        return variable

    def close(self, variable: LoopVariable, following: Tensor) -> None:
        """Give a variable its value for the next iteration."""
        with self.inside():
            variable.merge.rewire([variable.merge.inputs[0], apply(NextIteration, following)])
