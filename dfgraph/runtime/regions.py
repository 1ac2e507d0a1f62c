"""Regions: groups of pure nodes that a back end runs as one."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from dfgraph.core import dtypes, signals
from dfgraph.core.errors import OpError
from dfgraph.core.registry import Kernel, Op, OpSignature
from dfgraph.core.traversal import in_order
from dfgraph.ops.basic import Identity
from dfgraph.ops.flow.frames import ControlTrigger, Enter, Exit, Merge, Switch
from dfgraph.runtime.interpreter import interpreter
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes import LAYER_PASSES, fuse_chains
from dfgraph.runtime.schedule import schedule
from dfgraph.runtime.waiting import waits

_numpy_alone = ContextVar("numpy_alone", default=False)


@contextmanager
def numpy_alone() -> Iterator[None]:
    """Have this thread run regions on their ops' own kernels, to check an engine against them."""
    token = _numpy_alone.set(True)
    try:
        yield
    finally:
        _numpy_alone.reset(token)


class Region(NamedTuple):
    """Nodes, each after its predecessors, and the values that cross their border."""

    nodes: Sequence[PlanNode]
    inputs: Sequence[Value]
    """Each once, constants too. The region's kernel gets an array for each."""
    outputs: Sequence[Value]
    """Where the op `allocates_outputs`, the region's kernel must give a new array too."""


class Compiled(Op):
    """The spec of a node that runs a region. No graph holds one."""

    signature = OpSignature("Region", "", "", {})

    def __init__(self, region: Region) -> None:
        makers = [value.node for value in region.outputs if value.node]
        vars(self).update(allocates_outputs=all(x.spec.allocates_outputs for x in makers))


def partition(ir: PlanGraph, supports: Callable[[PlanNode], bool]) -> list[list[PlanNode]]:
    """Divide the supported pure nodes into groups, each of which can run as one node.

    The nodes of a group share a site: a loop, a branch, and the updates and waits that they follow.
    No path leads out of a group and back into it, and none of a site's groups could be joined.
    """
    # The constants of a loop or branch wait for one identity. As a member, it would part the rest.
    pivots = {
        x for node in ir.nodes if node.is_constant for x in node.control if x.spec.is_identity
    }
    members = {
        node for node in ir.nodes if _is_free(node) and node not in pivots and supports(node)
    }
    if not members:
        return []
    sites: dict[PlanNode, int] = {}
    exits: dict[PlanNode, int] = {}  # The most times that a path within the site has left members.
    groups: dict[tuple[int, int], list[PlanNode]] = {}
    for node, site in _sites(ir):
        sites[node], is_member = site, node in members
        nearby = (each for each in node.predecessors() if sites[each] == site)
        exits[node] = max((exits[x] + (x in members and not is_member) for x in nearby), default=0)
        if is_member:
            groups.setdefault((site, exits[node]), []).append(node)
    return list(groups.values())


def _is_free(node: PlanNode) -> bool:
    """Whether a node is unclaimed, and computes numbers from numbers and from nothing else."""
    spec = node.spec
    if node.backend or node.is_constant or spec.stateful or type(spec).bind is not Op.bind:
        return False
    types = [value.dtype for value in (*node.inputs, *node.outputs)]
    is_numeric = not any(x.is_ref or x.is_handle or x is dtypes.string for x in types)
    return is_numeric and bool(node.inputs and node.outputs)


def _sites(ir: PlanGraph) -> Iterator[tuple[PlanNode, int]]:
    """Yield each node, in order, with a bit for each event that must happen before it can run.

    Along an edge, bits are only added, or all replaced by a new one that stands for them. So no
    path returns to a site that it has left, and groups of different sites can form no cycle.
    """
    bits: dict[Hashable, int] = {}
    after: dict[PlanNode | Value, int] = {}

    def bit(*event: Hashable) -> int:
        return bits.get(event) or bits.setdefault(event, 1 << len(bits))

    for node, frame in schedule(ir).walk():
        spec = node.spec
        edges: list[PlanNode | Value] = [*node.inputs, *node.control]
        incoming = [after[edge] for edge in edges if edge in after]
        site = reduce(or_, incoming, 0)
        if isinstance(spec, Enter):
            site = bit("enter", frame, spec.frame_name)
        elif isinstance(spec, Exit):
            site = bit("exit", frame, site)
        elif isinstance(spec, Merge):
            choices = frozenset(after.get(value, 0) for value in node.inputs)
            heads_a_loop = len(node.predecessors()) < sum(map(_is_made, edges))
            site = site if heads_a_loop else bit("merge", choices, site)
        elif isinstance(spec, ControlTrigger):
            site = bit("trigger", node)
        elif spec.mutates or waits(node):
            site |= bit("effect", node)
        after[node] = site
        for side, value in enumerate(node.outputs):
            is_switch = isinstance(spec, Switch)
            taken = bit("switch", predicate_of(node), side, len(node.outputs)) if is_switch else 0
            after[value] = site | taken
        yield node, site


