"""Cutting a frame into tasks, where an op that waits could hold up a node that it does not feed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from dfgraph.core.callees import with_callees
from dfgraph.core.library import Call
from dfgraph.core.tasks import Task
from dfgraph.runtime.ir import PlanNode

if TYPE_CHECKING:
    from dfgraph.runtime.schedule import Unit


def waits(node: PlanNode) -> bool:
    """Whether a node, or one in a function that it calls, may wait for another op."""
    if isinstance(node.spec, Call):
        return any(getattr(each.spec, "waits", False) for each in with_callees([node.source]))
    return getattr(node.spec, "waits", False)


def cut(
    units: Sequence[Unit], waiting: set[Unit], predecessors: Callable[[Unit], Iterable[Unit]]
) -> list[tuple[Task, list[Unit]]]:
    """Return the tasks of ordered units, or none if waiting in that order holds nothing up.

    A unit that may wait is a task. So is each stretch of others that depend on the same of those.
    """
    behind: dict[Unit, int] = {}  # A bit for each waiting unit that this one is or depends on.
    groups: list[list[Unit]] = []
    passed, holds_up = 0, False
    for unit in units:
        bits = 0
        for before in predecessors(unit):
            bits |= behind[before]
        if bits != passed and (not isinstance(unit, PlanNode) or _has_effect(unit)):
            holds_up = True
        if unit in waiting:
            bits |= passed + 1
            passed |= passed + 1
        behind[unit] = bits
        if not groups or groups[-1][0] in waiting or behind[groups[-1][0]] != bits:
            groups.append([])
        groups[-1].append(unit)
    if not holds_up:
        return []
    place = {unit: index for index, group in enumerate(groups) for unit in group}
    followers: list[list[int]] = [[] for _ in groups]
    tasks = []
    for index, group in enumerate(groups):
        needed = {place[before] for unit in group for before in predecessors(unit)} - {index}
        for each in needed:
            followers[each].append(index)
        first = group[0]
        is_one_op = isinstance(first, PlanNode) and not isinstance(first.spec, Call)
        tasks.append((Task(len(needed), followers[index], is_one_op and first in waiting), group))
    return tasks


def _has_effect(node: PlanNode) -> bool:
    spec = node.spec
    return isinstance(spec, Call) or waits(node) or (spec.stateful and bool(node.inputs))
