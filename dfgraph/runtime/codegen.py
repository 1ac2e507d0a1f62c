"""Turning a scheduled plan graph into one Python function, with real loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NoReturn

import numpy as np

from dfgraph.core import dtypes, signals, tasks
from dfgraph.core.registry import Kernel
from dfgraph.ops.basic import Identity, NoOp
from dfgraph.ops.flow.frames import ControlTrigger, Enter, Exit, Merge, NextIteration, Switch
from dfgraph.ops.state.assignment import Accumulate, Assign, AssignVariableOp
from dfgraph.runtime.guards import ALWAYS, Flags, Guard, condition
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.schedule import Frame, Unit
from dfgraph.runtime.source import Name, Source

_ITERATIONS_PER_CHECK = 16
_PLAIN = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.bool)
# On NumPy scalars, such as a loop's counter, an operator is many times quicker than its ufunc.
_OPERATORS: dict[Kernel, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
    np.logical_and: "&",
    np.logical_or: "|",
}


def _operator(kernel: Kernel, node: PlanNode) -> str | None:
    is_plain = isinstance(kernel, np.ufunc) and node.inputs[0].dtype in _PLAIN
    return _OPERATORS.get(kernel) if is_plain else None


def _as_strings(value: Any) -> Any:
    """NumPy gives bare `bytes` for a lone string, which kernels could not treat as an array."""
    return np.array(value, object) if isinstance(value, bytes) else value


def _not_a_variable() -> NoReturn:
    raise ValueError("The variable to update was fed, or was turned into a constant by freezing.")


def _dead_fetch() -> NoReturn:
    raise ValueError("The fetched tensor has no value: it is in a branch that was not taken.")


def _updates(unit: Unit) -> bool:
    if isinstance(unit, Frame):
        return unit.mutates and any(map(_updates, unit.units))
    return unit.spec.mutates and not getattr(unit.spec, "waits", False)


def first_update(top: Frame) -> Unit | None:
    """Return the unit from which on signals are held, unless none could tear the run's updates."""
    updates = list(filter(_updates, top.units))
    if len(updates) == 1 and isinstance(only := updates[0], PlanNode):
        return None if isinstance(only.spec, Assign | AssignVariableOp | Accumulate) else only
    return updates[0] if updates else None


def generate(
    ir: PlanGraph, top: Frame, kernel_for: Callable[[PlanNode], Kernel], check: Callable[[], None]
) -> Source:
    """Return the source of a function from the plan graph's feeds to a tuple of its fetches.

    Its loops call `check` now and then, which raises if the run must stop. It holds signals from
    its `first_update` on, and leaves their release to its caller.
    """
    return _Generator(ir, kernel_for, check).generate(top)


def _iterations(check: Callable[[], None]) -> Iterator[None]:
    """Go on for ever. Taking an item is cheaper than calling `check` in each iteration."""
    while True:
        check()
        yield from repeat(None, _ITERATIONS_PER_CHECK)


