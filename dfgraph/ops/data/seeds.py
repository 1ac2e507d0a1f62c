"""The seeds of a dataset. One that was given none picks its own, so that it can be replayed."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from functools import cached_property

from dfgraph.ops.kit import Array
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.shuffle_rng import random_words

Pair = tuple[int, ...]


class Seeds:
    """Two numbers, which may be replaced until the first pass starts."""

    def __init__(self, *given: Array) -> None:
        pair = tuple(scalar_index(each, "a seed") for each in given)
        self.are_given = any(pair)
        self.pair: Pair = pair if self.are_given else struct.unpack("2q", os.urandom(16))

    def words(self) -> Iterator[int]:
        """Start the stream of these seeds."""
        return random_words(*self.pair)

    @cached_property
    def _draws(self) -> Iterator[int]:
        return self.words()

    def next_pair(self) -> Pair:
        """Return seeds for one more pass."""
        return next(self._draws), next(self._draws)
