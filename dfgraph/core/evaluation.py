"""Running a kernel on constants, ahead of any run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from dfgraph.core import dims
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.errors import OpError
from dfgraph.core.registry import Kernel, Op

_FAILURES = (ArithmeticError, IndexError, MemoryError, OpError, RuntimeError, TypeError, ValueError)


class Output(Protocol):
    """What is known of a result before it is computed."""

    dtype: DType
    dims: Dims


def try_kernel(
    spec: Op, inputs: Sequence[Any], kernel: Kernel | None = None
) -> Sequence[Any] | None:
    """Return the value of each output, unless the op fails. `kernel` replaces the op's own."""
    try:
        with np.errstate(all="ignore"):
            result = (kernel or spec.shared_kernel)(*inputs)
    except _FAILURES:
        return None  # A run reports it, if the run gets to this node.
    results: Sequence[Any] = result if spec.signature.returns_list else [result]
    return results


def try_evaluate(
    spec: Op,
    inputs: Sequence[Any],
    outputs: Sequence[Output],
    budget: int,
    *,
    in_bytes: bool = False,
    kernel: Kernel | None = None,
) -> Sequence[Any] | None:
    """Like `try_kernel`, unless the outputs together exceed `budget`, in elements or in bytes."""
    units = [each.dtype.numpy.itemsize if in_bytes else 1 for each in outputs]
    expected = 0
    for each, unit in zip(outputs, units, strict=True):
        expected += (dims.product(each.dims) or 0) * unit
        if expected > budget or each.dtype.is_handle:
            return None
    if (results := try_kernel(spec, inputs, kernel)) is None:
        return None
    for value, unit in zip(results, units, strict=True):
        budget -= math.prod(getattr(value, "shape", ())) * unit
    return results if budget >= 0 else None
