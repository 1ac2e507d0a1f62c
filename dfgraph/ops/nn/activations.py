"""ReLU and its smooth relatives, each with the op that computes its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.operators import Operand
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.nn.precision import Widening

_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768  # The scale times alpha.

_FEATURES = {"inputs": "features:T", "outputs": "activations:T"}
_FROM_FEATURES = {"inputs": "gradients:T features:T", "outputs": "backprops:T"}
_FROM_OUTPUTS = {"inputs": "gradients:T outputs:T", "outputs": "backprops:T"}


class Pointwise(Widening):
    cost_per_element = 4

    def independent_axes(self, rank: int) -> int:
        return rank


class Activation(Pointwise):
    """Its gradient is the op of the same name with `Grad` added."""

    def infer_shape(self, features: Tensor) -> Dims:
        return features.dims

    def grad(self, g: Tensor, out: Tensor, features: Tensor) -> list[Tensor]:
        return [apply(f"{self.signature.type}Grad", g, features, **self.attrs)]


class FromOutputs(Activation):
    """An activation whose slope follows from its output, so that its input may be overwritten."""

    def grad(self, g: Tensor, out: Tensor, features: Tensor) -> list[Tensor]:
        return super().grad(g, out, out)


class Clamp(FromOutputs):
    T: DType = one_of(dtypes.REAL | {dtypes.qint8})

    cost_per_element = 1

    def kernel_in_place(self, position: int) -> Kernel | None:
        return None if self.T in HALVES else lambda x: self.compute(x, x if x.ndim else None)


class Slope(Pointwise):
    """The gradient of an activation: `gradients` times `slope` of the second input."""

    def infer_shape(self, gradients: Tensor, at: Tensor) -> Dims:
        return dims.merge(gradients.dims, at.dims)

    def slope(self, at: Array) -> Any:
        raise NotImplementedError

    def curvature(self, out: Tensor, gradients: Tensor, at: Tensor) -> Tensor:
        """Return the derivative of the output for the second input."""
        return apply("ZerosLike", at)

    def compute(self, gradients: Array, at: Array) -> Any:
        dims.merge(gradients.shape, at.shape)
        return gradients * self.slope(at)

    def grad(self, g: Tensor, out: Tensor, gradients: Tensor, at: Tensor) -> list[Tensor]:
        return [apply(type(self), g, at, **self.attrs), g * self.curvature(out, gradients, at)]


def _where_negative(at: Tensor, value: Tensor) -> Tensor:
    return apply("Select", apply("Less", at, 0), value, apply("ZerosLike", value))


@op("Relu", **_FEATURES)
class Relu(Clamp):
    def compute(self, x: Array, out: Array | None = None) -> Any:
        if x.dtype.kind == "f":  # NumPy's `maximum` is three times slower against a scalar.
            return x.clip(0, np.inf, out)
        return np.maximum(x, 0, out=out)


@op("ReluGrad", **_FROM_FEATURES)
class ReluGrad(Slope):
    T: DType = one_of(dtypes.REAL)

    def slope(self, at: Array) -> Any:
        return at > 0


def relu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `max(features, 0)`."""
    return apply(Relu, features, name=name)


@op("Relu6", **_FEATURES)
class Relu6(Clamp):
    def compute(self, x: Array, out: Array | None = None) -> Any:
        return x.clip(0, 6, out)


@op("Relu6Grad", **_FROM_FEATURES)
class Relu6Grad(Slope):
    T: DType = one_of(dtypes.REAL)

    def slope(self, at: Array) -> Any:
        return (at > 0) & (at < 6)


