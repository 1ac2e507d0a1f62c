"""Nested lists, tuples, named tuples and dicts, taken apart and put back together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any


def is_nested(structure: object) -> bool:
    return isinstance(structure, list | tuple | Mapping)


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple, or else a list of the value alone."""
    return list(value) if isinstance(value, list | tuple) else [value]


def flatten(structure: Any) -> list[Any]:
    """Return the leaves in order. Those of a dict come in the order of its sorted keys."""
    if not is_nested(structure):
        return [structure]
    return [leaf for child in children(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """Return `structure` with its leaves replaced by those given: the inverse of `flatten`."""
    leaves = list(flat_sequence)
    if (expected := len(flatten(structure))) != len(leaves):
        raise ValueError(f"the structure has {expected} elements, but {len(leaves)} were given")
    return refill(structure, iter(leaves))


def refill(structure: Any, leaves: Iterator[Any]) -> Any:
    """Return `structure` with each leaf replaced by the next of `leaves`."""
    if not is_nested(structure):
        return next(leaves)
    filled = [refill(child, leaves) for child in children(structure)]
    kind: Any = type(structure)
    if isinstance(structure, Mapping):
        by_key = dict(zip(_keys(structure), filled, strict=True))
        rebuilt = structure.copy() if isinstance(structure, dict) else dict(structure)
        rebuilt.update(by_key)
        return rebuilt if isinstance(structure, dict) else kind(rebuilt)
    return kind(*filled) if hasattr(structure, "_fields") else kind(filled)


def map_structure(func: Callable[..., Any], *structures: Any) -> Any:
    """Apply `func` to the matching leaves of structures that are nested alike."""
    for other in structures[1:]:
        assert_same_structure(structures[0], other, check_types=False)
    return refill(structures[0], map(func, *map(flatten, structures)))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless both are nested alike. With `check_types`, a list differs from a tuple."""
    if not is_nested(nest1) and not is_nested(nest2):
        return
    if _outline(nest1) != _outline(nest2):
        raise ValueError(f"The two structures are not nested alike: {nest1!r} and {nest2!r}")
    if check_types and isinstance(nest1, list) != isinstance(nest2, list):
        raise TypeError(f"The two structures differ in sequence type: {nest1!r} and {nest2!r}")
    for pair in zip(children(nest1), children(nest2), strict=True):
        assert_same_structure(*pair, check_types=check_types)


def _outline(structure: Any) -> object:
    if isinstance(structure, Mapping):
        return set(structure)
    return len(structure) if is_nested(structure) else None


def _keys(mapping: Mapping[Any, Any]) -> list[Any]:
    # Fetch dicts may have keys that do not sort, such as tensors.
    if all(isinstance(part, str | bytes | Real) for part in flatten(list(mapping))):
        with suppress(TypeError):
            return sorted(mapping)
    return list(mapping)


def children(structure: Any) -> Sequence[Any]:
    """Return the items of one level, in the order of `flatten`."""
    if isinstance(structure, Mapping):
        return [structure[key] for key in _keys(structure)]
    return structure  # type: ignore[no-any-return]
