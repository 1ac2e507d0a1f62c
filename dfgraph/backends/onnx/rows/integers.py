"""Exact sums, products and powers of integers. ONNX Runtime's own ops compute them in float64."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import Term, dtypes, repeat
from dfgraph.backends.onnx.rows.origins import holds_sizes, is_small

_DIGIT = 2**22  # A float64 holds the sum of 2**31 such digits.

Reducer = Callable[..., Term]
"""Takes ONNX's op type and a term, and reduces the chosen axes. It may be told to `keep` them."""


def exact_sum(x: Term, reduced: Reducer) -> Term:
    """Add up each of three digits on its own. The total wraps around, as TensorFlow's does."""
    if is_small(x):
        return reduced("ReduceSum", x.int64())
    rest, digits = x.int64(), []
    for _ in range(1 if x.dtype.size < 8 else 2):
        digits.append(rest % _DIGIT)
        rest = (rest - digits[-1]) / _DIGIT
    total = reduced("ReduceSum", rest)
    for digit in reversed(digits):
        total = total * _DIGIT + reduced("ReduceSum", digit)
    return total


def exact_product(x: Term, reduced: Reducer) -> Term:
    """Sort the factors into a column for each result, and multiply the rows together."""
    if holds_sizes(x):
        return reduced("ReduceProd", x.int64())
    x = x.int64()
    results = reduced("ReduceSum", x, keep=True)
    owners, count = results.positions().Expand(x.shape()).reshape(-1), results.count()
    _, order = owners.many("TopK", [None, dtypes.int64], x.vector(x.count()), largest=0)
    factors = x.reshape(-1).Gather(order).reshape(count, x.count() / count.Max(1))
    ones = x.constant(1).expand(count)
    (product,) = repeat(factors.length(1), lambda i, y: [y * factors.at(i, 1)], ones)
    return product.reshape(reduced("ReduceSum", x).shape())


def exact_power(x: Term, exponent: Term) -> Term:
    """Square and multiply, for each binary digit of the exponent."""
    x, exponent = x.int64(), exponent.int64()
    if exponent.dims == () and exponent.value is not None and exponent.value > 0:
        result = x
        for digit in np.binary_repr(exponent.value)[1:]:
            result = result * result * x if digit == "1" else result * result
        return result

    def step(_: Term, result: Term, square: Term, rest: Term) -> list[Term]:
        return [(rest % 2).Equal(1).Where(result * square, result), square * square, rest / 2]

    return repeat(x.constant(63), step, x * exponent * 0 + 1, x, unless(exponent < 0, exponent))[0]
