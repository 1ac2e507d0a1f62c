"""The storage of one variable in one session."""

from __future__ import annotations

import sys

import numpy as np

from dfgraph.core import forks
from dfgraph.ops.kit import Array, Dims, errors


class VariableStorage:
    """What a ref tensor or a variable's resource handle carries in a run.

    Readers get the array itself, so an update in place first makes sure that none still has it.
    """

    __slots__ = ("name", "dims", "is_resource", "value", "lock")

    def __init__(self, name: str, dims: Dims = None, is_resource: bool = False) -> None:
        self.name = name
        self.dims = dims
        """The shape that the variable was declared with. Its value may come to have another."""
        self.is_resource = is_resource
        self.value: Array | None = None
        self.lock = forks.lock()

    def read(self) -> Array:
        with self.lock:
            if self.value is None:
                raise errors.FailedPreconditionError.of(
                    f"Attempting to use uninitialized value {self.name}"
                )
            return self.value

    def write(self, value: Array) -> None:
        """Store a copy, since the caller's array may be a feed."""
        with self.lock:
            self.value = np.array(value, order="C")

    def writable(self) -> Array:
        """Return the array to update in place. Hold `lock` until the update is done."""
        if self.value is None and self.is_resource:  # TensorFlow's code for a read is another.
            raise errors.NotFoundError.of(f"Attempting to update uninitialized value {self.name}")
        # Two references: the attribute and the argument. Any more is a reader, or its view.
        if self.value is None or sys.getrefcount(self.value) > 2:
            self.write(self.read())
        return self.read()
