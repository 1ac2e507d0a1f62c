"""The backward walk. A whole loop is one step of it, with a walk of its own for the body."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from dfgraph.autodiff.frames import Places, entry_of, is_loop_switch
from dfgraph.autodiff.loop_gradient import Recorder, Replay
from dfgraph.autodiff.lowering import Lowered, can_lower, lower
from dfgraph.autodiff.overrides import override_name, registered_gradient
from dfgraph.autodiff.sums import Gradient, Sums
from dfgraph.core import nest, registry
from dfgraph.core.composites import IndexedSlices
from dfgraph.ops.flow.frames import Enter, Exit, NextIteration, zero_gradient
from dfgraph.ops.flow.stacks import StackPopV2
from dfgraph.ops.kit import Operation, Tensor, apply, convert_to_tensor, dims, dtypes


def is_differentiable(tensor: Tensor) -> bool:
    dtype = tensor.dtype.base_dtype
    return dtype.is_floating or dtype.is_complex or dtype.is_handle


@dataclass(eq=False)
class _Frame:
    """The parts of one loop that lie between the sources and the targets."""

    switches: list[Operation] = field(default_factory=list)
    invariants: list[Operation] = field(default_factory=list)
    exits: list[Operation] = field(default_factory=list)

    def inputs(self) -> list[Tensor]:
        return [each.inputs[0] for each in (*map(entry_of, self.switches), *self.invariants)]


class Walk:
    """Differentiates `ys` as far back as `xs`, but not past `stops`.

    If it `colocates`, the gradient of each operation goes on that operation's device.
    """

    def __init__(
        self,
        ys: Sequence[Tensor],
        xs: Sequence[Tensor],
        stops: Collection[Tensor],
        colocates: bool = False,
    ) -> None:
        self.colocates = colocates
        self.stops = stops
        self.xs = xs
        self.places = Places()
        self.between = _between(ys, xs, stops)
        while calls := list(filter(can_lower, self.between)):  # Once for each level of nesting.
            for call in calls:
                lower(call, self.places)
            self.between = _between(ys, xs, stops)
        self.frame_of_exit: dict[Operation, _Frame] = {}
        frames: dict[str, _Frame] = {}
        for operation in self.between:
            if isinstance(operation.spec, Enter) and operation.spec.is_constant:
                frames.setdefault(_frame_name(operation), _Frame()).invariants.append(operation)
            elif is_loop_switch(operation):
                name = _frame_name(entry_of(operation))
                frames.setdefault(name, _Frame()).switches.append(operation)
            elif isinstance(operation.spec, Exit):
                name = _frame_name(entry_of(operation.inputs[0].op))
                self.frame_of_exit[operation] = frames.setdefault(name, _Frame())
                frames[name].exits.append(operation)

    def run(
        self,
        sums: Sums,
        ends: Iterable[Tensor],
        bounds: Collection[Operation] = (),
        outer: Recorder | None = None,
    ) -> None:
        """Spread the gradients that `sums` has for `ends` to all that leads to them."""
        for unit in reversed(list(self._producers_first(ends, bounds))):
            if isinstance(unit, _Frame):
                self._through_loop(unit, sums, outer)
            else:
                self._through_operation(unit, sums)

    def _producers_first(
        self, ends: Iterable[Tensor], bounds: Collection[Operation]
    ) -> Iterator[Operation | _Frame]:
        seen: set[Operation | _Frame] = set(bounds)
        path: list[tuple[Operation | _Frame | None, Iterator[Tensor]]] = [(None, iter(ends))]
        while path:
            for tensor in path[-1][1]:
                unit = self.frame_of_exit.get(tensor.op, tensor.op)
                if tensor.op in self.between and tensor not in self.stops and unit not in seen:
                    seen.add(unit)
                    inputs = unit.inputs() if isinstance(unit, _Frame) else unit.inputs
                    path.append((unit, iter(inputs)))
                    break
            else:
                if (finished := path.pop()[0]) is not None:
                    yield finished

    def _total(self, sums: Sums, tensor: Tensor) -> Gradient | None:
        return None if tensor in self.stops else sums.total(tensor)

    def _through_operation(self, operation: Operation, sums: Sums) -> None:
        grads = [self._total(sums, each) for each in operation.outputs]
        if all(each is None for each in grads):
            return
        if isinstance(operation.spec, Enter) and not operation.spec.is_constant:
            raise ValueError(
                "Cannot compute a gradient inside a while loop by or through "
                f"{operation.inputs[0].name!r}, the initial value of a loop variable. "
                "Differentiate by the body's arguments, or by what the body reads from outside."
            )
        graph = operation.graph
        with (
            graph.name_scope(f"{operation.name}_grad"),
            graph.device_of(operation) if self.colocates else nullcontext(),
        ):
            results = _gradients_of(operation, grads)
        for tensor, result in zip(operation.inputs, results, strict=False):
            if result is not None and is_differentiable(tensor):
                sums.add(tensor, _shaped_like(tensor, result, operation))

    def _through_loop(self, frame: _Frame, sums: Sums, outer: Recorder | None) -> None:
        arriving = Sums()
        for each in frame.exits:
            arriving.add(each.inputs[0], self._total(sums, each.outputs[0]))
        finals = [arriving.total(each.outputs[0]) for each in frame.switches]
        if all(each is None for each in finals):
            return
        name = _frame_name(entry_of(frame.switches[0]))
        for x in self.xs:
            if name in self.places.of(x).frames:
                raise ValueError(f"Cannot differentiate by {x.name!r}, which is in a while loop.")
        here = frame.exits[0].graph.scope_state.flow_context
        if outer is None and frame.exits[0].loop is not (here and here.loop):
            raise ValueError(
                f"Cannot compute a gradient inside a while loop through {frame.exits[0].name!r}, "
                "which ends a loop outside it."
            )
        with frame.exits[0].graph.name_scope(f"{name.rpartition('/')[0] or 'while'}_grad"):
            recorder = Recorder(frame.exits[0], self.places, outer)
            loop, body = Replay(recorder), Sums()
            carried = {}
            for each, final in zip(frame.switches, finals, strict=True):
                if each.outputs[0].dtype is not dtypes.resource:
                    start = (
                        apply("ZerosLike", recorder.final_value(each)) if final is None else final
                    )
                    shape = each.outputs[1].dims
                    carried[each] = loop.fork(loop.begin(convert_to_tensor(start), shape))
                    body.add(_following(each), carried[each].current)
            with loop.inside():
                self.run(
                    body, map(_following, carried), frame.switches + frame.invariants, recorder
                )
                for each, variable in carried.items():
                    g = body.total(each.outputs[1])
                    g = apply("ZerosLike", each.outputs[1]) if g is None else convert_to_tensor(g)
                    loop.close(variable, g)
                    sums.add(entry_of(each).inputs[0], variable.final)
                terms = [body.total(each.outputs[0]) for each in frame.invariants]
            for each, term in zip(frame.invariants, terms, strict=True):
                if term is not None:
                    sums.add(each.inputs[0], _accumulate(loop, each.inputs[0], term))


def _frame_name(entry: Operation) -> str:
    assert isinstance(entry.spec, Enter)
    return entry.spec.frame_name


def _following(loop_switch: Operation) -> Tensor:
    """Return what the body computes as the next value of a loop variable."""
    edges = loop_switch.inputs[0].op.inputs
    return next(each.op.inputs[0] for each in edges if isinstance(each.op.spec, NextIteration))


def _accumulate(loop: Replay, invariant: Tensor, term: Gradient) -> Gradient:
    """Return the sum of `term` over all iterations: the gradient of what each one reads."""
    zeros = zero_gradient(invariant, term.dtype)
    if isinstance(term, Tensor):
        total = loop.fork(loop.begin(zeros, zeros.dims))
        with loop.inside():
            loop.close(total, apply("AddN", [total.current, term]))
        return total.final
    finals = []
    no_indices = apply("Fill", [0], convert_to_tensor(0, term.indices.dtype))
    for start, part in ((zeros[:0], term.values), (no_indices, term.indices)):
        rows = loop.fork(loop.begin(start, start.dims and (None, *start.dims[1:])))
        with loop.inside():
            loop.close(rows, apply("ConcatV2", [rows.current, part], 0))
        finals.append(rows.final)
    return IndexedSlices(finals[0], finals[1], apply("Shape", zeros))


def _between(
    ys: Sequence[Tensor], xs: Sequence[Tensor], stops: Collection[Tensor]
) -> dict[Operation, None]:
    """Return the operations that depend on `xs` and that `ys` depend on, in a fixed order."""
    consumers: dict[Tensor, list[Sequence[Tensor]]] = {}  # The outputs of each.
    seen: set[Tensor] = set()
    stack = list(ys)
    while stack:
        tensor = stack.pop()
        if tensor not in seen and tensor not in stops:
            inputs, outputs = tensor.op.inputs, tensor.op.outputs
            if isinstance(tensor.op.spec, Lowered):
                inputs, outputs = [inputs[tensor.value_index]], [tensor]
            seen.update(outputs)
            for each in filter(is_differentiable, inputs):
                consumers.setdefault(each, []).append(outputs)
                stack.append(each)
    # No edge shows what a popped value depends on, so a gradient that gets there must fail.
    popped = [each for each in seen if isinstance(each.op.spec, StackPopV2)]
    between, stack = dict.fromkeys(each.op for each in popped), [*xs, *popped]
    while stack:
        for results in consumers.pop(stack.pop(), ()):
            between[results[0].op] = None
            stack += results
    return between


def _gradients_of(operation: Operation, grads: list[Any]) -> Sequence[Any]:
    """Return the gradient of each input of an operation, given that of each output."""
    spec, outputs = operation.spec, operation.outputs
    function = registered_gradient(operation)
    if function is None and (name := override_name(operation)):
        spec = _spec_named(name, operation)
    if function is not None or not spec.takes_raw_grads:
        grads = list(map(_dense, grads, outputs))
    if function is not None:
        results = nest.flatten(function(operation, *grads))
        if len(results) != len(operation.inputs):
            raise ValueError(
                f"The gradient of {operation.name!r} gave {len(results)} results "
                f"for {len(operation.inputs)} inputs."
            )
        return results
    given = (grads, outputs) if spec.signature.returns_list else (grads[0], outputs[0])
    try:
        found: Sequence[Any] = spec.grad(*given, *operation.inputs)
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise LookupError(f"{error} (operation {operation.name!r})") from None
    return found


def _spec_named(op_type: str, operation: Operation) -> registry.Op:
    """Return a spec of another op type, whose gradient `operation` is to borrow."""
    cls = registry.find(op_type)
    if op_type.startswith("CustomGradient-"):
        raise LookupError(f"The custom gradient of the imported {operation.name!r} is unsupported.")
    if cls is None:
        raise LookupError(f"No gradient named {op_type!r} is registered for {operation.name!r}.")
    attrs = operation.spec.attrs
    return cls.of(**{name: attrs[name] for name in cls.signature.attributes if name in attrs})


def _dense(g: Gradient | None, output: Tensor) -> Tensor | None:
    if g is not None:
        return convert_to_tensor(g)
    has_zeros = is_differentiable(output) and output.dtype is not dtypes.resource
    return apply("ZerosLike", output) if has_zeros else None


def _shaped_like(tensor: Tensor, g: Any, consumer: Operation) -> Gradient:
    if isinstance(g, IndexedSlices):
        return g
    dense = convert_to_tensor(g)
    if not tensor.dtype.is_handle:
        if dense.dtype.base_dtype is not tensor.dtype.base_dtype or not dims.compatible(
            dense.dims, tensor.dims
        ):
            raise ValueError(f"The gradient of {consumer.name!r} gave {dense} for {tensor}.")
        dense.set_shape(tensor.dims)
    return dense
