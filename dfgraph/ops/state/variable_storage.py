"""The storage of one variable in one session."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from dfgraph.core import forks
from dfgraph.ops.kit import Array, Dims, errors


class _Buffer(np.ndarray[Any, Any]):
    """Owns a variable's memory, and is lent out through one plain view of itself.

    NumPy takes that view as the `base` of all arrays made from it, as the owner's type differs. So
    the view lives for as long as anyone can see the memory.
    """

    __slots__ = ()


def _copied(value: Array) -> Array:
    return value.view(_Buffer).copy().view(np.ndarray)


def _is_immutable(value: Array) -> bool:
    """Whether `value` lies in a `bytes`, in the layout that kernels expect of a variable."""
    base: object = value.base
    if type(base) is not bytes:
        return False
    return not value.flags.writeable and value.flags.c_contiguous and value.flags.aligned


class VariableStorage:
    """What a ref tensor or a variable's resource handle carries in a run.

    Readers get no copy, so an update in place first lets go of the view that they got. If that
    lives on, the update works on a copy. An interpreter that frees it late costs only that copy.
    """

    __slots__ = ("name", "dims", "is_resource", "value", "lock", "_lent")

    def __init__(self, name: str, dims: Dims = None, is_resource: bool = False) -> None:
        self.name = name
        self.dims = dims
        """The shape that the variable was declared with. Its value may come to have another."""
        self.is_resource = is_resource
        self.value: Array | None = None
        self.lock = forks.lock()
        self._lent: weakref.ref[Array] | None = None
        """The view before `value`. Kept here, it is not forgotten if the copy is interrupted."""

    def read(self) -> Array:
        with self.lock:
            if self.value is None:
                raise errors.FailedPreconditionError.of(
                    f"Attempting to use uninitialized value {self.name}"
                )
            return self.value

    def write(self, value: Array) -> None:
        """Store a copy, since the caller's array may be a feed, unless nothing can change it."""
        value = np.asarray(value)
        with self.lock:
            self.value = value if _is_immutable(value) else _copied(value)
            self._lent = None

    def writable(self) -> Array:
        """Return the array to update in place. Hold `lock` until the update is done."""
        if (view := self.value) is None:
            if self.is_resource:  # TensorFlow's code for a read is another.
                raise errors.NotFoundError.of(
                    f"Attempting to update uninitialized value {self.name}"
                )
        elif type(buffer := view.base) is _Buffer and self._lent is None:
            self._lent = lent = weakref.ref(view)
            self.value = view = buffer.view(np.ndarray)
            if lent() is None:
                self._lent = None
                return view
        self.value = view = _copied(self.read())
        self._lent = None
        return view
