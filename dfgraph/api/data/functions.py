"""The library functions that a pipeline calls: traced from Python, or copied from the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from types import GeneratorType
from typing import Any, NamedTuple

import numpy as np

from dfgraph.api.data import structure
from dfgraph.api.data.structure import Spec, Structure
from dfgraph.core import errors, signals
from dfgraph.core.arrays import to_strings
from dfgraph.core.function_builder import TracingGraph, trace
from dfgraph.core.traversal import upstream_of
from dfgraph.ops.debugging import py_func
from dfgraph.ops.kit import Array, Function, Operation, Tensor, dims, dtypes


class ElementFunction(NamedTuple):
    """A traced function, the outer tensors that it uses, and the form of its result."""

    function: Function
    captured: list[Tensor]
    result: Structure


def traced(
    fn: Callable[..., Any], argument: Structure, name: str, by_rows: bool = False
) -> ElementFunction:
    """Trace a function of one element. A plain tuple is spread over its arguments."""
    result: Structure = None

    def call(*tensors: Tensor) -> list[Tensor]:
        nonlocal result
        element = structure.decode(argument, tensors)
        value = fn(*element) if type(element) is tuple else fn(element)
        if value is None:
            raise TypeError(f"The function given to {name} must return a value.")
        # Programs return `py_func`'s list, and mean its items.
        result, outputs = structure.encode(tuple(value) if type(value) is list else value, by_rows)
        return outputs

    made = trace(call, [spec.carrier() for spec in structure.leaves(argument)], f"Dataset_{name}")
    return ElementFunction(made.function, made.captured, result)


def with_state(
    fn: Callable[[Any, Any], Any],
    state: Structure,
    element: Structure,
    name: str,
    new_state: Callable[[Structure], Structure],
) -> tuple[ElementFunction, Structure]:
    """Trace `fn(state, element)`, with shapes loose enough for every state that it can give."""
    while True:
        made = traced(fn, (state, element), name)
        looser = structure.relaxed(state, new_state(made.result))
        if looser == state:
            return made, state
        state = looser


def factory_of(dataset: Tensor) -> Function:
    """Return a function of no arguments that builds `dataset` again."""
    graph, copies = TracingGraph(dataset.graph), dict[Operation, Operation]()
    for operation in upstream_of([dataset.op]):
        has_state = any(x.dtype.is_ref or x.dtype is dtypes.resource for x in operation.outputs)
        if has_state or operation.type in ("Placeholder", "Enter"):
            raise ValueError(
                f"A one-shot iterator cannot depend on {operation.name!r} (op: {operation.type}). "
                "Use make_initializable_iterator() instead."
            )
        copies[operation] = graph.add_operation(
            graph.unique_name(operation.name),
            operation.spec,
            [copies[each.op].outputs[each.value_index] for each in operation.inputs],
            [copies[each] for each in operation.control_inputs],
        )
    return graph.finish("make_dataset", [copies[dataset.op].outputs[dataset.value_index]]).function


def generator_functions(
    generator: Callable[..., Iterable[Any]], element: Structure, args: Iterable[Any]
) -> list[ElementFunction]:
    """Return the functions that begin a pass over `generator(*args)`, advance it, and end it."""
    specs: list[Spec] = structure.leaves(element)
    passes: dict[int, Iterator[Any]] = {}
    serials = count()

    def begin(*values: Array) -> np.int64:
        passes[serial := next(serials)] = iter(generator(*values))
        return np.int64(serial)

    def advance(serial: int) -> list[Array]:
        try:
            value = next(passes[serial])
        except StopIteration:
            raise
        except BaseException as error:
            if signals.is_interruption(error) and isinstance(passes[serial], GeneratorType):
                passes[serial] = _cut_short()
            raise
        return list(map(_as_declared, structure.leaves_along(element, value), specs))

    def end(serial: int) -> int:
        del passes[serial]
        return serial

    serial, types = Spec(dtypes.int64, ()), [spec.dtype for spec in specs]
    return [
        traced(lambda: py_func(begin, list(args), dtypes.int64), (), "begin"),
        traced(lambda x: py_func(advance, [x], types), serial, "advance"),
        traced(lambda x: py_func(end, [x], dtypes.int64), serial, "end"),
    ]


def _cut_short() -> Iterator[Any]:
    """Stand in for a generator that an interrupt has ended, so that its end is not silent."""
    yield from ()
    raise errors.DataLossError.of("The generator was interrupted, and cannot give the rest.")


def _as_declared(value: Any, spec: Spec) -> Array:
    array = (
        to_strings(value) if spec.dtype is dtypes.string else np.asarray(value, spec.dtype.numpy)
    )
    if not dims.compatible(array.shape, spec.dims):
        raise ValueError(f"the generator gave shape {array.shape}, where {spec.shape} was expected")
    return array
