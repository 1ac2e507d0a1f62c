"""`FIFOQueue` and its kin: a queue's handle, with methods that add its ops."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import reduce
from typing import Any

from dfgraph.core.dtypes import as_dtype, int64
from dfgraph.core.nest import as_list
from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.ops.kit import (
    Dims,
    DType,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_int,
    convert_to_tensor,
    dims,
    name_scope,
)
from dfgraph.ops.lists.elements import with_leading
from dfgraph.ops.queues import kernels
from dfgraph.ops.queues.handles import taking
from dfgraph.ops.random.seeds import get_seed

Names = str | Sequence[str] | None


def components_of(vals: Any, dtypes: Sequence[DType], names: Sequence[str] | None) -> list[Tensor]:
    """Return the tensors of an element that is given as a list, a dict or one value."""
    if isinstance(vals, dict) != bool(names):
        raise ValueError("A queue takes dictionaries if it has names, and only then.")
    if names:
        if sorted(vals) != sorted(names):
            raise ValueError(f"The keys {sorted(vals)} are not the queue's {sorted(names)}")
        vals = [vals[name] for name in names]
    elif not isinstance(vals, list | tuple):
        vals = [vals]
    if len(vals) != len(dtypes):
        raise ValueError(f"The queue has {len(dtypes)} components, but got {len(vals)}.")
    return [
        convert_to_tensor(value, dtype, f"component_{index}")
        for index, (value, dtype) in enumerate(zip(vals, dtypes, strict=True))
    ]


class QueueBase:
    """Holds tuples of tensors between runs. With `names`, elements go in and out as dicts."""

    def __init__(
        self,
        dtypes: Sequence[DType],
        shapes: Sequence[Any] | None,
        names: Sequence[str] | None,
        queue_ref: Tensor,
    ) -> None:
        for what, given in (("shapes", shapes), ("names", names)):
            if given is not None and len(given) != len(dtypes):
                raise ValueError(f"Queue {what} must have the same length as dtypes")
        self.dtypes = list(dtypes)
        self.shapes = [TensorShape(shape) for shape in shapes or [None] * len(dtypes)]
        self.names = names
        self.queue_ref = queue_ref
        self.name = queue_ref.op.name

    @staticmethod
    def from_list(index: TensorLike, queues: Sequence[QueueBase]) -> QueueBase:
        """Return the queue that `index` picks in each run."""
        if not queues or not all(isinstance(each, QueueBase) for each in queues):
            raise TypeError("A list of queues expected")
        first = queues[0]
        if any((each.dtypes, each.names) != (first.dtypes, first.names) for each in queues):
            raise TypeError("Queues do not have matching component dtypes and names.")
        alike = zip(*(map(as_dims, each.shapes) for each in queues), strict=True)
        index = convert_to_tensor(index, name="index")
        branches = [
            apply_op("Switch", q.queue_ref, apply("Equal", index, i)).outputs[1]
            for i, q in enumerate(queues)
        ]
        handle = apply("Merge", branches)
        handle.contents = None
        return QueueBase(first.dtypes, [reduce(dims.relax, x) for x in alike], first.names, handle)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """Add one element, waiting while the queue is full."""
        with name_scope(name, self._op_name("enqueue"), [self.queue_ref]) as scope:
            tensors = components_of(vals, self.dtypes, self.names)
            for tensor, shape in zip(tensors, self.shapes, strict=True):
                shape.assert_is_compatible_with(tensor.shape)
            return self._apply("QueueEnqueue", tensors, name=scope)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """Add an element for each row of `vals`, waiting while the queue is full."""
        with name_scope(name, self._op_name("EnqueueMany"), [self.queue_ref]) as scope:
            tensors, count = components_of(vals, self.dtypes, self.names), None
            for tensor, shape in zip(tensors, self.shapes, strict=True):
                if (batch := dims.at_least_rank(tensor.dims, 1)) is not None:
                    count = dims.merge_dim(count, batch[0], "the numbers of rows")
                    shape.assert_is_compatible_with(batch[1:])
            return self._apply("QueueEnqueueMany", tensors, name=scope)

    def dequeue(self, name: str | None = None) -> Any:
        """Remove one element, waiting for it. A closed, empty queue raises `OutOfRangeError`."""
        name = name or self._op_name("Dequeue")
        operation = self._apply("QueueDequeue", component_types=self.dtypes, name=name)
        return self._element(operation, list(map(as_dims, self.shapes)))

    def dequeue_many(self, n: TensorLike, name: str | None = None) -> Any:
        """Remove `n` elements, and stack them."""
        return self._dequeue_batch("DequeueMany", n, name)

    def dequeue_up_to(self, n: TensorLike, name: str | None = None) -> Any:
        """Remove `n` elements and stack them, or fewer if the queue is closed."""
        return self._dequeue_batch("DequeueUpTo", n, name)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """Refuse further elements. Those in the queue can still be taken."""
        name = name or self._op_name("Close")
        return self._apply("QueueClose", cancel_pending_enqueues=cancel_pending_enqueues, name=name)

    def is_closed(self, name: str | None = None) -> Tensor:
        """Return whether the queue is closed."""
        return self._apply("QueueIsClosed", name=name or self._op_name("Is_Closed")).outputs[0]

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements in the queue."""
        return self._apply("QueueSize", name=name or self._op_name("Size")).outputs[0]

    def _op_name(self, action: str) -> str:
        return f"{self.name.rpartition('/')[2]}_{action}"

    def _apply(self, op_type: str, *inputs: Any, **attrs: Any) -> Operation:
        return apply_op(taking(self.queue_ref, op_type), self.queue_ref, *inputs, **attrs)

    def _dequeue_batch(self, action: str, n: TensorLike, name: str | None) -> Any:
        name = name or self._op_name(action)
        operation = self._apply(f"Queue{action}", n, component_types=self.dtypes, name=name)
        count = constant_int(operation.inputs[1]) if action == "DequeueMany" else None
        return self._element(operation, [with_leading(count, as_dims(x)) for x in self.shapes])

    def _element(self, operation: Operation, shapes: Sequence[Dims]) -> Any:
        tensors = list(operation.outputs)
        for tensor, shape in zip(tensors, shapes, strict=True):
            tensor.set_shape(shape)
        if self.names:
            return dict(zip(self.names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else tensors


def _as_shapes(shapes: Any, may_be_partial: bool) -> list[Dims] | None:
    """Read a list of shapes, or a lone shape that stands for a list of one."""
    if shapes is None:
        return None
    is_lone = isinstance(shapes, TensorShape) or all(
        size is None or hasattr(size, "__index__") for size in shapes
    )
    found = list(map(as_dims, [shapes] if is_lone else shapes))
    if None in found or not (may_be_partial or all(map(dims.fully_known, found))):
        needed = "have a known rank" if may_be_partial else "be fully defined"
        raise ValueError(f"All shapes must {needed}: {', '.join(map(dims.show, found))}")
    return found


def _create(
    op_type: type[Op], dtypes: Any, shapes: Any, names: Names, **attrs: Any
) -> tuple[list[DType], list[Dims] | None, list[str] | None, Tensor]:
    """Add a queue's node, and return the arguments of `QueueBase`."""
    types = list(map(as_dtype, as_list(dtypes)))
    shapes = _as_shapes(shapes, may_be_partial=op_type is kernels.PaddingFIFOQueueV2)
    keys = None if names is None else [names] if isinstance(names, str) else list(names)
    return types, shapes, keys, apply(op_type, component_types=types, shapes=shapes, **attrs)


class FIFOQueue(QueueBase):
    """Gives its elements in the order that they came. Batches need `shapes`."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        super().__init__(*_create(kernels.FIFOQueueV2, dtypes, shapes, names, **attrs))


class PaddingFIFOQueue(QueueBase):
    """A `FIFOQueue` whose `shapes` may have unknown sizes, which a batch pads with zeros."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Names = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        super().__init__(*_create(kernels.PaddingFIFOQueueV2, dtypes, shapes, names, **attrs))


class RandomShuffleQueue(QueueBase):
    """Gives its elements in random order. Until it is closed, `min_after_dequeue` stay in it."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        first, second = get_seed(seed)
        if seed is None and shared_name and first is not None:
            second = zlib.crc32(shared_name.encode())  # All who share it must agree on the seeds.
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        attrs |= {"min_after_dequeue": min_after_dequeue, "seed": first, "seed2": second}
        super().__init__(*_create(kernels.RandomShuffleQueueV2, dtypes, shapes, names, **attrs))


class PriorityQueue(QueueBase):
    """Gives its elements by rising priority: an int64 that comes before the other components."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        types, shapes, keys, ref = _create(kernels.PriorityQueueV2, types, shapes, names, **attrs)
        super().__init__([int64, *types], shapes and [(), *shapes], keys, ref)
