"""Whole pipelines from CSV and TFRecord files to batches of features, and a writer."""

from __future__ import annotations

import csv
import math
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import dfgraph as tf
from dfgraph.api import gfile
from dfgraph.api.data.dataset import Dataset
from dfgraph.api.data.experimental import transformations
from dfgraph.api.data.files import BUFFER_BYTES, TFRecordDataset
from dfgraph.api.data.structure import Spec
from dfgraph.ops.files.records import csv_rows
from dfgraph.ops.kit import DType, Operation, Tensor, TensorLike, apply, apply_op
from dfgraph.ops.strings.numbers import number_parser

Patterns = str | os.PathLike[str] | Sequence[str]


class CsvDataset(Dataset):
    """The rows of CSV files, as tuples. A column whose default is a bare type is required."""

    def __init__(
        self,
        filenames: TensorLike,
        record_defaults: Sequence[Any],
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        header: TensorLike = False,
        field_delim: TensorLike = ",",
        use_quote_delim: TensorLike = True,
        na_value: TensorLike = "",
        select_cols: TensorLike = None,
    ) -> None:
        defaults = [
            tf.constant([], each) if isinstance(each, DType) else tf.convert_to_tensor(each)
            for each in record_defaults
        ]
        handle = apply(
            "CSVDataset",
            filenames,
            "" if compression_type is None else compression_type,
            BUFFER_BYTES if buffer_size is None else buffer_size,
            *(header, field_delim, use_quote_delim, na_value),
            [] if select_cols is None else select_cols,
            defaults,
            output_shapes=[()] * len(defaults),
        )
        super().__init__(handle, tuple(Spec(each.dtype, ()) for each in defaults))


class TFRecordWriter:
    """Writes a dataset of strings to a TFRecord file."""

    def __init__(self, filename: TensorLike, compression_type: TensorLike = None) -> None:
        self._settings = filename, "" if compression_type is None else compression_type

    def write(self, dataset: Dataset) -> Operation:
        """Return the operation that writes the whole file."""
        if not isinstance(dataset, Dataset) or dataset.element_spec != Spec(tf.string, ()):
            raise TypeError(f"`dataset` must be a dataset of scalar strings, got {dataset!r}.")
        return apply_op("DatasetToTFRecord", dataset._variant_tensor, *self._settings)


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: TensorLike = 1
) -> transformations.Transformation:
    """Map `tf.parse_example` over batches of serialized examples."""
    if not features:
        raise ValueError("Missing: features was None or empty.")
    return lambda dataset: dataset.map(lambda x: tf.parse_example(x, features), num_parallel_calls)


def _matching(file_pattern: Patterns) -> list[str]:
    patterns = [file_pattern] if isinstance(file_pattern, str | os.PathLike) else file_pattern
    if not (names := sorted(chain.from_iterable(map(gfile.Glob, patterns)))):
        raise ValueError(f"No files match {file_pattern}.")
    return names


def _batches(
    names: list[str],
    read: Callable[[Tensor], Dataset],
    readers: int | None,
    shuffling: tuple[int, int | None] | None,
    num_epochs: int | None,
    batch_size: int,
    drop_remainder: bool = False,
) -> Dataset:
    """`shuffling` is the size of the buffer, and the seed."""
    files = Dataset.from_tensor_slices(names)
    files = files.shuffle(len(names), shuffling[1]) if shuffling else files
    rows = files.interleave(read, readers or 1)
    rows = rows.shuffle(*shuffling) if shuffling else rows
    return rows.repeat(num_epochs).batch(batch_size, drop_remainder or num_epochs is None)


def _labelled(dataset: Dataset, label: str | None) -> Dataset:
    if label is None:
        return dataset
    if label not in dataset.element_spec:
        raise ValueError(f"The label {label!r} is not among {list(dataset.element_spec)}.")
    return dataset.map(lambda features: (features, features.pop(label)))


