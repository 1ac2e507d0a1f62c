"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import numpy as np

from dfgraph.core.dtypes import FLOAT, INEXACT
from dfgraph.ops.kit import DType, Tensor, TensorLike, apply, one_of, op
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import Binary, apply_to_values, unary


def _other_leg(x: Tensor) -> Tensor:
    """Return `cos(asin(x))`, but exactly zero at 1 and -1, where a rounded angle is not."""
    return apply("Sqrt", 1 - x * x)


SIN = unary("Sin", INEXACT, np.sin, lambda g, out, x: g * conj(cos(x)))
COS = unary("Cos", INEXACT, np.cos, lambda g, out, x: -g * conj(sin(x)))
TAN = unary("Tan", INEXACT, np.tan, lambda g, out, x: g * conj(1 + out * out))
ASIN = unary("Asin", INEXACT, np.arcsin, lambda g, out, x: g / _other_leg(conj(x)))
ACOS = unary("Acos", INEXACT, np.arccos, lambda g, out, x: -g / _other_leg(conj(x)))
ATAN = unary("Atan", INEXACT, np.arctan, lambda g, out, x: g / conj(1 + x * x))
SINH = unary("Sinh", INEXACT, np.sinh, lambda g, out, x: g * conj(cosh(x)))
COSH = unary("Cosh", INEXACT, np.cosh, lambda g, out, x: g * conj(sinh(x)))
TANH = unary("Tanh", INEXACT, np.tanh, lambda g, out, x: apply("TanhGrad", conj(out), g))
ASINH = unary("Asinh", INEXACT, np.arcsinh, lambda g, out, x: g / conj(cosh(out)))
ACOSH = unary("Acosh", INEXACT, np.arccosh, lambda g, out, x: g / conj(sinh(out)))
ATANH = unary("Atanh", INEXACT, np.arctanh, lambda g, out, x: g / conj(1 - x * x))


@op("Atan2", inputs="y:T x:T", outputs="z:T")
class Atan2(Binary):
    T: DType = one_of(FLOAT)

    function = np.arctan2
    gradients = (
        lambda g, out, y, x: g / (x * x + y * y) * x,
        lambda g, out, y, x: -g / (x * x + y * y) * y,
    )


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return the angle of each point `(x, y)`, from -pi to pi."""
    return apply(Atan2, y, x, name=name)


def sin(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the sine of each element."""
    return apply(SIN, x, name=name)


def cos(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the cosine of each element."""
    return apply(COS, x, name=name)


def tan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the tangent of each element."""
    return apply(TAN, x, name=name)


def asin(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse sine of each element."""
    return apply(ASIN, x, name=name)


def acos(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse cosine of each element."""
    return apply(ACOS, x, name=name)


def atan(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse tangent of each element."""
    return apply(ATAN, x, name=name)


def sinh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic sine of each element."""
    return apply(SINH, x, name=name)


def cosh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic cosine of each element."""
    return apply(COSH, x, name=name)


def tanh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the hyperbolic tangent of each element."""
    return apply_to_values(TANH, x, name)


def asinh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic sine of each element."""
    return apply(ASINH, x, name=name)


def acosh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine of each element."""
    return apply(ACOSH, x, name=name)


def atanh(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent of each element."""
    return apply(ATANH, x, name=name)
