"""TensorFlow's kinds of branch and loop, in ONNX's `If` and `Loop`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import OnnxGraph, OnnxNode, Wire
from dfgraph.core import dtypes
from dfgraph.core.traversal import reachable


def choose(
    out: OnnxBuilder, selector: Wire, branches: Mapping[int, Callable[[], Sequence[Wire]]]
) -> list[Wire]:
    """Return the results of the branch that has the selector's value, or else of the last."""
    if selector.dtype is dtypes.bool:
        return out.branch(selector, branches[1], branches[0])
    (value, first), *others = branches.items()
    if not others:
        return list(first())
    is_first = out.add("Equal", selector, value)
    return out.branch(is_first, first, lambda: choose(out, selector, dict(others)))


def while_loop(
    out: OnnxBuilder,
    start: Sequence[Wire],
    condition: Callable[[Sequence[Wire]], Wire],
    body: Callable[[Sequence[Wire]], Sequence[Wire]],
) -> list[Wire]:
    """Return the last values of a loop. One that only counts becomes a `Loop` with a count."""

    def step(_: Wire, *values: Wire) -> list[Wire]:
        following = body(values)
        return [condition(following), *following]

    scope, first = out.scope, condition(start)
    out.scope = scope
    results = out.loop(None, first, start, step)
    loop = out.graph.nodes.pop()
    counters = _counters(loop)
    if limits := _limits(loop.attrs["body"], loop.attrs["body"].outputs[0], counters):
        count = out.int64(_least(out, limits))
        rounds = count if (count.number or 0) > 0 else out.add("Max", count, 0)
        results = [out.cast(rounds, x.dtype) if i in counters else x for i, x in enumerate(results)]
        _count(loop, count, counters)
    out.graph.nodes.append(loop)
    return results


def _least(out: OnnxBuilder, limits: list[Wire]) -> Wire:
    parts = reachable(limits, lambda x: node.inputs if (node := x.made_by("Min")) else ())
    # `dynamic_rnn` stops at `min(steps, max(1, steps))`.
    limits = [
        each
        for each in parts
        if not each.made_by("Min")
        and not ((node := each.made_by("Max")) and parts.keys() & node.inputs)
    ]
    if all(each.constant is not None for each in limits):
        return min(limits, key=lambda each: each.known("a limit"))
    return out.add("Min", *map(out.int64, limits)) if limits[1:] else limits[0]


def _is_scalar(wire: Wire, value: int) -> bool:
    return wire.constant is not None and wire.dims == () and wire.constant == value


def _counters(loop: OnnxNode) -> list[int]:
    """Return the positions of the loop's values that count 0, 1, 2 and so on."""
    body = loop.attrs["body"]
    found = []
    carried = zip(loop.inputs[2:], body.inputs[2:], body.outputs[1:], strict=True)
    for position, (first, now, following) in enumerate(carried):
        terms = add.inputs if (add := following.made_by("Add")) else []
        is_step = now in terms and any(_is_scalar(each, 1) for each in terms)
        if is_step and first.dtype.is_integer and _is_scalar(first, 0):
            found.append(position)
    return found


def _limits(body: OnnxGraph, test: Wire, counters: Sequence[int]) -> list[Wire]:
    """Return the fixed numbers that counters must stay below, if that is all that `test` asks."""
    if both := test.made_by("And"):
        parts = [_limits(body, each, counters) for each in both.inputs]
        return parts[0] + parts[1] if all(parts) else []
    if less := test.made_by("Less"):
        counter, limit = less.inputs
        is_fixed = limit not in body.inputs and limit.node not in body.nodes and limit.dims == ()
        if is_fixed and any(counter is body.outputs[1 + each] for each in counters):
            return [limit]
    return []


def _count(loop: OnnxNode, count: Wire, counters: Sequence[int]) -> None:
    """Make a loop run `count` times, with its index in the place of its counters."""
    body = loop.attrs["body"]
    loop.inputs[:2], body.outputs[0] = (count, None), body.inputs[1]
    for position in reversed(counters):
        counter = body.inputs[2 + position]
        counter.node = OnnxNode(
            "Cast", body.inputs[:1], {"to": counter.dtype}, loop.name, [counter]
        )
        body.nodes.insert(0, counter.node)
        loop.drop_carried(position)
    for node in body.walk():  # Rows replace negative indices, and the loop's own never is.
        test = node.type == "Where" and node.inputs[0].made_by("Less")
        is_check = test and test.inputs[0] is node.inputs[2] and _is_scalar(test.inputs[1], 0)
        if is_check and is_index(index := node.inputs[2], body):
            node.type, node.inputs, node.attrs = "Cast", body.inputs[:1], {"to": index.dtype}


def is_index(wire: Wire, body: OnnxGraph) -> bool:
    """Whether a wire in the body of a loop is the number of the iteration."""
    while (cast := wire.made_by("Cast")) and wire.dtype in (dtypes.int32, dtypes.int64):
        wire = cast.inputs[0]
    return wire is body.inputs[0]
