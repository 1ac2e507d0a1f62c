"""Arithmetic, comparisons and functions of single elements."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from dfgraph.backends.onnx.rows.integers import exact_power
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    formula,
    formulas,
    require,
    same_in_onnx,
    translates,
)

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Greater Less Log
    Mul Neg Sin Sinh Sqrt Sub Tan Tanh"""
same_in_onnx({name: name for name in _SAME_NAME.split()})
same_in_onnx(
    {
        "GreaterEqual": "GreaterOrEqual",
        "IsInf": "IsInf",
        "IsNan": "IsNaN",
        "LessEqual": "LessOrEqual",
        "LogicalAnd": "And",
        "LogicalNot": "Not",
        "LogicalOr": "Or",
        "Maximum": "Max",
        "Minimum": "Min",
        "Rint": "Round",
        "SelectV2": "Where",
    }
)


@translates("Add", "AddV2")
def add(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    return out.add("StringConcat" if x.dtype is dtypes.string else "Add", x, y)


@translates("Square")
def square(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Mul", x, x)


@translates("SquaredDifference")
def squared_difference(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    return square(out, node, out.add("Sub", x, y))


@translates("Rsqrt")
def rsqrt(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Reciprocal", out.add("Sqrt", x))


@translates("Equal", "NotEqual")
def equal(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    require(node.spec.incompatible_shape_error, "incompatible_shape_error is false")
    result = out.add("Equal", x, y)
    return result if node.type == "Equal" else out.add("Not", result)


@translates("Cast")
def cast(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    require(not node.spec.Truncate, "Truncate is set")
    return out.cast(x, node.dtype)


@formula("Bitcast")
def bitcast(node: Node, x: Term) -> Term:
    is_plain = x.dtype.is_integer and node.dtype.is_integer and x.dtype.size == node.dtype.size
    require(is_plain or x.dtype is node.dtype, "its types are not integers of one size")
    return x


@formula("ApproximateEqual")
def approximate_equal(node: Node, x: Term, y: Term) -> Term:
    return (x - y).Abs().Less(node.spec.tolerance)


@formula("ClipByValue")
def clip_by_value(node: Node, x: Term, low: Term, high: Term) -> Term:
    is_range = low.dims == high.dims == () and (low <= high).value
    return x.Clip(low, high) if is_range else x.Min(high).Max(low)


def _is_safe(y: Term) -> bool:
    """Dividing the lowest integer by -1 would end ONNX Runtime's process."""
    return y.dtype.is_floating or y.dtype.is_unsigned or (y.value is not None and -1 not in y.value)


def _divisor(y: Term) -> Term:
    return y if _is_safe(y) else y.Equal(-1).Where(1, y)


def _quotient(x: Term, y: Term) -> Term:
    """Divide, and round integers towards zero."""
    return x / y if _is_safe(y) else y.Equal(-1).Where(-x, x / _divisor(y))


def _remainder(x: Term, y: Term) -> Term:
    """Return the remainder that has the sign of `x`."""
    return x.Mod(_divisor(y), fmod=1)


def _floor_mod(x: Term, y: Term) -> Term:
    if not x.dtype.is_floating:
        return x % _divisor(y)
    rest = _remainder(x, y)
    return (rest.Sign() * y.Sign() < 0).Where(rest + y, rest)


def _floor_div(x: Term, y: Term) -> Term:
    if x.dtype.is_floating:
        return (x / y).Floor()
    return _quotient(x, y) - (~_floor_mod(x, y).Equal(_remainder(x, y))).to(x.dtype)


def _truncated(x: Term) -> Term:
    return (x < 0).Where(x.Ceil(), x.Floor()) if x.dtype.is_floating else x


def log1p(x: Term) -> Term:
    """The rounding error of `1 + x` cancels in the quotient (Goldberg, 1991)."""
    y = 1 + x
    return (y.Equal(1) | y.Equal(np.inf)).Where(x, y.Log() * (x / (y - 1)))


def expm1(x: Term) -> Term:
    y = x.Exp()
    return (x.Abs() < 0.5).Where((x * 0.5).Tanh() * (y + 1), y - 1)


def atan2(y: Term, x: Term) -> Term:
    def side(x: Term) -> Term:  # Zeros have signs too.
        return (x + 1 / x).Sign()

    steep = y.Abs().Equal(x.Abs()).Where(y.Abs().Sign(), (y / x).Abs()).Atan()
    return side(y) * (side(x) < 0).Where(math.pi - steep, steep)


def _shift(x: Term, by: Term, direction: str) -> Term:
    """ONNX shifts only unsigned integers."""
    by = by.Max(0).Min(8 * x.dtype.size - 1).to(dtypes.uint64)
    if direction == "LEFT" or x.dtype.is_unsigned:
        return x.to(dtypes.uint64).BitShift(by, direction=direction)
    sign = -(x < 0).to(x.dtype)
    shifted = x.BitwiseXor(sign).to(dtypes.uint64).BitShift(by, direction=direction)
    return shifted.to(x.dtype).BitwiseXor(sign)


def _population_count(x: Term) -> Term:
    bits = x.constant(np.ones(1, x.dtype.numpy) << np.arange(8 * x.dtype.size, dtype=x.dtype.numpy))
    return x.unsqueeze(-1).BitwiseAnd(bits).to(dtypes.bool).int64().sum(-1)


same_in_onnx({name: name for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Sign")})
same_in_onnx({"Invert": "BitwiseNot"})
formulas(
    AccumulateNV2=lambda *terms: reduce(Term.__add__, terms),
    AddN=lambda *terms: reduce(Term.__add__, terms),
    Atan2=atan2,
    Div=_quotient,
    DivNoNan=lambda x, y: y.Equal(0).Where(0, x / y),
    Expm1=expm1,
    FloorDiv=_floor_div,
    FloorMod=_floor_mod,
    Inv=lambda x: 1 / x,
    IsFinite=lambda x: x.Abs() < np.inf,
    LeftShift=lambda x, by: _shift(x, by, "LEFT"),
    Log1p=log1p,
    Mod=_remainder,
    MulNoNan=lambda x, y: y.Equal(0).Where(0, x * y),
    PopulationCount=_population_count,
    Pow=lambda x, y: exact_power(x, y) if x.dtype.is_integer else x.Pow(y),
    RealDiv=_quotient,
    Reciprocal=lambda x: 1 / x,
    RightShift=lambda x, by: _shift(x, by, "RIGHT"),
    Round=lambda x: x.Round() if x.dtype.is_floating else x,
    # ONNX Runtime's own has only an absolute accuracy, which is too little for float64.
    Sigmoid=lambda x: 1 / (1 + (-x).Exp()) if x.dtype is dtypes.float64 else x.Sigmoid(),
    TruncateDiv=lambda x, y: _truncated(_quotient(x, y)),
    TruncateMod=_remainder,
    Xdivy=lambda x, y: x.Equal(0).Where(0, x / y),
    Xlog1py=lambda x, y: x.Equal(0).Where(0, x * log1p(y)),
    Xlogy=lambda x, y: x.Equal(0).Where(0, x * y.Log()),
)
