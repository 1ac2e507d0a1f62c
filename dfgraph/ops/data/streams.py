"""Iterators over the items of other iterators, in TensorFlow's order.

A program may catch an error and read on. A generator would be dead by then, so each of these is
`iter(step, None)` around a function that keeps its place. No item is None.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

Items = Iterator[Any]
Opener = Callable[[], Items]
"""Starts a new pass."""


def flattened(sources: Iterator[Items]) -> Items:
    current: Items = iter(())

    def step() -> Any:
        nonlocal current
        while (item := next(current, None)) is None:
            current = next(sources)
        return item

    return iter(step, None)


def repeated(start: Opener, count: int) -> Items:
    """Make `count` passes, or endless ones if it is negative. An empty pass is the last."""
    current: Items = iter(())

    def step() -> Any:
        nonlocal current, count
        item = next(current, None)
        if item is None and count:
            current, count = start(), count - 1
            return next(current)
        return item

    return iter(step, None)


def taken(items: Items, count: int) -> Items:
    return items if count < 0 else map(itemgetter(1), zip(range(count), items, strict=False))


def every(items: Items, first: int, stride: int) -> Items:
    """Give the item at `first`, and then one in every `stride`."""
    to_skip = first

    def step() -> Any:
        nonlocal to_skip
        while to_skip:
            to_skip -= 1
            next(items)
        to_skip = stride - 1
        return next(items)

    return iter(step, None)


def shuffled(items: Items, size: int, words: Iterator[int]) -> Items:
    """Give a random one of the next `size` items. The oldest takes its place in the pool."""
    pool: list[Any] = []
    start = 0

    def step() -> Any:
        nonlocal start
        while (held := len(pool) - start) < size and (item := next(items, None)) is not None:
            pool.append(item)
        if not held:
            return None
        index = start + next(words) % held
        chosen, pool[index] = pool[index], pool[start]
        pool[start] = None
        start += 1
        if start == size:
            del pool[:start]
            start = 0
        return chosen

    return iter(step, None)


def chunked(items: Items, size: int, drop_remainder: bool) -> Iterator[list[Any]]:
    def step() -> Any:
        chunk = list(itertools.islice(items, size))
        return chunk if len(chunk) >= (size if drop_remainder else 1) else None

    return iter(step, None)


def windowed(
    items: Items, size: int, shift: int, stride: int, drop_remainder: bool
) -> Iterator[list[Any]]:
    span, held, to_skip = (size - 1) * stride + 1, deque[Any](), 0

    def step() -> Any:
        nonlocal to_skip
        while len(held) < span + to_skip and (item := next(items, None)) is not None:
            held.append(item)
        for _ in range(min(to_skip, len(held))):
            held.popleft()
        to_skip = shift
        return list(held)[::stride] if len(held) >= (span if drop_remainder else 1) else None

    return iter(step, None)


def interleaved(sources: Iterator[Items], cycle_length: int, block_length: int) -> Items:
    """Give `block_length` items of each of `cycle_length` sources in turn."""
    cycle: dict[int, Items] = {}
    place = given = 0

    def step() -> Any:
        nonlocal place, given
        while True:
            if place not in cycle and (source := next(sources, None)) is not None:
                cycle[place] = source
            if not cycle:
                return None
            item = next(cycle[place], None) if place in cycle else None
            given += 1
            if item is None:
                cycle.pop(place, None)
            if item is None or given == block_length:
                place, given = (place + 1) % cycle_length, 0
            if item is not None:
                return item

    return iter(step, None)


def grouped(
    items: Items, key_of: Callable[[Any], int], size_of: Callable[[int], int]
) -> Iterator[tuple[int, Sequence[Any]]]:
    """Give each key with its items once they are enough, and at the end the rest by key."""
    groups: dict[int, list[Any]] = {}
    sizes: dict[int, int] = {}

    def step() -> Any:
        for item in items:
            key = key_of(item)
            groups.setdefault(key, []).append(item)
            if key not in sizes:
                sizes[key] = size_of(key)
            if len(groups[key]) == sizes[key]:
                return key, groups.pop(key)
        return (min(groups), groups.pop(min(groups))) if groups else None

    return iter(step, None)


def cached(start: Opener) -> Opener:
    """Replay the first pass that was read to its end."""
    complete: list[Any] | None = None

    def start_or_replay() -> Items:
        if complete is not None:
            return iter(complete)
        items, seen = start(), list[Any]()

        def step() -> Any:
            nonlocal complete
            if (item := next(items, None)) is None:
                complete = seen
            else:
                seen.append(item)
            return item

        return iter(step, None)

    return start_or_replay
