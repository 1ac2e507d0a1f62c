"""`Dataset`: a sequence of elements, with methods that derive others from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from types import SimpleNamespace
from typing import Any, NoReturn

from dfgraph.api.data import functions, structure
from dfgraph.api.data.functions import ElementFunction
from dfgraph.api.data.iterator import Iterator
from dfgraph.api.data.structure import (
    Component,
    HasElements,
    SparseSpec,
    Spec,
    Structure,
    VariantSpec,
)
from dfgraph.core.default_graph import control_dependencies
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import Dimension, TensorShape
from dfgraph.ops import array, basic, math
from dfgraph.ops.array.arguments import zero_of
from dfgraph.ops.data.base import AUTOTUNE
from dfgraph.ops.debugging import Assert
from dfgraph.ops.files import matching_files
from dfgraph.ops.kit import (
    Dim,
    Dims,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.random.seeds import get_seed


@dataclass
class Options:
    """Tuning for TensorFlow's threads. Only `experimental_stats` has an effect here."""

    experimental_deterministic: bool | None = None
    experimental_optimization: SimpleNamespace = field(default_factory=SimpleNamespace)
    experimental_threading: SimpleNamespace = field(default_factory=SimpleNamespace)
    experimental_distribute: SimpleNamespace = field(default_factory=SimpleNamespace)
    experimental_stats: SimpleNamespace = field(default_factory=SimpleNamespace)
    experimental_slack: bool | None = None

    def merge(self, options: Options) -> Options:
        """Return these options, together with those that the others set."""
        merged = {}
        for name, ours in vars(self).items():
            theirs = getattr(options, name)
            if isinstance(ours, SimpleNamespace):
                theirs = SimpleNamespace(**vars(ours) | vars(theirs))
            merged[name] = ours if theirs is None else theirs
        return Options(**merged)


class DatasetSpec(VariantSpec):
    """A component that is itself a dataset. Its `dtype` is the form of that one's elements."""

    def __init__(self, dtype: Structure, dims: Dims = ()) -> None:
        super().__init__(structure.from_specs(dtype), dims)

    def decode(self, tensor: Tensor) -> Dataset:
        return Dataset(tensor, self.dtype)

    def batched(self, size: Dim) -> NoReturn:
        raise TypeError("Datasets cannot be batched. Use flat_map to take the windows apart.")


