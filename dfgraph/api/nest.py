"""`tf.nest`, with the further functions of `tf.contrib.framework.nest`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.nest import is_nested

is_sequence = is_nested

__all__ = [
    "assert_same_structure",
    "assert_shallow_structure",
    "flatten",
    "flatten_dict_items",
    "flatten_up_to",
    "flatten_with_joined_string_paths",
    "flatten_with_tuple_paths",
    "is_nested",
    "is_sequence",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "pack_sequence_as",
    "yield_flat_paths",
]


def _expanded(structure: Any, expand_composites: bool) -> Any:
    """With `expand_composites`, a sparse tensor stands for the list of its tensors."""
    if not expand_composites:
        return structure
    return nest.map_structure(
        lambda x: x.components() if isinstance(x, Composite) else x, structure
    )


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves in order. Those of a dict come in the order of its sorted keys."""
    return nest.flatten(_expanded(structure, expand_composites))


def pack_sequence_as(
    structure: Any, flat_sequence: Iterable[Any], expand_composites: bool = False
) -> Any:
    """Return `structure` with its leaves replaced by those given: the inverse of `flatten`."""
    packed = nest.pack_sequence_as(_expanded(structure, expand_composites), flat_sequence)
    if not expand_composites:
        return packed
    return map_structure_up_to(
        structure,
        lambda old, new: old.with_components(new) if isinstance(old, Composite) else new,
        structure,
        packed,
    )


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise unless both are nested alike. With `check_types`, a list differs from a tuple."""
    first, second = _expanded((nest1, nest2), expand_composites)
    nest.assert_same_structure(first, second, check_types)


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Apply `func` to the matching leaves of structures that are nested alike."""
    mapped = nest.map_structure(func, *_expanded(structure, expand_composites))
    if not expand_composites:
        return mapped
    return pack_sequence_as(structure[0], nest.flatten(mapped), expand_composites)


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> list[Any]:
    """Return the parts of `input_tree` that are where `shallow_tree` has its leaves."""
    if not is_nested(shallow_tree):
        return [input_tree]
    if not is_nested(input_tree):
        raise TypeError(f"Expected a structure like {shallow_tree!r}, got {input_tree!r}.")
    assert_same_structure(_top_level(shallow_tree), _top_level(input_tree), check_types)
    pairs = zip(nest.children(shallow_tree), nest.children(input_tree), strict=True)
    return [part for pair in pairs for part in flatten_up_to(*pair, check_types=check_types)]


def _top_level(structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return dict.fromkeys(structure)
    return ([None] if isinstance(structure, list) else (None,)) * len(structure)


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Raise unless `input_tree` is nested like `shallow_tree`, and perhaps further."""
    flatten_up_to(shallow_tree, input_tree, check_types)


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True
) -> Any:
    """Like `map_structure`, going no deeper than `shallow_tree`."""
    parts = [flatten_up_to(shallow_tree, each, check_types) for each in inputs]
    return pack_sequence_as(shallow_tree, list(map(func, *parts)))


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a dict of the leaves of keys and values that are nested alike."""
    keys = flatten(list(dictionary))
    if len(set(keys)) != len(keys):
        raise ValueError(f"Could not flatten dictionary: some keys are not unique in {keys}.")
    return {
        key: value
        for pair in dictionary.items()
        for key, value in zip(*map(flatten, pair), strict=True)
    }


def yield_flat_paths(structure: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the keys, field names and indices that lead to each leaf."""
    if not is_nested(structure):
        yield ()
        return
    if isinstance(structure, Mapping):
        keys = nest.children({key: key for key in structure})
    else:
        keys = getattr(structure, "_fields", range(len(structure)))
    for key, child in zip(keys, nest.children(structure), strict=True):
        yield from ((key, *path) for path in yield_flat_paths(child))


def flatten_with_tuple_paths(structure: Any) -> list[tuple[tuple[Any, ...], Any]]:
    """Return each leaf after its path."""
    return list(zip(yield_flat_paths(structure), flatten(structure), strict=True))


def flatten_with_joined_string_paths(structure: Any, separator: str = "/") -> list[tuple[str, Any]]:
    """Return each leaf after its path as text."""
    return [(separator.join(map(str, path)), x) for path, x in flatten_with_tuple_paths(structure)]


def map_structure_with_paths(func: Callable[..., Any], *structures: Any, **options: bool) -> Any:
    """Like `map_structure`, but `func` first gets the leaves' path as text."""
    paths = (path for path, _ in flatten_with_joined_string_paths(structures[0]))
    return map_structure(lambda *leaves: func(next(paths), *leaves), *structures, **options)
