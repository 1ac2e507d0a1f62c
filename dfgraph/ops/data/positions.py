"""An iterator's position as a checkpoint holds it, and the way back there.

A pass is decided by its seeds. So a position is those and a count, and restoring it replays the
pass. No dataset needs code to save its buffers, and the checkpoint stays small.
"""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dfgraph.core import signals
from dfgraph.core.callees import with_callees
from dfgraph.core.library import Call
from dfgraph.core.traversal import reachable
from dfgraph.ops.data import streams
from dfgraph.ops.data.base import Dataset, MakesDataset
from dfgraph.ops.data.captures import captured_variables
from dfgraph.ops.data.deferring import replay
from dfgraph.ops.data.seeds import Pair, Seeds
from dfgraph.ops.data.streams import Items
from dfgraph.ops.kit import Operation, errors
from dfgraph.ops.queues.handles import Poll
from dfgraph.ops.queues.rows import Element

# Stateful op types whose results a replay gets again.
_REPEATABLE = re.compile(
    "Placeholder|(Ref)?(Switch|Merge|Enter|Exit|NextIteration)|_SwitchN|LoopCond|ControlTrigger|"
    "TensorArray|Stack|Assert|CheckNumerics|Print|ReadFile|MatchingFiles|LookupTable(Find|Size)|"
    "HashTable|Dummy|ReduceDataset|DatasetToSingleElement"
)


@dataclass(frozen=True)
class Position:
    seeds: list[Pair]
    count: int
    """How many times the pass was asked for an element."""
    last: str
    """The `digest` of the last answer, by which a replay knows that it has arrived."""
    met_errors: bool
    """Errors change what follows them, so the replay must then make every element."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def decode(cls, data: bytes) -> Position:
        try:
            stored = cls(**json.loads(data))
            return replace(
                stored, seeds=[(int(a), int(b)) for a, b in stored.seeds], count=int(stored.count)
            )
        except (TypeError, ValueError):
            raise errors.DataLossError.of("The saved state is not that of an iterator.") from None


def digest(element: Element | None) -> str:
    """Return the shapes of an element, and a checksum of all but floats, whose rounding varies."""
    arrays: list[Any] = [
        each for each in element or () if isinstance(each, np.ndarray | np.generic)
    ]
    exact = [
        b"".join(each.ravel().tolist()) if each.dtype.hasobject else each.tobytes()
        for each in map(np.asarray, arrays)
        if each.dtype.kind in "Obiu"
    ]
    return f"{[list(each.shape) for each in arrays]} {zlib.crc32(b''.join(exact))}"


def _upstream(dataset: Dataset) -> list[Dataset]:
    return list(reachable([dataset], Dataset.sources))


def _seeds_in(dataset: Dataset) -> list[Seeds]:
    return [each.seeds for each in _upstream(dataset) if each.seeds]


def _state_used_by(node: Operation) -> str | None:
    if isinstance(node.spec, MakesDataset):
        return next((f"the variable {x!r}" for _, x in captured_variables(node).values()), None)
    is_repeatable = isinstance(node.spec, Call) or _REPEATABLE.match(node.type)
    return node.type if node.spec.stateful and not is_repeatable else None


class Pass:
    """An iterator's way through a dataset: from the start, or from a `saved` position.

    The replay waits for the first read, by which time the program's tables are filled too.
    """

    def __init__(self, dataset: Dataset, saved: Position | None = None) -> None:
        self.dataset, self._saved = dataset, saved
        seeds = _seeds_in(dataset)
        pairs = [each.pair for each in seeds] if saved is None else saved.seeds
        if len(pairs) != len(seeds):
            raise errors.NotFoundError.of("The iterator was saved with another pipeline.")
        self._pairs = dict(zip(seeds, pairs, strict=True))
        self._ready: list[Element | None] = []
        self._start()

    def _start(self) -> None:
        self._elements: Items = self.dataset.for_one_reader(self._pairs.__getitem__).elements()
        self._last: Element | None = None
        self._count, self._met_errors = 0, False

    def advance(self, poll: Poll) -> Element | None:
        if self._saved:
            self._replay(self._saved, poll)
        try:
            if not self._ready:  # An element stays there if the handler of a held signal raises.
                signals.sheltered(lambda: self._ready.append(next(self._elements, None)))
        except Exception as error:
            if not streams.is_stop(error):
                self._last, self._count, self._met_errors = None, self._count + 1, True
            raise
        self._count += 1
        self._last = self._ready.pop()
        return self._last

    def _replay(self, saved: Position, poll: Poll) -> None:
        before, replay.defers = replay.defers, not saved.met_errors
        try:
            while self._count < saved.count:
                poll()
                self._last = self._next_again(saved)
                self._count += 1
        except errors.DeadlineExceededError:
            raise  # The next run goes on from here.
        except BaseException:
            self._start()
            raise
        finally:
            replay.defers = before
        if digest(self._last) != saved.last:
            raise errors.FailedPreconditionError.of(
                "The iterator cannot go on from its saved position: the pipeline or its data has "
                "changed. Run its initializer to start again, or do not restore it."
            )
        self._saved, self._met_errors = None, saved.met_errors

    def _next_again(self, saved: Position) -> Element | None:
        try:
            return next(self._elements, None)
        except Exception as error:
            if streams.is_stop(error) or not saved.met_errors:
                raise
            return None

    def position(self) -> Position:
        """Return where it is, or raise if a replay might give other elements."""
        nodes = with_callees([each.origin.node for each in _upstream(self.dataset) if each.origin])
        if reason := next(filter(None, map(_state_used_by, nodes)), None):
            message = f"The iterator cannot be saved: {reason} is stateful."
            raise errors.FailedPreconditionError.of(message)
        met_errors = self._met_errors or any("IgnoreErrors" in each.type for each in nodes)
        seeds = list(self._pairs.values())
        return self._saved or Position(seeds, self._count, digest(self._last), met_errors)
