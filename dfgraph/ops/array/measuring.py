"""Ops that report on shapes: of a tensor, or of the broadcast of two."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.ops.array.arguments import int_vector, known_vector, require_sizes
from dfgraph.ops.basic import constant
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    ShapeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    op,
)


class Measure(Op):
    """An op that reads only the shape of its input."""

    grad = no_gradient


@op("Shape", inputs="input:T", outputs="output:out_type")
class Shape(Measure):
    out_type: DType = index_type()

    def infer_shape(self, input: Tensor) -> Dims:
        return (input.rank,)

    def known_value(self, *inputs: Tensor) -> Array | None:
        sizes = inputs[0].dims
        return None if sizes is None else np.array(sizes, object)

    def kernel(self) -> Kernel:
        dtype = self.out_type.numpy
        return lambda input: np.array(input.shape, dtype)


def shape(input: TensorLike, name: str | None = None, out_type: DTypeLike = dtypes.int32) -> Tensor:
    """Return the shape of `input` as a vector."""
    with name_scope(name, "Shape", [input]) as scope:
        if isinstance(input, SparseTensor):
            return apply("Cast", input.dense_shape, DstT=out_type)
        input = convert_to_tensor(input)
        if dims.fully_known(input.dims):
            return constant(input.dims, out_type, name=scope)
        return apply(Shape, input, out_type=out_type, name=scope)


@op("ShapeN", inputs="input:N*T", outputs="output:N*out_type")
class ShapeN(Measure):
    out_type: DType = index_type()

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(each.rank,) for each in inputs]

    def known_output(self, index: int, *inputs: Tensor) -> Array | None:
        sizes = inputs[index].dims
        return None if sizes is None else np.array(sizes, object)

    def kernel(self) -> Kernel:
        dtype = self.out_type.numpy
        return lambda *inputs: [np.array(each.shape, dtype) for each in inputs]


def shape_n(
    input: Sequence[TensorLike], out_type: DTypeLike = dtypes.int32, name: str | None = None
) -> list[Tensor]:
    """Return the shape of each tensor in `input`."""
    return list(apply_op(ShapeN, input, out_type=out_type, name=name).outputs)


@op("Size", inputs="input:T", outputs="output:out_type")
class Size(Measure):
    out_type: DType = index_type()

    def infer_shape(self, input: Tensor) -> Dims:
        return ()

    def known_value(self, *inputs: Tensor) -> Dim:
        return dims.product(inputs[0].dims)

    def kernel(self) -> Kernel:
        scalar = self.out_type.numpy.type
        return lambda input: scalar(input.size)


def size(input: TensorLike, name: str | None = None, out_type: DTypeLike = dtypes.int32) -> Tensor:
    """Return the number of elements in `input`."""
    with name_scope(name, "Size", [input]) as scope:
        if isinstance(input, SparseTensor):
            return apply("Prod", shape(input, out_type=out_type), 0, name=scope)
        input = convert_to_tensor(input)
        if (count := dims.product(input.dims)) is not None:
            return constant(count, out_type, name=scope)
        return apply(Size, input, out_type=out_type, name=scope)


@op("Rank", inputs="input:T", outputs="output:int32")
class Rank(Measure):
    def infer_shape(self, input: Tensor) -> Dims:
        return ()

    def known_value(self, *inputs: Tensor) -> Dim:
        return inputs[0].rank

    def kernel(self) -> Kernel:
        return lambda input: np.int32(input.ndim)


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the number of dimensions of `input`."""
    with name_scope(name, "Rank", [input]) as scope:
        if isinstance(input, SparseTensor):
            return apply(Size, input.dense_shape, name=scope)
        input = convert_to_tensor(input)
        if input.rank is not None:
            return constant(input.rank, name=scope)
        return apply(Rank, input, name=scope)


def _broadcast_sizes(*shapes: Array) -> tuple[int, ...]:
    left, right = (tuple(int_vector(each, "a shape")) for each in shapes)
    require_sizes(left + right, "dimensions")
    try:
        result = dims.broadcast(left, right)
    except ValueError:
        raise ValueError(f"Incompatible shapes: {dims.show(left)} {dims.show(right)}") from None
    assert dims.fully_known(result)
    return result


@op("BroadcastArgs", inputs="s0:T s1:T", outputs="r0:T")
class BroadcastArgs(Op):
    T: DType = index_type()

    grad = no_gradient

    def infer_shape(self, s0: Tensor, s1: Tensor) -> Dims:
        result = dims.broadcast(known_vector(s0, "s0"), known_vector(s1, "s1"))
        return (None if result is None else len(result),)

    def kernel(self) -> Kernel:
        return lambda s0, s1: np.array(_broadcast_sizes(s0, s1), s0.dtype)


def broadcast_static_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> TensorShape:
    """Return the `TensorShape` that two others broadcast to."""
    return TensorShape(dims.broadcast(as_dims(shape_x), as_dims(shape_y)))


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Tensor:
    """Return the shape that tensors of these two shapes broadcast to."""
    return apply(BroadcastArgs, shape_x, shape_y)


@op("BroadcastGradientArgs", inputs="s0:T s1:T", outputs="r0:T r1:T")
class BroadcastGradientArgs(Op):
    T: DType = index_type()

    grad = no_gradient

    def infer_shape(self, s0: Tensor, s1: Tensor) -> list[Dims]:
        dims.with_rank(s0.dims, 1, "s0")
        dims.with_rank(s1.dims, 1, "s1")
        return [(None,), (None,)]

    def kernel(self) -> Kernel:
        def stretched_axes(s0: Array, s1: Array) -> list[Array]:
            count = len(_broadcast_sizes(s0, s1))
            shapes = [s0.tolist(), s1.tolist()]
            if shapes[0] == shapes[1]:  # Only then does TensorFlow leave out the axes of size 1.
                return [np.empty(0, s0.dtype)] * 2
            padded = [[1] * (count - len(each)) + each for each in shapes]
            return [np.array([i for i, n in enumerate(s) if n == 1], s0.dtype) for s in padded]

        return stretched_axes
