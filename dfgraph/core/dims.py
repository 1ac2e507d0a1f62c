"""Arithmetic on static shapes as plain tuples: the vocabulary of shape rules.

None is an unknown size or, in place of a tuple, an unknown rank. Unknown matches anything, and a
contradiction raises `ValueError`.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest
from typing import SupportsIndex, TypeGuard

from dfgraph_proto.tensors import Dims

__all__ = [
    "Dim",
    "Dims",
    "Ranked",
    "at_least_rank",
    "broadcast",
    "check_rank",
    "compatible",
    "fully_known",
    "merge",
    "merge_dim",
    "normalize_axis",
    "product",
    "relax",
    "show",
    "total",
    "with_rank",
]

Dim = int | None
Ranked = tuple[Dim, ...]

MAX_RANK = 254


def show(dims: Dims) -> str:
    """Return a shape as error messages write it."""
    if dims is None:
        return "<unknown>"
    return f"[{','.join('?' if size is None else str(size) for size in dims)}]"


def fully_known(dims: Dims) -> TypeGuard[tuple[int, ...]]:
    return dims is not None and None not in dims


def compatible(a: Dims, b: Dims) -> bool:
    """Whether one tensor could have both shapes."""
    if a is None or b is None or a == b:
        return True
    return len(a) == len(b) and all(
        x is None or y is None or x == y for x, y in zip(a, b, strict=True)
    )


def merge_dim(a: Dim, b: Dim, what: str = "dimensions") -> Dim:
    """Return what is known of a size that is both `a` and `b`."""
    if a is not None and b is not None and a != b:
        raise ValueError(f"{what} must be equal, but are {a} and {b}")
    return b if a is None else a


def merge(a: Dims, b: Dims) -> Dims:
    """Return what is known of a shape that is both `a` and `b`."""
    if a is None or b is None or a == b:
        return b if a is None else a
    if not compatible(a, b):
        why = "the rank" if len(a) != len(b) else "each dimension"
        raise ValueError(
            f"shapes {show(a)} and {show(b)} are not compatible: {why} in both shapes must be equal"
        )
    return tuple([y if x is None else x for x, y in zip(a, b, strict=True)])


def relax(a: Dims, b: Dims) -> Dims:
    """Return what is known of a shape that is either `a` or `b`."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple([x if x == y else None for x, y in zip(a, b, strict=True)])


def check_rank(rank: int) -> None:
    """A rank can come from a size, which costs a file a few bytes however large it is."""
    if rank > MAX_RANK:
        raise ValueError(f"a shape has at most {MAX_RANK} dimensions, got {rank}")


def with_rank(dims: Dims, rank: int, what: str = "shape") -> Ranked:
    """Return `dims`, which must have this rank."""
    if dims is None:
        check_rank(rank)
        return (None,) * rank
    if len(dims) != rank:
        raise ValueError(f"{what} must be rank {rank} but is rank {len(dims)}")
    return dims


def at_least_rank(dims: Dims, rank: int, what: str = "shape") -> Dims:
    """Return `dims`, which must have this rank or more."""
    if dims is not None and len(dims) < rank:
        raise ValueError(f"{what} must be at least rank {rank} but is rank {len(dims)}")
    return dims


def broadcast(a: Dims, b: Dims) -> Dims:
    """Return the shape of an elementwise result."""
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    result = []
    for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1):
        result.append(y if x == 1 else x if y == 1 else merge_dim(x, y))
    return tuple(reversed(result))


def product(dims: Iterable[Dim] | None) -> Dim:
    """Return the number of elements, if it is known."""
    if dims is None:
        return None
    count = 1
    for size in dims:
        if size is None:
            return None
        count *= size
    return count


def total(sizes: Iterable[Dim]) -> Dim:
    """Return the sum of some sizes, if it is known."""
    count = 0
    for size in sizes:
        if size is None:
            return None
        count += size
    return count


def normalize_axis(axis: SupportsIndex, rank: int) -> int:
    """Return `axis` counted from the front."""
    index = axis.__index__()
    if not -rank <= index < rank:
        raise ValueError(f"axis {index} is out of range for rank {rank}")
    return index % rank
