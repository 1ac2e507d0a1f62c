"""The primitives of version 1 control flow. They have no kernels: the planner compiles them."""

from __future__ import annotations

from functools import reduce

from dfgraph.ops.basic import Forwarding
from dfgraph.ops.kit import Dims, Op, Tensor, dims, op


class FlowOp(Op):
    """An op that routes values. Its place in a run matters, so it is never folded or merged."""

    stateful = True


@op("Switch", inputs="data:T pred:bool", outputs="output_false:T output_true:T")
class Switch(FlowOp):
    def infer_shape(self, data: Tensor, pred: Tensor) -> list[Dims]:
        dims.with_rank(pred.dims, 0, "the predicate")
        return [data.dims, data.dims]


@op("RefSwitch", inputs="data:&T pred:bool", outputs="output_false:&T output_true:&T")
class RefSwitch(Switch):
    pass


@op("Merge", inputs="inputs:N*T", outputs="output:T value_index:int32")
class Merge(FlowOp):
    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        if not inputs:
            raise ValueError("there must be at least one input")
        return [reduce(dims.relax, [each.dims for each in inputs]), ()]


@op("RefMerge", inputs="inputs:&N*T", outputs="output:&T value_index:int32")
class RefMerge(Merge):
    pass


@op("Enter", inputs="data:T", outputs="output:T")
class Enter(FlowOp, Forwarding):
    frame_name: str
    is_constant: bool = False
    parallel_iterations: int = 10


@op("RefEnter", inputs="data:&T", outputs="output:&T")
class RefEnter(Enter):
    pass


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
    def infer_shape(self, input: Tensor) -> Dims:
        return dims.with_rank(input.dims, 0, "a loop's condition")


@op("ControlTrigger")
class ControlTrigger(FlowOp):
    """A NoOp that runs even when its control inputs are in branches that were not taken."""
