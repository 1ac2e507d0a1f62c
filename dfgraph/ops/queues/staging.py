"""Staging areas: queues that cannot be closed, and that their ops find by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core.graph import get_default_graph
from dfgraph.core.shapes import TensorShape
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Operation,
    Tensor,
    TensorLike,
    apply_op,
    op,
)
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.buffers import Staged
from dfgraph.ops.queues.classes import components_of
from dfgraph.ops.queues.handles import UsesResource

_VALUES = "values:dtypes..."


class _UsesArea(UsesResource):
    dtypes: tuple[DType, ...]
    capacity: int = 0
    memory_limit: int = 0
    container: str = ""
    shared_name: str = ""

    def area(self, context: Context) -> Staged:
        key = Staged, self.container, self.shared_name or context.node.name
        return context.state(lambda: Staged(self.dtypes, self.capacity, self.memory_limit), key)


@op("Stage", inputs=_VALUES)
class Stage(_UsesArea):
    waits = True

    def bind(self, context: Context) -> Kernel:
        area = self.area(context)
        # The caller may change a feed later.
        return lambda *values: area.put([[each.copy() for each in values]], context.check_running)


@op("Unstage", outputs=_VALUES)
class Unstage(_UsesArea):
    waits = True
    mutates = True

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [None] * len(self.dtypes)

    def bind(self, context: Context) -> Kernel:
        area = self.area(context)
        return lambda: area.get(1, context.check_running)[0]


@op("StagePeek", inputs="index:int32", outputs=_VALUES)
class StagePeek(Unstage):
    def bind(self, context: Context) -> Kernel:
        area = self.area(context)

        def peek(index: Array) -> Any:
            return area.peek(scalar_index(index), context.check_running)

        return peek


@op("StageSize", outputs="size:int32")
class StageSize(_UsesArea):
    def infer_shape(self) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        area = self.area(context)
        return lambda: np.int32(area.size())


@op("StageClear")
class StageClear(_UsesArea):
    mutates = True

    def bind(self, context: Context) -> Kernel:
        return self.area(context).clear


class StagingArea:
    """Holds tuples of tensors between runs. With `names`, elements go in and out as dicts.

    `capacity` counts elements and `memory_limit` bytes. Zero is no limit.
    """

    def __init__(
        self,
        dtypes: Sequence[DType],
        shapes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        self.dtypes = list(dtypes) if isinstance(dtypes, Sequence) else [dtypes]
        for what, given in (("shapes", shapes), ("names", names)):
            if given is not None and len(given) != len(self.dtypes):
                raise ValueError(f"StagingArea {what} must have the same length as dtypes")
        self.shapes = [TensorShape(shape) for shape in shapes or [None] * len(self.dtypes)]
        self.names, self.capacity, self.memory_limit = names, capacity, memory_limit
        self.name = shared_name or get_default_graph().unique_name("StagingArea")

    def put(self, values: Any, name: str | None = None) -> Operation:
        """Add one element, waiting while the area is full."""
        tensors = components_of(values, self.dtypes, self.names)
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            shape.assert_is_compatible_with(tensor.shape)
        return self._apply("Stage", name or f"{self.name}_put", tensors)

    def get(self, name: str | None = None) -> Any:
        """Remove the oldest element, waiting for one."""
        return self._element(self._apply("Unstage", name or f"{self.name}_get"))

    def peek(self, index: TensorLike, name: str | None = None) -> Any:
        """Return the element at `index`, waiting until there is one."""
        return self._element(self._apply("StagePeek", name or f"{self.name}_peek", index))

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements."""
        return self._apply("StageSize", name or f"{self.name}_size").outputs[0]

    def clear(self, name: str | None = None) -> Operation:
        """Drop all the elements."""
        return self._apply("StageClear", name or f"{self.name}_clear")

    def _apply(self, op_type: str, name: str, *inputs: Any) -> Operation:
        attrs: dict[str, Any] = {"capacity": self.capacity, "memory_limit": self.memory_limit}
        attrs.update(dtypes=self.dtypes, shared_name=self.name)
        return apply_op(op_type, *inputs, name=name, **attrs)

    def _element(self, operation: Operation) -> Any:
        tensors = list(operation.outputs)
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.set_shape(shape)
        return dict(zip(self.names, tensors, strict=True)) if self.names else tensors
