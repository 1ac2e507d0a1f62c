"""Loops over the first axis of tensors: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from dfgraph.core import nest
from dfgraph.ops.flow import while_loop
from dfgraph.ops.kit import (
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.lists import elements
from dfgraph.ops.lists.tensor_array import TensorArray
from dfgraph.ops.naming import skip_name


class _Rows:
    """Nested tensors of one length, to be read a row at a time."""

    def __init__(self, elems: Any) -> None:
        self.structure = elems
        self.tensors = [convert_to_tensor(each, name="elem") for each in nest.flatten(elems)]
        if not self.tensors or any(each.dims == () for each in self.tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar.")
        lengths = [each.dims[0] if each.dims else None for each in self.tensors]
        self.length = reduce(dims.merge_dim, lengths)
        self.count = apply("Shape", self.tensors[0])[0] if self.length is None else self.length
        self.arrays = [self.new_array(each.dtype).unstack(each) for each in self.tensors]

    def new_array(self, dtype: DTypeLike, infer_shape: bool = True) -> TensorArray:
        return TensorArray(dtype, self.count, infer_shape=infer_shape)

    def at(self, index: TensorLike) -> Any:
        return nest.pack_sequence_as(self.structure, [each.read(index) for each in self.arrays])

    def loop(
        self,
        step: Callable[[Tensor, Any], Any],
        state: Any,
        skip: int,
        reverse: bool,
        options: dict[str, Any],
    ) -> Any:
        """Replace `state` by `step(index, state)` for each row but the first `skip`."""

        def body(index: Tensor, current: Any) -> list[Any]:
            return [index + 1, step(self.count - 1 - index if reverse else index, current)]

        return while_loop(lambda index, _: index < self.count, body, [skip, state], **options)[1]

    def start(self, initializer: Any, reverse: bool) -> tuple[Any, int]:
        """Return the first value of an accumulator, and how many rows it has used."""
        if initializer is None:
            return self.at(self.count - 1 if reverse else 0), 1
        return nest.map_structure(_as_loop_value, initializer), 0

    def stack(self, structure: Any, arrays: Sequence[TensorArray]) -> Any:
        results = [each.stack() for each in arrays]
        for tensor in results:
            row = elements.without_leading(tensor.dims)
            tensor.set_shape(elements.with_leading(self.length, row))
        return nest.pack_sequence_as(structure, results)


def _as_loop_value(value: Any) -> Any:
    return value if isinstance(value, TensorArray) else convert_to_tensor(value)


def _written(arrays: Sequence[TensorArray], index: TensorLike, values: Any) -> list[TensorArray]:
    pairs = zip(arrays, nest.flatten(values), strict=True)
    return [array.write(index, convert_to_tensor(value, array.dtype)) for array, value in pairs]


def _options(parallel_iterations: int | None, back_prop: bool, swap_memory: bool) -> dict[str, Any]:
    return {
        "parallel_iterations": parallel_iterations or 10,
        "back_prop": back_prop,
        "swap_memory": swap_memory,
    }


def _check_callable(fn: Any) -> None:
    if not callable(fn):
        raise TypeError("fn must be callable.")


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stack `fn` of each row of `elems`. Give `dtype` if results differ in type or nesting."""
    _check_callable(fn)
    dtype = renamed_argument("fn_output_signature", fn_output_signature, "dtype", dtype)
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(elems)
        if dtype is None:
            dtype = nest.pack_sequence_as(elems, [each.dtype for each in rows.tensors])

        def step(index: Tensor, arrays: list[TensorArray]) -> list[TensorArray]:
            result = fn(rows.at(index))
            nest.assert_same_structure(dtype, result, check_types=False)
            return _written(arrays, index, result)

        arrays = [rows.new_array(each, infer_shape) for each in nest.flatten(dtype)]
        options = _options(parallel_iterations, back_prop, swap_memory)
        return rows.stack(dtype, rows.loop(step, arrays, 0, False, options))


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stack each value of an accumulator that `fn(accumulator, row)` updates for each row."""
    _check_callable(fn)
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Rows(elems)
        first, used = rows.start(initializer, reverse)
        arrays = [rows.new_array(each.dtype, infer_shape) for each in nest.flatten(first)]
        if used:
            arrays = _written(arrays, rows.count - 1 if reverse else 0, first)

        def step(index: Tensor, state: list[Any]) -> list[Any]:
            result = fn(state[0], rows.at(index))
            nest.assert_same_structure(first, result, check_types=False)
            return [result, _written(state[1], index, result)]

        options = _options(parallel_iterations, back_prop, swap_memory)
        return rows.stack(first, rows.loop(step, [first, arrays], used, reverse, options)[1])


def _fold(
    fn: Callable[[Any, Any], Any], elems: Any, initial: Any, reverse: bool, options: dict[str, Any]
) -> Any:
    _check_callable(fn)
    rows = _Rows(elems)
    first, used = rows.start(initial, reverse)
    skip_name("while/Exit")  # TensorFlow's loop has a second counter.
    return rows.loop(lambda index, total: fn(total, rows.at(index)), first, used, reverse, options)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Return the last value of an accumulator that `fn(accumulator, row)` updates for each row."""
    options = _options(parallel_iterations, back_prop, swap_memory)
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _fold(fn, elems, initializer, False, options)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Do as `foldl` does, from the last row to the first."""
    options = _options(parallel_iterations, back_prop, swap_memory)
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _fold(fn, elems, initializer, True, options)


def vectorized_map(fn: Callable[[Any], Any], elems: Any) -> Any:
    """Like `map_fn`, with the types that `fn` gives. It runs as a loop, and traces `fn` twice."""
    elems = nest.map_structure(convert_to_tensor, elems)

    def of_row(index: TensorLike) -> Any:
        # `fn` may take a gradient through its row, which a `TensorArray` allows only once.
        return fn(nest.map_structure(lambda each: apply("GatherV2", each, index, 0), elems))

    dtypes = nest.map_structure(lambda x: convert_to_tensor(x).dtype, of_row(0))
    return map_fn(of_row, apply("Range", 0, _Rows(elems).count, 1), dtypes)
