"""The logarithm of the gamma function, its derivative, and the complementary error function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
)

_SHIFT = 12  # From here on, Stirling's series is accurate to double precision.
_FRACTION_TERMS = 14  # From 2 on, so many give erfc to single precision.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)  # B2, B4 and so on.


def _series(x: Term, coefficients: Sequence[float]) -> Term:
    """Return the sum of each coefficient over the next even power of `x`."""
    return reduce(lambda rest, c: (rest + c) / (x * x), coefficients[::-1], x.constant(0))


def _steps(x: Term) -> tuple[Term, Term, Term]:
    """Return whole steps up from `x` or its reflection, their end, and the reflection's angle."""
    start = (x < 0.5).Where(1 - x, x)
    return (
        start.unsqueeze(-1) + x.constant(range(_SHIFT)),
        start + _SHIFT,
        math.pi * (x - x.Round()),
    )


@formula("Lgamma")
def log_gamma(node: Node, x: Term) -> Term:
    steps, z, angle = _steps(x := x.to(dtypes.float64))
    rest = z * _series(z, [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)])
    result = (z - 0.5) * z.Log() - z + 0.5 * math.log(2 * math.pi) + rest - steps.Log().sum(-1)
    return x.IsInf().Where(
        np.inf, (x < 0.5).Where((math.pi / angle.Sin().Abs()).Log() - result, result)
    )


@formula("Digamma")
def digamma(node: Node, x: Term) -> Term:
    steps, z, angle = _steps(x := x.to(dtypes.float64))
    rest = _series(z, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)])
    result = z.Log() - 0.5 / z - rest - (1 / steps).sum(-1)
    reflected = angle.Equal(0).Where(np.nan, result - math.pi * angle.Cos() / angle.Sin())
    return (x < 0.5).Where(reflected, result)


@formula("Erfc")
def erfc(node: Node, x: Term) -> Term:
    """Where `1 - erf(x)` would cancel, Laplace's continued fraction converges quickly."""
    fraction = reduce(lambda rest, k: x + k / 2 / rest, range(_FRACTION_TERMS, 0, -1), x)
    return (x > 2).Where((-x * x).Exp() / (math.sqrt(math.pi) * fraction), 1 - x.Erf())
