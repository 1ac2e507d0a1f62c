"""What the handle of a TensorArray carries in a run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, dims, errors
from dfgraph.ops.lists import elements
from dfgraph_proto.limits import limits


class Slots:
    """Numbered places that are each written once. They last for one run."""

    def __init__(
        self,
        dtype: DType,
        count: int,
        element_dims: Dims = None,
        grows: bool = False,
        clears: bool = True,
        alike: bool = False,
    ) -> None:
        if count < 0:
            raise ValueError(f"the size of a TensorArray cannot be negative, got {count}")
        self.dtype = dtype
        self.element_dims = element_dims
        self.grows = grows
        self.clears = clears
        self.alike = alike
        self.closed = False
        self.count = count
        self.filled_at_once: int | None = None
        """How many elements a split or an unpack wrote. More may have been added since."""
        self._values: dict[int, Array] = {}
        self._shapes: dict[int, tuple[int, ...]] = {}  # Of all ever written or read.
        self._gradients: dict[str, Slots] = {}

    def read(self) -> Slots:
        """Return the handle itself: that of the oldest ops is a ref, which the runtime reads."""
        return self

    def check(self, dtype: DType) -> None:
        """Raise unless an op on elements of this type may use the array."""
        if self.closed:
            raise ValueError("the TensorArray has already been closed")
        if dtype is not self.dtype:
            raise ValueError(f"the TensorArray holds {self.dtype.name}, not {dtype.name}")

    def close(self) -> None:
        self.closed = True
        self._values.clear()

    def put(self, index: int, value: Array) -> None:
        if not 0 <= index < self.count:
            self.reserve(index)
        if index in self._shapes:
            raise ValueError(
                f"Could not write to TensorArray index {index} "
                "because it has already been written to or read."
            )
        shape = value.shape
        if shape != self.element_dims:
            dims.merge(shape, self.element_dims)
            if self.alike:
                self.element_dims = shape
        self._values[index], self._shapes[index] = value, shape

    def split(self, pieces: Sequence[Array]) -> None:
        for index, piece in enumerate(pieces):
            self.put(index, piece)
        if self.count != len(pieces) and not isinstance(self, GradientSlots):
            raise ValueError(f"there are {len(pieces)} lengths for {self.count} elements")
        self.filled_at_once = len(pieces)

    def joinable(self) -> range:
        """Return the indices of the elements that a concat or a pack takes."""
        return range(self.count)

    def reserve(self, index: int) -> None:
        """Make room for an element past the end."""
        if index < 0 or not self.grows:
            raise ValueError(
                f"Tried to write to index {index} of a TensorArray of size {self.count}"
                + ("" if self.grows else " that is not resizeable.")
            )
        self.count = index + 1

    def take(self, index: int) -> Array:
        value = self._values.pop(index, None) if self.clears else self._values.get(index)
        if value is not None:
            return value
        if not 0 <= index < self.count:
            raise ValueError(f"Tried to read from index {index} but array size is: {self.count}")
        if self.clears and index in self._shapes:
            raise ValueError(
                f"Could not read index {index} twice because it was cleared after a previous read. "
                "Make the TensorArray with clear_after_read=False."
            )
        value = elements.zeros(self.dims_at(index), self.dtype, f"TensorArray element {index}")
        self._shapes[index] = value.shape
        return value

    def dims_at(self, index: int) -> Dims:
        return self._shapes.get(index, self.element_dims)

    def gather(self, indices: Sequence[int], element_dims: Dims) -> Array:
        self.element_dims = dims.merge(self.element_dims, element_dims)
        if not indices:
            return self._empty(self.element_dims)
        size = len(indices) * (dims.product(self.element_dims) or 1) * self.dtype.size
        limits.check("tensor_bytes", size, "the gathered elements")
        return elements.stacked(list(map(self.take, indices)))

    def concat(self, row_dims: Dims) -> tuple[Array, Array]:
        if not self.joinable():
            return self._empty(row_dims), np.zeros(0, np.int64)
        value, lengths = elements.concatenated(list(map(self.take, self.joinable())))
        dims.merge(value.shape[1:], row_dims)
        return value, lengths

    def _empty(self, row_dims: Dims) -> Array:
        if not dims.fully_known(row_dims):
            raise errors.UnimplementedError.of(
                f"The TensorArray is empty, and its element shape {dims.show(row_dims)} is not "
                "fully known. Give it an element_shape."
            )
        return np.empty((0, *row_dims), self.dtype.numpy)

    def gradient(self, source: str, leading: tuple[int, ...] = ()) -> Slots:
        """Return the array in which one call of `tf.gradients` sums this one's gradient."""
        self.check(self.dtype)
        if source not in self._gradients:
            self._gradients[source] = GradientSlots(self, leading)
        return self._gradients[source]


class GradientSlots(Slots):
    """Writes to one place add up, and a place never written holds zeros like the forward value."""

    def __init__(self, forward: Slots, leading: tuple[int, ...]) -> None:
        known = None if forward.element_dims is None else (*leading, *forward.element_dims)
        super().__init__(forward.dtype, forward.count, known, grows=forward.grows)
        self._leading = leading
        self._joined = forward.filled_at_once
        # Not the forward array itself: the cycle would keep both in memory after the run.
        self._forward_shapes = forward._shapes

    def put(self, index: int, value: Array) -> None:
        earlier = self._values.get(index)
        if earlier is None:
            super().put(index, value)
        else:
            dims.merge(earlier.shape, value.shape)
            self._values[index] = earlier + value

    def joinable(self) -> range:
        """Joining is the gradient of a split or an unpack, so it covers only what that wrote."""
        return range(self.count if self._joined is None else self._joined)

    def take(self, index: int) -> Array:
        if index >= self.count and index in self._forward_shapes:  # It has grown since.
            self.count = index + 1
        return super().take(index)

    def dims_at(self, index: int) -> Dims:
        shape = self._forward_shapes.get(index)
        return self.element_dims if shape is None else (*self._leading, *shape)
