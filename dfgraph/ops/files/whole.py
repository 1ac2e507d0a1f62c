"""Whole files, read, written and found by pattern."""

from __future__ import annotations

import os

import numpy as np

from dfgraph.ops.files import records
from dfgraph.ops.files.failures import as_op_errors
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    Kernel,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    no_gradient,
    op,
)
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph_proto.files import make_parent, write_whole
from dfgraph_proto.patterns import matching_paths


class _FileOp(Op):
    stateful = True
    grad = no_gradient


@op("ReadFile", inputs="filename:string", outputs="contents:string")
class ReadFile(_FileOp):
    def infer_shape(self, filename: Tensor) -> Dims:
        return dims.with_rank(filename.dims, 0, "filename")

    def bind(self, context: Context) -> Kernel:
        def read(filename: Array) -> bytes:
            context.check_file(path := scalar_item(filename, "filename"))
            return records.whole_file(path)

        return read


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    """Return the contents of a file."""
    return apply(ReadFile, filename, name=name)


@op("WriteFile", inputs="filename:string contents:string")
class WriteFile(_FileOp):
    def infer_shape(self, filename: Tensor, contents: Tensor) -> list[Dims]:
        dims.with_rank(filename.dims, 0, "filename")
        dims.with_rank(contents.dims, 0, "contents")
        return []

    def bind(self, context: Context) -> Kernel:
        def write(filename: Array, contents: Array) -> None:
            path = os.fsdecode(scalar_item(filename, "filename"))
            context.check_file(path, writing=True)
            data = scalar_item(contents, "contents")
            with as_op_errors(path):
                make_parent(path)
                write_whole(path, data)

        return write


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """Write `contents` to a file, making its folder if need be."""
    return apply_op(WriteFile, filename, contents, name=name)


@op("MatchingFiles", inputs="pattern:string", outputs="filenames:string")
class MatchingFiles(_FileOp):
    def infer_shape(self, pattern: Tensor) -> Dims:
        if (pattern.rank or 0) > 1:
            raise ValueError(f"pattern must be a scalar or a vector, but is rank {pattern.rank}")
        return (None,)

    def bind(self, context: Context) -> Kernel:
        def match(patterns: Array) -> Array:
            found = [x for each in patterns.flat for x in matching_paths(each, context.check_file)]
            return np.array(sorted(map(os.fsencode, found)), object)

        return match


def matching_files(pattern: TensorLike, name: str | None = None) -> Tensor:
    """Return the sorted names of the files that match a glob pattern, or any of several."""
    return apply(MatchingFiles, pattern, name=name)
