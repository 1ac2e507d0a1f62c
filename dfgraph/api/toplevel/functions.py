"""`tf.function` and `nondifferentiable_batch_function`: Python functions that build operations."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dfgraph.api.nest import map_structure_up_to
from dfgraph.core import nest
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import control_dependencies
from dfgraph.core.function_builder import trace
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.library import has_effect
from dfgraph.core.traversal import upstream_of
from dfgraph.ops.basic import group
from dfgraph.ops.kit import Operation, Tensor, apply_op, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.queues.mutexes import passed_on
from dfgraph.variables.variable import Variable

__all__ = ["function", "nondifferentiable_batch_function"]

_PRIVATE_STATE = ("TensorArray", "Stack")
_OTHER_EFFECTS = ("IteratorGetNext", "Print", "PyFunc")


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    """Decorate a function so that its updates run in program order whenever a result is needed.

    Each call builds its operations anew. There is no AutoGraph: a Python `if` or loop on a tensor
    raises `TypeError`.
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if input_signature is not None:
            args, kwargs = _conforming(func, input_signature, args, kwargs), {}
        args = tuple(map(_as_argument, args))
        kwargs = {name: _as_argument(value) for name, value in kwargs.items()}
        graph = get_default_graph()
        before, default = graph.version, Variable.resource_by_default
        Variable.resource_by_default = True
        try:
            results = nest.map_structure(passed_on, func(*args, **kwargs))
        finally:
            Variable.resource_by_default = default
        made = itertools.islice(reversed(graph.operations.values()), graph.version - before)
        with control_dependencies(effects := _in_order(graph, list(made)[::-1])):
            if results is None and effects:
                return group(effects)
            return nest.map_structure(passed_on, results)

    return call


def _as_argument(value: Any) -> Any:
    """Arrays become tensors. What holds none is passed as it is, since the function may fill it."""
    if isinstance(value, np.ndarray | np.generic):
        return convert_to_tensor(value)
    has_arrays = any(isinstance(each, np.ndarray | np.generic) for each in nest.flatten(value))
    return nest.map_structure(_as_argument, value) if has_arrays else value


def _conforming(func: Callable[..., Any], specs: Sequence[Any], args: Any, kwargs: Any) -> Any:
    """Return the arguments as the tensors that `specs` describe. A method's `self` comes first."""

    def convert(spec: Any, value: Any) -> Any:
        tensor = convert_to_tensor(value, spec.dtype) if spec.value_type is Tensor else value
        if not spec.is_compatible_with(tensor):
            raise ValueError(f"{tensor} does not fit the input_signature's {spec}.")
        return tensor

    bound = inspect.signature(func).bind(*args, **kwargs)
    bound.apply_defaults()
    values, start = list(bound.args), int("self" in bound.arguments)
    place = slice(start, start + len(specs))
    values[place] = map_structure_up_to(list(specs), convert, list(specs), values[place])
    return values


def _has_effect(operation: Operation) -> bool:
    return has_effect(operation.spec) or operation.type in _OTHER_EFFECTS


def _uses_state(operation: Operation) -> bool:
    def has_handle(tensors: Sequence[Tensor]) -> bool:
        return any(x.dtype.is_ref or x.dtype is dtypes.resource for x in tensors)

    reads = has_handle(operation.inputs) and not has_handle(operation.outputs)
    return not operation.type.startswith(_PRIVATE_STATE) and (reads or _has_effect(operation))


def _in_order(graph: Graph, made: list[Operation]) -> list[Operation]:
    """Have each use of state wait for the one before, and return the last. Reads alone need not."""
    starts = [x.variable.initializer for x in made if getattr(x, "variable", None)]
    setup = set(upstream_of([*starts, *graph.get_collection(GraphKeys.TABLE_INITIALIZERS)]))
    uses = [x for x in made if _uses_state(x) and x not in setup]
    if not (effects := list(filter(_has_effect, uses))):
        return []
    here = graph.scope_state.flow_context
    updates = [x for x in effects if x.spec.mutates]
    for each in uses if updates else effects:
        is_ref_update = each in updates and any(x.dtype.is_ref for x in each.inputs)
        if each.flow_context is not here or is_ref_update:
            raise NotImplementedError(
                f"tf.function cannot put {each.name!r} in order, for it is in a loop or a branch, "
                "or updates a reference variable. Use a plain function and tf.control_dependencies."
            )
    chain = [x for x in uses if x.flow_context is here]
    for before, after in itertools.pairwise(chain):
        after.rewire(control_inputs=list(dict.fromkeys([*after.control_inputs, before])))
    return chain[-1:]


def nondifferentiable_batch_function(
    num_batch_threads: int,
    max_batch_size: int,
    batch_timeout_micros: int,
    allowed_batch_sizes: Sequence[int] | None = None,
    max_enqueued_batches: int = 10,
    autograph: bool = True,
) -> Callable[[Callable[..., Any]], Callable[..., list[Tensor]]]:
    """Decorate a function of rows, whose calls TensorFlow would batch. Here each runs alone."""

    def decorate(fn: Callable[..., Any]) -> Callable[..., list[Tensor]]:
        @functools.wraps(fn)
        def call(*args: Tensor) -> list[Tensor]:
            if not all(isinstance(each, Tensor) for each in args):
                raise ValueError(f"A batch function takes only tensors, got {args!r}.")
            body = trace(fn, [(each.dtype.base_dtype, each.dims) for each in args], "batch")
            with name_scope("batch") as scope:
                batched = apply_op(
                    "BatchFunction",
                    list(args),
                    body.captured,
                    f=body.function,
                    Tout=[each.dtype for each in body.results],
                    num_batch_threads=num_batch_threads,
                    max_batch_size=max_batch_size,
                    batch_timeout_micros=batch_timeout_micros,
                    allowed_batch_sizes=allowed_batch_sizes,
                    max_enqueued_batches=max_enqueued_batches,
                    shared_name=scope,
                )
            return list(batched.outputs)

        return call

    return decorate
