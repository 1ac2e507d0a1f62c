"""Making bad values show, as they do in TensorFlow, where ONNX Runtime would pass over them.

ONNX has no assertion, so a row fails a run with an index that is out of range.
"""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.backends.onnx.rows.kit import Term
from dfgraph.backends.onnx.rows.origins import is_never_negative

OUT_OF_RANGE = 2**31 - 1


def unwrapped(indices: Term, outside: int = OUT_OF_RANGE) -> Term:
    """Put negative indices out of range, since ONNX would count them from the end."""
    if indices.dtype.is_unsigned or is_never_negative(indices):
        return indices
    indices = indices.int64() if indices.dtype.size < 4 else indices
    return (indices < 0).Where(outside, indices)


def unless(faults: Term, x: Term) -> Term:
    """Return `x`, or fail the run if any of `faults` is true."""
    if faults.value is not None and not faults.value.any():
        return x
    return (x + x.constant([0]).Gather(faults.int64().sum().shaped(()))).shaped(x.dims)


def keeping_nan(kind: str, extreme: Term, x: Term, total: Callable[[Term], Term]) -> Term:
    """Make the "Max" or "Min" of each group of `x` NaN if the group has one.

    The sum of a group's magnitudes bounds its extremes, and is NaN just then.
    """
    if not x.dtype.is_floating:
        return extreme
    bound = total(x if is_never_negative(x) else x.Abs())
    return extreme.Min(bound) if kind == "Max" else extreme.Max(-bound)
