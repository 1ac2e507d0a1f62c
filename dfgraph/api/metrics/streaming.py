"""What every metric shares: running totals in local variables, and a formula over them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import add_to_collections
from dfgraph.ops.array import zeros
from dfgraph.ops.basic import identity
from dfgraph.ops.kit import ShapeLike, Tensor
from dfgraph.ops.state import assign_add
from dfgraph.variables.variable import Variable

Collections = Iterable[Hashable] | None
Metric = tuple[Tensor, Tensor]
"""The value so far, and a tensor that adds a batch when it runs."""


class Total(NamedTuple):
    """A running total, as it stands and with this run's batch added."""

    current: Tensor
    updated: Tensor


def running_total(name: str, amount: Tensor, shape: ShapeLike = ()) -> Total:
    """Return a total that starts at zero whenever the local variables are initialized."""
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    variable = Variable(lambda: zeros(shape, amount.dtype), False, keys, name=name)
    return Total(identity(variable), assign_add(variable, amount))


def publish(
    value: Tensor,
    update: Tensor,
    metrics_collections: Collections,
    updates_collections: Collections,
) -> Metric:
    add_to_collections(metrics_collections or (), value)
    add_to_collections(updates_collections or (), update)
    return value, update


def metric(
    formula: Callable[..., Tensor],
    totals: Iterable[Total],
    metrics_collections: Collections,
    updates_collections: Collections,
    names: tuple[str, str] = ("value", "update_op"),
) -> Metric:
    """Return `formula` of the totals before and after an update, under these names."""
    before, after = zip(*totals, strict=True)
    value, update = identity(formula(*before), names[0]), identity(formula(*after), names[1])
    return publish(value, update, metrics_collections, updates_collections)
