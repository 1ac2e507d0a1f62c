"""Ops that return a copy of a tensor with some slices changed."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.gathering import MultiIndexed, check_scatter, scattered_slices
from dfgraph.ops.array.rows import combine_rows, passed_over_nan
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dtypes,
    op,
)

_INPUTS = "tensor:T indices:Tindices updates:T"


class TensorScatter(MultiIndexed):
    """An op that merges updates into slices with `ufunc` or, if it has none, replaces them."""

    ufunc: ClassVar[np.ufunc | None] = None

    def infer_shape(self, tensor: Tensor, indices: Tensor, updates: Tensor) -> Dims:
        check_scatter(tensor.dims, indices.dims, updates.dims)
        return tensor.dims

    def kernel(self) -> Kernel:
        locate = self.locator()

        def scatter(tensor: Array, indices: Array, updates: Array) -> Array:
            check_scatter(tensor.shape, indices.shape, updates.shape)
            result = tensor.copy()
            table, places = locate(result, indices)
            if self.ufunc is None:
                table[places] = updates
            else:
                combine_rows(self.ufunc, table, places, updates)
            return result

        return scatter


@op("TensorScatterUpdate", inputs=_INPUTS, outputs="output:T")
class TensorScatterUpdate(TensorScatter):
    def grad(
        self, g: Tensor, out: Tensor, _: Tensor, indices: Tensor, updates: Tensor
    ) -> list[Tensor | None]:
        return [
            tensor_scatter_nd_update(g, indices, zeros_like(updates)),
            None,
            scattered_slices(g, indices),
        ]


@op("TensorScatterAdd", inputs=_INPUTS, outputs="output:T")
class TensorScatterAdd(TensorScatter):
    ufunc = np.add

    def grad(
        self, g: Tensor, out: Tensor, _: Tensor, indices: Tensor, updates: Tensor
    ) -> list[Tensor | None]:
        return [g, None, scattered_slices(g, indices)]


@op("ScatterNdNonAliasingAdd", inputs="input:T indices:Tindices updates:T", outputs="output:T")
class ScatterNdNonAliasingAdd(TensorScatterAdd):
    pass


@op("TensorScatterSub", inputs=_INPUTS, outputs="output:T")
class TensorScatterSub(TensorScatter):
    ufunc = np.subtract

    def grad(
        self, g: Tensor, out: Tensor, _: Tensor, indices: Tensor, updates: Tensor
    ) -> list[Tensor | None]:
        return [g, None, -scattered_slices(g, indices)]


@op("TensorScatterMax", inputs=_INPUTS, outputs="output:T")
class TensorScatterMax(TensorScatter):
    ufunc: ClassVar[np.ufunc] = np.maximum

    def kernel(self) -> Kernel:
        """As in TensorFlow, a NaN in the tensor stays, and one among the updates is passed over."""
        scatter = super().kernel()
        return lambda tensor, indices, updates: scatter(
            tensor, indices, passed_over_nan(self.ufunc, updates)
        )

    def grad(
        self, g: Tensor, out: Tensor, tensor: Tensor, indices: Tensor, updates: Tensor
    ) -> list[Tensor | None]:
        """Values that tie share the gradient equally."""
        stayed = apply("Cast", apply("Equal", tensor, out), DstT=g.dtype)
        won = apply("Cast", apply("Equal", updates, scattered_slices(out, indices)), DstT=g.dtype)
        share = g / tensor_scatter_nd_add(stayed, indices, won)
        return [share * stayed, None, scattered_slices(share, indices) * won]


@op("TensorScatterMin", inputs=_INPUTS, outputs="output:T")
class TensorScatterMin(TensorScatterMax):
    ufunc = np.minimum


@op("InplaceUpdate", inputs="x:T i:int32 v:T", outputs="y:T")
class InplaceUpdate(Op):
    """TensorFlow changes the rows of `x` itself. Here, as everywhere, the input stays as it was."""

    T: DType

    scatter: ClassVar[type[TensorScatter]] = TensorScatterUpdate
    allocates_outputs = True

    def infer_shape(self, x: Tensor, i: Tensor, v: Tensor) -> Dims:
        return x.dims

    def kernel(self) -> Kernel:
        scatter = self.scatter.of(T=self.T, Tindices=dtypes.int32).shared_kernel
        return lambda x, i, v: scatter(x, i % max(len(x), 1), v)  # As in TensorFlow, rows wrap.


@op("InplaceAdd", inputs="x:T i:int32 v:T", outputs="y:T")
class InplaceAdd(InplaceUpdate):
    scatter = TensorScatterAdd


@op("InplaceSub", inputs="x:T i:int32 v:T", outputs="y:T")
class InplaceSub(InplaceUpdate):
    scatter = TensorScatterSub


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return `tensor` with the slices at `indices` replaced by `updates`."""
    return apply(TensorScatterUpdate, tensor, indices, updates, name=name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return `tensor` with the slices at `indices` increased by `updates`."""
    return apply(TensorScatterAdd, tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return `tensor` with the slices at `indices` decreased by `updates`."""
    return apply(TensorScatterSub, tensor, indices, updates, name=name)


def tensor_scatter_nd_max(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return `tensor` with the slices at `indices` raised to at least `updates`."""
    return apply(TensorScatterMax, tensor, indices, updates, name=name)


def tensor_scatter_nd_min(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """Return `tensor` with the slices at `indices` lowered to at most `updates`."""
    return apply(TensorScatterMin, tensor, indices, updates, name=name)
