"""Special functions, which SciPy computes: the error, gamma, beta and Bessel families."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from dfgraph.core.dtypes import FLOAT
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.arithmetic import sign
from dfgraph.ops.math.division import div_no_nan
from dfgraph.ops.math.elementwise import (
    NO_GRADIENT,
    Binary,
    Elementwise,
    apply_to_values,
    binary,
    unary,
)
from dfgraph.ops.math.exponential import exp, xlog1py, xlogy
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import reduce_sum

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_NORMAL_SCALE = math.sqrt(2 * math.pi)
_RELATIVE_STEP = 1e-5


def scipy_special() -> Any:
    """Return `scipy.special`, which is slow to import."""
    import scipy.special

    return scipy.special


def _from_scipy(name: str) -> Kernel:
    return lambda *inputs: getattr(scipy_special(), name)(*inputs)


def _lgamma(x: Array) -> Any:
    return np.where(np.isinf(x), np.inf, scipy_special().gammaln(x))


def _digamma(x: Array) -> Any:
    return np.where(x == 0, np.nan, scipy_special().digamma(x))  # SciPy has infinities there.


def _polygamma(a: Array, x: Array) -> Any:
    return np.where(a == np.floor(a), scipy_special().polygamma(a, x), np.nan).astype(x.dtype)


def _igamma(a: Array, x: Array) -> Any:
    return np.where(x == 0, 0, scipy_special().gammainc(np.where(a == 0, np.nan, a), x))


def _igammac(a: Array, x: Array) -> Any:
    return scipy_special().gammaincc(np.where(a == 0, np.nan, a), x)  # SciPy takes the limit at 0.


def _igamma_slope_in_a(a: Array, x: Array) -> Any:
    """There is no closed form, so this takes a central difference in float64."""
    wide, at = a.astype(np.float64), x.astype(np.float64)
    step = _RELATIVE_STEP * np.minimum(wide, np.sqrt(wide))
    lower, upper = scipy_special().gammainc, scipy_special().gammaincc
    # Whichever tail is smaller loses fewer digits.
    rise = np.where(
        at < wide,
        lower(wide + step, at) - lower(wide - step, at),
        upper(wide - step, at) - upper(wide + step, at),
    )
    return np.where(x == 0, 0, rise / (2 * step)).astype(a.dtype)


def _gamma_sample_slope(alpha: Array, sample: Array) -> Any:
    a, x = alpha.astype(np.float64), sample.astype(np.float64)
    density = np.exp((a - 1) * np.log(x) - x - scipy_special().gammaln(a))
    return np.where(x == 0, 0, -_igamma_slope_in_a(a, x) / density).astype(alpha.dtype)


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return exp(xlogy(a - 1, x) - x - lgamma(a))


def _beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) + lgamma(a + b) - lgamma(a) - lgamma(b))


def _over_x(value: Tensor, x: Tensor) -> Tensor:
    """Divide a first-order Bessel function by its argument, which at zero gives a half."""
    return where_v2(equal(x, 0), 0.5, div_no_nan(value, x))


def _row(op_type: str, function: str, slope: Callable[[Tensor, Tensor], Tensor]) -> type[Op]:
    """Register one of SciPy's functions, whose `slope` is given the output and the input."""
    return unary(op_type, FLOAT, _from_scipy(function), lambda g, out, x: g * slope(out, x))


