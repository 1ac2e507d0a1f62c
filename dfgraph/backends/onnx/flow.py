"""Translating whole graphs, with the branches and loops of version 1 control flow.

TensorFlow 1 has no blocks: a value is in a branch because it comes from one side of a `Switch`.
So each branch, condition and body is found by walking back from the values that it must give.
"""

from __future__ import annotations

import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dfgraph.backends.onnx import assertions
from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.control import choose, while_loop
from dfgraph.backends.onnx.dilations import fuse_dilations
from dfgraph.backends.onnx.graph import Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.old_arrays import give_flows
from dfgraph.backends.onnx.table import ROWS, stored_dims, translate
from dfgraph.core import dims, dtypes
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import in_order, reachable
from dfgraph.ops.flow.frames import Enter, Exit, LoopCond, Merge, NextIteration, Switch
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value, prune
from dfgraph.runtime.schedule import Frame, Unit, schedule

Sides = frozenset[tuple[Value, int]]
"""The branches that something is in: for each, the predicate and the value that it has."""
Wires = ChainMap[Value, Wire]

_REFUSED = "refused"  # Held by what stands in for the output of a node that was refused.


class Obstacle(NamedTuple):
    """A node that ONNX cannot express. `site` is the node itself, or the call that it is in."""

    site: Operation
    type: str
    reason: str


class Obstacles(Refusal):
    """All that stands in the way of a graph's translation."""

    def __init__(self, found: Iterable[Obstacle]) -> None:
        self.found = list(found)
        listed = (f"{x.type} ({x.reason})" if x.reason else x.type for x in self.found)
        super().__init__(", ".join(sorted(set(listed))))


def translate_tensors(
    out: OnnxBuilder, given: Mapping[Tensor, Wire], wanted: Sequence[Tensor]
) -> list[Wire]:
    """Add what computes some tensors from others, and return their wires. Raises `Obstacles`."""
    ir = prune(list(given), wanted, [], keeps_unknown=True)
    fuse_dilations(ir)
    give_flows(ir)
    translator = _Translator(out, ir)
    wires = ChainMap(dict(zip(ir.feeds, given.values(), strict=True)))
    # Tables are filled by nodes that their users only wait for.
    loaders = [x for x in ir.nodes if x.type in ROWS and x.spec.mutates and not x.outputs]
    translator.compute(wires, loaders, frozenset())
    results = translator.wires_of(wires, ir.fetches, frozenset())
    if translator.obstacles:
        raise Obstacles(translator.obstacles)
    return translator.checked(wires, translator.top, results)


def _origin(value: Value) -> Value:
    """Return the value that identities and switches pass on."""
    while (node := value.node) and (node.spec.is_identity or isinstance(node.spec, Switch)):
        if isinstance(node.spec, Enter | Exit | NextIteration | LoopCond):
            break
        value = node.inputs[0]
    return value


def _is_loop_switch(node: PlanNode) -> bool:
    test = _origin(node.inputs[1]).node
    return test is not None and isinstance(test.spec, LoopCond)


def _is_loop_merge(node: PlanNode) -> bool:
    makers = (each.node.spec for each in node.inputs if each.node)
    return isinstance(node.spec, Merge) and any(isinstance(x, NextIteration) for x in makers)


