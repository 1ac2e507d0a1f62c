"""Values that a model may be built around, since they seldom change from one run to the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from dfgraph.core import dtypes
from dfgraph.ops.flow.frames import Enter, Switch
from dfgraph.ops.state.storage import ReadVariableOp
from dfgraph.runtime.ir import Value
from dfgraph_proto.tensors import Array

_REARRANGING = ("Cast", "ExpandDims", "Reshape", "Squeeze", "Transpose")


def is_weight(value: Value) -> bool:
    """Whether this is the very array of a variable or a constant. No run changes those in place."""
    if value.dtype is not dtypes.float32 or not value.dims:
        return False
    while value.constant is None and not value.dtype.is_ref:
        if (node := value.node) is None:
            return False
        if isinstance(node.spec, ReadVariableOp):
            return True
        if isinstance(node.spec, Enter) and not node.spec.is_constant:
            return False
        if not (node.spec.is_identity or isinstance(node.spec, Switch)):
            return False
        value = node.inputs[0]
    return True


def is_steady(value: Value) -> bool:
    """Whether this is a weight, perhaps rearranged."""
    while value.node and value.node.type in _REARRANGING and value.node.inputs:
        value = value.node.inputs[0]
    return is_weight(value)


class Snapshot:
    """Some weights as they were. An update copies a variable's array while anyone holds it."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self.arrays = list(arrays)

    def matches(self, arrays: Sequence[Array]) -> bool:
        for position, (old, new) in enumerate(zip(self.arrays, arrays, strict=True)):
            if old is not new:
                if not np.array_equal(old.view(np.uint32), new.view(np.uint32)):
                    return False
                self.arrays[position] = new  # Equal again, as after a restore.
        return True
