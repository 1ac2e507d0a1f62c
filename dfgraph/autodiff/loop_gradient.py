"""The backward loop of a `while_loop`, which visits the forward iterations in reverse order."""

from __future__ import annotations

from contextlib import AbstractContextManager

from dfgraph.autodiff.frames import Places, entry_of
from dfgraph.ops.basic import Const, Identity, constant, identity
from dfgraph.ops.flow.frames import Enter, Exit, Merge, NextIteration, Switch, enter, switch
from dfgraph.ops.flow.regions import Loop, Verbatim
from dfgraph.ops.flow.stacks import StackPopV2, StackPushV2, StackV2
from dfgraph.ops.kit import DType, Operation, Tensor, apply, dtypes


class Recorder:
    """Adds to the forward loop a count of its iterations, and a stack for each value to keep."""

    def __init__(self, any_exit: Operation, places: Places, outer: Recorder | None) -> None:
        any_switch = any_exit.inputs[0].op
        self.graph, self.places = any_switch.graph, places
        entry = entry_of(any_switch)
        assert isinstance(entry.spec, Enter)
        self.frame_name = entry.spec.frame_name
        self.parallel_iterations = entry.spec.parallel_iterations
        self.around = any_exit.flow_context if outer is None else None
        with self._after():
            start = identity(entry.inputs[0]).op
        is_nested = len(places.of(entry.outputs[0]).frames) > 1
        self._each_time = outer.iteration if outer else start if is_nested else None
        with self._after(start):
            zero = constant(0, name="f_count")
        with self._after():
            first = enter(zero, self.frame_name, False, self.parallel_iterations)
            merged = apply(Merge, [first, first])
            done, again = switch(merged, any_switch.inputs[1])
            self.iteration: Operation = identity(again).op
            self.count = apply(Exit, done, name="f_count")
        with self._after(self.iteration):
            self._increment = apply("Add", self.iteration.outputs[0], 1).op
            merged.op.rewire([first, apply(NextIteration, self._increment.outputs[0])])
        self.count.op.flow_context = self.around

    def _after(self, *waits: Operation | None) -> AbstractContextManager[None]:
        """Add nodes beside the forward ones, whatever region is being built."""
        controls = tuple(each for each in waits if each is not None)
        return self.graph.setting(flow_context=Verbatim(), control_inputs=controls)

    def final_value(self, loop_switch: Operation) -> Tensor:
        """Return the value that a loop variable ends with."""
        with self._after():
            final = apply(Exit, loop_switch.outputs[0])
        final.op.flow_context = self.around
        return final

    def keep(self, value: Tensor) -> Tensor:
        """Push `value` in every iteration, and return the stack."""
        with self._after(self._each_time):
            stack = apply(StackV2, -1, elem_type=value.dtype, name="f_acc")
        stack.op.flow_context = self.around
        with self._after():
            inside = enter(stack, self.frame_name, True, self.parallel_iterations)
        with self._after(self.iteration):
            if isinstance(value.op.spec, StackV2):
                # TensorFlow drops the pushes of a stack whose pops it cannot trace, unless the
                # handle goes through an op that it does not look past.
                value = apply(Merge, [value, value])
            push = apply(StackPushV2, inside, self._always_there(value)).op
        self._increment.rewire(control_inputs=[*self._increment.control_inputs, push])
        return stack

    def _always_there(self, value: Tensor) -> Tensor:
        """Return `value`, or a filler in the iterations that do not take its branch."""
        for predicate, side in reversed(self.places.of(value).branches):
            if value.dtype is dtypes.resource:
                raise NotImplementedError(
                    f"Cannot differentiate through {value.name!r}: "
                    "it is a handle made in a branch within a loop."
                )
            value = apply(Merge, [value, switch(_filler(value.dtype), predicate)[1 - side]])
        return value


def _filler(dtype: DType) -> Tensor:
    if dtype is dtypes.variant:
        return apply("OptionalNone")
    return constant({dtypes.string: "", dtypes.bool: False}.get(dtype, 0), dtype)


class Replay(Loop):
    """The backward loop. In here, a forward tensor has its value from the matching iteration."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.graph, recorder.parallel_iterations)
        self.recorder = recorder
        remaining = self.begin(recorder.count, ())
        self.pivot = remaining.op
        with self.inside():
            self.set_condition(remaining > 0)
            counter = self.fork(remaining)
            self.pivot = counter.current.op
            self._decrement = (counter.current - 1).op
        self.close(counter, self._decrement.outputs[0])

    def capture(self, tensor: Tensor) -> Tensor:
        place = self.recorder.places.of(tensor)
        if place.frames[-1:] != (self.recorder.frame_name,):
            return super().capture(tensor)
        spec, inputs = tensor.op.spec, tensor.op.inputs
        is_variable = tensor.dtype is dtypes.resource and tensor.contents is not None
        is_alias = place.branches and not tensor.op.control_inputs
        with self.inside():
            if isinstance(spec, Enter) and spec.is_constant:
                return self.visible(inputs[0])
            if isinstance(spec, Switch) and place.branches:
                return switch(self.visible(inputs[0]), inputs[1])[tensor.value_index]
            if isinstance(spec, Identity) and (is_variable or is_alias):
                return self.visible(inputs[0])
            value = apply(Const, **spec.attrs) if isinstance(spec, Const) else self._pop(tensor)
            for predicate, side in place.branches:
                value = switch(value, predicate)[side]
        value.dims, value.contents = tensor.dims, tensor.contents
        return value

    def _pop(self, tensor: Tensor) -> Tensor:
        value = apply(StackPopV2, self.recorder.keep(tensor), elem_type=tensor.dtype)
        self._decrement.rewire(control_inputs=[*self._decrement.control_inputs, value.op])
        return value