class _Translator:
    def __init__(self, out: OnnxBuilder, ir: PlanGraph) -> None:
        self.out = out
        self.obstacles: list[Obstacle] = []
        self.loop_left_by: dict[PlanNode, Frame] = {}
        self.sides: dict[Unit | Value, Sides] = {}
        self.choices: dict[PlanNode, tuple[Value, dict[int, int]]] = {}
        """For a `Merge` of branches: the predicate, and the input for each of its values."""
        self.top = schedule(ir)
        for node, frame in self.top.walk():
            self._place(node, frame)

    def _place(self, node: PlanNode, frame: Frame) -> None:
        """Note which branches a node is in. A loop's nodes are in none of those around it."""
        edges: list[PlanNode | Value] = [*node.inputs, *node.control]
        sides = frozenset[tuple[Value, int]]().union(*[self.sides.get(x, ()) for x in edges])
        if isinstance(node.spec, Enter):
            loop = frame.loops[node.spec.frame_name]
            self.sides[loop], sides = sides | self.sides.get(loop, sides), frozenset()
        elif isinstance(node.spec, Exit):
            self.loop_left_by[node], sides = frame, self.sides[frame]
        elif isinstance(node.spec, Merge) and not _is_loop_merge(node):
            sides = self._join(node)
        self.sides[node] = sides
        self.sides.update(dict.fromkeys(node.outputs, sides))
        if isinstance(node.spec, Switch) and not _is_loop_switch(node):
            for side, value in enumerate(node.outputs):
                self.sides[value] = sides | {(_origin(node.inputs[1]), side)}

    def _join(self, merge: PlanNode) -> Sides:
        """Find the predicate that picks a merge's input, and return the branches that are left."""
        given = {i: self.sides.get(each, frozenset()) for i, each in enumerate(merge.inputs)}
        # An input that is on both sides of one predicate never has a value.
        live = {i: dict(each) for i, each in given.items() if len(dict(each)) == len(each)}
        sides = {pair for i in live or given for pair in given[i]}
        for predicate in next(iter(live.values()), ()):
            inputs = {x[predicate]: i for i, x in live.items() if predicate in x}
            if len(inputs) == len(live) > 1:
                self.choices[merge] = predicate, inputs
                return frozenset(each for each in sides if each[0] is not predicate)
        return frozenset(sides)

    def unit_of(self, value: Value) -> Unit:
        assert value.node is not None
        return self.loop_left_by.get(value.node, value.node)

    def needs(self, unit: Unit) -> list[Value]:
        if isinstance(unit, Frame):
            return [each.inputs[0] for each in unit.enters]
        if unit in self.choices:
            return [*unit.inputs, self.choices[unit][0]]
        return unit.inputs

    def wires_of(self, wires: Wires, values: Sequence[Value], sides: Sides) -> list[Wire]:
        self.compute(wires, [self.unit_of(x) for x in values if x not in wires], sides)
        return [self.wire(wires, each) for each in values]

    def wire(self, wires: Wires, value: Value) -> Wire:
        if value not in wires and (node := value.node):
            reason = f"its output {node.outputs.index(value)} is used"
            is_partial = self.sides[value] and not any(x in wires for x in node.outputs)
            self.refuse(
                node, Refusal("it has a value in only one branch" if is_partial else reason)
            )
            wires[value] = _stand_in(value)
        return wires[value]

    def compute(self, wires: Wires, roots: Sequence[Unit], sides: Sides) -> None:
        """Translate `roots` and what they need, within the branches that `sides` names."""
        before: dict[Unit, list[Unit]] = {}

        def predecessors(unit: Unit) -> list[Unit]:
            before[unit] = [self.unit_of(each) for each in self.needs(unit) if each not in wires]
            return before[unit]

        def waits(unit: Unit) -> tuple[bool, int]:
            # All the merges of one conditional are ready together if they go last.
            first = unit.enters[0] if isinstance(unit, Frame) else unit
            return unit in merges, first.source.serial

        units = reachable(roots, predecessors)
        merges = {
            x: self.choices[x][0] for x in self.choices if x in units and self.sides[x] <= sides
        }
        seen: set[Unit] = set()
        for unit in in_order(sorted(units, key=waits), before.__getitem__):
            if isinstance(unit, Frame):
                if self.sides[unit] <= sides:
                    self.loop(wires, unit)
            elif unit in merges:
                ready = [x for x in merges if merges[x] is merges[unit] and seen >= {*before[x]}]
                if group := [each for each in ready if each.outputs[0] not in wires]:
                    self.conditional(wires, group, sides)
            elif self.sides[unit] <= sides:
                self.node(wires, unit, sides)
            seen.add(unit)

    def node(self, wires: Wires, node: PlanNode, sides: Sides) -> None:
        if isinstance(node.spec, Merge):  # Only one of its inputs can have a value here.
            live = (x for x in node.inputs if self.sides.get(x, sides) <= sides)
            wires[node.outputs[0]] = self.wire(wires, next(live, node.inputs[0]))
            return
        inputs = [self.wire(wires, each) for each in node.inputs]
        if isinstance(node.spec, Switch | NextIteration | LoopCond):
            wires.update(dict.fromkeys(node.outputs, inputs[0]))
            return
        try:
            wires.update(self.known(node) or translate(self.out, node, inputs))
        except Refusal as refusal:
            unfit = [x for x in inputs if x.dims is None or x.dtype.is_handle]
            is_consequence = node.type in ROWS and any(x.held is _REFUSED for x in unfit)
            if not is_consequence or isinstance(refusal, Obstacles):
                self.refuse(node, refusal)
            wires.update({each: _stand_in(each) for each in node.outputs})

    def known(self, node: PlanNode) -> dict[Value, Wire]:
        """Return a node's one output as a constant, if static shapes decide it."""
        is_size = node.inputs and len(node.outputs) == 1 and node.outputs[0].dtype.is_integer
        value = constant_value(node.source.outputs[0]) if is_size and self.out.is_frozen else None
        if value is None:
            return {}
        return {node.outputs[0]: self.out.constant(value, name=node.source.name)}

    def refuse(self, node: PlanNode, refusal: Refusal) -> None:
        own = [Obstacle(node.source, node.type, str(refusal))]
        inner = refusal.found if isinstance(refusal, Obstacles) else own
        self.obstacles += [each._replace(site=node.source) for each in inner]

    def checked(self, wires: Wires, frame: Frame, results: Sequence[Wire]) -> list[Wire]:
        """Return results that come only if a frame's checks of the inputs' values pass."""
        receipts, known = [], len(self.obstacles)
        for node in frame.units:
            if isinstance(node, PlanNode) and (value := assertions.checked_value(node)):
                if not assertions.depend_on_feeds([value, *dict(self.sides[node])]):
                    continue
                receipt = self.receipt(trial := wires.new_child(), node, value, frozenset())
                if found := self.obstacles[known:]:
                    warnings.warn(
                        f"The check {node.source.name!r} is left out, "
                        f"since ONNX cannot express {Obstacles(found)}.",
                        stacklevel=1,
                    )
                    del self.obstacles[known:]
                elif receipt.constant is None:
                    wires.update(trial.maps[0])
                    receipts.append(receipt)
        return [assertions.after(self.out, receipts, each) for each in results]

    def receipt(self, wires: Wires, node: PlanNode, value: Value, sides: Sides) -> Wire:
        """Enter the branches that a check is in, outermost first, and make it there."""
        out = self.out
        if not (rest := self.sides[node] - sides):
            return assertions.receipt(out, node, *self.wires_of(wires, [value], sides))
        predicate, side = min(rest, key=lambda pair: len(self.sides.get(pair[0], ())))
        (selector,) = self.wires_of(wires, [predicate], sides)
        within = sides | {(predicate, side)}
        branches = {
            side: lambda: [self.receipt(wires.new_child(), node, value, within)],
            int(not side): lambda: [out.constant(0, dtypes.int64)],
        }
        return choose(out, selector, branches)[0]

    def conditional(self, wires: Wires, merges: Sequence[PlanNode], sides: Sides) -> None:
        """Add the `If` nodes for some merges that have one predicate."""
        out, (predicate, inputs) = self.out, self.choices[merges[0]]
        selector = self.wire(wires, predicate)

        def taken(side: int) -> list[Wire]:
            positions = [self.choices[each][1][side] for each in merges]
            values = [each.inputs[i] for each, i in zip(merges, positions, strict=True)]
            results = self.wires_of(wires.new_child(), values, sides | {(predicate, side)})
            return [*results, *(out.constant(i, dtypes.int32) for i in positions)]

        out.scope = merges[0].source.name
        results = choose(out, selector, {side: partial(taken, side) for side in sorted(inputs)})
        for position, merge in enumerate(merges):
            wires.update(zip(merge.outputs, results[position :: len(merges)], strict=True))
            _settle(wires[merge.outputs[0]], merge.outputs[0])

    def loop(self, wires: Wires, frame: Frame) -> None:
        nodes = [each for each in frame.units if isinstance(each, PlanNode)]
        entered = {x.outputs[0]: self.wire(wires, x.inputs[0]) for x in frame.enters}
        merges = [each for each in nodes if _is_loop_merge(each)]
        # Each merge takes an `Enter` and a `NextIteration`, in either order.
        pairs = [sorted(each.inputs, key=lambda x: x not in entered) for each in merges]
        tests = [each.outputs[0] for each in nodes if isinstance(each.spec, LoopCond)]
        exits = [each for each in nodes if isinstance(each.spec, Exit)]
        if len(tests) != 1 or any(len(each) != 2 or each[0] not in entered for each in pairs):
            self.refuse(frame.enters[0], Refusal("its loop is not one that tf.while_loop makes"))
            wires.update({each.outputs[0]: _stand_in(each.outputs[0]) for each in exits})
            return

        starts, values = [entered[x] for x, _ in pairs], [each.outputs[0] for each in merges]
        # Where the graph does not say, shapes are taken to stay as they start, until they do not.
        shapes = [x.dims if y.dims is None else None for x, y in zip(starts, values, strict=True)]
        assumed = None

        def inside(carried: Sequence[Wire]) -> Wires:
            now = map(_settle, map(shaped, carried, shapes), values)
            return ChainMap(dict(zip(values, now, strict=True)), entered)

        def given(wanted: Sequence[Value], carried: Sequence[Wire]) -> list[Wire]:
            return self.wires_of(inside(carried), wanted, frozenset())

        def step(carried: Sequence[Wire]) -> list[Wire]:
            following = self.wires_of(inner := inside(carried), [x for _, x in pairs], frozenset())
            shapes[:] = map(dims.relax, shapes, [each.dims for each in following])
            return self.checked(inner, frame, following)

        while assumed != shapes:
            assumed = list(shapes)
            self.out.scope = frame.enters[0].source.name.rpartition("/")[0]
            last = while_loop(self.out, starts, lambda carried: given(tests, carried)[0], step)
        for node, wire in zip(exits, given([x.inputs[0] for x in exits], last), strict=True):
            wires[node.outputs[0]] = wire


def _settle(wire: Wire, value: Value) -> Wire:
    return wire if wire.is_sequence else shaped(wire, stored_dims(value))


def _stand_in(value: Value) -> Wire:
    """Return a wire with which translation can go on, to find what else is in the way."""
    return Wire(stored_dtype(value.dtype), stored_dims(value), held=_REFUSED)
