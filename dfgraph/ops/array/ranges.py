"""Evenly spaced numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dfgraph.core.operators import Operand
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph_proto.limits import limits

_PROMOTION = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def _count(start: Array, limit: Array, delta: Array) -> int:
    first, last, step = start.item(), limit.item(), delta.item()
    if step == 0:
        raise ValueError("delta must not be 0")
    if first > last if step > 0 else first < last:
        raise ValueError(f"steps of {step} lead away from the limit {last}, starting at {first}")
    if isinstance(step, int):
        return int(-((first - last) // step))
    # In the tensors' own precision, which decides whether a value next to the limit is included.
    steps = float(abs((limit - start) / delta).item())
    if not math.isfinite(steps):
        raise ValueError(f"the range from {first} to {last} by {step} has no finite length")
    return math.ceil(steps)


@op("Range", inputs="start:Tidx limit:Tidx delta:Tidx", outputs="output:Tidx")
class Range(Op):
    Tidx: DType = one_of(dtypes.REAL, dtypes.int32)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *bounds: Tensor) -> Dims:
        for each in bounds:
            dims.with_rank(each.dims, 0, "each of start, limit and delta")
        known = [value for value in map(constant_value, bounds) if value is not None]
        return (_count(*known) if len(known) == len(bounds) else None,)

    def kernel(self) -> Kernel:
        dtype = self.Tidx.numpy

        def sequence(start: Array, limit: Array, delta: Array) -> Any:
            for each in (start, limit, delta):
                if each.size != 1:
                    raise ValueError(f"the bounds must be scalars, got {dims.show(each.shape)}")
            count = _count(start, limit, delta)
            limits.check("tensor_bytes", count * dtype.itemsize, "the range")
            return np.arange(count).astype(dtype) * delta.reshape(()) + start.reshape(())

        return sequence


def range(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: DTypeLike = None,
    name: str | None = "range",
) -> Tensor:
    """Return the numbers from `start` up to, but without, `limit`. Given one bound, start at 0."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        bounds = [
            convert_to_tensor(value, None if isinstance(value, Operand) else dtype, label)
            for label, value in (("start", start), ("limit", limit), ("delta", delta))
        ]
        if dtype is None:
            found = {each.dtype.base_dtype for each in bounds}
            if not found.issubset(_PROMOTION):
                names = ", ".join(each.dtype.name for each in bounds)
                raise TypeError(f"range needs 32-bit or 64-bit bounds, or a dtype; got {names}.")
            dtype = max(found, key=_PROMOTION.index)
        alike = [
            each if each.dtype.base_dtype == dtype else apply("Cast", each, DstT=dtype)
            for each in bounds
        ]
        return apply(Range, *alike, name=scope)


@op("LinSpace", inputs="start:T stop:T num:Tidx", outputs="output:T")
class LinSpace(Op):
    T: DType = one_of(dtypes.FLOAT)
    Tidx: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    @staticmethod
    def _check(count: Dim, *shapes: Dims) -> None:
        for each in shapes:
            dims.with_rank(each, 0, "each of start, stop and num")
        if count is not None and count < 1:
            raise ValueError(f"num must be at least 1, got {count}")

    def infer_shape(self, start: Tensor, stop: Tensor, num: Tensor) -> Dims:
        count = constant_int(num)
        self._check(count, start.dims, stop.dims, num.dims)
        return (count,)

    def kernel(self) -> Kernel:
        dtype = self.T.numpy

        def spaced(start: Array, stop: Array, num: Array) -> Array:
            count = int(num.item())
            self._check(count, start.shape, stop.shape, num.shape)
            limits.check("tensor_bytes", count * dtype.itemsize, "the range")
            step = (stop - start) / dtype.type(max(count - 1, 1))
            result: Array = start + step * np.arange(count).astype(dtype)
            result[-1], result[0] = stop, start
            return result

        return spaced


def linspace(
    start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None
) -> Tensor:
    """Return `num` evenly spaced numbers, the first `start` and the last `stop`."""
    return apply(LinSpace, start, stop, num, name=name)