def _is_made(edge: PlanNode | Value) -> bool:
    return isinstance(edge, PlanNode) or edge.node is not None


def predicate_of(switch: PlanNode) -> PlanNode | Value:
    """Return what stands for the truth that a `Switch` tests. A variable's may change meanwhile."""
    value = switch.inputs[1]
    while value.node is not None and isinstance(value.node.spec, Identity):
        value = value.node.inputs[0]
    return switch if value.dtype.is_ref else value


def claim_regions(
    ir: PlanGraph,
    backend: str,
    groups: Iterable[Sequence[PlanNode]],
    compile_region: Callable[[Region], Kernel | None],
) -> None:
    """Put one node in the place of each group that compiles. The others stay as they are."""
    compiled = [(each, compile_region(each)) for each in _regions(ir, list(groups))]
    joined: dict[PlanNode, PlanNode] = {}
    for region, kernel in compiled:
        if kernel is not None:
            joined.update(dict.fromkeys(region.nodes, _node_for(region, backend, kernel)))
    if not joined:
        return
    nodes = list(dict.fromkeys(joined.get(node, node) for node in reversed(ir.nodes)))[::-1]
    for node in nodes:
        if node.control:
            sources = dict.fromkeys(joined.get(each, each) for each in node.control)
            node.control = [each for each in sources if each is not node]
    ir.targets = [joined.get(each, each) for each in ir.targets]
    ir.nodes = list(in_order(nodes, PlanNode.predecessors))


def _regions(ir: PlanGraph, groups: Sequence[Sequence[PlanNode]]) -> Iterator[Region]:
    group_of: dict[PlanNode | None, int] = {
        node: index for index, group in enumerate(groups) for node in group
    }
    crossing = set(ir.fetches)
    for node in ir.nodes if groups else ():
        crossing.update(x for x in node.inputs if group_of.get(x.node) != group_of.get(node))
    for index, group in enumerate(groups):
        taken = (x for node in group for x in node.inputs if group_of.get(x.node) != index)
        given = [value for node in group for value in node.outputs if value in crossing]
        yield Region(group, list(dict.fromkeys(taken)), given)


def _fused(region: Region) -> Region:
    """Return a copy of a region that NumPy's passes have rewritten."""
    values = {value: Value(None, value.dtype, value.dims) for value in region.inputs}
    for old, new in values.items():
        new.constant = old.constant
    nodes = []
    for original in region.nodes:
        nodes.append(node := PlanNode(original.source))
        node.spec, node.inputs = original.spec, [values[each] for each in original.inputs]
        values.update(zip(original.outputs, node.outputs, strict=True))
    inputs, outputs = ([values[x] for x in ends] for ends in (region.inputs, region.outputs))
    ir = PlanGraph(nodes, inputs, outputs, [])
    for rewrite in (*LAYER_PASSES, fuse_chains):
        rewrite(ir)
    return Region(ir.nodes, inputs, outputs)


def _node_for(region: Region, backend: str, kernel: Kernel) -> PlanNode:
    reference, fused = interpreter(*region), cache(lambda: interpreter(*_fused(region)))

    def on_numpy(*inputs: Any) -> Any:
        with suppress(OpError):  # Nodes that run one by one name the culprit better.
            return fused()(*inputs)
        return reference(*inputs)

    def run(*inputs: Any) -> Any:
        try:
            results = None if _numpy_alone.get() else kernel(*inputs)
        except Exception as error:
            if signals.is_interruption(error):
                raise
            problem = repr(error)
        else:
            return on_numpy(*inputs) if results is None else results
        # The nodes are pure, so they can run again. If the inputs are at fault, this names a node.
        results = reference(*inputs)
        warnings.warn(f"The back end {backend} failed, so NumPy ran: {problem}", stacklevel=1)
        return results

    node = PlanNode(region.nodes[-1].source)
    node.spec, node.kernel, node.backend = Compiled(region), run, backend
    node.inputs, node.outputs = list(region.inputs), list(region.outputs)
    node.control = [source for each in region.nodes for source in each.control]
    for value in region.outputs:
        value.node = node
    return node
