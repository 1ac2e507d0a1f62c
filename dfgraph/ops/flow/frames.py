"""The primitives of version 1 control flow. They have no kernels: the planner compiles them."""

from __future__ import annotations

from functools import reduce

from dfgraph.ops.basic import Forwarding
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    no_gradient,
    op,
)


class FlowOp(Op):
    """An op that routes values. Its place in a run matters, so it is never folded or merged."""

    stateful = True


@op("Switch", inputs="data:T pred:bool", outputs="output_false:T output_true:T")
class Switch(FlowOp):
    takes_raw_grads = True

    def infer_shape(self, data: Tensor, pred: Tensor) -> list[Dims]:
        dims.with_rank(pred.dims, 0, "the predicate")
        return [data.dims, data.dims]

    def grad(self, g: list[Tensor | None], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        dtype = next(each.dtype for each in g if each is not None)
        sides = [
            zero_gradient(side, dtype) if given is None else convert_to_tensor(given)
            for given, side in zip(g, out, strict=True)
        ]
        return [apply(Merge, sides, name="cond_grad")]


@op("_SwitchN", inputs="data:T output_index:int32", outputs="outputs:num_outs*T")
class SwitchN(Switch):
    """What freezing makes of `Case`. An index that is out of range picks the last output."""

    def infer_shape(self, data: Tensor, pred: Tensor) -> list[Dims]:
        dims.with_rank(pred.dims, 0, "the index")
        return [data.dims] * len(self.output_dtypes)


def zero_gradient(tensor: Tensor, dtype: DType) -> Tensor:
    """Return zeros that exist only when `tensor`, or the variable that it is a handle of, does."""
    if tensor.dtype is dtypes.resource:
        tensor = apply("ReadVariableOp", tensor, dtype=dtype)
    return apply("ZerosLike", tensor)


@op("RefSwitch", inputs="data:&T pred:bool", outputs="output_false:&T output_true:&T")
class RefSwitch(Switch):
    pass


def switch(data: TensorLike, pred: TensorLike, name: str | None = None) -> list[Tensor]:
    """Return `data` twice: to exist only if `pred` is false, and only if it is true."""
    data = convert_to_tensor(data)
    return apply_op(RefSwitch if data.dtype.is_ref else Switch, data, pred, name=name).outputs


@op("Merge", inputs="inputs:N*T", outputs="output:T value_index:int32")
class Merge(FlowOp):
    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        if not inputs:
            raise ValueError("there must be at least one input")
        return [reduce(dims.relax, [each.dims for each in inputs]), ()]

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        if len(inputs) == 2:
            sides = switch(g[0], apply("Equal", out[1], 1), "cond_grad")
        else:
            sides = [switch(g[0], apply("Equal", out[1], i))[1] for i in range(len(inputs))]
        for side, each in zip(sides, inputs, strict=True):
            side.dims = each.dims  # It exists only when that branch gave the value.
        return sides


@op("RefMerge", inputs="inputs:&N*T", outputs="output:&T value_index:int32")
class RefMerge(Merge):
    pass


@op("Enter", inputs="data:T", outputs="output:T")
class Enter(FlowOp, Forwarding):
    frame_name: str
    is_constant: bool = False
    parallel_iterations: int = 10

    def known_value(self, *inputs: Tensor) -> Array | None:
        return constant_value(inputs[0]) if self.is_constant else None


@op("RefEnter", inputs="data:&T", outputs="output:&T")
class RefEnter(Enter):
    pass


def enter(data: Tensor, frame_name: str, is_constant: bool, parallel_iterations: int) -> Tensor:
    """Return `data` within a loop: in its first iteration, or if `is_constant` in every one."""
    return apply(
        RefEnter if data.dtype.is_ref else Enter,
        data,
        frame_name=frame_name,
        is_constant=is_constant,
        parallel_iterations=parallel_iterations,
    )


@op("Exit", inputs="data:T", outputs="output:T")
class Exit(FlowOp, Forwarding):
    pass


@op("RefExit", inputs="data:&T", outputs="output:&T")
class RefExit(Exit):
    pass


@op("NextIteration", inputs="data:T", outputs="output:T")
class NextIteration(FlowOp, Forwarding):
    pass


@op("RefNextIteration", inputs="data:&T", outputs="output:&T")
class RefNextIteration(NextIteration):
    pass


@op("LoopCond", inputs="input:bool", outputs="output:bool")
class LoopCond(FlowOp, Forwarding):
    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        return dims.with_rank(input.dims, 0, "a loop's condition")


@op("ControlTrigger")
class ControlTrigger(FlowOp):
    """A NoOp that runs even when its control inputs are in branches that were not taken."""
