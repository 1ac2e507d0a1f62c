"""`GradientTape`: `tf.gradients`, through only the operations that were built under it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from dfgraph.autodiff import UnconnectedGradients, gradients
from dfgraph.autodiff.lowering import Lowered
from dfgraph.core import nest
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import get_default_graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import reachable, sources_of, upstream_of
from dfgraph.ops.array import zeros_like
from dfgraph.ops.kit import convert_to_tensor
from dfgraph.variables.variable import Variable

__all__ = ["GradientTape"]

_VARIABLES = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.GLOBAL_VARIABLES


def _entries(source: Any) -> list[Tensor]:
    """Return the tensors through which operations read a tensor or a variable."""
    if not isinstance(source, Variable):
        return [source]
    return [source.op.outputs[0], *([] if source.is_resource else [source.value()])]


def _body_of(call: Operation) -> Iterable[Operation]:
    return reachable([call], lambda each: [x for x in sources_of(each) if x.serial > call.serial])


class GradientTape:
    """Differentiates by what it watches, which includes trainable variables unless told not to."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent, self._watches_variables = persistent, watch_accessed_variables
        self._graph = get_default_graph()
        self._spans: list[list[float]] = []
        """The serial numbers between which operations were recorded."""
        self._watched: dict[Any, int] = {}
        """Each source, and since when."""
        self._is_spent = False

    def _now(self) -> int:
        return next(self._graph.serials)

    def _is_recording(self) -> bool:
        return bool(self._spans) and self._spans[-1][1] == math.inf

    def __enter__(self) -> Self:
        if self._is_recording():
            raise ValueError("Tape is already recording.")
        self._graph = get_default_graph()
        self._spans.append([self._now(), math.inf])
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_recording():
            self._spans[-1][1] = self._now()

    def watch(self, tensor: Any) -> None:
        """Record what is computed from these tensors or variables from now on."""
        for each in nest.flatten(tensor):
            if not isinstance(each, Tensor | Variable):
                raise ValueError(f"Only tensors and variables can be watched, got {each!r}.")
            self._watched.setdefault(each, self._now())

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the operations of a block off the tape."""
        if not self._is_recording():
            raise ValueError("Tape is not recording.")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forget all that was watched and recorded so far."""
        self._spans, self._watched, self._is_spent = [[self._now(), math.inf]], {}, False

    def _operations(self) -> set[Operation]:
        """Return those on the tape, and the bodies that gradients have since given their calls."""
        everything = self._graph.get_operations()
        found = {x for x in everything for start, stop in self._spans if start < x.serial < stop}
        return found.union(*[_body_of(x) for x in found if isinstance(x.spec, Lowered)])

    def watched_variables(self) -> tuple[Variable, ...]:
        """Return the variables that it watches, in the order of their creation."""
        return self._variables(self._operations())

    def _variables(self, taped: set[Operation]) -> tuple[Variable, ...]:
        found = {each for each in self._watched if isinstance(each, Variable)}
        for key in _VARIABLES if self._watches_variables else ():
            for each in self._graph.get_collection(key):
                readers = (user for x in _entries(each) for user in x.consumers())
                own = each.initializer, each.as_graph_element().op, _entries(each)[-1].op
                if each.trainable and any(x not in own and x in taped for x in readers):
                    found.add(each)
        return tuple(sorted(found, key=lambda each: each.op.serial))

    def _recorded(self, taped: set[Operation]) -> set[Tensor]:
        """Return the sources, and all that was computed from one while it was watched."""
        found: set[Tensor] = set()
        sources = dict.fromkeys(self._variables(taped), 0) | self._watched
        for source, since in sorted(sources.items(), key=lambda pair: pair[1]):

            def results(tensor: Tensor, since: int = since) -> list[Tensor]:
                users = [x for x in tensor.consumers() if x.serial > since and x in taped]
                return [each for user in users for each in user.outputs if each not in found]

            found.update(reachable(_entries(source), results))
        return found

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """Return the gradient of the sum of `target`, nested as `sources` is."""
        if self._is_spent:
            raise RuntimeError("A tape gives only one gradient, unless it is persistent.")
        if not self._persistent:
            self.__exit__()
            self._is_spent = True
        ys, xs = list(map(convert_to_tensor, nest.flatten(target))), nest.flatten(sources)
        recorded = self._recorded(taped := self._operations())
        reads = {x for each in xs for x in _entries(each)[1:]}
        stops = [
            each
            for operation in upstream_of(y.op for y in ys)
            for each in operation.outputs
            if each not in recorded or not (operation in taped or each in reads)
        ]
        weights = None if output_gradients is None else nest.flatten(output_gradients)
        found = gradients(ys, xs, weights, stop_gradients=stops)
        as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        for place, x in enumerate(xs):
            if found[place] is None or _entries(x)[0] not in recorded:
                found[place] = zeros_like(x) if as_zeros else None
        return nest.pack_sequence_as(sources, found)
