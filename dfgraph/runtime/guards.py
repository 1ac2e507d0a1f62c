"""When a value exists. A `Switch` sends its input one way, and all down the other way is dead.

Deadness is worked out while compiling: each value gets a guard, a set of boolean flags of the
generated function that are all true exactly when the value is alive.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.source import Name, Source
from dfgraph_proto.tensors import Array

Guard = frozenset[str]
ALWAYS: Guard = frozenset()


def condition(guard: Guard) -> str:
    """Return a guard as an expression, which is empty for `ALWAYS`."""
    return " and ".join(sorted(guard))


def _truth(predicate: Array) -> bool:
    if predicate.ndim:
        raise ValueError(f"the predicate must be a scalar, but has shape {list(predicate.shape)}")
    return bool(predicate)


class Flags:
    """The flags of one function. Each is assigned on every pass, so none is ever unbound."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._implied: dict[str, Guard] = {}
        self._splits: dict[Guard, Guard] = {}  # Both flags of a predicate, and their own guard.

    def split(self, predicate: Name, guard: Guard, node: PlanNode) -> tuple[Guard, Guard]:
        """Test a predicate that exists under `guard`; return the guards for false and true."""
        if_false, if_true = self._new(guard), self._new(guard)
        given = f"{condition(guard)} and " if guard else ""
        truth = "not not " if node.inputs[1].dims == () else self._source.share(_truth).text
        read = "%s.read()" if predicate.is_ref else "%s"
        self._source.add(f"{if_true} = {given}{truth}({read})", reads=[predicate], node=node)
        self._source.add(f"{if_false} = {given}not {if_true}")
        self._splits[frozenset((if_false, if_true))] = guard
        return frozenset([if_false]), frozenset([if_true])

    def choose(self, index: Name, guard: Guard, node: PlanNode) -> tuple[Guard, ...]:
        """Test an index that exists under `guard`; return a guard for each output of `node`."""
        *flags, other = (self._new(guard) for _ in node.outputs)
        given = f"{condition(guard)} and " if guard else ""
        read = "%s.read()" if index.is_ref else "%s"
        for number, flag in enumerate(flags):
            self._source.add(f"{flag} = {given}{read} == {number}", reads=[index], node=node)
        self._source.add(f"{other} = {given}not ({' or '.join(flags)})")
        return tuple(frozenset([flag]) for flag in (*flags, other))

    def all_of(self, guards: Iterable[Guard]) -> Guard:
        """Return the guard of a node that needs all its inputs, without flags that others imply."""
        flags = ALWAYS.union(*guards)
        return flags.difference(*(self._implied[flag] for flag in flags))

    def any_of(self, guards: Sequence[Guard]) -> Guard:
        """Return the guard of a `Merge`, which needs one input."""
        if ALWAYS in guards:
            return ALWAYS
        if len(guards) == 2 and (outer := self._splits.get(guards[0] ^ guards[1])) is not None:
            shared = guards[0] & guards[1]
            if shared not in guards:
                return self.all_of([outer, shared])
        return self.define(" or ".join(map(condition, guards)))

    def define(self, expression: str) -> Guard:
        """Return the guard that is one new flag."""
        flag = self._new(ALWAYS)
        self._source.add(f"{flag} = {expression}")
        return frozenset([flag])

    def are_opposite(self, one: Guard, other: Guard) -> bool:
        """Whether exactly one of two guards always holds."""
        return len(one) == len(other) == 1 and self._splits.get(one | other) == ALWAYS

    def _new(self, guard: Guard) -> str:
        flag = f"g{len(self._implied)}"
        self._implied[flag] = guard.union(*(self._implied[each] for each in guard))
        return flag
