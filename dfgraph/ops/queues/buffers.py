"""A queue as its session holds it: blocking, closable, and fair to those who wait."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from dfgraph.core import forks
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.kit import Array, Dims, DType, dims, errors
from dfgraph.ops.lists.elements import zeros
from dfgraph.ops.queues import rows
from dfgraph.ops.queues.handles import Poll, Resource, wait
from dfgraph.ops.queues.rows import Element


class Queue(Resource):
    """First in, first out. Subclasses change which element comes out, or how a batch is made."""

    def __init__(self, types: Sequence[DType], shapes: Sequence[Dims], capacity: int) -> None:
        if shapes and len(shapes) != len(types):
            raise ValueError(f"there are {len(types)} component types but {len(shapes)} shapes")
        self.types = tuple(types)
        self.shapes = shapes
        self.capacity = capacity if capacity >= 0 else 2**31 - 1
        self.closed = False
        self._cancelled = False
        self._items: deque[Element] = deque()
        self._changed = threading.Condition(forks.lock())
        self._writers: deque[object] = deque()
        self._readers: deque[object] = deque()
        forks.mended(self, Queue._forget_waiters)

    def _forget_waiters(self) -> None:
        self._writers, self._readers = deque(), deque()

    def size(self) -> int:
        return len(self._items)

    def _has_room(self, element: Element) -> bool:
        return self.size() < self.capacity

    def _push(self, element: Element) -> None:
        self._items.append(element)

    def _pop(self) -> Element:
        return self._items.popleft()

    def _put_back(self, taken: Sequence[Element]) -> None:
        self._items.extendleft(reversed(taken))

    def _available(self, wanted: int) -> int:
        """Return how many elements a reader who wants this many may take while more can come."""
        return self.size()

    def batch(self, taken: Sequence[Element]) -> list[Array]:
        """Return one array per component, with a row for each element."""
        if taken:
            return rows.batched(taken)
        pairs = zip(self.types, self.shapes, strict=True)
        return [zeros((0, *(shape or ())), dtype, "the batch") for dtype, shape in pairs]

    def check_shapes(self, given: Sequence[tuple[int, ...]]) -> None:
        for index, (shape, expected) in enumerate(zip(given, self.shapes, strict=False)):
            if not dims.compatible(shape, expected):
                raise ValueError(
                    f"Shape mismatch in tuple component {index}. "
                    f"Expected {dims.show(expected)}, got {dims.show(shape)}"
                )

    def put(self, elements: Sequence[Element], poll: Poll) -> None:
        """Add the elements as room appears, with no other writer's in between."""
        with self._changed:
            if self.closed:
                raise self._refusal()
            with self._place_in(self._writers) as is_first:
                for done, element in enumerate(elements):
                    while self._cancelled or not is_first() or not self._has_room(element):
                        if self._cancelled:
                            raise self._refusal()
                        wait(self._changed, poll, untouched=not done)
                    self._push(element)
                    self._changed.notify_all()

    def get(self, count: int, poll: Poll, or_fewer: bool = False) -> list[Element]:
        """Remove elements as they appear, so `count` may pass the capacity. Failing loses none."""
        taken: list[Element] = []
        with self._changed, self._place_in(self._readers) as is_first:
            try:
                while len(taken) < count:
                    wanted = count - len(taken)
                    if not is_first():
                        wait(self._changed, poll, untouched=not taken)
                    elif self.closed and not self._writers:  # No more can come.
                        left = len(taken) + self.size()
                        if left < (1 if or_fewer else count):
                            raise self._exhaustion(count, left)
                        return taken + [self._pop() for _ in range(min(wanted, self.size()))]
                    elif (ready := min(wanted, self._available(wanted))) > 0:
                        taken += [self._pop() for _ in range(ready)]
                        self._changed.notify_all()
                    else:
                        wait(self._changed, poll, untouched=not taken)
            except BaseException:
                self._put_back(taken)
                raise
        return taken

    def close(self, cancel_pending_enqueues: bool) -> None:
        with self._changed:
            self.closed = True
            self._cancelled |= cancel_pending_enqueues
            self._changed.notify_all()

    @contextmanager
    def _place_in(self, line: deque[object]) -> Iterator[Callable[[], bool]]:
        line.append(ticket := object())
        try:
            yield lambda: line[0] is ticket
        finally:
            line.remove(ticket)
            if line or self.closed:
                self._changed.notify_all()

    def _refusal(self) -> errors.OpError:
        return errors.CancelledError.of(f"Queue {self.name!r} is closed.")

    def _exhaustion(self, count: int, left: int) -> errors.OpError:
        return errors.OutOfRangeError.of(
            f"Queue {self.name!r} is closed and has insufficient elements "
            f"(requested {count}, current size {left})"
        )


