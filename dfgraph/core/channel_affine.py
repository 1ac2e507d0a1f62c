"""The terms in which an op says that it scales and shifts each channel by constants."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dfgraph_proto.tensors import Array


class ChannelAffine(NamedTuple):
    """`(x - mean) / divisor * scale + shift`, where each part is a vector or is left out."""

    mean: Array | None = None
    divisor: Array | None = None
    scale: Array | None = None
    shift: Array | None = None


class Channels(NamedTuple):
    """Where the channels of a tensor lie, and how many there are."""

    rank: int
    axis: int
    size: int

    def as_vector(self, operand: Array) -> Array | None:
        """Return an operand that is broadcast to the tensor as a vector, if only channels vary."""
        shape = [1] * self.rank
        padded = shape[operand.ndim :] + list(operand.shape)
        shape[self.axis] = 1 if operand.size == 1 else self.size
        return np.full(self.size, operand.ravel()) if padded == shape else None

    def match(self, axis: int, vectors: Iterable[Array | None]) -> bool:
        """Whether these are all constant vectors of the channels, and `axis` is theirs."""
        is_whole = all(each is not None and each.shape == (self.size,) for each in vectors)
        return is_whole and axis % self.rank == self.axis % self.rank
