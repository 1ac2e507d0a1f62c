"""TensorList ops that make a list, measure it, or touch one element."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Contents,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    apply,
    apply_op,
    constant_dims,
    dims,
    index_type,
    no_gradient,
    op,
    since_v2,
)
from dfgraph.ops.lists.elements import rows, scalar_index
from dfgraph.ops.lists.list_base import (
    ListOp,
    MakesList,
    as_list,
    element_dims,
    partial_dims,
    shape_of,
)
from dfgraph.ops.lists.variants import TensorList

_LIST = "output_handle:variant"


def count_in(value: Array, what: str) -> int:
    count = scalar_index(value, what)
    if count < 0:
        raise ValueError(f"{what} cannot be negative, got {count}")
    return count


def reserved_like(handle: Tensor, dtype: DType) -> Tensor:
    """Return a list as long as another, with no element set."""
    shape = apply(TensorListElementShape, handle, shape_type="int32")
    return apply(TensorListReserve, shape, apply(TensorListLength, handle), element_dtype=dtype)


@op("EmptyTensorList", "element_shape:shape_type max_num_elements:int32", "handle:variant")
class EmptyTensorList(MakesList):
    grad = no_gradient

    def infer_element(self, element_shape: Tensor, count: Tensor) -> Dims:
        return constant_dims(element_shape)

    def kernel(self) -> Kernel:
        def create(element_shape: Array, most: Array) -> TensorList:
            capacity = scalar_index(most, "max_num_elements")
            return TensorList(self.element_dtype, partial_dims(element_shape), 0, {}, capacity)

        return create


@op("TensorListReserve", "element_shape:shape_type num_elements:int32", "handle:variant")
class TensorListReserve(EmptyTensorList):
    def kernel(self) -> Kernel:
        def reserve(element_shape: Array, count: Array) -> TensorList:
            length = count_in(count, "num_elements")
            return TensorList(self.element_dtype, partial_dims(element_shape), length, {})

        return reserve


@op("TensorListLength", inputs="input_handle:variant", outputs="length:int32")
class TensorListLength(Op):
    grad = no_gradient

    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda handle: np.int32(as_list(handle).length)


@op("TensorListElementShape", inputs="input_handle:variant", outputs="element_shape:shape_type")
class TensorListElementShape(Op):
    grad = no_gradient

    def kernel(self) -> Kernel:
        def measure(handle: Any) -> Array:
            shape = as_list(handle).element_dims
            sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
            return np.array(sizes, self.output_dtypes[0].numpy)

        return measure


@op("TensorListResize", inputs="input_handle:variant size:int32", outputs=_LIST)
class TensorListResize(Op):
    def infer_shape(self, handle: Tensor, size: Tensor) -> Dims:
        return dims.with_rank(size.dims, 0, "the size")

    def kernel(self) -> Kernel:
        def resize(handle: Any, size: Array) -> TensorList:
            source, length = as_list(handle), count_in(size, "the size")
            if length >= source.length:
                return source.changed(length, None, length)
            kept = {index: item for index, item in source.by_index().items() if index < length}
            return source.holding(kept, length)

        return resize

    def grad(self, g: Tensor, out: Tensor, handle: Tensor, size: Tensor) -> list[Tensor]:
        return [apply(TensorListResize, g, apply(TensorListLength, handle))]


@op("TensorListPushBack", inputs="input_handle:variant tensor:element_dtype", outputs=_LIST)
class TensorListPushBack(MakesList):
    def push(self, handle: Any, item: Any) -> TensorList:
        target = self.checked(handle)
        self.check_fits(item, target)
        if target.length == target.capacity:
            raise ValueError(f"cannot push onto a full list of {target.capacity} elements")
        return target.changed(target.length, item, target.length + 1)

    def kernel(self) -> Kernel:
        return self.push

    def grad(self, g: Tensor, out: Tensor, handle: Tensor, item: Tensor) -> list[Tensor]:
        dtype = self.element_dtype
        return apply_op(TensorListPopBack, g, shape_of(item), element_dtype=dtype).outputs


class ReadsItem(ListOp):
    def item(self, source: TensorList, index: int, element_shape: Array) -> Any:
        if not 0 <= index < source.length:
            raise ValueError(f"Trying to access element {index} in {source}.")
        item = source.get(index)
        if item is None:
            (item,) = self.filled(source, [None], partial_dims(element_shape))
        return item


@op(
    "TensorListPopBack",
    inputs="input_handle:variant element_shape:int32",
    outputs=f"{_LIST} tensor:element_dtype",
)
class TensorListPopBack(ReadsItem):
    def infer_shape(self, handle: Tensor, element_shape: Tensor) -> list[Dims]:
        return [(), element_dims(handle)]

    def infer_contents(self, handle: Tensor, element_shape: Tensor) -> list[Contents]:
        return [handle.contents, None]

    def kernel(self) -> Kernel:
        def pop(handle: Any, element_shape: Array) -> tuple[TensorList, Any]:
            source = self.checked(handle)
            if not source.length:
                raise ValueError("Trying to pop from an empty list.")
            last = source.length - 1
            item = self.item(source, last, element_shape)
            return source.changed(last, None, last), item

        return pop

    def grad(self, g: list[Any], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        rest = reserved_like(out[0], self.element_dtype) if g[0] is None else g[0]
        return [apply(TensorListPushBack, rest, g[1])]


@op(
    "TensorListGetItem",
    inputs="input_handle:variant index:int32 element_shape:Tshape",
    outputs="item:element_dtype",
)
class TensorListGetItem(ReadsItem):
    Tshape: DType = since_v2(index_type())

    def infer_shape(self, handle: Tensor, index: Tensor, element_shape: Tensor) -> Dims:
        return dims.merge(element_dims(handle), constant_dims(element_shape))

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None]

    def kernel(self) -> Kernel:
        checked, item = self.checked, self.item
        return lambda handle, index, shape: item(checked(handle), scalar_index(index), shape)

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, index: Tensor, _: Tensor
    ) -> list[Tensor]:
        return [apply(TensorListSetItem, reserved_like(handle, self.element_dtype), index, g)]


@op("TensorListSetItem", "input_handle:variant index:int32 item:element_dtype", _LIST)
class TensorListSetItem(MakesList):
    resize_if_index_out_of_bounds: bool = since_v2(False)

    def kernel(self) -> Kernel:
        def set_item(handle: Any, position: Array, item: Any) -> TensorList:
            target, index = self.checked(handle), scalar_index(position)
            self.check_fits(item, target)
            if 0 <= index < target.length:
                return target.changed(index, item, target.length)
            if index < 0 or not self.resize_if_index_out_of_bounds:
                raise ValueError(f"Trying to modify element {index} in {target}.")
            return target.changed(index, item, index + 1)

        return set_item

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, index: Tensor, item: Tensor
    ) -> list[Tensor | None]:
        of_list = apply(TensorListSetItem, g, index, apply("ZerosLike", item))
        if self.resize_if_index_out_of_bounds:
            of_list = apply(TensorListResize, of_list, apply(TensorListLength, handle))
        dtype = self.element_dtype
        return [
            of_list,
            None,
            apply(TensorListGetItem, g, index, shape_of(item), element_dtype=dtype),
        ]


def _in_array(lists: list[TensorList], shape: tuple[int, ...]) -> Any:
    return np.fromiter(lists, object, len(lists)).reshape(shape)[()]


@op(
    "TensorListPushBackBatch",
    "input_handles:variant tensor:element_dtype",
    "output_handles:variant",
)
class TensorListPushBackBatch(TensorListPushBack):
    grad = Op.grad

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return dims.with_rank(inputs[0].dims, 1, "the lists")

    def kernel(self) -> Kernel:
        def push_each(handles: Array, tensor: Array) -> Any:
            dims.with_rank(handles.shape, 1, "the lists")
            items = rows(tensor, len(handles))
            return _in_array(list(map(self.push, handles, items)), handles.shape)

        return push_each


@op("TensorListConcatLists", inputs="input_a:variant input_b:variant", outputs="output:variant")
class TensorListConcatLists(MakesList):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        return dims.merge(inputs[0].dims, inputs[1].dims)

    def join(self, first: Any, second: Any) -> TensorList:
        a, b = self.checked(first), self.checked(second)
        shape = dims.merge(a.element_dims, b.element_dims)
        return TensorList.of(self.element_dtype, shape, a.items() + b.items())

    def kernel(self) -> Kernel:
        def join_each(a: Any, b: Any) -> Any:
            dims.merge(a.shape, b.shape)
            return _in_array(list(map(self.join, np.ravel(a), np.ravel(b))), a.shape)

        return join_each
