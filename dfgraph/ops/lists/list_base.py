"""What the TensorList ops share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import Array, Contents, Dims, DType, Op, Tensor, apply, dims, dtypes
from dfgraph.ops.lists import elements
from dfgraph.ops.lists.variants import TensorList


def as_list(value: Any) -> TensorList:
    if not isinstance(value, TensorList):
        raise ValueError("the input is not a TensorList")
    return value


def partial_dims(shape: Array) -> Dims:
    """Read a shape in which -1 is an unknown size or, as a scalar, an unknown rank."""
    if not shape.ndim and shape == -1:
        return None
    return tuple([None if size < 0 else size for size in elements.index_list(shape, "a shape")])


def element_dims(handle: Tensor) -> Dims:
    """Return what is statically known of the shape of the elements of a list or a TensorArray."""
    return handle.contents[0][1] if handle.contents else None


def shape_of(value: Tensor) -> Tensor:
    return apply("Shape", value)


def row_shape_of(value: Tensor) -> Tensor:
    return shape_of(value)[1:]


class ListOp(Op):
    """An op on lists of one element type."""

    element_dtype: DType

    def checked(self, value: Any) -> TensorList:
        found = value if type(value) is TensorList else as_list(value)
        if found.element_dtype is not self.element_dtype:
            raise ValueError(
                f"the list holds {found.element_dtype.name}, not {self.element_dtype.name}"
            )
        return found

    def check_fits(self, item: Any, target: TensorList) -> None:
        # The elements may be handles of resources, which have no shape.
        if self.element_dtype is not dtypes.resource and item.shape != target.element_dims:
            dims.merge(item.shape, target.element_dims)

    def filled(self, source: TensorList, items: Sequence[Any], wanted: Dims) -> Sequence[Any]:
        """Return `items` with zeros for those never set, in a shape that others may reveal."""
        if all(item is not None for item in items):
            return items
        shape = dims.merge(source.element_dims, wanted)
        if not dims.fully_known(shape):
            for item in source.by_index().values():
                shape = dims.merge(shape, item.shape)
        zeros = elements.zeros(shape, self.element_dtype, "an element of the list")
        return [zeros if item is None else item for item in items]

    def stacked(self, source: TensorList, items: Sequence[Any], element_shape: Array) -> Array:
        wanted = dims.merge(source.element_dims, partial_dims(element_shape))
        if not items:
            return self.empty(wanted)
        value = elements.stacked(self.filled(source, items, wanted))
        dims.merge(value.shape[1:], wanted)
        return value

    def empty(self, row_dims: Dims) -> Array:
        if not dims.fully_known(row_dims):
            raise ValueError(f"no elements reveal the rest of their shape {dims.show(row_dims)}")
        return np.empty((0, *row_dims), self.element_dtype.numpy)


class MakesList(ListOp):
    """An op whose one output is a list."""

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return ()

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [((self.element_dtype, self.infer_element(*inputs)),)]

    def infer_element(self, *inputs: Any) -> Dims:
        """Return the static shape of the elements: by default, those of the first input."""
        return element_dims(inputs[0])
