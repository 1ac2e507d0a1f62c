"""Accumulators, which gather gradients until there are enough, and drop those of earlier steps."""

from __future__ import annotations

import threading
from typing import Any, ClassVar

import numpy as np

from dfgraph.core import forks
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.queues.handles import (
    MakesResource,
    Poll,
    Resource,
    UsesResource,
    expect,
    wait,
)
from dfgraph.ops.sparse.layout import as_int64

_HANDLE = "handle:&string"


class Accumulator(Resource):
    """The sum of the gradients that came since the last was taken."""

    def __init__(self, dtype: DType, shape: Dims, averages: bool) -> None:
        self.dtype = dtype
        self.shape = shape
        self.averages = averages
        self.step = 0
        self.count = 0
        self._held: Any = None
        self._changed = threading.Condition(forks.lock())

    def add(self, step: int, gradient: Any) -> None:
        with self._changed:
            if step >= self.step:
                self._held = self.joined(self._held, gradient)
                self.count += 1
                self._changed.notify_all()

    def take(self, required: int, poll: Poll) -> Any:
        """Wait for `required` gradients, and return all that came as one. The next step begins."""
        if required < 1:
            raise ValueError(f"num_required must be positive, got {required}")
        with self._changed:
            while self.count < required:
                wait(self._changed, poll, untouched=True)
            result = self.reduced(self._held)
            self._held, self.count, self.step = None, 0, self.step + 1
            return result

    def expected(self, shape: Dims) -> Dims:
        return self.shape

    def check(self, shape: Dims, earlier: Dims) -> None:
        for expected in (self.expected(shape), earlier):
            if not dims.compatible(shape, expected):
                raise ValueError(
                    f"expected a gradient of shape {dims.show(expected)}, got {dims.show(shape)}"
                )

    def joined(self, held: Any, gradient: Any) -> Any:
        self.check(gradient.shape, None if held is None else held.shape)
        return gradient.copy() if held is None else held + gradient

    def reduced(self, held: Any) -> Any:
        return self.divided(held, self.count)

    def divided(self, total: Array, counts: Any) -> Array:
        return np.asarray(total / counts).astype(total.dtype) if self.averages else total


class SparseAccumulator(Accumulator):
    """Averages each row over the gradients that have it."""

    def expected(self, shape: Dims) -> Dims:
        """Its own shape may give only the first axes of a gradient's."""
        if shape is None or self.shape is None:
            return None
        return self.shape + shape[len(self.shape) :]

    def joined(self, held: Any, gradient: Any) -> Any:
        indices, values, shape = gradient
        if indices.ndim != 1 or values.shape[:1] != indices.shape:
            raise ValueError(f"got indices of shape {indices.shape} for values of {values.shape}")
        self.check((None, *values.shape[1:]), (None, *held[0][1].shape[1:]) if held else None)
        if shape is not None:
            self.check(tuple(shape.tolist()), None)
        held = held or []
        held.append((indices.copy(), values.copy()))
        return held

    def reduced(self, held: Any) -> Any:
        indices, values = map(np.concatenate, zip(*held, strict=True))
        rows, positions, counts = np.unique(indices, return_inverse=True, return_counts=True)
        total = np.zeros((len(rows), *values.shape[1:]), values.dtype)
        np.add.at(total, positions, values)
        length = self.shape[0] if self.shape else None
        shape = np.array([-1 if length is None else length, *values.shape[1:]], np.int64)
        return rows, self.divided(total, counts.reshape(-1, *[1] * (total.ndim - 1))), shape


@op("ConditionalAccumulator", outputs=_HANDLE)
class MakeAccumulator(MakesResource):
    dtype: DType = one_of(dtypes.NUMERIC)
    shape: Dims
    reduction_type: str = one_of({"MEAN", "SUM"}, default="MEAN")

    kind: ClassVar[type[Accumulator]] = Accumulator

    def create(self, context: Context) -> Accumulator:
        return self.kind(self.dtype, self.shape, self.reduction_type == "MEAN")


@op("SparseConditionalAccumulator", outputs=_HANDLE)
class MakeSparseAccumulator(MakeAccumulator):
    kind: ClassVar[type[Accumulator]] = SparseAccumulator


class _Transfer(UsesResource):
    dtype: DType = one_of(dtypes.NUMERIC)

    kind: ClassVar[type[Accumulator]] = Accumulator

    def accumulator(self, handle: object) -> Accumulator:
        found = expect(Accumulator, handle)
        if type(found) is not self.kind or found.dtype is not self.dtype:
            raise ValueError(f"the accumulator {found.name!r} is for another type of gradient")
        return found


@op("AccumulatorApplyGradient", inputs=f"{_HANDLE} local_step:int64 gradient:dtype")
class AccumulatorApplyGradient(_Transfer):
    def kernel(self) -> Kernel:
        return lambda handle, step, gradient: self.accumulator(handle).add(int(step), gradient)


