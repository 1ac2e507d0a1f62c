"""The ops behind TensorFlow 2's `Generator`, whose place in a Philox stream is a variable."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import Array, Dims, Kernel, Op, Tensor, dims, no_gradient, op
from dfgraph.ops.random.philox import UINT64_MASK
from dfgraph.ops.random.samplers import RESERVED_PER_VALUE
from dfgraph.ops.random.stateless import start_from_key
from dfgraph.ops.state.variable_storage import VariableStorage

_STATE_SIZE = 3  # The two halves of the counter, and the key.


def _skip(storage: VariableStorage, alg: Array, delta: Array) -> Array:
    """Move the stream past `delta` values, and return the state from before."""
    dims.with_rank(delta.shape, 0, "delta")
    with storage.lock:
        state = storage.writable()
        if state.dtype != np.int64 or state.ndim != 1 or len(state) < _STATE_SIZE:
            raise ValueError(f"the state must be a vector of at least {_STATE_SIZE} int64 values")
        before, words = state[:_STATE_SIZE].copy(), state.view(np.uint64)
        place = start_from_key(words[2:3], words[:2], alg).skipped(int(delta) * RESERVED_PER_VALUE)
        words[:2] = place.counter & UINT64_MASK, place.counter >> 64
    return before


@op("RngSkip", inputs="resource:resource algorithm:int64 delta:int64")
class RngSkip(Op):
    stateful = True
    mutates = True
    grad = no_gradient

    def kernel(self) -> Kernel:
        return _skip


@op("RngReadAndSkip", inputs="resource:resource alg:int32 delta:uint64", outputs="value:int64")
class RngReadAndSkip(RngSkip):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        return (_STATE_SIZE,)