def make_batched_features_dataset(
    file_pattern: Patterns,
    batch_size: int,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Return batches of parsed examples: dicts, or with `label_key` pairs of a dict and labels."""
    records = _batches(
        _matching(file_pattern),
        lambda name: (reader or TFRecordDataset)(name, *reader_args or ()),
        reader_num_threads,
        (shuffle_buffer_size, shuffle_seed) if shuffle else None,
        num_epochs,
        batch_size,
        drop_final_batch,
    )
    parsed = records.apply(parse_example_dataset(features, parser_num_threads))
    return _labelled(parsed, label_key).prefetch(prefetch_buffer_size)


def _narrowest_default(values: Sequence[str]) -> Tensor:
    """Return a zero of the first type that holds all the values of a column."""
    texts = [each.encode(errors="surrogateescape") for each in values]
    for dtype in (tf.int32, tf.int64, tf.float64) if values else ():
        try:
            sizes = list(map(abs, map(number_parser(dtype), texts)))
        except ValueError:
            continue
        overflows = any(float(tf.float32.max) < each < math.inf for each in sizes)
        return tf.constant([0], dtype if dtype.is_integer or overflows else tf.float32)
    return tf.constant([""])


def _positions(selected: Sequence[int | str], names: Sequence[str]) -> list[int]:
    if unknown := [x for x in selected if x not in names and x not in range(len(names))]:
        raise ValueError(f"select_columns has {unknown}, but the columns are {list(names)}.")
    positions = sorted({each if isinstance(each, int) else names.index(each) for each in selected})
    if len(positions) != len(selected):
        raise ValueError("select_columns names a column twice.")
    return positions


def make_csv_dataset(
    file_pattern: Patterns,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Return batches of CSV rows by column name. Names and types not given come from the files."""
    files = _matching(file_pattern)

    def rows_of(path: str) -> Iterator[list[str]]:
        lines = csv_rows(path, compression_type or "", field_delim.encode(), use_quote_delim)
        texts = (line.decode(errors="surrogateescape") for line in lines if line)
        quoting: Any = csv.QUOTE_MINIMAL if use_quote_delim else csv.QUOTE_NONE
        return csv.reader(texts, delimiter=field_delim, quoting=quoting)

    if column_names is None:
        if not header:
            raise ValueError("Cannot infer column names without a header line.")
        column_names, *others = (next(rows_of(path), []) for path in files)
        if not column_names or any(each != column_names for each in others):
            raise ValueError("The files must all begin with the same header.")
    if len(set(column_names)) != len(column_names):
        raise ValueError(f"Cannot have duplicate column names: {column_names}.")
    chosen = None if select_columns is None else _positions(select_columns, column_names)
    positions = chosen or range(len(column_names))
    if column_defaults is None:
        body = chain.from_iterable(islice(rows_of(path), header, None) for path in files)
        sample = list(islice(body, num_rows_for_inference))
        if any(len(row) != len(column_names) for row in sample):
            raise ValueError(f"A row does not have {len(column_names)} fields, one per column.")
        columns = [[row[at] for row in sample if row[at] not in ("", na_value)] for at in positions]
        column_defaults = list(map(_narrowest_default, columns))
    if len(column_defaults) != len(positions):
        raise ValueError(f"There are {len(positions)} columns but {len(column_defaults)} defaults.")

    def read(name: Tensor) -> Dataset:
        settings = header, field_delim, use_quote_delim, na_value, chosen
        rows = CsvDataset(name, column_defaults, compression_type, None, *settings)
        return rows.apply(transformations.ignore_errors()) if ignore_errors else rows

    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    batches = _batches(files, read, num_parallel_reads, shuffling, num_epochs, batch_size)
    names = [column_names[at] for at in positions]
    named = batches.map(lambda *columns: OrderedDict(zip(names, columns, strict=True)))
    return _labelled(named, label_name).prefetch(prefetch_buffer_size)
