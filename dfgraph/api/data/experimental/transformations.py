"""Transformations for `Dataset.apply` that map, batch and group."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dfgraph.api.data import functions, structure
from dfgraph.api.data.dataset import (
    Dataset,
    DatasetSpec,
    padded_shape,
    seeds,
    traced_predicate,
    traced_source,
)
from dfgraph.api.data.structure import Spec
from dfgraph.core.composites import SparseTensor
from dfgraph.core.default_graph import control_dependencies
from dfgraph.core.shapes import TensorShape
from dfgraph.ops import array, math
from dfgraph.ops.data.base import AUTOTUNE
from dfgraph.ops.debugging import Assert
from dfgraph.ops.kit import DTypeLike, Tensor, TensorLike, apply_op, convert_to_tensor, dtypes

Transformation = Callable[[Dataset], Dataset]


def Counter(
    start: TensorLike = 0, step: TensorLike = 1, dtype: DTypeLike = dtypes.int64
) -> Dataset:
    """Return a dataset that counts without end."""
    first = convert_to_tensor(start, dtype)
    return Dataset.from_tensors(0).repeat().apply(scan(first, lambda n, _: (n + step, n)))


def get_single_element(dataset: Dataset) -> Any:
    """Return the only element of a dataset, with no iterator."""
    spec, handle = dataset.element_spec, dataset._variant_tensor
    operation = apply_op("DatasetToSingleElement", handle, **structure.attrs(spec))
    return structure.decode(spec, operation.outputs)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: TensorLike,
    num_parallel_batches: TensorLike = None,
    drop_remainder: TensorLike = False,
    num_parallel_calls: TensorLike = None,
) -> Transformation:
    """`map`, then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give at most one of `num_parallel_batches` and `num_parallel_calls`.")
    calls = num_parallel_calls if num_parallel_batches is None else AUTOTUNE
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(
    buffer_size: TensorLike, count: TensorLike = None, seed: TensorLike = None
) -> Transformation:
    """`shuffle`, then `repeat`."""
    passes = -1 if count is None else count
    return lambda data: data.derive("ShuffleAndRepeatDataset", buffer_size, *seeds(seed), passes)


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: TensorLike,
    block_length: TensorLike = 1,
    sloppy: bool = False,
    buffer_output_elements: TensorLike = None,
    prefetch_input_elements: TensorLike = None,
) -> Transformation:
    """`interleave`. The last three arguments allow liberties that it does not take."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, cycle_length)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return Dataset.unbatch


def enumerate_dataset(start: TensorLike = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def ignore_errors() -> Transformation:
    """Drop the elements whose making fails."""
    return lambda dataset: dataset.derive("IgnoreErrorsDataset")


def take_while(predicate: Callable[..., Any]) -> Transformation:
    """End the dataset before the first element for which `predicate` is false."""

    def transform(dataset: Dataset) -> Dataset:
        f = traced_predicate(predicate, dataset.element_spec)
        return dataset.derive("TakeWhileDataset", f.captured, predicate=f.function)

    return transform


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    """Map with a state: `scan_func(state, element)` gives the new state and the new element."""

    def new_state(result: Any) -> Any:
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("`scan_func` must return a pair: the new state and the element.")
        return result[0]

    def transform(dataset: Dataset) -> Dataset:
        state, tensors = structure.encode(initial_state)
        f, _ = functions.with_state(scan_func, state, dataset.element_spec, "scan", new_state)
        return dataset.derive("ScanDataset", tensors, f.captured, f=f.function, spec=f.result[1])

    return transform


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: TensorLike = None,
    window_size_func: Callable[[Tensor], Any] | None = None,
) -> Transformation:
    """Gather elements by an int64 key, and give `reduce_func(key, window)` for each full window."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")
    size_of, key = window_size_func or (lambda _: window_size), Spec(dtypes.int64, ())

    def as_int64(fn: Callable[..., Any]) -> Callable[..., Tensor]:
        return lambda *args: convert_to_tensor(fn(*args), dtypes.int64)

    def transform(dataset: Dataset) -> Dataset:
        keying = functions.traced(as_int64(key_func), dataset.element_spec, "key")
        reducing = traced_source(reduce_func, (key, DatasetSpec(dataset.element_spec, ())))
        sizing = functions.traced(as_int64(size_of), key, "window_size")
        return dataset.derive(
            "GroupByWindowDataset",
            *(each.captured for each in (keying, reducing, sizing)),
            key_func=keying.function,
            reduce_func=reducing.function,
            window_size_func=sizing.function,
            spec=reducing.result,
        )

    return transform


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """Batch elements of like length together, so that they need little padding."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")

    def pick(values: Sequence[int], bucket: Tensor) -> Tensor:
        return array.gather(convert_to_tensor(values, dtypes.int64), bucket)

    def bucket_of(*element: Any) -> Tensor:
        passed = element_length_func(*element) >= convert_to_tensor(bucket_boundaries)
        return math.reduce_sum(math.cast(passed, dtypes.int64))

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        size, form = pick(bucket_batch_sizes, bucket), window.element_spec
        if no_padding:
            return window.batch(size, drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:
            longest = pick(bucket_boundaries, bucket) - 1
            given = [TensorShape(each).as_list() for each in structure.leaves_along(form, shapes)]
            filled = [[longest if n is None else n for n in each] for each in given]
            shapes = structure.packed(form, filled)
        return window.padded_batch(size, shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, None, lambda key: pick(bucket_batch_sizes, key))


class Reducer(NamedTuple):
    """A first state from a key, the next from a state and an element, and a result from a state."""

    init_func: Callable[..., Any]
    reduce_func: Callable[[Any, Any], Any]
    finalize_func: Callable[..., Any]


def group_by_reducer(key_func: Callable[..., Any], reducer: Reducer) -> Transformation:
    """Reduce all the elements of each int64 key to one."""

    def reduce(key: Tensor, group: Dataset) -> Dataset:
        state = group.reduce(reducer.init_func(key), reducer.reduce_func)
        return Dataset.from_tensors(state).map(reducer.finalize_func)

    return group_by_window(key_func, reduce, dtypes.int64.max)


def dense_to_sparse_batch(batch_size: TensorLike, row_shape: TensorLike) -> Transformation:
    """Batch tensors of differing shapes as a sparse tensor. In `row_shape`, None is the most."""

    def as_sparse(row: Tensor) -> SparseTensor:
        own = array.shape(row, out_type=dtypes.int64)
        given = padded_shape(row_shape, Spec(row.dtype, row.dims))
        shape = array.where(given < 0, own, given)
        fits = Assert(math.reduce_all(own <= shape), ["The shape", own, "is beyond", given])
        with control_dependencies([fits]):
            indices = array.where(array.ones(own, dtypes.bool))
        return SparseTensor(indices, array.reshape(row, [-1]), shape)

    return lambda dataset: dataset.map(as_sparse).batch(batch_size)


def prefetch_to_device(device: str, buffer_size: TensorLike = None) -> Transformation:
    """`prefetch`. A run moves each element to the device that reads it."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """Keep the dataset as it is. A run moves each element to the device that reads it."""
    return lambda dataset: dataset
