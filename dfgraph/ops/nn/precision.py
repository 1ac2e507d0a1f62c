"""Computing 16-bit floats in 32 bits, which is both quicker in NumPy and closer to the truth."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import Array, DType, Kernel, Op, dtypes, one_of
from dfgraph.ops.math.elementwise import HALVES

UP_TO_FLOAT32 = HALVES | {dtypes.float32}


class Widening(Op):
    """An op whose `compute` is given float32 in place of a 16-bit `T`, and returns new arrays."""

    T: DType = one_of(dtypes.FLOAT)

    allocates_outputs = True

    def compute(self, *inputs: Any, **_: Any) -> Any:
        raise NotImplementedError(f"{self.signature.type} has no kernel")

    def kernel(self) -> Kernel:
        return widened(self, self.T, self.compute)


def widened(spec: Op, dtype: DType, compute: Kernel) -> Kernel:
    """Return `compute`, converting to and from float32 if `dtype` is narrower than that."""
    if dtype not in HALVES:
        return compute
    narrow, results = dtype.numpy, [each.numpy for each in spec.output_dtypes]

    def in_float32(*inputs: Array) -> Any:
        found = compute(*[x.astype(np.float32) if x.dtype == narrow else x for x in inputs])
        if not spec.signature.returns_list:
            return found.astype(results[0])
        return [each.astype(result) for each, result in zip(found, results, strict=True)]

    return in_float32
