"""`unary` and `binary`: an elementwise op type in one line."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.channel_affine import ChannelAffine, Channels
from dfgraph.core.composites import SparseTensor
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)

Gradient = Callable[..., Tensor | None]
"""Given `(g, out, *inputs)`, returns one input's gradient before broadcasting is undone."""

Special = Mapping[frozenset[DType], Kernel]
"""The kernels that take the place of an op's usual one for some types."""

Affine = Callable[[Array, bool], ChannelAffine | None]
"""Given a constant for each channel, and whether it is the second operand, says what an op does."""

HALVES = frozenset({dtypes.float16, dtypes.bfloat16})
_QUICK = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.abs, np.floor)


def NO_GRADIENT(*_: Tensor) -> None:
    """The gradient of an input that none flows to."""


def in_float32(function: Kernel, result: DType) -> Kernel:
    """Return `function` for 16-bit floats: it works in float32 and rounds once, at the end."""
    narrow = result.numpy
    return lambda *inputs: function(*[x.astype(np.float32) for x in inputs]).astype(narrow)


class Elementwise(Op):
    """An op that applies `function` to matching elements, and returns a new array."""

    T: DType

    function: ClassVar[Kernel]
    special: ClassVar[Special] = {}
    gradients: ClassVar[Sequence[Gradient]]
    allocates_outputs = True

    @cached_property
    def cost_per_element(self) -> int:  # type: ignore[override]
        return 1 if getattr(type(self), "function", None) in _QUICK else 8

    def independent_axes(self, rank: int) -> int:
        return rank

    def kernel(self) -> Kernel:
        found = (kernel for types, kernel in self.special.items() if self.T in types)
        function = next(found, type(self).function)
        if self.T is dtypes.bfloat16 or (self.T in HALVES and not isinstance(function, np.ufunc)):
            return in_float32(function, self.output_dtypes[0])
        return function

    def kernel_in_place(self, position: int) -> Kernel | None:
        ufunc = self.shared_kernel
        if not isinstance(ufunc, np.ufunc):
            return None

        def overwrite(*inputs: Array) -> Any:
            try:
                return ufunc(*inputs, out=inputs[position])
            except (TypeError, ValueError):  # The input is a scalar, or is to be broadcast.
                return ufunc(*inputs)

        return overwrite

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> Sequence[Tensor | None]:
        return unbroadcast([gradient(g, out, *inputs) for gradient in self.gradients], inputs)


class Unary(Elementwise):
    def infer_shape(self, x: Tensor) -> Dims:
        return x.dims


class Binary(Elementwise):
    affine: ClassVar[Affine | None] = None

    def infer_shape(self, x: Tensor, y: Tensor) -> Dims:
        return dims.broadcast(x.dims, y.dims)

    def channel_affine(self, channels: Channels, x: Any, y: Any) -> ChannelAffine | None:
        affine, vector = type(self).affine, channels.as_vector(y if x is None else x)
        return None if affine is None or vector is None else affine(vector, x is None)


def unbroadcast(grads: Sequence[Tensor | None], inputs: Sequence[Tensor]) -> list[Tensor | None]:
    """Sum each gradient, which has the output's shape, down to the shape of its input."""
    results = []
    for grad, input in zip(grads, inputs, strict=True):
        shapes = [x.dims for x in inputs if x is not input]
        others: Dims = reduce(dims.broadcast, shapes) if shapes else ()
        results.append(
            grad if grad is None or others == () else sum_to_shape_of(grad, input, others)
        )
    return results


def sum_to_shape_of(g: Tensor, x: Tensor, against: Dims = None) -> Tensor:
    """Sum `g` over the axes along which `x` was broadcast against some shape."""
    axes = _broadcast_axes(x.dims, g.dims, against)
    if axes is None:
        shape = apply("Shape", x)
        found = apply_op("BroadcastGradientArgs", shape, apply("Shape", g)).outputs[0]
        return apply("Reshape", apply("Sum", g, found), shape)
    if not axes:
        return g
    summed = apply("Sum", g, axes, keep_dims=g.rank == x.rank)
    if x.shape.is_fully_defined():  # K-FAC finds a bias's factor behind a Reshape and a Sum.
        return apply("Reshape", summed, x.dims)
    return summed if summed.rank == x.rank else apply("Reshape", summed, apply("Shape", x))


def _broadcast_axes(part: Dims, whole: Dims, against: Dims) -> list[int] | None:
    """Return the axes of `whole` that `part` was stretched along, if static shapes decide that."""
    if part is None or whole is None:
        return None
    axes = list(range(len(whole) - len(part)))
    for axis in range(-len(part), 0):
        if part[axis] == 1 and whole[axis] != 1:
            axes.append(len(whole) + axis)
        elif part[axis] is None and (against is None or ((1,) * -axis + against)[axis] != 1):
            return None
    return axes


def unary(
    op_type: str,
    types: Collection[DType],
    function: Kernel,
    gradient: Gradient | None = None,
    result: str = "T",
    special: Special | None = None,
) -> type[Op]:
    """Register an op from `x` to `y`."""
    row = _row(op_type, Unary, types, function, special, [gradient] if gradient else [])
    return op(op_type, inputs="x:T", outputs=f"y:{result}")(row)


def binary(
    op_type: str,
    types: Collection[DType],
    function: Kernel,
    *gradients: Gradient,
    inputs: str = "x:T y:T",
    result: str = "T",
    special: Special | None = None,
    affine: Affine | None = None,
) -> type[Op]:
    """Register an op from two inputs, broadcast against each other, to `z`."""
    row = _row(op_type, Binary, types, function, special, gradients, affine=affine)
    return op(op_type, inputs=inputs, outputs=f"z:{result}")(row)


def _row(
    op_type: str,
    base: type[Op],
    types: Collection[DType],
    function: Kernel,
    special: Special | None,
    gradients: Sequence[Gradient],
    **more: Any,
) -> type[Op]:
    fields = {"T": one_of(types), "function": staticmethod(function), "gradients": gradients}
    if set(gradients) <= {NO_GRADIENT}:
        fields["grad"] = no_gradient if gradients else Op.grad
    return type(op_type, (base,), {**fields, **more, "special": special or {}})


def apply_to_values(op_type: type[Op], x: TensorLike, name: str | None, **attrs: Any) -> Tensor:
    """Add a unary op that maps zero to zero, so that a `SparseTensor` gives a `SparseTensor`."""
    if not isinstance(x, SparseTensor):
        return apply(op_type, x, name=name, **attrs)
    values = apply(op_type, x.values, name=name, **attrs)
    return SparseTensor(x.indices, values, x.dense_shape)  # type: ignore[return-value]
