"""`tf.TensorArray`: a list of tensors that a loop can fill, and gradients can pass through."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.ops.kit import (
    Dims,
    DTypeLike,
    Operation,
    ShapeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_int,
    constant_ints,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.lists import array_ops, elements


@dataclass
class _Known:
    """What writes have shown so far. All stages of one array share it."""

    element_dims: Dims
    size: int | None


class TensorArray:
    """An array whose elements are each written once. Use the object that a write returns.

    With `infer_shape`, all elements must have one shape. With `clear_after_read`, each can be read
    only once. `handle` and `flow` give a view of an array that exists.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: ShapeLike = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype).base_dtype
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._known = _Known(as_dims(element_shape), None)
        if handle is not None:
            if any(x is not None for x in (size, dynamic_size, clear_after_read, element_shape)):
                raise ValueError("An array given by `handle` has its size and options already.")
            if flow is None:
                raise ValueError("`flow` must be given with `handle`.")
            self.handle, self.flow = handle, flow
            return
        if size is None:
            raise ValueError("Either `size` or `handle` must be given.")
        with name_scope(name, "TensorArray", [size]) as scope:
            size = convert_to_tensor(size, dtypes.int32, "size")
            self.handle, self.flow = apply_op(
                array_ops.TensorArrayV3,
                size,
                name=scope,
                dtype=self.dtype,
                element_shape=self._known.element_dims,
                dynamic_size=dynamic_size,
                clear_after_read=clear_after_read,
                identical_element_shapes=infer_shape,
                tensor_array_name=tensor_array_name,
            ).outputs
        self._known.size = None if dynamic_size else constant_int(size)

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._known.element_dims)

    def components(self) -> list[Tensor]:
        """Return what a loop or branch must carry for this array."""
        return [self.flow]

    def with_components(self, tensors: Sequence[Tensor]) -> Self:
        """Return this array at the stage that another flow marks."""
        later = copy.copy(self)
        (later.flow,) = tensors
        return later

    def identity(self) -> Self:
        """Return this array, with its flow subject to the open control dependencies."""
        return self.with_components([apply("Identity", self.flow)])

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> Self:
        """Return the array that sums the gradients of this one for the caller `source`."""
        flow = self.flow if flow is None else flow
        found = apply_op(array_ops.TensorArrayGradV3, self.handle, flow, source=source, name=name)
        gradient = copy.copy(self)
        gradient.handle, gradient.flow = found.outputs
        return gradient

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        """Return one element."""
        inputs = self.handle, index, self.flow
        value = apply(array_ops.TensorArrayRead, *inputs, dtype=self.dtype, name=name)
        value.set_shape(self._known.element_dims)
        return value

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        """Return the array with one element set."""
        with name_scope(name, "TensorArrayWrite", [self.handle, index, value]):
            value = self._convert(value)
            self._note_element(value.dims)
            flow = apply(array_ops.TensorArrayWrite, self.handle, index, value, self.flow)
        return self.with_components([flow])

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Return some elements, stacked."""
        attrs = {"dtype": self.dtype, "element_shape": self._known.element_dims}
        inputs = self.handle, indices, self.flow
        return apply(array_ops.TensorArrayGather, *inputs, name=name, **attrs)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        """Return the array with the elements at `indices` set to the rows of `value`."""
        with name_scope(name, "TensorArrayScatter", [self.handle, indices, value]):
            value = self._convert(value)
            self._note_element(elements.without_leading(value.dims))
            flow = apply(array_ops.TensorArrayScatter, self.handle, indices, value, self.flow)
        return self.with_components([flow])

    def stack(self, name: str | None = None) -> Tensor:
        """Return all elements, stacked."""
        with name_scope(name, "TensorArrayStack", [self.handle]):
            value = self.gather(apply("Range", 0, self._current_size(), 1, name="range"))
        value.set_shape(elements.with_leading(self._known.size, self._known.element_dims))
        return value

    def unstack(self, value: TensorLike, name: str | None = None) -> Self:
        """Return the array with its first elements set to the rows of `value`."""
        with name_scope(name, "TensorArrayUnstack", [self.handle, value]):
            value = self._convert(value)
            count = apply("Shape", value)[0]
            return self.scatter(apply("Range", 0, count, 1, name="range"), value)

    pack = stack
    unpack = unstack

    def concat(self, name: str | None = None) -> Tensor:
        """Return all elements, joined along their first axis."""
        known = self._known.element_dims
        attrs = {"dtype": self.dtype, "element_shape_except0": known[1:] if known else None}
        return apply(array_ops.TensorArrayConcat, self.handle, self.flow, name=name, **attrs)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> Self:
        """Return the array with its elements set to runs of `lengths` rows of `value`."""
        with name_scope(name, "TensorArraySplit", [self.handle, value, lengths]):
            value = self._convert(value)
            lengths = convert_to_tensor(lengths, name="lengths", preferred_dtype=dtypes.int64)
            if lengths.dtype is not dtypes.int64:
                lengths = apply("Cast", lengths, DstT=dtypes.int64)
            sizes = set(constant_ints(lengths) or ())
            if len(sizes) == 1:
                row = elements.without_leading(value.dims)
                self._note_element(elements.with_leading(sizes.pop(), row))
            flow = apply(array_ops.TensorArraySplit, self.handle, value, lengths, self.flow)
        return self.with_components([flow])

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements."""
        if self._known.size is None:
            return self._current_size(name)
        with self.handle.graph.as_default():
            return convert_to_tensor(self._known.size, dtypes.int32, name)

    def mark_used(self) -> None:
        """Do nothing. TensorFlow warns of an array that is written and then dropped."""

    def close(self, name: str | None = None) -> Operation:
        """Return an operation that frees the elements."""
        return apply_op(array_ops.TensorArrayClose, self.handle, name=name)

    def _current_size(self, name: str | None = None) -> Tensor:
        return apply(array_ops.TensorArraySize, self.handle, self.flow, name=name)

    def _convert(self, value: TensorLike) -> Tensor:
        return convert_to_tensor(value, name="value", preferred_dtype=self.dtype)

    def _note_element(self, shape: Dims) -> None:
        known = self._known.element_dims
        if not dims.compatible(shape, known):
            raise ValueError(
                f"Inconsistent shapes: saw {dims.show(shape)} but expected {dims.show(known)}."
            )
        if self._infer_shape:
            self._known.element_dims = dims.merge(known, shape)
