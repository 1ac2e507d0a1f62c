"""One run in several calls, between which the program can look at results and feed more."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import count
from typing import Any

from dfgraph.core import errors, nest
from dfgraph.core.graph import Graph
from dfgraph.core.registry import Kernel
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import upstream_of
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.plan import Observer
from dfgraph.runtime.requests import Feeds, Fetches

Prepare = Callable[[Sequence[Any], Mapping[Any, Any], Observer], Any]


class PartialRun:
    """Each call is a whole run in which a node that has run before gives its earlier results."""

    def __init__(self, graph: Graph, prepare: Prepare, fetches: Any, feeds: Any) -> None:
        self._graph, self._prepare = graph, prepare
        self._unfed = set(Feeds(graph, [] if feeds is None else nest.flatten(feeds)).tensors)
        self._unfetched = _elements(Fetches(graph, nest.flatten(fetches)))
        if not self._unfetched:
            raise errors.InvalidArgumentError.of("Must specify at least one fetch.")
        self._fed: dict[Tensor, Any] = {}
        self._results: dict[Operation, list[Any]] = {}  # In a loop, one for each iteration.

    @property
    def is_over(self) -> bool:
        return not (self._unfed or self._unfetched)

    def advance(self, fetches: Any, feed_dict: Mapping[Any, Any]) -> Any:
        leaves, feeds = nest.flatten(fetches), Feeds(self._graph, feed_dict)
        wanted = _elements(Fetches(self._graph, leaves))
        _expect(feeds.tensors, self._unfed, "fed")
        _expect(wanted, self._unfetched, "fetched")
        # Copies, because the caller may change its arrays before the next call.
        values = deepcopy(feeds.convert(feed_dict.values()))
        fed = self._fed | dict(zip(feeds.tensors, values, strict=True))
        starts = [self._graph.as_operation(each) for each in wanted if each not in fed]
        needed = wanted.union(*(each.inputs for each in upstream_of(starts, fed)))
        if lacking := sorted(each.name for each in self._unfed.difference(fed) & needed):
            raise errors.InvalidArgumentError.of(
                f"The fetches can't be computed from the feeds so far: they need {lacking}."
            )
        results = self._prepare(leaves, fed, self._once).run(fed)
        self._fed = fed
        self._unfed.difference_update(fed)
        self._unfetched -= wanted
        return nest.refill(fetches, iter(deepcopy(results)))

    def _once(self, node: PlanNode, kernel: Kernel) -> Kernel:
        if node.source.graph is not self._graph:  # The node that calls its function remembers.
            return kernel
        results = self._results.setdefault(node.source, [])
        known, calls = len(results), count()

        def run(*inputs: Any) -> Any:
            if (at := next(calls)) < known:
                return results[at]
            results.append(kernel(*inputs))
            return results[-1]

        return run


def _elements(fetches: Fetches) -> set[Any]:
    return {*fetches.tensors, *fetches.targets}


def _expect(given: Iterable[Any], allowed: set[Any], verb: str) -> None:
    for each in given:
        if each not in allowed:
            raise errors.InvalidArgumentError.of(
                f"{each.name!r} was not specified in partial_run_setup, or has already been {verb}."
            )