class Dataset(HasElements, Component):
    """Elements of one form: tensors, or nested tuples and dicts of them."""

    def __init__(self, variant_tensor: Tensor, element_spec: Structure) -> None:
        self._variant_tensor = variant_tensor
        self.element_spec = element_spec
        self._options = Options()

    def __repr__(self) -> str:
        shapes = structure.mapped(str, self.output_shapes)
        return f"<Dataset shapes: {shapes}, types: {self.output_types}>".replace("'", "")

    def __iter__(self) -> NoReturn:
        raise RuntimeError("Only eager mode iterates a dataset. Use make_one_shot_iterator().")

    def encoded(self) -> tuple[Spec, Tensor]:
        return DatasetSpec(self.element_spec, ()), self._variant_tensor

    def derive(self, op_type: str, *inputs: Any, spec: Structure = None, **attrs: Any) -> Dataset:
        """Add an op that reads this dataset. `spec` is the new form of its elements."""
        spec = self.element_spec if spec is None else spec
        derived = _made(op_type, spec, self._variant_tensor, *inputs, **attrs)
        derived._options = self._options
        return derived

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """Return a dataset of one element."""
        spec, parts = structure.encode(tensors)
        shapes = structure.attrs(spec)["output_shapes"]
        return Dataset(apply("TensorDataset", parts, output_shapes=shapes), spec)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """Return a dataset of the rows of some tensors, which have equally many.

        A list of datasets gives those datasets, for `flat_map` or `interleave`.
        """
        if isinstance(tensors, list) and tensors and isinstance(tensors[0], Dataset):
            if not (half := len(tensors) // 2):
                return Dataset.from_tensors(tensors[0])
            first, second = map(Dataset.from_tensor_slices, (tensors[:half], tensors[half:]))
            return first.concatenate(second)
        whole, parts = structure.encode(tensors, by_rows=True)
        spec = _row_of(whole)
        shapes = structure.attrs(spec)["output_shapes"]
        return Dataset(apply("TensorSliceDataset", parts, output_shapes=shapes), spec)

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: Any) -> Dataset:
        """Return the indices, values and shape of each row of a sparse tensor."""
        return Dataset.from_tensor_slices(sparse_tensor).map(lambda row: tuple(row.components()))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any,
        output_shapes: Any = None,
        args: Iterable[TensorLike] | None = None,
    ) -> Dataset:
        """Return a dataset of what `generator(*args)` yields. Each pass calls it again."""
        if not callable(generator):
            raise TypeError("`generator` must be callable.")
        spec = structure.declared(output_types, output_shapes)
        made = functions.generator_functions(generator, spec, () if args is None else args)
        names = "init_func", "next_func", "finalize_func"
        attrs = {name: each.function for name, each in zip(names, made, strict=True)}
        return _made("GeneratorDataset", spec, *(each.captured for each in made), **attrs)

    @staticmethod
    def range(*args: TensorLike) -> Dataset:
        """Return a dataset of int64 numbers. The arguments are those of Python's `range`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes 1 to 3 arguments, got {len(args)}")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return _made("RangeDataset", Spec(dtypes.int64, ()), *bounds)

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """Return elements nested as `datasets` is, until the shortest of them ends."""
        parts = structure.leaves(datasets)
        if not all(isinstance(each, Dataset) for each in parts):
            raise TypeError("Dataset.zip() takes nested tuples and dicts of datasets, not lists.")
        spec = structure.mapped(lambda each: each.element_spec, datasets)
        zipped = _made("ZipDataset", spec, [each._variant_tensor for each in parts])
        return reduce(Dataset.with_options, [each._options for each in parts], zipped)

    @staticmethod
    def list_files(
        file_pattern: TensorLike, shuffle: bool | None = None, seed: int | None = None
    ) -> Dataset:
        """Return a dataset of the file names that match, shuffled unless `shuffle` is False."""
        with name_scope("list_files"):
            pattern = convert_to_tensor(file_pattern, dtypes.string, "file_pattern")
            names = matching_files(pattern)
            count = array.size(names, out_type=dtypes.int64)
            with control_dependencies([Assert(count > 0, ["No files matched pattern:", pattern])]):
                dataset = Dataset.from_tensor_slices(basic.identity(names))
            is_shuffled = shuffle is None or shuffle
            return dataset.shuffle(math.maximum(count, 1), seed) if is_shuffled else dataset

    def concatenate(self, dataset: Dataset) -> Dataset:
        """Return these elements, and then those of `dataset`."""
        spec = structure.relaxed(self.element_spec, dataset.element_spec)
        return self.derive("ConcatenateDataset", dataset._variant_tensor, spec=spec)

    def repeat(self, count: TensorLike = None) -> Dataset:
        """Return the elements `count` times over, or without end if it is None or -1."""
        return self.derive("RepeatDataset", -1 if count is None else count)

    def take(self, count: TensorLike) -> Dataset:
        """Return the first `count` elements, or all if it is -1."""
        return self.derive("TakeDataset", count)

    def skip(self, count: TensorLike) -> Dataset:
        """Return all but the first `count` elements, or none if it is -1."""
        return self.derive("SkipDataset", count)

    def shard(self, num_shards: TensorLike, index: TensorLike) -> Dataset:
        """Return the element at `index`, and then one in every `num_shards`."""
        return self.derive("ShardDataset", num_shards, index)

    def shuffle(
        self,
        buffer_size: TensorLike,
        seed: TensorLike = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> Dataset:
        """Return the elements in random order, each drawn from the next `buffer_size`."""
        attrs = {"reshuffle_each_iteration": reshuffle_each_iteration}
        return self.derive("ShuffleDataset", buffer_size, *seeds(seed), **attrs)

    def cache(self, filename: TensorLike = "") -> Dataset:
        """Keep the elements once a pass has read them all: in memory, or in files of this name."""
        return self.derive("CacheDataset", filename)

    def prefetch(self, buffer_size: TensorLike) -> Dataset:
        """Make up to `buffer_size` elements ahead of their use, on another thread."""
        return self.derive("PrefetchDataset", AUTOTUNE if buffer_size is None else buffer_size)

    def enumerate(self, start: TensorLike = 0) -> Dataset:
        """Return pairs of a count and an element."""
        counts = Dataset.range(start, dtypes.int64.max)
        return Dataset.zip((counts, self))

    def batch(self, batch_size: TensorLike, drop_remainder: TensorLike = False) -> Dataset:
        """Stack each `batch_size` elements. The last batch may be smaller, unless it is dropped."""
        size, drop, known = _batch_size(batch_size, drop_remainder)
        spec = structure.mapped(lambda each: each.batched(known), self.element_spec)
        return self.derive("BatchDatasetV2", size, drop, spec=spec)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """Like `batch`, after padding to `padded_shapes`. None or -1 there means the longest."""
        form, specs = self.element_spec, structure.leaves(self.element_spec)
        if any(type(each) is not Spec for each in specs):
            raise TypeError("padded_batch takes only dense tensors.")
        given = self.output_shapes if padded_shapes is None else padded_shapes
        shapes = list(map(padded_shape, structure.leaves_along(form, given), specs))
        fills = [zero_of(each.dtype) for each in specs]
        if padding_values is not None:
            fills = structure.leaves_along(form, padding_values)
        size, drop, known = _batch_size(batch_size, drop_remainder)
        padded = [
            replace(each, dims=constant_dims(shape)).batched(known)
            for each, shape in zip(specs, shapes, strict=True)
        ]
        handle = apply(
            "PaddedBatchDatasetV2",
            *(self._variant_tensor, size, shapes),
            [convert_to_tensor(x, each.dtype) for x, each in zip(fills, specs, strict=True)],
            drop,
            output_shapes=[each.dims for each in padded],
        )
        return Dataset(handle, structure.packed(form, padded)).with_options(self._options)

    def unbatch(self) -> Dataset:
        """Return the rows of each element."""
        source = self
        if any(isinstance(each, SparseSpec) for each in structure.leaves(self.element_spec)):
            f = functions.traced(lambda element: element, (self.element_spec,), "rows", True)
            source = self.derive("MapDataset", f.captured, f=f.function, spec=f.result)
        return source.derive("UnbatchDataset", spec=_row_of(source.element_spec))

    def window(
        self,
        size: TensorLike,
        shift: TensorLike = None,
        stride: TensorLike = 1,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """Return windows that start `shift` apart. A window is a dataset for each component."""
        spec = structure.mapped(lambda each: DatasetSpec(each, ()), self.element_spec)
        shift = size if shift is None else shift
        return self.derive("WindowDataset", size, shift, stride, drop_remainder, spec=spec)

    def map(self, map_func: Callable[..., Any], num_parallel_calls: TensorLike = None) -> Dataset:
        """Return `map_func` of each element. It is called once, now, to build a graph."""
        f = functions.traced(map_func, self.element_spec, "map")
        if num_parallel_calls is None:
            return self.derive("MapDataset", f.captured, f=f.function, spec=f.result)
        inputs = f.captured, num_parallel_calls
        return self.derive("ParallelMapDataset", *inputs, f=f.function, spec=f.result)

    map_with_legacy_function = map

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """Return the elements for which `predicate` is true."""
        f = traced_predicate(predicate, self.element_spec)
        return self.derive("FilterDataset", f.captured, predicate=f.function)

    filter_with_legacy_function = filter

    def flat_map(self, map_func: Callable[..., Dataset]) -> Dataset:
        """Return the elements of the datasets that `map_func` makes, one dataset after another."""
        f = traced_source(map_func, self.element_spec)
        return self.derive("FlatMapDataset", f.captured, f=f.function, spec=f.result)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: TensorLike = AUTOTUNE,
        block_length: TensorLike = 1,
        num_parallel_calls: TensorLike = None,
    ) -> Dataset:
        """Like `flat_map`, taking `block_length` elements from `cycle_length` datasets in turn."""
        f = traced_source(map_func, self.element_spec)
        op_type, inputs = "InterleaveDataset", [f.captured, cycle_length, block_length]
        if num_parallel_calls is not None:
            op_type, inputs = "ParallelInterleaveDatasetV2", [*inputs, num_parallel_calls]
        return self.derive(op_type, *inputs, f=f.function, spec=f.result)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """Return the state after `state = reduce_func(state, element)` for every element."""
        state, tensors = structure.encode(initial_state)
        f, state = functions.with_state(
            reduce_func, state, self.element_spec, "reduce", lambda x: x
        )
        inputs = self._variant_tensor, tensors, f.captured
        operation = apply_op("ReduceDataset", *inputs, f=f.function, **structure.attrs(state))
        return structure.decode(state, operation.outputs)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func(self)`."""
        if not isinstance(dataset := transformation_func(self), Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset, got {dataset!r}.")
        return dataset

    def options(self) -> Options:
        """Return the options that were given to it, or to its sources."""
        return self._options

    def with_options(self, options: Options) -> Dataset:
        """Return the same elements, with these options added."""
        dataset = Dataset(self._variant_tensor, self.element_spec)
        dataset._options = options if self._options == Options() else self._options.merge(options)
        return dataset

    def make_one_shot_iterator(self) -> Iterator:
        """Return an iterator with no initializer. No placeholder or variable may feed it."""
        if getattr(self._options.experimental_stats, "aggregator", None):
            raise ValueError("A dataset with an aggregator needs make_initializable_iterator().")
        with self._variant_tensor.graph.as_default():
            factory, spec = functions.factory_of(self._variant_tensor), self.element_spec
            handle = apply("OneShotIterator", dataset_factory=factory, **structure.attrs(spec))
        return Iterator(handle, spec)

    def make_initializable_iterator(self, shared_name: str | None = None) -> Iterator:
        """Return an iterator that starts, and starts again, when its `initializer` is run."""
        with self._variant_tensor.graph.as_default():
            attrs = structure.attrs(self.element_spec)
            iterator = Iterator(
                apply("IteratorV2", shared_name=shared_name, **attrs), self.element_spec
            )
        iterator._initializer = iterator.make_initializer(self, "MakeIterator")
        return iterator


DatasetSpec.value_type = Dataset


def _made(op_type: str, spec: Structure, *inputs: Any, **attrs: Any) -> Dataset:
    return Dataset(apply(op_type, *inputs, **structure.attrs(spec), **attrs), spec)


def _row_of(batch: Structure) -> Structure:
    count = None
    for each in structure.leaves(batch):
        count = dims.merge_dim(count, each.dims[0] if each.dims else None, "the numbers of rows")
    return structure.mapped(lambda each: each.unbatched(), batch)


def _batch_size(batch_size: TensorLike, drop_remainder: TensorLike) -> tuple[Any, Any, Dim]:
    """Return both as an op takes them, and the size of every batch if that is known."""
    size, drop = (
        constant_value(each.as_tensor()) if isinstance(each, Operand) else each
        for each in (batch_size, drop_remainder)
    )
    known = int(size) if drop and size is not None and size > 0 else None
    return batch_size, drop_remainder, known


def padded_shape(shape: Any, spec: Spec) -> Tensor:
    """Return a shape as the op takes it: int64, with -1 for the longest."""
    if isinstance(shape, TensorShape | list | tuple):
        sizes = shape.as_list() if isinstance(shape, TensorShape) else shape
        sizes = [each.value if isinstance(each, Dimension) else each for each in sizes]
        shape = [-1 if each is None else each for each in sizes]
    tensor = convert_to_tensor(shape, preferred_dtype=dtypes.int64)
    if not tensor.dtype.is_integer:
        raise TypeError(f"A padded shape holds integers, got {tensor!r}.")
    tensor = math.cast(tensor, dtypes.int64)
    dims.with_rank(tensor.dims, 1, "a padded shape")
    padded = constant_dims(tensor)
    if padded is not None:
        own = dims.with_rank(spec.dims, len(padded), f"a component padded to {dims.show(padded)}")
        if any(a is not None and b is not None and a > b for a, b in zip(own, padded, strict=True)):
            raise ValueError(f"cannot pad the shape {dims.show(own)} to {dims.show(padded)}")
    return tensor


def seeds(seed: TensorLike) -> tuple[Any, Any]:
    """Return the two seed inputs of a dataset op. Zeros mean unseeded."""
    if isinstance(seed, Tensor):
        return get_seed(1)[0], seed
    first, second = get_seed(seed)
    return first or 0, second or 0


def traced_predicate(fn: Callable[..., Any], argument: Structure) -> ElementFunction:
    f = functions.traced(fn, argument, "predicate")
    if f.result not in (Spec(dtypes.bool, ()), Spec(dtypes.bool, None)):
        raise ValueError(f"`predicate` must return a scalar boolean tensor, got {f.result}.")
    return f


def traced_source(fn: Callable[..., Dataset], argument: Structure) -> ElementFunction:
    """Trace a function that makes a dataset. `result` is the form of that one's elements."""
    f = functions.traced(fn, argument, "source")
    if not isinstance(f.result, DatasetSpec):
        raise TypeError(f"The function must return a Dataset, got {f.result}.")
    return f._replace(result=f.result.dtype)
