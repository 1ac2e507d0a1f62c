"""Datasets of the records in files."""

from __future__ import annotations

from typing import Any

from dfgraph.api.data.dataset import Dataset
from dfgraph.api.data.structure import Spec
from dfgraph.ops.kit import Tensor, TensorLike, apply, convert_to_tensor, dtypes

BUFFER_BYTES = 1 << 18
_RECORD = Spec(dtypes.string, ())


class _Records(Dataset):
    """`filenames` is a tensor or a dataset. `num_parallel_reads` files take turns."""

    def __init__(
        self, op_type: str, filenames: Any, num_parallel_reads: int | None, *settings: TensorLike
    ) -> None:
        def read(names: Tensor) -> Dataset:
            return Dataset(apply(op_type, names, *settings), _RECORD)

        if not isinstance(filenames, Dataset):
            names = apply("Reshape", convert_to_tensor(filenames, dtypes.string), [-1])
            filenames = Dataset.from_tensor_slices(names)
        if filenames.output_types is not dtypes.string:
            raise TypeError("`filenames` must be a dataset of strings.")
        records = (
            filenames.flat_map(read)
            if num_parallel_reads is None
            else filenames.interleave(read, num_parallel_reads)
        )
        super().__init__(records._variant_tensor, _RECORD)


def _or(value: TensorLike, default: TensorLike) -> TensorLike:
    return default if value is None else value


class TextLineDataset(_Records):
    """The lines of text files, without their ends. `compression_type` may be GZIP or ZLIB."""

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        settings = _or(compression_type, ""), _or(buffer_size, BUFFER_BYTES)
        super().__init__("TextLineDataset", filenames, num_parallel_reads, *settings)


class TFRecordDataset(_Records):
    """The records of TFRecord files. `compression_type` may be GZIP or ZLIB."""

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        settings = _or(compression_type, ""), _or(buffer_size, BUFFER_BYTES)
        super().__init__("TFRecordDataset", filenames, num_parallel_reads, *settings)


class FixedLengthRecordDataset(_Records):
    """The runs of `record_bytes` bytes between the header and the footer of each file."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: TensorLike,
        header_bytes: TensorLike = None,
        footer_bytes: TensorLike = None,
        buffer_size: TensorLike = None,
        compression_type: TensorLike = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        sizes = _or(header_bytes, 0), record_bytes, _or(footer_bytes, 0)
        settings = *sizes, _or(buffer_size, BUFFER_BYTES), _or(compression_type, "")
        super().__init__("FixedLengthRecordDatasetV2", filenames, num_parallel_reads, *settings)