ERF = _row("Erf", "erf", lambda out, x: _ERF_SLOPE * exp(-x * x))
ERFC = _row("Erfc", "erfc", lambda out, x: -_ERF_SLOPE * exp(-x * x))
ERFINV = _row("Erfinv", "erfinv", lambda out, x: exp(out * out) / _ERF_SLOPE)
NDTRI = _row("Ndtri", "ndtri", lambda out, x: _NORMAL_SCALE * exp(out * out / 2))
I0 = _row("BesselI0", "i0", lambda out, x: bessel_i1(x))
I1 = _row("BesselI1", "i1", lambda out, x: bessel_i0(x) - _over_x(out, x))
I0E = _row("BesselI0e", "i0e", lambda out, x: bessel_i1e(x) - sign(x) * out)
I1E = _row("BesselI1e", "i1e", lambda out, x: bessel_i0e(x) - sign(x) * out - _over_x(out, x))
J0 = _row("BesselJ0", "j0", lambda out, x: -apply("BesselJ1", x))
J1 = _row("BesselJ1", "j1", lambda out, x: apply("BesselJ0", x) - _over_x(out, x))
Y0 = _row("BesselY0", "y0", lambda out, x: -apply("BesselY1", x))
Y1 = _row("BesselY1", "y1", lambda out, x: apply("BesselY0", x) - out / x)
K0 = _row("BesselK0", "k0", lambda out, x: -apply("BesselK1", x))
K1 = _row("BesselK1", "k1", lambda out, x: -apply("BesselK0", x) - out / x)
K0E = _row("BesselK0e", "k0e", lambda out, x: out - apply("BesselK1e", x))
K1E = _row("BesselK1e", "k1e", lambda out, x: out - out / x - apply("BesselK0e", x))
LGAMMA = unary("Lgamma", FLOAT, _lgamma, lambda g, out, x: g * digamma(x))
DIGAMMA = unary("Digamma", FLOAT, _digamma, lambda g, out, x: g * polygamma(1, x))
POLYGAMMA = binary(
    "Polygamma",
    FLOAT,
    _polygamma,
    NO_GRADIENT,
    lambda g, out, a, x: g * polygamma(a + 1, x),
    inputs="a:T x:T",
)
ZETA = binary(
    "Zeta",
    FLOAT,
    _from_scipy("zeta"),
    NO_GRADIENT,
    lambda g, out, x, q: -g * x * zeta(x + 1, q),
    inputs="x:T q:T",
)
IGAMMA_GRAD_A = binary("IgammaGradA", FLOAT, _igamma_slope_in_a, inputs="a:T x:T")
IGAMMA = binary(
    "Igamma",
    FLOAT,
    _igamma,
    lambda g, out, a, x: g * apply(IGAMMA_GRAD_A, a, x),
    lambda g, out, a, x: g * _gamma_density(a, x),
    inputs="a:T x:T",
)
IGAMMAC = binary(
    "Igammac",
    FLOAT,
    _igammac,
    lambda g, out, a, x: -g * apply(IGAMMA_GRAD_A, a, x),
    lambda g, out, a, x: -g * _gamma_density(a, x),
    inputs="a:T x:T",
)


@op("RandomGammaGrad", inputs="alpha:T sample:T", outputs="output:T")
class RandomGammaGrad(Binary):
    T: DType = one_of(FLOAT)
    function = staticmethod(_gamma_sample_slope)
    grad = Op.grad


@op("Betainc", inputs="a:T b:T x:T", outputs="z:T")
class Betainc(Elementwise):
    T: DType = one_of(FLOAT)

    function = staticmethod(_from_scipy("betainc"))
    gradients = (NO_GRADIENT, NO_GRADIENT, lambda g, out, *inputs: g * _beta_density(*inputs))

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return reduce(dims.broadcast, [each.dims for each in inputs])


def erf(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the error function of each element."""
    return apply_to_values(ERF, x, name)


def erfc(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 - erf(x)`, which stays accurate for large `x`."""
    return apply(ERFC, x, name=name)


def lgamma(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the logarithm of the gamma function's magnitude, elementwise."""
    return apply(LGAMMA, x, name=name)


def digamma(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the derivative of `lgamma`, elementwise."""
    return apply(DIGAMMA, x, name=name)


def erfinv(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse of `erf`, elementwise."""
    return apply(ERFINV, x, name=name)


def ndtri(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the quantiles of the standard normal distribution."""
    return apply(NDTRI, x, name=name)


def polygamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return the `a`-th derivative of `digamma` at `x`."""
    return apply(POLYGAMMA, a, x, name=name)


def zeta(x: TensorLike, q: TensorLike, name: str | None = None) -> Tensor:
    """Return the Hurwitz zeta function: the sum of `(q + n) ** -x` over whole `n` from zero."""
    return apply(ZETA, x, q, name=name)


def igamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return the lower regularized incomplete gamma function."""
    return apply(IGAMMA, a, x, name=name)


def igammac(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return `1 - igamma(a, x)`, which stays accurate for large `x`."""
    return apply(IGAMMAC, a, x, name=name)


def betainc(a: TensorLike, b: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """Return the regularized incomplete beta function."""
    return apply(Betainc, a, b, x, name=name)


def bessel_i0(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of order 0."""
    with name_scope(name, "bessel_i0", [x]):
        return apply(I0, x, name="mul")


def bessel_i1(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of order 1."""
    with name_scope(name, "bessel_i1", [x]):
        return apply(I1, x, name="mul")


def bessel_i0e(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `bessel_i0(x) / exp(abs(x))`, which does not overflow."""
    return apply(I0E, x, name=name)


def bessel_i1e(x: TensorLike, name: str | None = None) -> Tensor:
    """Return `bessel_i1(x) / exp(abs(x))`, which does not overflow."""
    return apply(I1E, x, name=name)


def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the logarithm of the multivariate beta function, along the last axis."""
    with name_scope(name, "lbeta", [x]):
        return reduce_sum(lgamma(x), -1) - lgamma(reduce_sum(x, -1))
