"""Ops that give the same elements another shape or another order of axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import (
    int_vector,
    known_axis,
    known_vector,
    one_int,
    require_sizes,
    unknown_sizes,
)
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_ints,
    convert_to_tensor,
    dims,
    index_type,
    name_scope,
    no_gradient,
    op,
    partial_ints,
    renamed_argument,
)
from dfgraph_proto.limits import limits


class Reshaping(Op):
    """An op that keeps the elements of its first input, in their order."""

    moves_elements_of = (0,)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *_: Tensor) -> list[Tensor]:
        return [reshape(g, measuring.shape(input))]


def _reshaped(given: Dims, wanted: Ranked) -> Ranked:
    """Return the shape `wanted`, with its -1 or its one unknown size worked out if possible."""
    if wanted.count(-1) > 1:
        raise ValueError(f"only one size may be -1, got {dims.show(wanted)}")
    result = tuple([None if size == -1 else size for size in wanted])
    require_sizes(result, "sizes other than -1")
    count, gaps = dims.product(given), result.count(None)
    if given is None or count is None:
        return result
    known = math.prod(size for size in result if size is not None)
    if count % known if gaps and known else count != known:
        raise ValueError(f"cannot reshape {count} elements to shape {dims.show(wanted)}")
    if gaps != 1 or (known == 0 and -1 not in wanted):
        return result
    if known == 0:  # The sizes that are not zero decide.
        count, known = math.prod(filter(None, given)), math.prod(filter(None, result))
    return tuple([count // known if size is None else size for size in result])


@op("Reshape", inputs="tensor:T shape:Tshape", outputs="output:T")
class Reshape(Reshaping):
    Tshape: DType = index_type()

    def infer_shape(self, tensor: Tensor, shape: Tensor) -> Dims:
        if shape.dims != ():
            dims.with_rank(shape.dims, 1, "the new shape")
        wanted = partial_ints(shape)
        if wanted is None:
            return None
        if tensor.dims is not None and -1 in wanted and None in wanted:
            return _reshaped(*_without_shared_unknowns(tensor, shape, wanted))
        return _reshaped(tensor.dims, wanted)

    def kernel(self) -> Kernel:
        def reshape(tensor: Array, shape: Array) -> Array:
            sizes = int_vector(shape, "the new shape")
            if tensor.size and min(sizes, default=0) >= -1:
                return tensor.reshape(sizes)
            exact: Any = _reshaped(tensor.shape, tuple(sizes))
            return tensor.reshape(exact)

        return reshape


def _without_shared_unknowns(tensor: Tensor, shape: Tensor, wanted: Ranked) -> tuple[Dims, Ranked]:
    """Work out the -1 in `reshape(x, [shape(x)[0], -1])`, where the unknown sizes cancel."""
    given = tensor.dims or ()
    if shape.op.type == "Pack" and 0 not in wanted:
        items = zip(shape.op.inputs, wanted, strict=True)
        axes = [_measured_axis(item, tensor) for item, size in items if size is None]
        unknown = [axis for axis, size in enumerate(given) if size is None]
        if len(axes) == len(unknown) and set(axes) == set(unknown) and wanted.count(-1) == 1:
            count = math.prod(size for size in given if size is not None)
            rest = count // -math.prod(size for size in wanted if size is not None)
            return None, tuple([rest if size == -1 else size for size in wanted])
    return given, wanted


def _measured_axis(size: Tensor, tensor: Tensor) -> int | None:
    """Return `i` if `size` is `shape(tensor)[i]`."""
    picker = size.op
    if picker.type != "StridedSlice" or picker.get_attr("shrink_axis_mask") != 1:
        return None
    source, begin = picker.inputs[0].op, picker.inputs[1]
    if source.type != "Shape" or source.inputs[0] is not tensor or begin.dims != (1,):
        return None
    return known_axis(begin, tensor.rank or 0)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """Return the elements of `tensor` in a new shape, where one size may be -1 for "the rest"."""
    return apply(Reshape, tensor, shape, name=name)


@op("Squeeze", inputs="input:T", outputs="output:T")
class Squeeze(Reshaping):
    squeeze_dims: tuple[int, ...] = ()

    def infer_shape(self, input: Tensor) -> Dims:
        if input.dims is None or (None in input.dims and not self.squeeze_dims):
            return None
        return self._squeezed(input.dims)

    def _squeezed(self, sizes: Ranked) -> Ranked:
        if not self.squeeze_dims:
            return tuple([size for size in sizes if size != 1])
        axes = {dims.normalize_axis(axis, len(sizes)) for axis in self.squeeze_dims}
        for axis in axes:
            if sizes[axis] not in (1, None):
                raise ValueError(f"axis {axis} must have size 1 to be squeezed, got {sizes[axis]}")
        return tuple([size for axis, size in enumerate(sizes) if axis not in axes])

    def kernel(self) -> Kernel:
        squeezed = lru_cache(64)(self._squeezed)
        return lambda input: input.reshape(squeezed(input.shape))


def squeeze(
    input: TensorLike, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """Remove the given axes, which must have size 1, or by default all axes of that size."""
    axis = renamed_argument("axis", axis, "squeeze_dims", squeeze_dims)
    axes = axis if axis is None or np.iterable(axis) else [axis]
    return apply(Squeeze, input, squeeze_dims=axes, name=name)


@op("ExpandDims", inputs="input:T dim:Tdim", outputs="output:T")
class ExpandDims(Reshaping):
    Tdim: DType = index_type()

    def infer_shape(self, input: Tensor, dim: Tensor) -> Dims:
        if input.dims is None:
            return None
        axis = known_axis(dim, len(input.dims) + 1)
        if axis is None:
            return unknown_sizes(len(input.dims) + 1)
        return (*input.dims[:axis], 1, *input.dims[axis:])

    def kernel(self) -> Kernel:
        def expand(input: Array, dim: Array) -> Array:
            sizes = input.shape
            axis = dims.normalize_axis(one_int(dim, "the axis"), len(sizes) + 1)
            return input.reshape((*sizes[:axis], 1, *sizes[axis:]))

        return expand


def expand_dims(
    input: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """Insert an axis of size 1."""
    axis = renamed_argument("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return apply(ExpandDims, input, axis, name=name)


def _permutation(axes: Sequence[int], rank: int) -> list[int]:
    order = [dims.normalize_axis(axis, rank) for axis in axes]
    if len(order) != rank or len(set(order)) != rank:
        raise ValueError(f"perm must list each of {rank} axes once, got {list(axes)}")
    return order


@op("Transpose", inputs="x:T perm:Tperm", outputs="y:T")
class Transpose(Op):
    Tperm: DType = index_type()

    def infer_shape(self, x: Tensor, perm: Tensor) -> Dims:
        (count,) = dims.with_rank(perm.dims, 1, "perm")
        rank = dims.merge_dim(x.rank, count, "the rank and the length of perm")
        axes = constant_ints(perm)
        if x.dims is None or axes is None:
            return unknown_sizes(rank)
        # A repeated axis is left to the run, as in TensorFlow.
        return tuple([x.dims[dims.normalize_axis(axis, len(axes))] for axis in axes])

    def kernel(self) -> Kernel:
        checked = lru_cache(64)(_permutation)
        return lambda x, perm: x.transpose(checked(tuple(int_vector(perm, "perm")), x.ndim))

    def grad(self, g: Tensor, out: Tensor, x: Tensor, perm: Tensor) -> list[Tensor]:
        axes = perm % apply("Size", perm, out_type=perm.dtype)
        return [apply(type(self), g, invert_permutation(axes))]


@op("ConjugateTranspose", inputs="x:T perm:Tperm", outputs="y:T")
class ConjugateTranspose(Transpose):
    T: DType

    def kernel(self) -> Kernel:
        permute = super().kernel()
        return (lambda x, perm: permute(x, perm).conj()) if self.T.is_complex else permute


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Return `a` with its axes in the order `perm`, which by default reverses them."""
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None and a.rank is None:
            perm = apply("Range", measuring.rank(a) - 1, -1, -1)
        elif perm is None:
            perm = list(reversed(range(a.rank)))
        op_type = ConjugateTranspose if conjugate and a.dtype.is_complex else Transpose
        return apply(op_type, a, perm, name=scope)