@op(
    "SparseAccumulatorApplyGradient",
    inputs=f"{_HANDLE} local_step:int64 "
    "gradient_indices:int64 gradient_values:dtype gradient_shape:int64",
)
class SparseAccumulatorApplyGradient(_Transfer):
    has_known_shape: bool

    kind: ClassVar[type[Accumulator]] = SparseAccumulator

    def kernel(self) -> Kernel:
        def add(handle: object, step: Array, indices: Array, values: Array, shape: Array) -> None:
            gradient = (indices, values, shape if self.has_known_shape else None)
            self.accumulator(handle).add(int(step), gradient)

        return add


@op("AccumulatorTakeGradient", inputs=f"{_HANDLE} num_required:int32", outputs="average:dtype")
class AccumulatorTakeGradient(_Transfer):
    mutates = True  # So the gradients of the same run come first.
    waits = True

    def bind(self, context: Context) -> Kernel:
        poll = context.check_running
        return lambda handle, required: self.accumulator(handle).take(int(required), poll)


@op(
    "SparseAccumulatorTakeGradient",
    inputs=f"{_HANDLE} num_required:int32",
    outputs="indices:int64 values:dtype shape:int64",
)
class SparseAccumulatorTakeGradient(AccumulatorTakeGradient):
    kind: ClassVar[type[Accumulator]] = SparseAccumulator

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [(None,), None, (None,)]


@op("AccumulatorSetGlobalStep", inputs=f"{_HANDLE} new_global_step:int64")
class AccumulatorSetGlobalStep(UsesResource):
    def kernel(self) -> Kernel:
        def set_step(handle: object, step: Array) -> None:
            expect(Accumulator, handle).step = int(step)

        return set_step


@op("AccumulatorNumAccumulated", inputs=_HANDLE, outputs="num_accumulated:int32")
class AccumulatorNumAccumulated(UsesResource):
    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda handle: np.int32(expect(Accumulator, handle).count)


class ConditionalAccumulatorBase:
    """What dense and sparse accumulators share."""

    _op_type: ClassVar[type[MakeAccumulator]]

    def __init__(
        self,
        dtype: DTypeLike,
        shape: ShapeLike = None,
        shared_name: str | None = None,
        name: str = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype).base_dtype
        self._dims = as_dims(shape)
        self.accumulator_ref = apply(
            self._op_type,
            dtype=self.dtype,
            shape=TensorShape(shape),
            shared_name=shared_name,
            reduction_type=reduction_type,
            name=name,
        )
        self.name = self.accumulator_ref.op.name.rpartition("/")[2]

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """Return the number of gradients that are waiting to be taken."""
        return apply(AccumulatorNumAccumulated, self.accumulator_ref, name=name)

    def set_global_step(self, new_global_step: TensorLike, name: str | None = None) -> Operation:
        """Return an operation after which gradients of earlier steps than this are dropped."""
        step = as_int64(new_global_step)
        return apply_op(AccumulatorSetGlobalStep, self.accumulator_ref, step, name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """Averages, or sums, dense gradients."""

    _op_type = MakeAccumulator

    def apply_grad(
        self, grad: TensorLike, local_step: TensorLike = 0, name: str | None = None
    ) -> Operation:
        """Return an operation that adds a gradient, unless `local_step` has passed."""
        grad = convert_to_tensor(grad, self.dtype)
        dims.merge(grad.dims, self._dims)
        inputs = (self.accumulator_ref, as_int64(local_step), grad)
        return apply_op(AccumulatorApplyGradient, *inputs, name=name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> Tensor:
        """Return the average, which waits for `num_required` gradients and begins the next step."""
        inputs = (self.accumulator_ref, num_required)
        average = apply(AccumulatorTakeGradient, *inputs, dtype=self.dtype, name=name)
        average.set_shape(self._dims)
        return average


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """Averages, or sums, gradients that are given as rows."""

    _op_type = MakeSparseAccumulator

    def apply_grad(
        self,
        grad_indices: TensorLike,
        grad_values: TensorLike,
        grad_shape: TensorLike = None,
        local_step: TensorLike = 0,
        name: str | None = None,
    ) -> Operation:
        """Return an operation that adds a gradient, unless `local_step` has passed."""
        return apply_op(
            SparseAccumulatorApplyGradient,
            self.accumulator_ref,
            as_int64(local_step),
            as_int64(grad_indices),
            convert_to_tensor(grad_values, self.dtype),
            as_int64([] if grad_shape is None else grad_shape),
            has_known_shape=grad_shape is not None,
            name=name,
        )

    def apply_indexed_slices_grad(
        self, grad: IndexedSlices, local_step: TensorLike = 0, name: str | None = None
    ) -> Operation:
        """As `apply_grad`, for a gradient in one piece."""
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def take_grad(self, num_required: TensorLike, name: str | None = None) -> list[Tensor]:
        """Return the average's indices, values and shape, after `num_required` gradients."""
        inputs = (self.accumulator_ref, num_required)
        return apply_op(SparseAccumulatorTakeGradient, *inputs, dtype=self.dtype, name=name).outputs

    def take_indexed_slices_grad(
        self, num_required: TensorLike, name: str | None = None
    ) -> IndexedSlices:
        """As `take_grad`, in one piece."""
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
