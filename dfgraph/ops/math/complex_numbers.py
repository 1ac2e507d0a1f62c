"""Making complex numbers, and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from dfgraph.core.dtypes import COMPLEX, complex64, complex128, float32, float64
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    convert_to_tensor,
    dims,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.elementwise import Unary, unbroadcast

_WITH_PARTS = {float32: complex64, float64: complex128}


def _check_precision(whole: DType, part: DType) -> None:
    if whole.real_dtype is not part:
        raise ValueError(f"the parts of {whole.name} are {whole.real_dtype.name}, not {part.name}")


@op("Complex", inputs="real:T imag:T", outputs="out:Tout")
class Complex(Op):
    T: DType = one_of(_WITH_PARTS, float32)
    Tout: DType = one_of(COMPLEX, complex64)

    allocates_outputs = True

    def infer_shape(self, real: Tensor, imag: Tensor) -> Dims:
        _check_precision(self.Tout, self.T)
        return dims.broadcast(real.dims, imag.dims)

    def kernel(self) -> Kernel:
        dtype = self.Tout.numpy

        def join(real: Array, imag: Array) -> Array:
            # `real + 1j * imag` would turn an infinite part into NaN.
            out = np.empty(np.broadcast(real, imag).shape, dtype)
            out.real, out.imag = real, imag
            return out

        return join

    def grad(self, g: Tensor, out: Tensor, *parts: Tensor) -> Sequence[Tensor | None]:
        return unbroadcast([real(g), imag(g)], parts)


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    """Return the complex numbers with these parts."""
    with name_scope(name, "Complex", [real, imag]) as scope:
        real, imag = convert_alike(real, imag, names=("real", "imag"))
        return apply(Complex, real, imag, Tout=_WITH_PARTS.get(real.dtype.base_dtype), name=scope)


class Part(Op):
    """An op from complex numbers to reals of the same precision."""

    T: DType = one_of(COMPLEX, complex64)
    Tout: DType = one_of(_WITH_PARTS, float32)

    function: ClassVar[Kernel]
    allocates_outputs = True

    def infer_shape(self, input: Tensor) -> Dims:
        _check_precision(self.T, self.Tout)
        return input.dims

    def kernel(self) -> Kernel:
        return type(self).function


@op("Real", inputs="input:T", outputs="output:Tout")
class Real(Part):
    function = staticmethod(lambda input: input.real.copy())

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [complex(g, 0)]


@op("Imag", inputs="input:T", outputs="output:Tout")
class Imag(Part):
    function = staticmethod(lambda input: input.imag.copy())

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [complex(0, g)]


@op("Angle", inputs="input:T", outputs="output:Tout")
class Angle(Part):
    function = staticmethod(lambda input: np.arctan2(input.imag, input.real))

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [complex(0, g) / conj(input)]


@op("ComplexAbs", inputs="x:T", outputs="y:Tout")
class ComplexAbs(Part):
    function = np.abs

    def grad(self, g: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [apply("DivNoNan", complex(g, 0) * x, complex(out, 0))]


def _part(op_type: type[Part], input: TensorLike, name: str | None) -> Tensor:
    with name_scope(name, op_type.signature.type, [input]) as scope:
        x = convert_to_tensor(input, name="input")
        if x.dtype.is_complex or op_type is ComplexAbs:
            return apply(op_type, x, Tout=x.dtype.real_dtype, name=scope)
        if op_type is Real:
            return x
        zeros = apply("ZerosLike", x, name="zeros_like" if op_type is Imag else None)
        return zeros if op_type is Imag else apply("Atan2", zeros, x, name="zeros_like")


def real(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the real part of each element."""
    return _part(Real, input, name)


def imag(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the imaginary part of each element, which is zero for a real one."""
    return _part(Imag, input, name)


def angle(input: TensorLike, name: str | None = None) -> Tensor:
    """Return each element's angle from the positive real axis, in radians."""
    return _part(Angle, input, name)


def complex_abs(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the magnitude of each complex number."""
    return _part(ComplexAbs, x, name)


@op("Conj", inputs="input:T", outputs="output:T")
class Conj(Unary):
    T: DType = one_of(COMPLEX, complex64)

    function = np.conjugate

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [conj(g)]


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the complex conjugate of each element. A real tensor is returned as it is."""
    tensor = convert_to_tensor(x)
    if tensor.dtype.base_dtype == "string":
        raise TypeError(f"conj needs numbers, got {tensor!r}.")
    return apply(Conj, tensor, name=name) if tensor.dtype.is_complex else tensor
