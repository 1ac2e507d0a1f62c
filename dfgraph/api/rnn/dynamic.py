"""Recurrent networks as loops, whose number of steps a run decides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn.cell import RNNCell, Step, batched_zeros, check_cell, size_along, sizes_of
from dfgraph.api.rnn.stepping import (
    as_lengths,
    as_tensors,
    first_state,
    hold,
    reversed_in_time,
    step,
    swap_batch_and_time,
)
from dfgraph.core import dims, dtypes, nest
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.dims import Dim
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, basic, math
from dfgraph.ops.flow.looping import while_loop
from dfgraph.ops.lists.tensor_array import TensorArray
from dfgraph.ops.naming import skip_name
from dfgraph.variables.scopes import variable_scope


def _output_dtype(dtype: DTypeLike, state: Any) -> DType:
    if dtype is not None:
        return dtypes.as_dtype(dtype)
    found: set[DType] = {each.dtype.base_dtype for each in nest.flatten(state)}
    if len(found) != 1:
        raise ValueError("The state does not have one type, so dtype must be given.")
    return found.pop()


def _steps_and_batch(series: list[Tensor]) -> tuple[Dim, Dim]:
    """Return the static sizes that time-major inputs share."""
    steps = batch = None
    for each in series:
        if (sizes := dims.at_least_rank(each.dims, 2, "inputs")) is not None:
            steps = dims.merge_dim(steps, sizes[0], "the inputs' numbers of steps")
            batch = dims.merge_dim(batch, sizes[1], "the inputs' batch sizes")
    return steps, batch


def dynamic_rnn(
    cell: RNNCell,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state: Any = None,
    dtype: DTypeLike = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Scope = None,
) -> Step:
    """Run a cell over inputs of shape [batch, time, ...]. Returns the outputs and the last state.

    Past its `sequence_length`, an example outputs zeros and keeps its state.
    """
    check_cell("cell", cell)
    with variable_scope(scope or "rnn", values=nest.flatten(inputs)):
        series = [convert_to_tensor(each) for each in nest.flatten(inputs)]
        if not time_major:
            series = [swap_batch_and_time(each) for each in series]
        known_steps, known_batch = _steps_and_batch(series)
        steps, lengths = size_along(series[0], 0), as_lengths(sequence_length)
        state = first_state(cell, initial_state, known_batch or size_along(series[0], 1), dtype)
        sources = [TensorArray(each.dtype, steps).unstack(each) for each in series]
        shapes = [[known_batch, *sizes_of(size)] for size in nest.flatten(cell.output_size)]
        kind = _output_dtype(dtype, state)
        sinks = [TensorArray(kind, steps, element_shape=shape) for shape in shapes]

        def body(time: Tensor, sinks: list[TensorArray], state: Any) -> tuple[Any, ...]:
            batch = nest.pack_sequence_as(inputs, [each.read(time) for each in sources])
            output, new_state = step(cell, batch, state, time, lengths)
            written = [x.write(time, y) for x, y in zip(sinks, nest.flatten(output), strict=True)]
            return time + 1, written, nest.pack_sequence_as(state, nest.flatten(new_state))

        skip_name("while/Exit")  # TensorFlow's loop has a second counter.
        _, sinks, state = while_loop(
            lambda time, *_: time < steps,
            body,
            (basic.constant(0, name="time"), sinks, _nested_like(cell, state)),
            parallel_iterations=parallel_iterations or 32,
            swap_memory=swap_memory,
        )
        outputs = [each.stack() for each in sinks]
        for output, shape in zip(outputs, shapes, strict=True):
            output.set_shape([known_steps, *shape])
        if not time_major:
            outputs = [swap_batch_and_time(each) for each in outputs]
    return nest.pack_sequence_as(cell.output_size, outputs), state


def _nested_like(cell: RNNCell, state: Any) -> Any:
    """Return a state in the cell's own containers: programs often give lists for its tuples."""
    leaves = nest.flatten(state)
    fits = len(leaves) == len(nest.flatten(cell.state_size))
    return nest.pack_sequence_as(cell.state_size, leaves) if fits else state


def bidirectional_dynamic_rnn(
    cell_fw: RNNCell,
    cell_bw: RNNCell,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: DTypeLike = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Scope = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """Run a cell each way. Returns the two outputs, in the order of time, and states."""
    options = (dtype, parallel_iterations, swap_memory, time_major)
    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        inputs, lengths = as_tensors(inputs), as_lengths(sequence_length)

        def flipped(values: Any) -> Any:
            return nest.map_structure(
                lambda x: reversed_in_time(x, lengths, int(not time_major)), values
            )

        with variable_scope("fw") as fw:
            forward, state_fw = dynamic_rnn(
                cell_fw, inputs, lengths, initial_state_fw, *options, fw
            )
        with variable_scope("bw") as bw:
            backward, state_bw = dynamic_rnn(
                cell_bw, flipped(inputs), lengths, initial_state_bw, *options, bw
            )
    return (forward, flipped(backward)), (state_fw, state_bw)


def raw_rnn(
    cell: RNNCell,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Scope = None,
) -> tuple[Any, Any, Any]:
    """Run a cell until all examples are finished. Returns what is emitted, and the last states.

    `loop_fn(time, output, state, loop_state)` returns `(finished, next_input, state, emitted,
    loop_state)`. It is first called with Nones; what it emits then, if anything, is one example.
    """
    check_cell("cell", cell)
    with variable_scope(scope or "rnn"):
        time = basic.constant(0)
        finished, inputs, state, example, loop_state = loop_fn(time, None, None, None)
        inputs, state = as_tensors(inputs), as_tensors(state)
        batch = size_along(nest.flatten(inputs)[0], 0)
        if example is None:
            zeros = batched_zeros(cell.output_size, batch, nest.flatten(state)[0].dtype)
        else:
            zeros = nest.map_structure(
                lambda x: array.zeros(array.concat([[batch], array.shape(x)], 0), x.dtype),
                as_tensors(example),
            )
        sinks = nest.map_structure(
            lambda x: TensorArray(x.dtype, 0, True, element_shape=x.shape), zeros
        )

        def body(
            time: Tensor, finished: Tensor, inputs: Any, sinks: Any, state: Any, kept: Any
        ) -> tuple[Any, ...]:
            output, cell_state = cell(inputs, state)
            done, inputs, new_state, emitted, new_kept = loop_fn(
                time + 1, output, cell_state, None if loop_state is None else kept
            )
            sinks = nest.map_structure(
                lambda x, y: x.write(time, y), sinks, hold(finished, zeros, emitted)
            )
            kept = kept if new_kept is None else new_kept
            return time + 1, finished | done, inputs, sinks, hold(finished, state, new_state), kept

        *_, sinks, state, kept = while_loop(
            lambda time, finished, *_: ~math.reduce_all(finished),
            body,
            (time, finished, inputs, sinks, state, 0 if loop_state is None else loop_state),
            parallel_iterations=parallel_iterations or 32,
            swap_memory=swap_memory,
        )
    return sinks, state, None if loop_state is None else kept
