"""Functions of vectors, within a few units in the last place. Each keeps a NaN."""

from __future__ import annotations

import math
from typing import Any

from dfgraph.backends.numba.native import inlined
from dfgraph.backends.numba.vectors import nearest_whole, power_of_two, where

# ln 2 in two parts. The first is short, so that its products with whole numbers are exact.
_LN2_HEAD = 355 / 512
_LN2_TAIL = math.log(2) - _LN2_HEAD
_LOG2_E = 1 / math.log(2)


@inlined
def clip(x: Any, low: float, high: float) -> Any:
    return where(x > high, high, where(x < low, low, x))


@inlined
def maximum(x: Any, y: Any) -> Any:
    """Of two zeros this gives the second, as `minimum` does, and NumPy on x86."""
    return where(x == x, where(x > y, x, y), x)


@inlined
def minimum(x: Any, y: Any) -> Any:
    return where(x == x, where(x < y, x, y), x)


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """Return `n` and `f`, where `exp(x) = 2 ** n * (1 + f)`."""
    n = nearest_whole(x * _LOG2_E)
    r = x - n * _LN2_HEAD - n * _LN2_TAIL
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return n, r + r * r * series


@inlined
def exp(x: Any) -> Any:
    n, f = _exp_parts(clip(x, -104.0, 89.0))
    half = nearest_whole(n * 0.5)  # In two factors, the result can underflow and overflow.
    return (1.0 + f) * power_of_two(half) * power_of_two(n - half)


@inlined
def tanh(x: Any) -> Any:
    n, f = _exp_parts(clip(x, -10.0, 10.0) * 2.0)
    scale = power_of_two(n)
    exp_less_one = scale * f + (scale - 1.0)
    return where(x == 0.0, x, exp_less_one / (exp_less_one + 2.0))  # A zero keeps its sign.
