"""The arithmetic of quantized codes, step for step that of `dfgraph.ops.quantized.ranges`."""

from __future__ import annotations

from typing import NamedTuple

from dfgraph.backends.onnx.rows.kit import (
    Term,
    dtypes,
    stored_dtype,
)
from dfgraph.core.dtypes import DType

FLOAT, DOUBLE = dtypes.float32, dtypes.float64
_LARGEST_FLOAT_IN_INT32 = 2**31 - 128


def saturated(codes: Term, dtype: DType) -> Term:
    most = min(dtype.max, _LARGEST_FLOAT_IN_INT32) if codes.dtype is FLOAT else dtype.max
    return codes.Clip(dtype.min, most).to(stored_dtype(dtype))


def scale_to(code: int, bound: Term) -> Term:
    return (bound * code > 0).Where(code / bound, bound.dtype.max)


def along(axis: int, x: Term, *bounds: Term) -> list[Term]:
    """Shape the ends of ranges for `x`: one per index of `axis`, or one for all if that is -1."""
    shape = [] if axis == -1 else [-1, *[1] * (x.rank - axis - 1)]
    return [each.reshape(*shape) for each in bounds]


class Range(NamedTuple):
    low: Term
    high: Term
    dtype: DType

    @classmethod
    def of(cls, low: Term, high: Term, dtype: DType) -> Range:
        return cls(low.reshape(), high.reshape(), dtype)

    @property
    def first(self) -> int:
        return int(self.dtype.min)

    @property
    def steps(self) -> int:
        return int(self.dtype.max - self.first)

    @property
    def width(self) -> Term:
        return (self.high - self.low).to(DOUBLE)

    @property
    def scale(self) -> Term:
        return self.width.Equal(0).Where(0, self.steps / self.width)

    def code(self, values: Term | float) -> Term:
        """Return the nearest codes as float64."""
        scaled = (values.to(DOUBLE) if isinstance(values, Term) else values) * self.scale
        return scaled.round_away() - (self.low.to(DOUBLE) * self.scale).round_away() + self.first

    def _start(self) -> Term:
        step = (self.width / self.steps).to(FLOAT)
        return step.Equal(0).Where(self.low, (self.low / step).round_away() * step)

    def value(self, codes: Term) -> Term:
        above = (codes.to(DOUBLE) - self.first) * (self.width / self.steps)
        return (self._start().to(DOUBLE) + above).to(FLOAT)

    def quantize(self, values: Term) -> Term:
        scale = self.scale.to(FLOAT)
        offset = (self.low * scale).round_away() - self.first
        return saturated((values * scale).round_away() - offset, self.dtype)

    def dequantize(self, codes: Term) -> Term:
        step = (self.width / self.steps).to(FLOAT)
        return codes.to(FLOAT) * step + (self._start() - self.first * step)
