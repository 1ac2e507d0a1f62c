"""Ops that make a tensor out of one or two values."""

from __future__ import annotations

import math

import numpy as np

from dfgraph.core.arrays import to_array
from dfgraph.core.building import operands_in
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import filled, int_vector, one_int, require_sizes, zero_of
from dfgraph.ops.basic import constant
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
    constant_dims,
    constant_int,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
    partial_ints,
)

_LARGEST_CONSTANT = 1000  # Elements. Past this, `zeros` and `ones` make a Fill, as in TensorFlow.


@op("Fill", inputs="dims:index_type value:T", outputs="output:T")
class Fill(Op):
    index_type: DType = index_type()

    allocates_outputs = True

    def infer_shape(self, sizes: Tensor, value: Tensor) -> Dims:
        if sizes.dims != ():
            dims.with_rank(sizes.dims, 1, "dims")
        if value.dims != (1,):
            dims.with_rank(value.dims, 0, "the value")
        require_sizes(partial_ints(sizes) or (), "dimensions")
        return constant_dims(sizes)

    def kernel(self) -> Kernel:
        def fill(sizes: Array, value: Array) -> Array:
            if value.shape not in ((), (1,)):
                raise ValueError(f"the value must be a scalar, got shape {dims.show(value.shape)}")
            return filled(int_vector(sizes, "dims"), value.reshape(()) if value.ndim else value)

        return fill

    def grad(self, g: Tensor, out: Tensor, sizes: Tensor, value: Tensor) -> list[Tensor | None]:
        return [None, apply("Sum", apply("Reshape", g, [-1]), 0)]


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Tensor:
    """Return a tensor of shape `dims` in which every element is `value`."""
    return apply(Fill, dims, value, name=name)


def _one_of_type(dtype: DType) -> Array:
    if dtype is dtypes.string:
        raise TypeError("A tensor of ones needs a numeric or bool type, got string.")
    return np.ones((), dtype.numpy)


def _uniform(shape: TensorLike, value: Array, dtype: DType, scope: str) -> Tensor:
    if next(operands_in(shape), None) is None:
        sizes, found = to_array(shape)
        # A size such as `n / 2` is a float, and will do if it is whole.
        if not (found.is_integer or (found.is_floating and (sizes % 1 == 0).all())):
            raise TypeError(f"A shape must hold integers, got {shape!r}.")
        shape = list(map(int, sizes.flat))
        require_sizes(shape, "dimensions")
        if math.prod(shape) < _LARGEST_CONSTANT:
            return constant(value, dtype, shape, scope)
    shape = convert_to_tensor(shape, name="shape_as_tensor")
    if shape.dims == ():
        shape = apply("Reshape", shape, [-1])
    return fill(shape, constant(value, dtype), scope)


def zeros(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of zeros, of False or of empty strings."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "zeros", [shape]) as scope:
        return _uniform(shape, zero_of(dtype), dtype, scope)


def ones(shape: TensorLike, dtype: DTypeLike = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of ones, or of True."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "ones", [shape]) as scope:
        return _uniform(shape, _one_of_type(dtype), dtype, scope)


class Like(Op):
    """An op that takes only the shape and type of its input."""

    T: DType

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, x: Tensor) -> Dims:
        return x.dims


@op("ZerosLike", inputs="x:T", outputs="y:T")
class ZerosLike(Like):
    def kernel(self) -> Kernel:
        if self.T.name == "variant":
            return lambda x: x.zeros_like()
        if self.T.is_handle:
            raise NotImplementedError(f"ZerosLike does not support {self.T.name}")
        zero = zero_of(self.T)
        return lambda x: np.full(x.shape, zero)


def zeros_like(
    tensor: TensorLike, dtype: DTypeLike = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Return zeros in the shape of `tensor`. With `optimize`, a known shape needs no run of it."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        dtype = dtypes.as_dtype(dtype or tensor.dtype).base_dtype
        if optimize and dims.fully_known(tensor.dims):
            return zeros(tensor.dims, dtype, scope)
        if dtype is tensor.dtype.base_dtype:
            return apply(ZerosLike, tensor, name=scope)
        return zeros(apply("Shape", tensor), dtype, scope)


@op("OnesLike", inputs="x:T", outputs="y:T")
class OnesLike(Like):
    T: DType = one_of(dtypes.NUMERIC | {dtypes.bool})

    def kernel(self) -> Kernel:
        return lambda x: np.ones(x.shape, x.dtype)


def ones_like(
    tensor: TensorLike, dtype: DTypeLike = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Return ones in the shape of `tensor`. With `optimize`, a known shape needs no run of it."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        sizes = measuring.shape(tensor) if optimize else apply("Shape", tensor)
        return ones(sizes, tensor.dtype if dtype is None else dtype, scope)


@op("OneHot", inputs="indices:TI depth:int32 on_value:T off_value:T", outputs="output:T")
class OneHot(Op):
    axis: int = -1
    TI: DType = one_of({dtypes.uint8, dtypes.int8, dtypes.int32, dtypes.int64}, dtypes.int64)

    allocates_outputs = True
    grad = no_gradient

    def _position(self, rank: int) -> int:
        if not -1 <= self.axis <= rank:
            raise ValueError(f"axis must be from -1 to {rank}, got {self.axis}")
        return rank if self.axis == -1 else self.axis

    def infer_shape(self, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Dims:
        count = constant_int(depth)
        require_sizes([count], "depth")
        if indices.dims is None:
            return None
        axis = self._position(len(indices.dims))
        return (*indices.dims[:axis], count, *indices.dims[axis:])

    def kernel(self) -> Kernel:
        def one_hot(indices: Array, depth: Array, on: Array, off: Array) -> Array:
            dims.with_rank(on.shape, 0, "on_value")
            dims.with_rank(off.shape, 0, "off_value")
            count, axis = one_int(depth, "depth"), self._position(indices.ndim)
            before, after = indices.shape[:axis], indices.shape[axis:]
            result = filled((*before, count, *after), off)
            table = indices.reshape(math.prod(before), math.prod(after))
            rows, columns = np.nonzero((table >= 0) & (table < count))
            cube = result.reshape(len(table), count, table.shape[1])
            cube[rows, table[rows, columns], columns] = on
            return result

        return one_hot


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike = None,
    off_value: TensorLike = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: str | None = None,
) -> Tensor:
    """Add an axis of size `depth` that has `on_value` (1) at each index, else `off_value` (0)."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        is_whole = dtype is not None and dtypes.as_dtype(dtype).is_integer
        for value in (on_value, off_value):
            if is_whole and isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f":
                raise TypeError(f"on_value and off_value must be integers, got {value!r}.")
        on, off = (
            value if value is None else convert_to_tensor(value, dtype, label)
            for label, value in (("on_value", on_value), ("off_value", off_value))
        )
        if dtype is None:
            dtype = next((each.dtype for each in (on, off) if each is not None), dtypes.float32)
        values = (1 if on is None else on, 0 if off is None else off)
        return apply(OneHot, indices, depth, *values, axis=axis, T=dtype, name=scope)


@op("Empty", inputs="shape:int32", outputs="output:dtype")
class Empty(Op):
    dtype: DType
    init: bool = False  # Without it any values would do, and zeros are among them.

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, shape: Tensor) -> Dims:
        return constant_dims(shape)

    def kernel(self) -> Kernel:
        return lambda shape: filled(int_vector(shape, "the shape"), zero_of(self.dtype))
