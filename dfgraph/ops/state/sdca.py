"""The helpers of TensorFlow's dual coordinate ascent: ids for examples, and the L1 step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    no_gradient,
    op,
)
from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph.ops.strings.farmhash import fingerprint128


@op("SdcaFprint", inputs="input:string", outputs="output:int64")
class SdcaFprint(Op):
    grad = no_gradient

    def infer_shape(self, texts: Tensor) -> Dims:
        return (*dims.with_rank(texts.dims, 1), 2)

    def kernel(self) -> Kernel:
        def fingerprint(texts: Array) -> Array:
            dims.with_rank(texts.shape, 1)
            halves = np.array(list(map(fingerprint128, texts)), np.uint64).reshape(-1, 2)
            halves[halves[:, 0] < 2, 0] -= np.uint64(2)  # Tables use 0 and 1 as markers.
            return halves.view(np.int64)

        return fingerprint


def sdca_fprint(input: TensorLike, name: str | None = None) -> Tensor:
    """Return a 128-bit fingerprint of each string, as a row of two numbers."""
    return apply(SdcaFprint, input, name=name)


@op("SdcaShrinkL1", inputs="weights:&num_features*float32")
class SdcaShrinkL1(Op):
    l1: float
    l2: float

    stateful = True
    mutates = True
    grad = no_gradient

    def kernel(self) -> Kernel:
        def shrink(*variables: VariableStorage) -> None:
            for storage in variables:
                with storage.lock:
                    old = storage.read()
                    storage.write(
                        np.sign(old) * np.maximum(abs(old) - np.float32(self.l1) / self.l2, 0)
                    )

        return shrink


def sdca_shrink_l1(
    weights: Sequence[Any], l1: float, l2: float, name: str | None = None
) -> Operation:
    """Return an operation that moves reference variables towards zero, by up to `l1 / l2`."""
    return apply_op(SdcaShrinkL1, weights, l1=l1, l2=l2, name=name)