class _Generator:
    def __init__(
        self, ir: PlanGraph, kernel_for: Callable[[PlanNode], Kernel], check: Kernel
    ) -> None:
        self.check = check
        self.iterations = partial(_iterations, check)
        self.ir = ir
        self.kernel_for = kernel_for
        self.source = Source()
        self.flags = Flags(self.source)
        self.awaited = ir.awaited()
        self.names = {value: self.source.parameter() for value in ir.feeds}
        self.numbers: dict[tuple[dtypes.DType, bytes], Any] = {}
        # Only what can be dead has an entry. A node's is the guard of its outgoing control edges.
        self.guards: dict[Value | PlanNode, Guard] = {}
        self.tested: dict[tuple[Name, Guard], tuple[Guard, ...]] = {}
        self.exited: dict[PlanNode, Guard] = {}
        self.holds_from: Unit | None = None

    @cached_property
    def used(self) -> set[Value]:
        return {value for node in self.ir.nodes for value in node.inputs}

    def generate(self, top: Frame) -> Source:
        self.holds_from = first_update(top)
        if self.holds_from and top.tasks:  # Only this thread can, and a task may get another.
            self.emit_hold()
        self.emit_frame(top)
        results = []
        for value in self.ir.fetches:
            if guard := self.guards.get(value):
                fail = self.source.share(_dead_fetch)
                self.source.add("%s()", (), [fail], f"not ({condition(guard)})", value.node)
            results.append(self.read(value, "", value.node))
        self.source.add(f"return ({'%s, ' * len(results)})", reads=results)
        return self.source

    def emit_hold(self) -> None:
        self.source.add("%s()", reads=[self.source.share(signals.hold)])
        self.holds_from = None

    def emit_frame(self, frame: Frame) -> None:
        if not frame.tasks:
            self.emit_units(frame.units)
            return
        bodies = []
        for _, units in frame.tasks:
            self.tested = {}  # The task that tested a predicate may not have run yet.
            with self.source.task() as name:
                self.emit_units(units)
            bodies.append(name)
        run = partial(tasks.run, [task for task, _ in frame.tasks], self.check)
        self.source.add(f"%s({', '.join(bodies)})", reads=[self.source.share(run)])

    def emit_units(self, units: Sequence[Unit]) -> None:
        for unit in units:
            if unit is self.holds_from:
                self.emit_hold()
            if isinstance(unit, Frame):
                self.emit_loop(unit)
                continue
            spec = unit.spec
            if isinstance(spec, Merge):
                if unit.outputs[0] not in self.names:  # Or else it heads this loop.
                    self.emit_merge(unit)
                continue
            guard = self.guard_of(unit) if self.guards else ALWAYS
            if isinstance(spec, Switch):
                self.emit_switch(unit, guard)
                continue
            if guard and not isinstance(spec, ControlTrigger):
                self.guards.update(dict.fromkeys((unit, *unit.outputs), guard))
            if unit.is_constant or isinstance(spec, NoOp | ControlTrigger):
                continue
            if spec.is_identity:
                self.emit_forward(unit, guard)
            else:
                self.emit_call(unit, condition(guard) if guard else "")

    def guard_of(self, node: PlanNode) -> Guard:
        edges: list[Value | PlanNode] = [*node.inputs, *node.control]
        found = {self.guards[edge] for edge in edges if edge in self.guards}
        return found.pop() if len(found) == 1 else self.flags.all_of(found)

    def name_of(self, value: Value) -> Name:
        if (array := value.constant) is None:
            return self.names[value]
        # Thousands of copies of one number would fill the cache. A GPU's constant is no array.
        if isinstance(array, np.ndarray) and array.shape == () and value.dtype in _PLAIN:
            array = self.numbers.setdefault((value.dtype, array.tobytes()), array)
        return self.source.share(array)

    def read(self, value: Value, when: str, node: PlanNode | None) -> Name:
        """Return a name for the array of `value`. A variable is read at this point."""
        name = self.name_of(value)
        if not name.is_ref:
            return name
        array = self.source.local()
        self.source.add("%s = %s.read()", [array], [name], when, node)
        return array

    def scalar(self, value: Value, when: str, node: PlanNode) -> Name:
        """As `read`, but a constant is a NumPy scalar, which operators take without a detour."""
        if value.constant is None:
            return self.read(value, when, node)
        return self.source.share(value.constant[()])

    def pass_on(self, value: Value, result: Value, when: str, node: PlanNode) -> Name:
        return self.name_of(value) if result.dtype.is_ref else self.read(value, when, node)

    def emit_call(self, node: PlanNode, when: str) -> None:
        source, spec = self.source, node.spec
        kernel = self.kernel_for(node)
        if node.outputs and node.outputs[0].dims == () and (symbol := _operator(kernel, node)):
            operands = [self.scalar(value, when, node) for value in node.inputs]
            result = self.names[node.outputs[0]] = source.local()
            source.add(f"%s = %s {symbol} %s", [result], operands, when, node)
            return
        reads = [source.share(kernel)]
        for position, value in enumerate(node.inputs):
            name = self.name_of(value)
            takes_ref = node.spec is node.source.spec and spec.input_dtypes[position].is_ref
            if takes_ref and not name.is_ref:
                source.add("%s()", (), [source.share(_not_a_variable)], when, node)
            reads.append(self.read(value, when, node) if name.is_ref and not takes_ref else name)
        writes = []
        for value in node.outputs:
            name = self.names[value] = source.local(value.dtype.is_ref)
            writes.append(name)
        call = f"%s({'%s,' * len(node.inputs)})"
        if writes:
            call = f"{'%s,' * len(writes) if spec.signature.returns_list else '%s'} = {call}"
        source.add(call, writes, reads, when, node)
        for value in node.outputs:
            if value.dtype is dtypes.string:
                reads = [source.share(_as_strings), self.names[value]]
                self.names[value] = source.local()
                source.add("%s = %s(%s)", [self.names[value]], reads, when, node)

    def emit_forward(self, node: PlanNode, guard: Guard) -> None:
        (value,), (result,), when = node.inputs, node.outputs, condition(guard)
        if isinstance(node.spec, Exit):
            name = self.pass_on(value, result, when, node)
            self.names[result] = Name(self.source.depth - 1, name.is_ref)
            self.source.add("%s = %s", [self.names[result]], [name], when, node)
            self.source.add(f"{condition(self.exited[node])} = True", condition=when)
        elif self.shares_the_variable(node) and self.name_of(value).is_ref:
            self.names[result] = self.name_of(value)
        elif isinstance(node.spec, Enter) and value.dims == () and value.dtype in _PLAIN:
            operand = self.read(value, when, node)
            self.names[result] = self.source.local()
            self.source.add("%s = %s[()]", [self.names[result]], [operand], when, node)
        else:
            self.names[result] = self.pass_on(value, result, when, node)

    def shares_the_variable(self, node: PlanNode) -> bool:
        """Whether to put off reading a variable until its value is used.

        TensorFlow's `v/read` shares the variable's memory, so an op that waits for an update sees
        the update even if it takes that tensor. Programs rely on it.
        """
        if isinstance(node.spec, Enter):
            return node.spec.is_constant
        producer = node.inputs[0].node
        is_variable = producer is not None and not producer.inputs
        unordered = not node.control and node not in self.awaited
        return isinstance(node.spec, Identity) and is_variable and unordered

    def emit_switch(self, node: PlanNode, guard: Guard) -> None:
        data, predicate = node.inputs
        key = (self.name_of(predicate), self.guards.get(predicate, ALWAYS))
        if predicate.dtype.is_integer:
            self.tested[key] = self.flags.choose(*key, node)
        elif key not in self.tested or key[0].is_ref:
            self.tested[key] = self.flags.split(*key, node)
        if guard:
            self.guards[node] = guard
        for result, side in zip(node.outputs, self.tested[key], strict=True):
            self.names[result] = self.name_of(data)
            self.guards[result] = self.flags.all_of([guard, side])

    def emit_merge(self, node: PlanNode) -> None:
        guards = [self.guards.get(value, ALWAYS) for value in node.inputs]
        result, index = node.outputs
        taken = [
            self.pass_on(value, result, condition(guard), node)
            for value, guard in zip(node.inputs, guards, strict=True)
        ]
        positions = [self.source.share(np.int32(position)) for position in range(len(taken))]
        if guard := self.flags.any_of(guards):
            self.guards.update(dict.fromkeys((node, result, index), guard))
        self.names[result] = self.source.local(all(name.is_ref for name in taken))
        self.names[index] = self.source.local()
        writes = [self.names[result], self.names[index]]
        # Last to first, so that the first input that is alive wins.
        for choice in reversed(list(zip(taken, positions, guards, strict=True))):
            self.source.add("%s, %s = %s, %s", writes, choice[:2], condition(choice[2]), node)

    def enter(self, loop: Frame) -> Guard:
        """Return when a loop runs. An invariant that is dead even then stops only its readers."""
        own = {node: self.guards.get(node, ALWAYS) for node in loop.enters}
        guard = self.flags.all_of(own[node] for node in loop.starts())
        for node in loop.enters:
            if self.flags.all_of([guard, own[node]]) == guard:
                self.guards.pop(node, None)
                self.guards.pop(node.outputs[0], None)
        return guard

    def emit_loop(self, loop: Frame) -> None:
        source = self.source
        guard = self.enter(loop)
        nodes = [unit for unit in loop.units if isinstance(unit, PlanNode)]
        carried: list[tuple[PlanNode, Value]] = []
        for node in nodes:
            if isinstance(node.spec, Merge) and (edges := _loop_edges(node)):
                first, later = edges
                start = self.pass_on(first, node.outputs[0], condition(guard), node)
                writes = [source.local(start.is_ref), source.local()]
                self.names.update(zip(node.outputs, writes, strict=True))
                reads = [start, source.share(np.int32(node.inputs.index(first)))]
                source.add("%s, %s = %s, %s", writes, reads, condition(guard), node)
                carried.append((node, later))
        exits = [node for node in nodes if isinstance(node.spec, Exit)]
        self.exited.update({node: self.flags.define("False") for node in exits})
        outer_tests, self.tested = self.tested, {}
        with source.loop(condition(guard), source.share(self.iterations), loop.enters[0]):
            self.emit_frame(loop)
            again = self.flags.all_of(self.guards.get(later, ALWAYS) for _, later in carried)
            self.emit_next_iteration(carried, again)
        self.tested = outer_tests
        for node in exits:
            # A loop that `while_loop` did not build may end without a value for some exit.
            is_sure = self.flags.are_opposite(self.guards.get(node, ALWAYS), again)
            for edge in (node, node.outputs[0]):
                self.guards.pop(edge, None)
                if alive := guard if is_sure else self.exited[node]:
                    self.guards[edge] = alive

    def emit_next_iteration(self, carried: list[tuple[PlanNode, Value]], again: Guard) -> None:
        if not carried:
            self.source.add("break")
            return
        if again:
            self.source.add("break", condition=f"not ({condition(again)})")
        moves = [(self.names[node.outputs[0]], self.name_of(later)) for node, later in carried]
        for node, later in carried:
            if node.outputs[1] in self.used:
                index = self.source.share(np.int32(node.inputs.index(later)))
                moves.append((self.names[node.outputs[1]], index))
        writes, reads = zip(*moves, strict=True)
        targets = ", ".join(["%s"] * len(moves))
        self.source.add(f"{targets} = {targets}", writes, reads)


def _loop_edges(merge: PlanNode) -> tuple[Value, Value] | None:
    """For a Merge that heads a loop, return its value in the first iteration and in later ones."""
    later = [x for x in merge.inputs if x.node and isinstance(x.node.spec, NextIteration)]
    first = [x for x in merge.inputs if x not in later]
    return (first[0], later[0]) if first and later else None
