"""The random numbers that shuffle queues and datasets."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from dfgraph.ops.random.samplers import EntropySampler
from dfgraph.ops.random.seeds import Stream

_BLOCKS_AT_ONCE = 1024


def random_words(seed: int, seed2: int) -> Iterator[int]:
    """Return TensorFlow's endless stream of 32-bit words. Two zeros mean unseeded."""
    stream = Stream(seed, seed2)

    def draw() -> list[int]:
        sampler = stream.reserve(_BLOCKS_AT_ONCE) if seed or seed2 else EntropySampler()
        return list(sampler.words(4 * _BLOCKS_AT_ONCE).tolist())

    return itertools.chain.from_iterable(iter(draw, None))
