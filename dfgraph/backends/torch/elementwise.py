"""Arithmetic, comparisons, activations and their gradients."""

from __future__ import annotations

from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dfgraph.backends.torch.devices import TYPES, Device, download
from dfgraph.backends.torch.table import kernel, plain
from dfgraph.core.registry import Kernel

aten = torch.ops.aten
_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768


def _zero_where(is_zero: Tensor, result: Tensor) -> Tensor:
    return torch.where(is_zero, 0, result)


_ON_ANY_TYPE: dict[str, Kernel] = {
    "Add AddV2": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Abs": torch.abs,
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y).square_(),
    "Maximum": torch.maximum,
    "Minimum": torch.minimum,
    "Less": torch.lt,
    "LessEqual": torch.le,
    "Greater": torch.gt,
    "GreaterEqual": torch.ge,
    "LogicalAnd": torch.logical_and,
    "LogicalOr": torch.logical_or,
    "LogicalNot": torch.logical_not,
    "SelectV2": torch.where,
    "Relu": torch.relu,
}
_ON_FLOATS: dict[str, Kernel] = {
    "Div RealDiv": torch.div,
    "DivNoNan": lambda x, y: _zero_where(y == 0, x / y),
    "MulNoNan": lambda x, y: _zero_where(y == 0, x * y),
    "Xdivy": lambda x, y: _zero_where(x == 0, x / y),
    "Xlogy": lambda x, y: _zero_where(x == 0, x * y.log()),
    "Xlog1py": lambda x, y: _zero_where(x == 0, x * y.log1p()),
    "FloorDiv": lambda x, y: (x / y).floor_(),
    "FloorMod": torch.remainder,
    "Mod TruncateMod": torch.fmod,
    "Reciprocal Inv": torch.reciprocal,
    "Pow": torch.pow,
    "Sqrt": torch.sqrt,
    "Rsqrt": torch.rsqrt,
    "Exp": torch.exp,
    "Expm1": torch.expm1,
    "Log": torch.log,
    "Log1p": torch.log1p,
    "Sign": lambda x: torch.where(x.isnan(), x, x.sign()),
    "Floor": torch.floor,
    "Ceil": torch.ceil,
    "Round Rint": torch.round,
    "IsNan": torch.isnan,
    "IsInf": torch.isinf,
    "IsFinite": torch.isfinite,
    "Sin": torch.sin,
    "Cos": torch.cos,
    "Tan": torch.tan,
    "Asin": torch.asin,
    "Acos": torch.acos,
    "Atan": torch.atan,
    "Atan2": torch.atan2,
    "Sinh": torch.sinh,
    "Cosh": torch.cosh,
    "Tanh": torch.tanh,
    "Asinh": torch.asinh,
    "Acosh": torch.acosh,
    "Atanh": torch.atanh,
    "Erf": torch.erf,
    "Erfc": torch.erfc,
    "Lgamma": torch.lgamma,
    "Sigmoid": torch.sigmoid,
    "Relu6": lambda x: x.clamp(0, 6),
    "Elu": functional.elu,
    "Selu": torch.selu,
    "Softplus": lambda x: functional.softplus(x, threshold=40),
    "Softsign": functional.softsign,
}
# These take the output and then its gradient, or the gradient and then an input or output.
_GRADIENTS: dict[str, Kernel] = {
    "SigmoidGrad": lambda y, g: aten.sigmoid_backward(g, y),
    "TanhGrad": lambda y, g: aten.tanh_backward(g, y),
    "SqrtGrad": lambda y, g: torch.where(g == 0, g, 0.5 * g / y),
    "RsqrtGrad": lambda y, g: torch.where(g == 0, g, -0.5 * (g * y) * (y * y)),
    "ReciprocalGrad InvGrad": lambda y, g: torch.where(g == 0, g, -g * y * y),
    "ReluGrad": lambda g, x: g * (x > 0),
    "Relu6Grad": lambda g, x: g * ((x > 0) & (x < 6)),
    "EluGrad": lambda g, y: g * (y.clamp(max=0) + 1),
    "SeluGrad": lambda g, y: g * torch.where(y < 0, y + _SELU_FLOOR, _SELU_SCALE),
    "SoftplusGrad": lambda g, x: g * x.sigmoid(),
    "SoftsignGrad": lambda g, x: g / (x.abs() + 1).square(),
}
for _op_types, _function in _ON_ANY_TYPE.items():
    plain(_op_types, _function, any_type=True)
for _op_types, _function in _ON_FLOATS.items():
    plain(_op_types, _function)
for _op_types, _function in _GRADIENTS.items():
    plain(_op_types, _function, checked=True)

plain("AddN AccumulateNV2", lambda *terms: reduce(torch.add, terms), checked=True)
plain("ClipByValue", lambda x, low, high: x.minimum(high).maximum(low), checked=True)


@kernel("LeakyRelu")
def leaky_relu(spec: Any, device: Device) -> Kernel:
    return lambda x: functional.leaky_relu(x, spec.alpha)


@kernel("LeakyReluGrad", checked=True)
def leaky_relu_gradient(spec: Any, device: Device) -> Kernel:
    return lambda g, x: torch.where(x > 0, g, g * spec.alpha)


@kernel("Equal", "NotEqual", any_type=True)
def equality(spec: Any, device: Device) -> Kernel | None:
    compare = torch.eq if spec.signature.type == "Equal" else torch.ne
    return compare if spec.incompatible_shape_error else None


@kernel("Select", any_type=True, checked=True)
def select(spec: Any, device: Device) -> Kernel:
    def choose(condition: Tensor, t: Tensor, e: Tensor) -> Tensor:
        return torch.where(condition[..., *[None] * (t.ndim - condition.ndim)], t, e)

    return choose


@kernel("Cast", any_type=True)
def cast(spec: Any, device: Device) -> Kernel | None:
    dtype = TYPES[spec.DstT]
    return None if spec.Truncate else lambda x: x.to(dtype)


@kernel("CheckNumerics", "CheckNumericsV2")
def check_numerics(spec: Any, device: Device) -> Kernel:
    def check(x: Tensor) -> Tensor:
        if not x.isfinite().all():
            spec.shared_kernel(download(x))  # Which says what is wrong.
        return x

    return check