def matrix_transpose(
    a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Swap the last two axes of `a`."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if dims.at_least_rank(a.dims, 2, "a batch of matrices") is not None:
            return transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2], conjugate=conjugate)
        count = measuring.rank(a)
        perm = apply("ConcatV2", [apply("Range", 0, count - 2, 1), [count - 1, count - 2]], 0)
        return transpose(a, perm, conjugate=conjugate)


@op("InvertPermutation", inputs="x:T", outputs="y:T")
class InvertPermutation(Op):
    T: DType = index_type()

    grad = no_gradient

    def infer_shape(self, x: Tensor) -> Dims:
        return dims.with_rank(x.dims, 1, "a permutation")

    def kernel(self) -> Kernel:
        def invert(x: Array) -> Array:
            dims.with_rank(x.shape, 1, "a permutation")
            inverse = np.argsort(x)
            if not np.array_equal(x[inverse], np.arange(x.size)):
                raise ValueError(f"expected each of 0 to {x.size - 1} once, got {x}")
            return inverse.astype(x.dtype)

        return invert


def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the permutation that undoes `x`."""
    return apply(InvertPermutation, x, name=name)


@op("BroadcastTo", inputs="input:T shape:Tidx", outputs="output:T")
class BroadcastTo(Op):
    Tidx: DType = index_type()

    moves_elements_of = (0,)

    def infer_shape(self, input: Tensor, shape: Tensor) -> Dims:
        wanted = known_vector(shape, "the shape")
        return wanted if wanted is None else self._stretched(input.dims or (), wanted)

    @staticmethod
    def _stretched(given: Ranked, wanted: Ranked) -> Dims:
        require_sizes(wanted, "dimensions")
        fixed = (None,) * (len(wanted) - len(given)) + tuple(None if n == 1 else n for n in given)
        if not dims.compatible(fixed, wanted):
            raise ValueError(f"cannot broadcast {dims.show(given)} to {dims.show(wanted)}")
        return dims.merge(fixed, wanted)

    def kernel(self) -> Kernel:
        def broadcast(input: Array, shape: Array) -> Array:
            sizes = tuple(int_vector(shape, "the shape"))
            self._stretched(input.shape, sizes)
            limits.check("tensor_bytes", math.prod(sizes) * input.itemsize, "the result")
            return np.broadcast_to(input, sizes)

        return broadcast

    def grad(self, g: Tensor, out: Tensor, input: Tensor, shape: Tensor) -> list[Tensor]:
        sizes = measuring.shape(input, out_type=self.Tidx)
        return [reshape(apply("Sum", g, apply("BroadcastGradientArgs", sizes, shape)), sizes)]


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    """Return `input` repeated along new axes and axes of size 1 until it has this shape."""
    return apply(BroadcastTo, input, shape, name=name)
