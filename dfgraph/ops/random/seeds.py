"""Seeds: how the graph's and an op's combine, and the stream that they give a node."""

from __future__ import annotations

import operator
from collections.abc import Callable

from dfgraph.core import forks
from dfgraph.core.graph import get_default_graph
from dfgraph.ops.kit import Context, Kernel, Op, no_gradient
from dfgraph.ops.random.philox import UINT64_MASK, Philox
from dfgraph.ops.random.samplers import EntropySampler, PhiloxSampler, Sampler

_DEFAULT_GRAPH_SEED = 87654321
_SEED_MODULUS = 2**31 - 1

Reserve = Callable[[int], Sampler]
"""Returns a sampler for one run, and moves the stream on by a number of blocks."""


def set_random_seed(seed: int | None) -> None:
    """Make the random ops built from now on in the default graph repeat in every session."""
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """Return the `seed` and `seed2` attributes of the next random op, or Nones if it has none."""
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = operator.index(_DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed)
    # The number of nodes so far tells apart the ops that have no seed of their own.
    second = operator.index(graph.version if op_seed is None else op_seed)
    seeds = first % _SEED_MODULUS, second % _SEED_MODULUS
    return (0, _SEED_MODULUS) if seeds == (0, 0) else seeds  # Two zeros would mean unseeded.


class Stream:
    """One node's place in its Philox stream. Concurrent runs get separate stretches of it."""

    def __init__(self, seed: int, seed2: int) -> None:
        self._next = Philox(seed & UINT64_MASK, (seed2 & UINT64_MASK) << 64)
        self._lock = forks.lock()

    def reserve(self, blocks: int) -> Sampler:
        with self._lock:
            start = self._next
            self._next = start.skipped(blocks)
        return PhiloxSampler(start)


class Seeded(Op):
    """An op that draws new values in each run. A new session starts its stream again."""

    seed: int = 0
    seed2: int = 0

    stateful = True
    grad = no_gradient

    def bind(self, context: Context) -> Kernel:
        if self.seed or self.seed2:
            return self.drawing(context.state(lambda: Stream(self.seed, self.seed2)).reserve)
        sampler = context.state(EntropySampler)
        return self.drawing(lambda blocks: sampler)

    def drawing(self, reserve: Reserve) -> Kernel:
        """Return the kernel that takes its randomness from `reserve`."""
        raise NotImplementedError
