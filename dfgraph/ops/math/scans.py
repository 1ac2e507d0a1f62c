"""Running sums and products along an axis."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from dfgraph.core.dtypes import FLOAT, NUMERIC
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
    dtypes,
    index_type,
    one_of,
    op,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.division import div_no_nan
from dfgraph.ops.math.elementwise import HALVES
from dfgraph.ops.math.exponential import exp, log
from dfgraph.ops.math.logic import equal, is_finite


class Scan(Op):
    """An op that combines each element with those before it, by `ufunc`."""

    exclusive: bool = False
    reverse: bool = False
    T: DType = one_of(NUMERIC)
    Tidx: DType = index_type()

    ufunc: ClassVar[np.ufunc]
    allocates_outputs = True

    def infer_shape(self, x: Tensor, axis: Tensor) -> Dims:
        return x.dims

    def kernel(self) -> Kernel:
        dtype, step = self.T.numpy, -1 if self.reverse else 1
        working = np.dtype(np.float32) if self.T in HALVES else dtype

        def scan(x: Array, axis: Array) -> Array:
            dims.with_rank(axis.shape, 0, "the axis")
            index = dims.normalize_axis(axis, x.ndim)
            out = np.empty(x.shape, working)
            source, target = (each.swapaxes(0, index)[::step] for each in (x, out))
            if self.exclusive:
                target[:1] = self.ufunc.identity
                source, target = source[:-1], target[1:]
            self.ufunc.accumulate(source.astype(working, copy=False), 0, working, target)
            return out.astype(dtype, copy=False)

        return scan

    def backward(self, op_type: type[Scan], x: Tensor, axis: Tensor) -> Tensor:
        """Scan from the other end, which reaches the outputs that each element went into."""
        return apply(op_type, x, axis, exclusive=self.exclusive, reverse=not self.reverse)


@op("Cumsum", inputs="x:T axis:Tidx", outputs="out:T")
class Cumsum(Scan):
    ufunc = np.add

    def grad(self, g: Tensor, out: Tensor, x: Tensor, axis: Tensor) -> list[Tensor]:
        return [self.backward(Cumsum, g, axis)]


@op("Cumprod", inputs="x:T axis:Tidx", outputs="out:T")
class Cumprod(Scan):
    ufunc = np.multiply

    def grad(self, g: Tensor, out: Tensor, x: Tensor, axis: Tensor) -> list[Tensor]:
        # Dividing by an element takes it out of the products, unless it is zero. Only the first
        # zero has any effect, which shows once it is replaced by one.
        is_zero = equal(x, 0)
        zeros_so_far = cumsum(cast(is_zero, dtypes.int32), axis, reverse=self.reverse)
        first_zero = is_zero & equal(zeros_so_far, 1)
        patched = cumprod(where_v2(first_zero, 1, x), axis, self.exclusive, self.reverse)
        at_zero = self.backward(Cumsum, g * conj(patched), axis)
        elsewhere = div_no_nan(self.backward(Cumsum, g * conj(out), axis), conj(x))
        return [where_v2(first_zero, at_zero, elsewhere)]


@op("CumulativeLogsumexp", inputs="x:T axis:Tidx", outputs="out:T")
class CumulativeLogsumexp(Scan):
    T: DType = one_of(FLOAT)

    ufunc = np.logaddexp

    def grad(self, g: Tensor, out: Tensor, x: Tensor, axis: Tensor) -> list[Tensor]:
        def part(weights: Tensor) -> Tensor:
            """Logarithms avoid overflow, but serve only the positive weights."""
            counts = (weights > 0) & is_finite(out)
            logs = where_v2(counts, log(where_v2(counts, weights, 1)) - out, -np.inf)
            return exp(self.backward(CumulativeLogsumexp, logs, axis) + x)

        return [part(g) - part(-g)]


def cumsum(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the running sums along `axis`. An exclusive one leaves out the element itself."""
    return apply(Cumsum, x, axis, exclusive=exclusive, reverse=reverse, name=name)


def cumprod(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the running products along `axis`. An exclusive one leaves out the element itself."""
    return apply(Cumprod, x, axis, exclusive=exclusive, reverse=reverse, name=name)


def cumulative_logsumexp(
    x: TensorLike,
    axis: TensorLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `log(cumsum(exp(x)))`, without overflow on the way."""
    return apply(CumulativeLogsumexp, x, axis, exclusive=exclusive, reverse=reverse, name=name)
