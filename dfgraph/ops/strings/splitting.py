"""Ops that split each string of a vector into a row of a sparse matrix."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    op,
    renamed_argument,
)
from dfgraph.ops.sparse.partitions import sparse_rows
from dfgraph.ops.strings.elementwise import scalar_item


class Splitting(Op):
    allocates_outputs = True
    grad = no_gradient

    def splitter(self, separator: bytes) -> Callable[[bytes], list[bytes]]:
        raise NotImplementedError

    def infer_shape(self, input: Tensor, separator: Tensor) -> list[Dims]:
        dims.with_rank(input.dims, 1, "input")
        dims.with_rank(separator.dims, 0, "the separator")
        return [(None, 2), (None,), (2,)]

    def kernel(self) -> Kernel:
        def split(input: Array, separator: Array) -> tuple[Array, Array, Array]:
            dims.with_rank(input.shape, 1, "input")
            rows = list(map(self.splitter(scalar_item(separator, "the separator")), input.tolist()))
            indices, shape = sparse_rows(list(map(len, rows)))
            return indices, np.fromiter(itertools.chain.from_iterable(rows), object), shape

        return split


@op(
    "StringSplit",
    inputs="input:string delimiter:string",
    outputs="indices:int64 values:string shape:int64",
)
class StringSplit(Splitting):
    """Each byte of the delimiter splits by itself, and with none, every byte is a token."""

    skip_empty: bool = True

    def splitter(self, separator: bytes) -> Callable[[bytes], list[bytes]]:
        if not separator:
            return re.compile(b"(?s).").findall
        if self.skip_empty:
            return re.compile(b"[^%s]+" % re.escape(separator)).findall
        split = re.compile(b"[%s]" % re.escape(separator)).split
        return lambda text: split(text) if text else []


@op(
    "StringSplitV2",
    inputs="input:string sep:string",
    outputs="indices:int64 values:string shape:int64",
)
class StringSplitV2(Splitting):
    """Splits as Python does, except that a `maxsplit` of 0 sets no limit.

    After `maxsplit` words between white space comes the rest of the text, even if that is empty.
    """

    maxsplit: int = -1

    def splitter(self, separator: bytes) -> Callable[[bytes], list[bytes]]:
        def words(text: bytes) -> list[bytes]:
            found = text.split(None, self.maxsplit)
            return [*found, b""] if len(found) == self.maxsplit else found

        if self.maxsplit > 0 and not separator:
            return words
        return lambda text: text.split(separator or None, self.maxsplit or -1)


def _require_sparse(result_type: str) -> None:
    if result_type != "SparseTensor":
        raise ValueError(f"Only result_type='SparseTensor' is supported, got {result_type!r}.")


def string_split(
    source: TensorLike,
    sep: TensorLike = None,
    skip_empty: bool = True,
    delimiter: TensorLike = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """Split a vector of strings at any byte of `sep`, by default a space."""
    _require_sparse(result_type)
    sep = renamed_argument("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        split = apply_op(StringSplit, source, " " if sep is None else sep, skip_empty=skip_empty)
    return SparseTensor(*split.outputs)


def string_split_v2(
    input: TensorLike = None,
    sep: TensorLike = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike = None,
    name: str | None = None,
) -> SparseTensor:
    """Split a string or a vector of them at the whole of `sep`, by default at whitespace."""
    _require_sparse(result_type)
    input = renamed_argument("input", input, "source", source)
    with name_scope(name, "StringSplit", [input, sep]):
        texts = convert_to_tensor(input, dtypes.string, "input")
        if texts.rank == 0:
            texts = apply("ExpandDims", texts, 0)
        split = apply_op(StringSplitV2, texts, "" if sep is None else sep, maxsplit=maxsplit)
        return SparseTensor(*split.outputs)
