"""Adding up the gradients that reach one tensor."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.core.composites import IndexedSlices
from dfgraph.ops.kit import Tensor, apply, convert_to_tensor

Gradient = Tensor | IndexedSlices


class Sums:
    """The gradients found so far, by the tensor that they are for."""

    def __init__(self) -> None:
        self._terms: dict[Tensor, list[Gradient]] = {}

    def add(self, tensor: Tensor, term: Gradient | None) -> None:
        if term is not None:
            self._terms.setdefault(tensor, []).append(term)

    def total(self, tensor: Tensor) -> Gradient | None:
        """Return the sum for `tensor`, all of whose consumers must have added their terms."""
        terms = self._terms.get(tensor)
        if terms is None:
            return None
        if len(terms) > 1:
            are_together = len({each.device for each in terms}) == 1
            with terms[0].graph.device(terms[0].device if are_together else ""):
                terms[:] = [_sum(terms)]
        return terms[0]


def _sum(terms: Sequence[Gradient]) -> Gradient:
    slices = [term for term in terms if isinstance(term, IndexedSlices)]
    if len(slices) < len(terms):
        return apply("AddN", list(map(convert_to_tensor, terms)))
    indices = [each.indices for each in slices]
    if len({each.dtype for each in indices}) > 1:
        indices = [apply("Cast", each, DstT="int64") for each in indices]
    return IndexedSlices(
        apply("ConcatV2", [each.values for each in slices], 0, name="concat"),
        apply("ConcatV2", indices, 0, name="concat"),
        slices[0].dense_shape,
    )
