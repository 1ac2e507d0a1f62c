"""The op types that read CSV files and LMDB databases, and write a dataset as TFRecords."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from dfgraph.ops.data import streams
from dfgraph.ops.data.base import INPUT, Dataset, Typed, as_dataset, dataset_op
from dfgraph.ops.data.sources import ReadsFiles, compression_of
from dfgraph.ops.files import databases, records
from dfgraph.ops.files.tf_records import TFRecordWriter
from dfgraph.ops.kit import Array, Context, Dims, DType, Kernel, Op, no_gradient, op
from dfgraph.ops.parsing.csv import csv_decoder
from dfgraph.ops.queues.rows import Element
from dfgraph.ops.strings.elementwise import scalar_item


@dataset_op(
    CSVDataset="filenames:string compression_type:string buffer_size:int64 header:bool "
    "field_delim:string use_quote_delim:bool na_value:string select_cols:int64 "
    "record_defaults:output_types..."
)
class _Csv(ReadsFiles):
    output_types: tuple[DType, ...]
    output_shapes: tuple[Dims, ...]

    def make(self, context: Context, names: Array, packing: Array, *settings: Array) -> Dataset:
        _, header, delimiter, quotes, missing, chosen, *defaults = settings
        separator = scalar_item(delimiter, "field_delim")
        decode = csv_decoder(
            self.output_types,
            separator,
            bool(quotes),
            scalar_item(missing, "na_value"),
            chosen.tolist(),
        )

        def read(path: bytes) -> Iterator[bytes]:
            rows = records.csv_rows(path, compression_of(packing), separator, bool(quotes))
            rows = islice(rows, int(header), None)
            # In a table of one column, a blank line is a missing value.
            is_column = len(defaults) == 1 and not chosen.size
            return (row or b'""' * bool(quotes) for row in rows if row or is_column)

        def columns(row: Element) -> Any:
            return decode(*row, *defaults)

        lines = self.of_records(context, names, read)
        return Dataset(lambda: map(columns, lines.elements()))


@dataset_op(LMDBDataset="filenames:string")
class _Lmdb(Typed):
    stateful = True

    def make(self, context: Context, filenames: Array) -> Dataset:
        def items_in(path: bytes) -> Iterator[Element]:
            for each in databases.lmdb_paths(path):
                context.check_file(each)
            return ([np.array(x, object) for x in item] for item in databases.lmdb_items(path))

        def start() -> Iterator[Element]:
            items = streams.flattened(map(items_in, filenames.flat))
            return streams.polled_by_clock(items, context.check_running)

        return Dataset(start)


@op("DatasetToTFRecord", inputs=f"{INPUT} filename:string compression_type:string")
class DatasetToTFRecord(Op):
    stateful = True
    grad = no_gradient

    def bind(self, context: Context) -> Kernel:
        def write(source: Any, filename: Array, packing: Array) -> None:
            context.check_file(path := scalar_item(filename, "filename"), writing=True)
            dataset = as_dataset(source).for_one_reader()
            elements = streams.polled_by_clock(dataset.elements(), context.check_running)
            with TFRecordWriter(path, compression_of(packing)) as writer:
                for (record,) in elements:
                    writer.write(scalar_item(np.asarray(record), "a record"))

        return write
