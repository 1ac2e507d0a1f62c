"""Powers, roots, logarithms and the sigmoid."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dfgraph.core.dtypes import FLOAT, INEXACT, NUMERIC
from dfgraph.core.operators import OVERLOADS
from dfgraph.ops.kit import Array, Tensor, TensorLike, apply, convert_to_tensor, name_scope
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.division import xdivy
from dfgraph.ops.math.elementwise import apply_to_values, binary, unary


def _rsqrt(x: Array) -> Any:
    return np.reciprocal(np.sqrt(x))


def _sigmoid(x: Array) -> Any:
    out = np.negative(x, out=np.empty_like(x))
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def _float_power(x: Array, y: Array) -> Any:
    # Squares and cubes are common, and the general routine is many times slower.
    if y.ndim == 0 and (y == 2 or y == 3):
        return x * x if y == 2 else x * x * x
    if y.size == 1 and y.item() == 0.5:  # NumPy would take the square root, even of -0 and -inf.
        return np.power(np.where(x == -np.inf, -x, x + 0), y)
    return np.power(x, y)


def _nonzero(x: Tensor) -> Tensor:
    return apply("NotEqual", x, 0)


def _exponent_gradient(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    has_log = _nonzero(x) if x.dtype.is_complex else x > 0
    return g * conj(out) * conj(log(apply("SelectV2", has_log, x, 1)))


# The gradients begin with `g`, so that a small one keeps the product from overflowing.
POW = binary(
    "Pow",
    NUMERIC,
    np.power,
    lambda g, out, x, y: g * conj(y) * conj(x ** (y - 1)),
    _exponent_gradient,
    special={FLOAT: _float_power},
)
SQRT = unary("Sqrt", INEXACT, np.sqrt, lambda g, out, x: apply("SqrtGrad", out, g))
RSQRT = unary("Rsqrt", INEXACT, _rsqrt, lambda g, out, x: apply("RsqrtGrad", out, g))
EXP = unary("Exp", INEXACT, np.exp, lambda g, out, x: g * conj(out))
EXPM1 = unary("Expm1", INEXACT, np.expm1, lambda g, out, x: g * conj(exp(x)))
LOG = unary("Log", INEXACT, np.log, lambda g, out, x: g * apply("Reciprocal", conj(x)))
LOG1P = unary("Log1p", INEXACT, np.log1p, lambda g, out, x: g * apply("Reciprocal", conj(1 + x)))
XLOGY = binary(
    "Xlogy",
    INEXACT,
    lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    lambda g, out, x, y: g * conj(xlogy(cast(_nonzero(x), x.dtype), y)),
    lambda g, out, x, y: g * conj(xdivy(x, y)),
)
XLOG1PY = binary(
    "Xlog1py",
    INEXACT,
    lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
    lambda g, out, x, y: g * conj(xlog1py(cast(_nonzero(x), x.dtype), y)),
    lambda g, out, x, y: g * conj(xdivy(x, 1 + y)),
)
SIGMOID = unary("Sigmoid", INEXACT, _sigmoid, lambda g, out, x: apply("SigmoidGrad", conj(out), g))


def pow(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x` raised to `y`, elementwise. An integer cannot be raised to a negative one."""
    return apply(POW, x, y, name=name)


def xlogy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * log(y)`, with zero wherever `x` is zero."""
    return apply(XLOGY, x, y, name=name)


def xlog1py(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Return `x * log1p(y)`, with zero wherever `x` is zero."""
    return apply(XLOG1PY, x, y, name=name)


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(sigmoid(x))`, which stays finite for very negative `x`."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return apply("Neg", apply("Softplus", -convert_to_tensor(x, name="x")), name=scope)


def sqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the square root of each element."""
    return apply_to_values(SQRT, x, name)


def rsqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / sqrt(x)`, elementwise."""
    return apply(RSQRT, x, name=name)


def exp(x: TensorLike, name: str | None = None) -> Tensor:
    """Return e raised to `x`, elementwise."""
    return apply(EXP, x, name=name)


def expm1(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `exp(x) - 1`, which stays accurate near zero."""
    return apply(EXPM1, x, name=name)


def log(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the natural logarithm of each element."""
    return apply(LOG, x, name=name)


def log1p(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(1 + x)`, which stays accurate near zero."""
    return apply(LOG1P, x, name=name)


def sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`, elementwise."""
    return apply(SIGMOID, x, name=name)


OVERLOADS.update(pow=partial(apply, POW, name="pow"))
