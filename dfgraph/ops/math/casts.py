"""Conversion from one element type to another."""

from __future__ import annotations

import numpy as np

from dfgraph.core.composites import IndexedSlices, SparseTensor
from dfgraph.core.dtypes import INEXACT, NUMERIC, QUANTIZED
from dfgraph.core.operators import Operand
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
    op,
)
from dfgraph.ops.math.elementwise import apply_to_values

_CASTABLE = NUMERIC | QUANTIZED | {dtypes.bool}
_MANTISSA_BITS = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23, dtypes.float64: 52}


@op("Cast", inputs="x:SrcT", outputs="y:DstT")
class Cast(Op):
    SrcT: DType
    DstT: DType
    Truncate: bool = False

    allocates_outputs = True
    moves_elements_of = (0,)  # Programs cast shapes between integer types.

    def infer_shape(self, x: Tensor) -> Dims:
        return x.dims

    def kernel(self) -> Kernel:
        source, target = self.SrcT, self.DstT
        if source is not target and not {source, target} <= _CASTABLE:
            raise NotImplementedError(f"Cast {source.name} to {target.name} is not supported")
        dtype = target.numpy
        if source.is_integer and target.is_integer:
            return lambda x: self._cast_with_gaps(x) if x.dtype.hasobject else x.astype(dtype)
        drops_imag = source.is_complex and not target.is_complex
        if self.Truncate and {source, target} <= INEXACT:
            lost = _MANTISSA_BITS[source.real_dtype] - _MANTISSA_BITS[target.real_dtype]
            if lost > 0:
                return lambda x: _clear_low_bits(x.real if drops_imag else x, lost).astype(dtype)
        if drops_imag:
            return lambda x: x.real.astype(dtype)
        return lambda x: x.astype(dtype)

    def _cast_with_gaps(self, x: Array) -> Array:
        gaps = np.equal(x, np.array(None))
        known = np.where(gaps, 0, x).astype(self.SrcT.numpy).astype(self.DstT.numpy)
        return np.where(gaps, x, known)

    def grad(self, g: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [cast(g, self.SrcT)] if {self.SrcT, self.DstT} <= INEXACT else []


def _clear_low_bits(x: Array, count: int) -> Array:
    """Round toward zero by clearing the end of each mantissa, which a NaN may need to stay one."""
    parts = x.ravel().view(x.real.dtype)
    cleared = (parts.view(f"u{parts.itemsize}") >> count << count).view(parts.dtype)
    return np.where(np.isnan(parts), parts, cleared).view(x.dtype).reshape(x.shape)


def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Return `x` as another type. Floats become integers by dropping the fraction."""
    target = dtypes.as_dtype(dtype).base_dtype
    if isinstance(x, IndexedSlices):
        return IndexedSlices(cast(x.values, target, name), x.indices, x.dense_shape)  # type: ignore[return-value]
    if not isinstance(x, Operand | SparseTensor):
        with name_scope(name, "Cast", [x]) as scope:
            return cast(convert_to_tensor(x, name="x"), target, scope)
    if isinstance(x, Operand) and x.dtype.base_dtype is target:
        return x.as_tensor()
    return apply_to_values(Cast, x, name, DstT=target)


def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Return `value` as another type, clamped to that type's range."""
    target = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "saturate_cast", [value]) as scope:
        x = convert_to_tensor(value, name="value")
        if float(x.dtype.min) < float(target.min):
            x = apply("Maximum", x, _bound(target.min, x.dtype, "min"))
        if float(x.dtype.max) > float(target.max):
            x = apply("Minimum", x, _bound(target.max, x.dtype, "max"))
        return cast(x, target, scope)


def _bound(limit: float, dtype: DType, name: str) -> Tensor:
    """Return the value of `dtype` that is nearest to `limit` without passing it."""
    bound = np.array(int(limit) if dtype.is_integer else float(limit), dtype.numpy)
    if abs(int(bound)) > abs(int(limit)):
        bound = np.nextafter(bound, np.zeros_like(bound))
    return convert_to_tensor(bound, name=name)


def to_float(x: TensorLike, name: str | None = "ToFloat") -> Tensor:
    """Return `x` as float32."""
    return cast(x, dtypes.float32, name)


def to_double(x: TensorLike, name: str | None = "ToDouble") -> Tensor:
    """Return `x` as float64."""
    return cast(x, dtypes.float64, name)


def to_bfloat16(x: TensorLike, name: str | None = "ToBFloat16") -> Tensor:
    """Return `x` as bfloat16."""
    return cast(x, dtypes.bfloat16, name)


def to_int32(x: TensorLike, name: str | None = "ToInt32") -> Tensor:
    """Return `x` as int32."""
    return cast(x, dtypes.int32, name)


def to_int64(x: TensorLike, name: str | None = "ToInt64") -> Tensor:
    """Return `x` as int64."""
    return cast(x, dtypes.int64, name)


def to_complex64(x: TensorLike, name: str | None = "ToComplex64") -> Tensor:
    """Return `x` as complex64."""
    return cast(x, dtypes.complex64, name)


def to_complex128(x: TensorLike, name: str | None = "ToComplex128") -> Tensor:
    """Return `x` as complex128."""
    return cast(x, dtypes.complex128, name)
