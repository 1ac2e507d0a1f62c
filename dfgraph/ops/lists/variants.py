"""What a variant tensor carries in a run: a list, an optional or saved state. None ever changes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from dfgraph.core import forks
from dfgraph.ops.kit import Dims, DType, dims, dtypes
from dfgraph.ops.lists import elements
from dfgraph_proto.limits import limits

_LONGEST_DETOUR = 8
_SLACK = 16
_POINTER_BYTES = 8
_lock = forks.lock()


class Variant:
    """A value that ops on shapes take for a scalar. It has zeros, and can be added."""

    __slots__ = ()
    shape, ndim, size, dtype = (), 0, 1, np.dtype(object)

    def copy(self) -> Self:
        return self

    def zeros_like(self) -> Variant:
        raise NotImplementedError


def zeros_like(value: Any) -> Any:
    """Return zeros in the form of an array or a variant."""
    if isinstance(value, Variant):
        return value.zeros_like()
    return elements.zeros(value.shape, dtypes.as_dtype(value.dtype), "the element")


def _sum(a: Any, b: Any) -> Any:
    if a is None or b is None:
        return b if a is None else a
    dims.merge(a.shape, b.shape)
    return a + b


class Encoded(Variant):
    """State as a checkpoint holds it. What TensorFlow wrote has no `data`, for it is not read."""

    __slots__ = ("data",)

    def __init__(self, data: bytes | None) -> None:
        self.data = data


class Optional(Variant):
    """Some tensors, or nothing."""

    __slots__ = ("values",)

    def __init__(self, values: Sequence[Any] | None) -> None:
        self.values = values

    def zeros_like(self) -> Optional:
        return self if self.values is None else Optional(list(map(zeros_like, self.values)))

    def __add__(self, other: Optional) -> Optional:
        if self.values is None and other.values is None:
            return self
        if self.values is None or other.values is None or len(self.values) != len(other.values):
            raise ValueError("cannot add optionals that hold different numbers of tensors")
        return Optional(list(map(_sum, self.values, other.values)))


class TensorList(Variant):
    """A sequence of arrays, with None for each element that was never set.

    A loop makes a new version in every turn, so a change takes constant time: the new version takes
    over the storage, and the old one keeps a note of how it differs from the new.
    """

    __slots__ = (
        *("element_dtype", "element_dims", "length", "capacity"),
        *("_items", "_undo", "_age"),
    )

    def __init__(
        self,
        element_dtype: DType,
        element_dims: Dims,
        length: int,
        items: dict[int, Any],
        capacity: int = -1,
    ) -> None:
        self.element_dtype = element_dtype
        self.element_dims = element_dims
        self.length = length
        self.capacity = capacity
        self._items = items
        self._undo: tuple[int, Any, TensorList] | None = None
        """Once a newer version owns `_items`: an index, the item it had here, and that version."""
        self._age = 0  # How many versions have had this storage before.

    @classmethod
    def of(cls, element_dtype: DType, element_dims: Dims, items: Iterable[Any]) -> TensorList:
        by_index = dict(enumerate(items))
        return cls(element_dtype, element_dims, len(by_index), by_index)

    def holding(self, items: dict[int, Any], length: int) -> TensorList:
        """Return a list like this one with other items."""
        return TensorList(self.element_dtype, self.element_dims, length, items, self.capacity)

    def get(self, index: int) -> Any:
        with _lock:
            version, steps = self, 0
            while version._undo is not None:
                changed, item, version = version._undo
                if changed == index:
                    return item
                if (steps := steps + 1) > _LONGEST_DETOUR:
                    return self._own_items().get(index)
            return version._items.get(index)

    def changed(self, index: int, item: Any, length: int) -> TensorList:
        """Return a list of `length` elements, with `item` at `index`."""
        with _lock:
            items = self._own_items()
            # An old version keeps all newer ones alive, so the chain is cut from time to time.
            if self._age > len(items) + _SLACK:
                newer = self.holding(items.copy(), length)
            else:
                newer = self.holding(items, length)
                newer._age, self._undo = self._age + 1, (index, items.get(index), newer)
            newer._items[index] = item
            return newer

    def by_index(self) -> dict[int, Any]:
        """Return a new dict of the elements that are set."""
        with _lock:
            return {index: item for index, item in self._own_items().items() if item is not None}

    def items(self) -> list[Any]:
        limits.check("tensor_bytes", self.length * _POINTER_BYTES, "the list")
        with _lock:
            return list(map(self._own_items().get, range(self.length)))

    def _own_items(self) -> dict[int, Any]:
        if self._undo is not None:
            version, differences = self, dict[int, Any]()
            while version._undo is not None:
                index, item, version = version._undo
                differences.setdefault(index, item)
            self._items, self._undo, self._age = version._items | differences, None, 0
        return self._items

    def zeros_like(self) -> TensorList:
        zeros = {index: zeros_like(item) for index, item in self.by_index().items()}
        return self.holding(zeros, self.length)

    def __add__(self, other: TensorList) -> TensorList:
        if (self.element_dtype, self.length) != (other.element_dtype, other.length):
            raise ValueError(f"cannot add {self} and {other}")
        shape = dims.merge(self.element_dims, other.element_dims)
        # The gradient of reading one element is a list with one element set.
        items = self.by_index()
        items |= {index: _sum(items.get(index), item) for index, item in other.by_index().items()}
        return TensorList(self.element_dtype, shape, self.length, items)

    def __str__(self) -> str:
        return f"a list of {self.length} {self.element_dtype.name} tensors"
