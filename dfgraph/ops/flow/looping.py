"""`while_loop`, built from the version 1 primitives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dfgraph.core import nest
from dfgraph.core.composites import IndexedSlices, SparseTensor
from dfgraph.core.graph import get_default_graph
from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.ops.basic import constant, identity, stop_gradient
from dfgraph.ops.flow.carried import Carried, converted, rebuilt, tensors_of
from dfgraph.ops.flow.regions import Loop
from dfgraph.ops.kit import (
    Dims,
    Operation,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    A variable keeps its static shape unless `shape_invariants` gives a looser one. Iterations run
    one after another in host memory, so `parallel_iterations` only matters to an exported graph.
    """
    if not (callable(cond) and callable(body)):
        raise TypeError("cond and body must be callable.")
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise ValueError("loop_vars must be a list or tuple of at least one loop variable.")
    if parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    with name_scope(name, "while", nest.flatten(loop_vars)):
        initial = nest.map_structure(converted, loop_vars)
        invariants = _invariants(initial, shape_invariants)
        loop = Loop(get_default_graph(), parallel_iterations)
        if maximum_iterations is None:
            final = _build(loop, cond, body, initial, invariants)
        else:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            dims.with_rank(limit.dims, 0, "maximum_iterations")
            _, final = _build(
                loop,
                lambda count, values: apply("LogicalAnd", count < limit, cond(*values)),
                lambda count, values: [count + 1, _as_sequence(body(*values), values)],
                [constant(0, limit.dtype, name="iteration_counter"), initial],
                [(), *invariants],
            )
        if not back_prop:
            final = rebuilt(final, map(stop_gradient, tensors_of(final)))
    is_single = len(nest.flatten(final)) == 1
    return nest.flatten(final)[0] if is_single and not return_same_structure else final


def _build(
    loop: Loop,
    cond: Callable[..., Any],
    body: Callable[..., Any],
    initial: Any,
    invariants: Sequence[Dims],
) -> Any:
    merged = list(map(loop.begin, tensors_of(initial), invariants))
    loop.pivot = merged[0].op
    with loop.inside():
        loop.set_condition(convert_to_tensor(cond(*rebuilt(initial, merged)), dtypes.bool))
        variables = list(map(loop.fork, merged))
        loop.pivot = variables[0].current.op
        current = rebuilt(initial, [variable.current for variable in variables])
        result = _as_sequence(body(*current), current)
        nest.assert_same_structure(current, result, check_types=False)
        result = nest.map_structure(_like, result, current)
        for variable, following in zip(variables, tensors_of(result), strict=True):
            _check_invariant(variable.merge.outputs[0], following)
            loop.close(variable, following)
    # What the body learnt, such as the shape of a TensorArray's elements, is kept.
    return rebuilt(result, [variable.final for variable in variables])


def _as_sequence(result: Any, loop_vars: Sequence[Any]) -> Any:
    """A body with one variable may return it bare."""
    is_bare = not isinstance(result, list | tuple) or (len(loop_vars) == 1 and len(result) != 1)
    return [result] if is_bare else result


def _like(following: Any, current: Any) -> Any:
    if isinstance(following, Operation):
        with following.graph.control_dependencies([following]):
            return identity(current)
    if isinstance(following, Carried) and not isinstance(current, Tensor):
        return following
    return convert_to_tensor(following, preferred_dtype=current.dtype)


def _check_invariant(variable: Tensor, following: Tensor) -> None:
    name = variable.op.inputs[0].op.inputs[0].name
    if following.dtype.base_dtype is not variable.dtype:
        raise TypeError(
            f"Input tensor {name!r} enters the loop with type {variable.dtype.name}, "
            f"but has type {following.dtype.name} after one iteration."
        )
    if dims.relax(variable.dims, following.dims) != variable.dims:
        raise ValueError(
            f"Input tensor {name!r} enters the loop with shape {variable.shape}, but has shape "
            f"{following.shape} after one iteration. To let it vary, pass `shape_invariants`."
        )


def _invariants(initial: Any, given: Any) -> list[Dims]:
    """Return the static shape of each tensor of `initial` throughout the loop."""
    if nest.is_nested(initial):
        values = nest.children(initial)
        for_all = given is None or isinstance(given, TensorShape)
        shapes = [given] * len(values) if for_all else nest.children(given)
        pairs = zip(values, shapes, strict=True)
        return [each for value, shape in pairs for each in _invariants(value, shape)]
    given = given.shape if hasattr(given, "value_type") else given  # That of a `TensorSpec`.
    if isinstance(initial, SparseTensor):  # `given` is for `dense_shape`.
        (rank,) = dims.with_rank(_invariants(initial.dense_shape, given)[0], 1)
        return [(None, rank), (None,), (rank,)]  # The number of values may always vary.
    if isinstance(initial, IndexedSlices):  # `given` is for the values.
        (rows,) = _invariants(initial.values, given)
        return [rows, rows and rows[:1], *(each.dims for each in initial.components()[2:])]
    if given is None or isinstance(initial, Carried):
        return [tensor.dims for tensor in tensors_of(initial)]
    if dims.relax(initial.dims, as_dims(given)) != as_dims(given):
        raise ValueError(
            f"The shape invariant {given} does not fit {initial.name!r}, of shape {initial.shape}."
        )
    return [as_dims(given)]
