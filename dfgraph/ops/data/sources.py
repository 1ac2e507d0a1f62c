"""The op types that make a dataset of tensors, numbers, files, or what a function gives."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from dfgraph.ops.data import streams
from dfgraph.ops.data.base import Dataset, MakesDataset, Typed, dataset_op, positive
from dfgraph.ops.files import records
from dfgraph.ops.kit import Array, Context, Dims, DType, Function, errors
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.queues.rows import Element, row_count
from dfgraph.ops.strings.elementwise import scalar_item

_POLL_INTERVAL = 64
_FILES = "filenames:string compression_type:string buffer_size:int64"
_FIXED = "filenames:string header_bytes:int64 record_bytes:int64 footer_bytes:int64"


@dataset_op(TensorDataset="components:Toutput_types...")
class _Tensors(MakesDataset):
    output_shapes: tuple[Dims, ...]

    stateful = True

    def make(self, context: Context, *components: Array) -> Dataset:
        return Dataset(lambda: iter([components]))


@dataset_op(TensorSliceDataset="components:Toutput_types...")
class _Slices(_Tensors):
    def make(self, context: Context, *components: Array) -> Dataset:
        count = row_count(components)
        return Dataset(lambda: iter(range(count)), components)


@dataset_op(RangeDataset="start:int64 stop:int64 step:int64")
class _Range(Typed):
    stateful = True

    def make(self, context: Context, *bounds: Array) -> Dataset:
        numbers = range(*(scalar_index(each, "a bound of the range") for each in bounds))
        (dtype,) = self.output_types
        poll = context.check_running
        return Dataset(
            lambda: streams.polled(zip(map(dtype.numpy.type, numbers)), poll, _POLL_INTERVAL)
        )


@dataset_op(
    GeneratorDataset="init_func_other_args:Tinit_func_args... "
    "next_func_other_args:Tnext_func_args... finalize_func_other_args:Tfinalize_func_args..."
)
class _Generator(Typed):
    init_func: Function
    next_func: Function
    finalize_func: Function
    Tinit_func_args: tuple[DType, ...]
    Tnext_func_args: tuple[DType, ...]

    stateful = True

    def make(self, context: Context, *inputs: Any) -> Dataset:
        functions = self.init_func, self.next_func, self.finalize_func
        begin, advance, finish = map(context.function, functions)
        rest = iter(inputs)
        for_begin = list(islice(rest, len(self.Tinit_func_args)))
        for_advance = list(islice(rest, len(self.Tnext_func_args)))
        for_finish = list(rest)

        def start() -> Iterator[Element]:
            state: Element | None = None

            def step(lifetime: set[None]) -> Element | None:
                nonlocal state
                context.check_running()
                if state is None:
                    state = begin(*for_begin)
                    # The pass ends when its iterator lets go: at the last element, or before.
                    weakref.finalize(lifetime, finish, *state, *for_finish).atexit = False
                try:
                    return advance(*state, *for_advance)
                except errors.OutOfRangeError:
                    return None

            return iter(partial(step, set()), None)

        return Dataset(start)


class ReadsFiles(MakesDataset):
    stateful = True

    def of_records(
        self, context: Context, filenames: Array, read: Callable[[bytes], Iterator[bytes]]
    ) -> Dataset:
        if filenames.ndim > 1:
            raise ValueError(f"filenames must be a scalar or a vector, not rank {filenames.ndim}")

        def elements_in(path: bytes) -> Iterator[Element]:
            context.check_file(path)
            return ([np.array(record, object)] for record in read(path))

        def start() -> Iterator[Element]:
            found = streams.flattened(map(elements_in, filenames.flat))
            return streams.polled(found, context.check_running, _POLL_INTERVAL)

        return Dataset(start)


def compression_of(value: Array) -> str:
    return str(scalar_item(value, "compression_type").decode())


@dataset_op(TextLineDataset=_FILES)
class _TextLines(ReadsFiles):
    def make(self, context: Context, names: Array, packing: Array, buffer_size: Array) -> Dataset:
        compression = compression_of(packing)
        return self.of_records(context, names, lambda path: records.lines(path, compression))


@dataset_op(TFRecordDataset=_FILES)
class _TFRecords(ReadsFiles):
    def make(self, context: Context, names: Array, packing: Array, buffer_size: Array) -> Dataset:
        compression = compression_of(packing)
        return self.of_records(context, names, lambda path: records.tf_records(path, compression))


@dataset_op(
    FixedLengthRecordDataset=f"{_FIXED} buffer_size:int64",
    FixedLengthRecordDatasetV2=f"{_FIXED} buffer_size:int64 compression_type:string",
)
class _FixedRecords(ReadsFiles):
    def make(
        self,
        context: Context,
        names: Array,
        header: Array,
        size: Array,
        footer: Array,
        buffer_size: Array,
        packing: Array | None = None,
    ) -> Dataset:
        compression = "" if packing is None else compression_of(packing)
        sizes = scalar_index(header), positive(size, "record_bytes"), scalar_index(footer)

        def read(path: bytes) -> Iterator[bytes]:
            body = None if compression else records.size_of(path) - sizes[0] - sizes[2]
            if body is not None and body % sizes[1]:
                raise ValueError(f"{path!r} holds {body} bytes, not whole records of {sizes[1]}")
            return records.fixed_records(path, compression, *sizes)

        return self.of_records(context, names, read)