def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `min(max(features, 0), 6)`."""
    return apply(Relu6, features, name=name)


@op("LeakyRelu", **_FEATURES)
class LeakyRelu(Activation):
    T: DType = one_of(dtypes.FLOAT, dtypes.float32)
    alpha: float = 0.2

    def compute(self, x: Array) -> Any:
        leak = x * np.float32(self.alpha)
        return np.maximum(x, leak) if 0 < self.alpha <= 1 else np.where(x > 0, x, leak)


@op("LeakyReluGrad", **_FROM_FEATURES)
class LeakyReluGrad(Slope):
    T: DType = one_of(dtypes.FLOAT, dtypes.float32)
    alpha: float = 0.2

    def slope(self, at: Array) -> Any:
        return np.where(at > 0, np.float32(1), np.float32(self.alpha))


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2, name: str | None = None) -> Tensor:
    """Return `features` with the negative ones scaled by `alpha`."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        x = convert_to_tensor(features, name="features")
        if x.dtype.is_integer:
            x = apply("Cast", x, DstT=dtypes.float32)
        if isinstance(alpha, Operand):
            return apply("Maximum", alpha * x, x, name=scope)
        return apply(LeakyRelu, x, alpha=alpha, name=scope)


@op("Elu", **_FEATURES)
class Elu(FromOutputs):
    def compute(self, x: Array) -> Any:
        return np.maximum(x, 0) + np.expm1(np.minimum(x, 0))


@op("EluGrad", **_FROM_OUTPUTS)
class EluGrad(Slope):
    def slope(self, at: Array) -> Any:
        return np.minimum(at, 0) + 1

    def curvature(self, out: Tensor, gradients: Tensor, at: Tensor) -> Tensor:
        return _where_negative(at, gradients)


def elu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `features`, or `exp(features) - 1` where they are negative."""
    return apply(Elu, features, name=name)


@op("Selu", **_FEATURES)
class Selu(FromOutputs):
    def compute(self, x: Array) -> Any:
        return _SELU_SCALE * np.maximum(x, 0) + _SELU_FLOOR * np.expm1(np.minimum(x, 0))


@op("SeluGrad", **_FROM_OUTPUTS)
class SeluGrad(Slope):
    def slope(self, at: Array) -> Any:
        return np.where(at < 0, at + _SELU_FLOOR, _SELU_SCALE)

    def curvature(self, out: Tensor, gradients: Tensor, at: Tensor) -> Tensor:
        return _where_negative(at, gradients)


def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `elu` scaled so that deep layers keep their mean and variance."""
    return apply(Selu, features, name=name)


@op("Softplus", **_FEATURES)
class Softplus(Activation):
    def compute(self, x: Array) -> Any:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@op("SoftplusGrad", **_FROM_FEATURES)
class SoftplusGrad(Slope):
    def slope(self, at: Array) -> Any:
        return 1 / (1 + np.exp(-at))

    def curvature(self, out: Tensor, gradients: Tensor, at: Tensor) -> Tensor:
        return out * apply("Sigmoid", -at)


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `log(1 + exp(features))`."""
    return apply(Softplus, features, name=name)


@op("Softsign", **_FEATURES)
class Softsign(Activation):
    def compute(self, x: Array) -> Any:
        return x / (1 + np.abs(x))


@op("SoftsignGrad", **_FROM_FEATURES)
class SoftsignGrad(Slope):
    def slope(self, at: Array) -> Any:
        return 1 / np.square(1 + np.abs(at))

    def curvature(self, out: Tensor, gradients: Tensor, at: Tensor) -> Tensor:
        return -2 * out * apply("Sign", at) / (1 + apply("Abs", at))


def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    """Return `features / (1 + abs(features))`."""
    return apply(Softsign, features, name=name)


def crelu(features: TensorLike, name: str | None = None, axis: int = -1) -> Tensor:
    """Return `relu` of `features` and of their negation, joined along `axis`."""
    with name_scope(name, "CRelu", [features]) as scope:
        x = convert_to_tensor(features, name="features")
        return relu(apply("ConcatV2", [x, -x], axis, name=scope))


def swish(features: TensorLike) -> Tensor:
    """Return `features * sigmoid(features)`."""
    x = convert_to_tensor(features, name="features")
    return apply("Mul", x, apply("Sigmoid", x), name="IdentityN")
