"""Calls, branches and loops whose bodies are library functions: version 2 control flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dfgraph.core.library import Call, function_types, library_of
from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Function,
    Kernel,
    Op,
    Tensor,
    dtypes,
    no_gradient,
    op,
)
from dfgraph.ops.lists import elements
from dfgraph.ops.lists.variants import Optional

Types = Sequence[DType]


def _compiled(
    context: Context, function: Function, inputs: Types, outputs: Types | None
) -> Callable[..., Sequence[Any]]:
    """Return a function that must take `inputs` and give `outputs`, or else any one tensor."""
    signature = library_of(context.node.graph)[function.name].signature
    takes, gives = function_types(signature, function)
    fits = len(gives) == 1 if outputs is None else gives == list(outputs)
    if not fits or takes != list(inputs):
        expected = "one tensor" if outputs is None else _show(outputs)
        raise ValueError(
            f"function {function.name!r} maps {_show(takes)} to {_show(gives)}, "
            f"but must map {_show(inputs)} to {expected}"
        )
    return context.function(function)


def _show(types: Types) -> str:
    return f"({', '.join(dtype.name for dtype in types)})"


def _truth(value: Array) -> bool:
    """A scalar is true unless it is zero or "", and any other tensor unless it is empty."""
    return bool(value.size if value.ndim else value)


@op("PartitionedCall", inputs="args:Tin...", outputs="output:Tout...")
class PartitionedCall(Call):
    f: Function
    # These three tune TensorFlow's executor, and never change a result.
    config: bytes = b""
    config_proto: bytes = b""
    executor_type: str = ""

    def shaped_by(self) -> Sequence[Function]:
        return [self.f]

    def bind(self, context: Context) -> Kernel:
        return _compiled(context, self.f, self.input_dtypes, self.output_dtypes)


@op("StatefulPartitionedCall", inputs="args:Tin...", outputs="output:Tout...")
class StatefulPartitionedCall(PartitionedCall):
    stateful = True
    mutates = True


@op(
    "BatchFunction",
    inputs="in_tensors:Tin... captured_tensors:Tcaptured...",
    outputs="out_tensors:Tout...",
)
class BatchFunction(Call):
    """A server joins the requests that reach this into batches. Here each is a batch of its own."""

    f: Function
    num_batch_threads: int
    max_batch_size: int
    batch_timeout_micros: int
    max_enqueued_batches: int = 10
    allowed_batch_sizes: tuple[int, ...] = ()
    container: str = ""
    shared_name: str = ""
    batching_queue: str = ""

    stateful = True
    mutates = True

    def bind(self, context: Context) -> Kernel:
        return _compiled(context, self.f, self.input_dtypes, self.output_dtypes)


class Branching(Call):
    """An op whose first input picks the function that gets the others."""

    output_shapes: tuple[Dims, ...] = ()

    def choices(self) -> Sequence[Function]:
        raise NotImplementedError

    def shaped_by(self) -> Sequence[Function]:
        return () if self.output_shapes else self.choices()

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        count = len(self.output_dtypes)
        return elements.declared_shapes(self.output_shapes or [None] * count, count)

    def compiled(self, context: Context) -> list[Callable[..., Sequence[Any]]]:
        inputs, outputs = self.input_dtypes[1:], self.output_dtypes
        return [_compiled(context, each, inputs, outputs) for each in self.choices()]


@op("StatelessIf", inputs="cond:Tcond input:Tin...", outputs="output:Tout...")
class StatelessIf(Branching):
    then_branch: Function
    else_branch: Function

    def choices(self) -> Sequence[Function]:
        return self.then_branch, self.else_branch

    def bind(self, context: Context) -> Kernel:
        if_true, if_false = self.compiled(context)
        return lambda cond, *inputs: (if_true if _truth(cond) else if_false)(*inputs)


@op("If", inputs="cond:Tcond input:Tin...", outputs="output:Tout...")
class If(StatelessIf):
    stateful = True
    mutates = True


@op("StatelessCase", inputs="branch_index:int32 input:Tin...", outputs="output:Tout...")
class StatelessCase(Branching):
    branches: tuple[Function, ...]

    def choices(self) -> Sequence[Function]:
        if not self.branches:
            raise ValueError("there must be at least one branch")
        return self.branches

    def bind(self, context: Context) -> Kernel:
        branches = self.compiled(context)

        def choose(branch_index: Array, *inputs: Any) -> Sequence[Any]:
            index = elements.scalar_index(branch_index, "branch_index")
            return branches[index if 0 <= index < len(branches) else -1](*inputs)

        return choose


@op("Case", inputs="branch_index:int32 input:Tin...", outputs="output:Tout...")
class Case(StatelessCase):
    stateful = True
    mutates = True


@op("StatelessWhile", inputs="input:T...", outputs="output:T...")
class StatelessWhile(Call):
    cond: Function
    body: Function
    output_shapes: tuple[Dims, ...] = ()
    parallel_iterations: int = 10

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        shapes = self.output_shapes or [each.dims for each in inputs]
        return elements.declared_shapes(shapes, len(inputs))

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [each.contents if each.dtype is dtypes.resource else None for each in inputs]

    def bind(self, context: Context) -> Kernel:
        cond = _compiled(context, self.cond, self.input_dtypes, None)
        body = _compiled(context, self.body, self.input_dtypes, self.input_dtypes)
        check_running = context.check_running

        def loop(*start: Any) -> Sequence[Any]:
            values: Sequence[Any] = start
            while _truth(cond(*values)[0]):
                check_running()
                values = body(*values)
            return values

        return loop


@op("While", inputs="input:T...", outputs="output:T...")
class While(StatelessWhile):
    stateful = True
    mutates = True


@op("ToBool", inputs="input:T", outputs="output:bool")
class ToBool(Op):
    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda input: np.bool_(_truth(input))


@op("FakeParam", outputs="output:dtype")
class FakeParam(Op):
    """What one branch gives for an output that only the other branch has."""

    dtype: DType
    shape: Dims

    def infer_shape(self) -> Dims:
        return self.shape

    def kernel(self) -> Kernel:
        shape = [size or 0 for size in self.shape or ()]
        if self.dtype.is_handle:
            return lambda: Optional(None)
        value = np.broadcast_to(elements.zeros((), self.dtype, "FakeParam"), shape)
        return lambda: value
