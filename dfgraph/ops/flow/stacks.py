"""Stacks, which keep a loop's values for its gradient. In a run, a handle is the list itself."""

from __future__ import annotations

from typing import Any, NoReturn

from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, no_gradient, op


class StackOp(Op):
    stateful = True
    grad = no_gradient


class _Bounded(list[Any]):
    limit = -1


@op("StackV2", inputs="max_size:int32", outputs="handle:resource")
class StackV2(StackOp):
    elem_type: DType
    stack_name: str = ""

    def infer_shape(self, *max_size: Tensor) -> Dims:
        return (2,)

    def kernel(self) -> Kernel:
        def create(max_size: Array | int = -1) -> _Bounded:
            stack = _Bounded()
            stack.limit = int(max_size)
            return stack

        return create


@op("Stack", outputs="handle:&string")
class Stack(StackV2):
    pass


@op("StackPushV2", inputs="handle:resource elem:T", outputs="output:T")
class StackPushV2(StackOp):
    swap_memory: bool = False

    def infer_shape(self, handle: Tensor, elem: Tensor) -> Dims:
        return elem.dims

    def kernel(self) -> Kernel:
        def push(stack: _Bounded, elem: Any) -> Any:
            if len(stack) == stack.limit:
                raise ValueError(f"the stack overflowed its max_size of {stack.limit}")
            stack.append(elem)
            return elem

        return push


@op("StackPush", inputs="handle:&string elem:T", outputs="output:T")
class StackPush(StackPushV2):
    pass


@op("StackPopV2", inputs="handle:resource", outputs="elem:elem_type")
class StackPopV2(StackOp):
    def kernel(self) -> Kernel:
        def pop(stack: _Bounded) -> Any:
            if not stack:
                raise ValueError("the stack is empty")
            return stack.pop()

        return pop

    def grad(self, *args: Any, **_: Any) -> NoReturn:
        raise LookupError("Second-order gradients through a while loop are not supported")


@op("StackPop", inputs="handle:&string", outputs="elem:elem_type")
class StackPop(StackPopV2):
    pass


@op("StackCloseV2", inputs="handle:resource")
class StackCloseV2(StackOp):
    def kernel(self) -> Kernel:
        return _Bounded.clear


@op("StackClose", inputs="handle:&string")
class StackClose(StackCloseV2):
    pass
