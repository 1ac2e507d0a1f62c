"""Nested values as the flat tensors that pass through a branch or around a loop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Protocol, Self, runtime_checkable

from dfgraph.core import nest
from dfgraph.ops.kit import Tensor, convert_to_tensor


@runtime_checkable
class Carried(Protocol):
    """A value made of tensors, such as a `SparseTensor` or a `TensorArray`."""

    def components(self) -> list[Tensor]: ...

    def with_components(self, tensors: Sequence[Tensor]) -> Self: ...


def converted(leaf: Any) -> Tensor | Carried:
    return leaf if isinstance(leaf, Carried) else convert_to_tensor(leaf)


def tensors_of(structure: Any) -> list[Tensor]:
    """Return the tensors of a structure whose leaves have been `converted`."""
    return [
        tensor
        for leaf in nest.flatten(structure)
        if leaf is not None
        for tensor in (leaf.components() if isinstance(leaf, Carried) else [leaf])
    ]


def rebuilt(structure: Any, tensors: Iterable[Tensor]) -> Any:
    """Return `structure` made of other tensors: the inverse of `tensors_of`."""
    remaining = iter(tensors)

    def rebuild(leaf: Any) -> Any:
        if isinstance(leaf, Carried):
            return leaf.with_components(list(islice(remaining, len(leaf.components()))))
        return None if leaf is None else next(remaining)

    return nest.map_structure(rebuild, structure)
