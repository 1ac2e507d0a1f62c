"""TensorList ops that turn a tensor into many elements, or many elements into a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Contents,
    Dims,
    Kernel,
    Tensor,
    apply,
    constant_dims,
    dims,
    op,
)
from dfgraph.ops.lists import elements
from dfgraph.ops.lists.list_base import (
    ListOp,
    MakesList,
    element_dims,
    partial_dims,
    row_shape_of,
)
from dfgraph.ops.lists.list_items import TensorListElementShape, reserved_like
from dfgraph.ops.lists.variants import TensorList

_LIST = "output_handle:variant"
_CONCATENATED = "tensor:element_dtype lengths:int64"


@op("TensorListFromTensor", inputs="tensor:element_dtype element_shape:shape_type", outputs=_LIST)
class TensorListFromTensor(MakesList):
    def infer_element(self, tensor: Tensor, element_shape: Tensor) -> Dims:
        return dims.merge(elements.without_leading(tensor.dims), constant_dims(element_shape))

    def kernel(self) -> Kernel:
        def unstack(tensor: Array, element_shape: Array) -> TensorList:
            items, shape = elements.rows(tensor), partial_dims(element_shape)
            dims.merge(tensor.shape[1:], shape)
            return TensorList.of(self.element_dtype, shape, items)

        return unstack

    def grad(self, g: Tensor, out: Tensor, tensor: Tensor, _: Tensor) -> list[Tensor]:
        return [apply(TensorListStack, g, row_shape_of(tensor), element_dtype=self.element_dtype)]


class Stacking(ListOp):
    allocates_outputs = True

    def infer_rows(self, count: int | None, handle: Tensor, element_shape: Tensor) -> Dims:
        row = dims.merge(element_dims(handle), constant_dims(element_shape))
        return elements.with_leading(count, row)

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None]


@op("TensorListStack", "input_handle:variant element_shape:int32", "tensor:element_dtype")
class TensorListStack(Stacking):
    num_elements: int = -1

    def infer_shape(self, handle: Tensor, element_shape: Tensor) -> Dims:
        count = None if self.num_elements < 0 else self.num_elements
        return self.infer_rows(count, handle, element_shape)

    def kernel(self) -> Kernel:
        def stack(handle: Any, element_shape: Array) -> Array:
            source = self.checked(handle)
            if self.num_elements not in (-1, source.length):
                raise ValueError(f"expected {self.num_elements} elements, got {source}")
            return self.stacked(source, source.items(), element_shape)

        return stack

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [apply(TensorListFromTensor, g, row_shape_of(g))]


@op(
    "TensorListGather",
    inputs="input_handle:variant indices:int32 element_shape:int32",
    outputs="values:element_dtype",
)
class TensorListGather(Stacking):
    def infer_shape(self, handle: Tensor, indices: Tensor, element_shape: Tensor) -> Dims:
        return self.infer_rows(dims.product(indices.dims), handle, element_shape)

    def kernel(self) -> Kernel:
        def gather(handle: Any, indices: Array, element_shape: Array) -> Array:
            source, places = self.checked(handle), indices.ravel().tolist()
            for index in (min(places), max(places)) if places else ():
                if not 0 <= index < source.length:
                    raise ValueError(f"Trying to gather element {index} in {source}.")
            return self.stacked(source, list(map(source.get, places)), element_shape)

        return gather

    def grad(self, g: Tensor, out: Tensor, handle: Tensor, indices: Tensor, _: Tensor) -> Any:
        blank = reserved_like(handle, self.element_dtype)
        return [apply(TensorListScatterIntoExistingList, blank, g, indices)]


class Scattering(MakesList):
    def scatter(self, target: TensorList, tensor: Array, indices: Array) -> TensorList:
        places = elements.index_list(indices)
        if min(places, default=0) < 0:
            raise ValueError(f"the indices cannot be negative, got {min(places)}")
        items = target.by_index()
        items.update(zip(places, elements.rows(tensor, len(places)), strict=True))
        return target.holding(items, max(target.length, max(places, default=-1) + 1))

    def gathered(self, g: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
        shape = row_shape_of(tensor)
        return apply(TensorListGather, g, indices, shape, element_dtype=self.element_dtype)


@op(
    "TensorListScatterIntoExistingList",
    inputs="input_handle:variant tensor:element_dtype indices:int32",
    outputs=_LIST,
)
class TensorListScatterIntoExistingList(Scattering):
    def kernel(self) -> Kernel:
        return lambda handle, tensor, indices: self.scatter(self.checked(handle), tensor, indices)

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, tensor: Tensor, indices: Tensor
    ) -> list[Tensor]:
        of_list = apply(type(self), g, apply("ZerosLike", tensor), indices)
        of_list = apply("TensorListResize", of_list, apply("TensorListLength", handle))
        return [of_list, self.gathered(g, tensor, indices)]


_SCATTER_INPUTS = "tensor:element_dtype indices:int32 element_shape:shape_type"


@op("TensorListScatter", inputs=_SCATTER_INPUTS, outputs=_LIST)
class TensorListScatter(Scattering):
    def infer_element(self, *inputs: Tensor) -> Dims:
        return constant_dims(inputs[2])

    def kernel(self) -> Kernel:
        def scatter(tensor: Array, indices: Array, shape: Array, count: Any = None) -> TensorList:
            length = -1 if count is None else elements.scalar_index(count, "num_elements")
            blank = TensorList(self.element_dtype, partial_dims(shape), max(length, 0), {})
            result = self.scatter(blank, tensor, indices)
            if length not in (-1, result.length):
                raise ValueError(f"the indices do not fit a list of {length} elements")
            return result

        return scatter

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [self.gathered(g, *inputs[:2])]


@op("TensorListScatterV2", inputs=f"{_SCATTER_INPUTS} num_elements:int32", outputs=_LIST)
class TensorListScatterV2(TensorListScatter):
    pass


@op("TensorListSplit", "tensor:element_dtype element_shape:shape_type lengths:int64", _LIST)
class TensorListSplit(MakesList):
    def infer_element(self, tensor: Tensor, element_shape: Tensor, lengths: Tensor) -> Dims:
        piece = elements.with_leading(None, elements.without_leading(tensor.dims))
        return dims.merge(piece, constant_dims(element_shape))

    def kernel(self) -> Kernel:
        def split(tensor: Array, element_shape: Array, lengths: Array) -> TensorList:
            items, shape = elements.pieces(tensor, lengths), partial_dims(element_shape)
            dims.merge(tensor.shape[1:], elements.without_leading(shape))
            return TensorList.of(self.element_dtype, shape, items)

        return split

    def grad(self, g: Tensor, out: Tensor, tensor: Tensor, _: Tensor, lengths: Tensor) -> Any:
        shape = apply("ConcatV2", [[-1], row_shape_of(tensor)], 0)
        return [apply(TensorListConcatV2, g, shape, lengths, element_dtype=self.element_dtype)]


class Concatenating(ListOp):
    allocates_outputs = True

    def infer_joined(self, handle: Tensor, wanted: Dims) -> list[Dims]:
        row = elements.without_leading(dims.merge(element_dims(handle), wanted))
        return [elements.with_leading(None, row), (None,)]

    def concat(self, handle: Any, wanted: Dims, leading: list[int]) -> tuple[Array, Array]:
        """`leading` gives the lengths of elements that were never set, if the shape does not."""
        source = self.checked(handle)
        shape, items = dims.merge(source.element_dims, wanted), source.items()
        row = elements.without_leading(shape)
        if not items:
            return self.empty(row), np.zeros(0, np.int64)
        present = [item for item in items if item is not None]
        for item in present:
            row = dims.merge(row, elements.without_leading(item.shape))
        lengths = {len(item) for item in present}
        common = lengths.pop() if len(lengths) == 1 and not leading else None
        first = shape[0] if shape and shape[0] is not None else common
        for index, item in enumerate(items):
            if item is None:
                length = leading[index] if first is None and index < len(leading) else first
                piece = elements.with_leading(length, row)
                items[index] = elements.zeros(piece, self.element_dtype, f"element {index}")
        return elements.concatenated(items)

    def grad(self, g: list[Tensor], out: list[Tensor], handle: Tensor, *_: Tensor) -> list[Tensor]:
        shape = apply(TensorListElementShape, handle, shape_type="int32")
        return [apply(TensorListSplit, g[0], shape, out[1])]


@op("TensorListConcat", inputs="input_handle:variant", outputs=_CONCATENATED)
class TensorListConcat(Concatenating):
    element_shape: Dims = None

    def infer_shape(self, handle: Tensor) -> list[Dims]:
        return self.infer_joined(handle, self.element_shape)

    def kernel(self) -> Kernel:
        return lambda handle: self.concat(handle, self.element_shape, [])


@op(
    "TensorListConcatV2",
    inputs="input_handle:variant element_shape:shape_type leading_dims:int64",
    outputs=_CONCATENATED,
)
class TensorListConcatV2(Concatenating):
    def infer_shape(self, handle: Tensor, element_shape: Tensor, leading: Tensor) -> list[Dims]:
        return self.infer_joined(handle, constant_dims(element_shape))

    def kernel(self) -> Kernel:
        def concat(handle: Any, element_shape: Array, leading: Array) -> tuple[Array, Array]:
            return self.concat(handle, partial_dims(element_shape), leading.ravel().tolist())

        return concat