class Padding(Queue):
    """Pads the elements of a batch to the largest of them."""

    def batch(self, taken: Sequence[Element]) -> list[Array]:
        return [
            rows.padded([element[index] for element in taken], shape or (), zero_of(dtype))
            for index, (dtype, shape) in enumerate(zip(self.types, self.shapes, strict=True))
        ]


class Shuffling(Queue):
    """Gives a random element, and keeps some back to mix with while more can come."""

    def __init__(
        self,
        types: Sequence[DType],
        shapes: Sequence[Dims],
        capacity: int,
        kept_back: int,
        words: Iterator[int],
    ) -> None:
        super().__init__(types, shapes, capacity)
        if not 0 <= kept_back < self.capacity:
            raise ValueError(f"min_after_dequeue must be in [0, {self.capacity}), got {kept_back}")
        self._kept_back = kept_back
        self._words = words
        self._pool: list[Element] = []  # A deque takes linear time to reach its middle.

    def size(self) -> int:
        return len(self._pool)

    def _push(self, element: Element) -> None:
        self._pool.append(element)

    def _put_back(self, taken: Sequence[Element]) -> None:
        self._pool[:0] = taken

    def _pop(self) -> Element:
        items = self._pool
        index = next(self._words) % len(items)
        items[index], items[-1] = items[-1], items[index]
        return items.pop()

    def _available(self, wanted: int) -> int:
        return self.size() - self._kept_back


class Prioritized(Queue):
    """Gives the element whose first component is least, and of equal ones the oldest."""

    def __init__(self, types: Sequence[DType], shapes: Sequence[Dims], capacity: int) -> None:
        super().__init__(types, shapes, capacity)
        self._heap: list[tuple[int, int, Element]] = []
        self._serials = itertools.count()

    def size(self) -> int:
        return len(self._heap)

    def _push(self, element: Element) -> None:
        dims.with_rank(element[0].shape, 0, "the priority")
        heapq.heappush(self._heap, (int(element[0]), next(self._serials), element))

    def _pop(self) -> Element:
        return heapq.heappop(self._heap)[-1]

    def _put_back(self, taken: Sequence[Element]) -> None:
        for element in taken:
            self._push(element)

    def _available(self, wanted: int) -> int:
        return wanted if wanted <= self.size() else 0  # A batch taken in parts would not be sorted.


class Staged(Queue):
    """A staging area, which may also limit its bytes, and can be looked into and emptied."""

    def __init__(self, types: Sequence[DType], capacity: int, memory_limit: int) -> None:
        super().__init__(types, (), capacity or -1)
        self._memory_limit = memory_limit

    def _has_room(self, element: Element) -> bool:
        if limit := self._memory_limit:
            if (size := sum(each.nbytes for each in element)) > limit:
                raise MemoryError(f"an element of {size} bytes passes the memory limit of {limit}")
            if size + sum(each.nbytes for held in self._items for each in held) > limit:
                return False
        return super()._has_room(element)

    def peek(self, index: int, poll: Poll) -> Element:
        if index < 0:
            raise ValueError(f"the index must not be negative, got {index}")
        with self._changed:
            while index >= self.size():
                wait(self._changed, poll, untouched=True)
            return self._items[index]

    def clear(self) -> None:
        with self._changed:
            self._items.clear()
            self._changed.notify_all()
