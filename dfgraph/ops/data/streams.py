"""Iterators over the items of other iterators, in TensorFlow's order.

A program may catch an error and read on. A generator would be dead by then, so each of these is
`iter(step, None)` around a function that keeps its place. No item is None.

An error takes the place of one item, and is not counted as one. A run that is stopped, by its
timeout for one, takes nothing with it: `poll` is called between items, where no stage holds one.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from operator import call, itemgetter
from time import monotonic
from typing import Any

from dfgraph.core import errors, signals
from dfgraph.ops.queues.handles import Poll

Items = Iterator[Any]
Opener = Callable[[], Items]
"""Starts a new pass."""

_SECONDS_PER_POLL = 0.001


def is_stop(error: BaseException) -> bool:
    """Whether an error stops the run, and is no fault of an item."""
    stops = errors.CancelledError | errors.DeadlineExceededError
    return isinstance(error, stops) or signals.is_interruption(error)


def polled(items: Items, poll: Poll, interval: int) -> Items:
    """Call `poll` every so many items. Later stages may consume any number without giving one."""
    calls: list[Callable[[], object]] = [poll, *[tuple] * (interval - 1)]  # A quick no-op.
    return map(itemgetter(1), zip(map(call, itertools.cycle(calls)), items, strict=False))


def polled_by_clock(items: Items, poll: Poll) -> Items:
    """As `polled`, for items that may each take any time. A clock costs less than a poll."""
    due = 0.0

    def step() -> Any:
        nonlocal due
        if (now := monotonic()) >= due:
            poll()
            due = now + _SECONDS_PER_POLL
        return next(items)

    return iter(step, None)


def flattened(sources: Iterator[Items]) -> Items:
    current: Items = iter(())

    def step() -> Any:
        nonlocal current
        while (item := next(current, None)) is None:
            current = next(sources)
        return item

    return iter(step, None)


def repeated(start: Opener, count: int, poll: Poll) -> Items:
    """Make `count` passes, or endless ones if it is negative. An empty pass is the last."""
    current: Items = iter(())

    def step() -> Any:
        nonlocal current, count
        item = next(current, None)
        if item is None and count:
            poll()
            current, count = start(), count - 1
            return next(current)
        return item

    return iter(step, None)


def taken(items: Items, count: int) -> Items:
    def step() -> Any:
        nonlocal count
        if not count:
            return None
        item = next(items)
        count -= 1
        return item

    return items if count < 0 else iter(step, None)


def every(items: Items, first: int, stride: int, poll: Poll) -> Items:
    """Give the item at `first`, and then one in every `stride`."""
    to_skip = first

    def step() -> Any:
        nonlocal to_skip
        while to_skip:
            poll()
            next(items)
            to_skip -= 1
        item = next(items)
        to_skip = stride - 1
        return item

    return iter(step, None)


def zipped(parts: Sequence[Items]) -> Items:
    """Give lists of an item of each part. If one fails, the others skip theirs to stay in step."""
    row: list[Any] = []

    def step() -> Any:
        nonlocal row
        for items in parts[len(row) :]:
            try:
                row.append(next(items))
            except Exception as error:
                if isinstance(error, StopIteration) or is_stop(error):
                    raise
                row.append(error)
        whole, row = row, []
        for each in whole:
            if isinstance(each, Exception):
                raise each
        return whole

    return iter(step, None)


def shuffled(items: Items, size: int, words: Iterator[int]) -> Items:
    """Give a random one of the next `size` items. The oldest takes its place in the pool."""
    pool: list[Any] = []
    start = held = 0

    def step() -> Any:
        nonlocal start, held
        while held < size and (item := next(items, None)) is not None:
            pool.append(item)
            held += 1
        if not held:
            return None
        index = start + next(words) % held
        chosen, pool[index] = pool[index], pool[start]
        pool[start] = None
        start += 1
        held -= 1
        if start == size:
            del pool[:start]
            start = 0
        return chosen

    return iter(step, None)


def chunked(items: Items, size: int, drop_remainder: bool) -> Iterator[list[Any]]:
    """Give lists of `size` items. As in TensorFlow, an item that fails takes its list with it."""
    begun: list[Any] = []

    def step() -> Any:
        nonlocal begun
        try:
            begun += itertools.islice(items, size - len(begun))
        except Exception as error:
            if not is_stop(error):
                begun = []
            raise
        chunk, begun = begun, []
        return chunk if len(chunk) >= (size if drop_remainder else 1) else None

    return iter(step, None)


def windowed(
    items: Items, size: int, shift: int, stride: int, drop_remainder: bool
) -> Iterator[list[Any]]:
    span, held, to_skip = (size - 1) * stride + 1, deque[Any](), 0

    def step() -> Any:
        nonlocal to_skip
        while to_skip and (held.popleft() if held else next(items, None)) is not None:
            to_skip -= 1
        while len(held) < span and (item := next(items, None)) is not None:
            held.append(item)
        to_skip = shift
        return list(held)[::stride] if len(held) >= (span if drop_remainder else 1) else None

    return iter(step, None)


def interleaved(
    sources: Iterator[Items], cycle_length: int, block_length: int, poll: Poll
) -> Items:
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
            if place not in cycle:
                poll()  # The cycle may be far longer than the sources are many.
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
    last: list[int] = []

    def step() -> Any:
        for item in items:
            key = key_of(item)
            if key not in sizes:
                sizes[key] = size_of(key)
            groups.setdefault(key, []).append(item)
            if len(groups[key]) == sizes[key]:
                return key, groups.pop(key)
        if not last:
            last.extend(sorted(groups, reverse=True))
        return (last[-1], groups.pop(last.pop())) if last else None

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
