"""Ops that join strings: across tensors, along axes, by segment and into n-grams."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.sparse.partitions import check_splits, splits_of
from dfgraph.ops.strings.elementwise import (
    check_result,
    joined_elementwise,
    scalar_item,
    total_length,
)


class Joining(Op):
    separator: bytes = b""

    allocates_outputs = True
    grad = no_gradient

    def check_joined(self, results: int, *inputs: Array) -> None:
        """Equal strings may share their memory, which joined ones cannot."""
        gaps = max(sum(each.size for each in inputs) - results, 0)
        check_result(results, sum(map(total_length, inputs)) + gaps * len(self.separator))

    def join_each(self, groups: Iterable[Iterable[bytes]]) -> Array:
        return np.fromiter(map(self.separator.join, groups), object)


def _joined_shape(shapes: Sequence[Dims]) -> Dims:
    """Scalars go with any shape, and the other shapes must be equal."""
    ranked = [shape for shape in shapes if shape]
    if not ranked:
        return None if None in shapes else ()
    return functools.reduce(dims.merge, ranked, None)


@op("StringJoin", inputs="inputs:N*string", outputs="output:string")
class StringJoin(Joining):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        return _joined_shape([each.dims for each in inputs])

    def kernel(self) -> Kernel:
        def join(*inputs: Array) -> Array:
            _joined_shape([each.shape for each in inputs])
            arrays = np.broadcast_arrays(*inputs) or [np.array(b"", object)]
            self.check_joined(arrays[0].size, *arrays)
            return joined_elementwise(arrays, self.separator)

        return join


@op("ReduceJoin", inputs="inputs:string reduction_indices:int32", outputs="output:string")
class ReduceJoin(Joining):
    keep_dims: bool = False

    def _reduced(self, shape: tuple[Dim, ...], axes: Sequence[int]) -> tuple[Any, ...]:
        gone = {dims.normalize_axis(axis, len(shape)) for axis in axes}
        if len(gone) < len(axes):
            raise ValueError(f"the axes {list(axes)} repeat")
        if self.keep_dims:
            return tuple(1 if axis in gone else size for axis, size in enumerate(shape))
        return tuple(size for axis, size in enumerate(shape) if axis not in gone)

    def infer_shape(self, inputs: Tensor, reduction_indices: Tensor) -> Dims:
        axes = constant_value(reduction_indices)
        if inputs.dims is None or axes is None:
            return None
        return self._reduced(inputs.dims, axes.ravel().tolist())

    def kernel(self) -> Kernel:
        def join(inputs: Array, reduction_indices: Array) -> Array:
            axes = reduction_indices.ravel().tolist()
            shape = self._reduced(inputs.shape, axes)
            self.check_joined(math.prod(shape), inputs)
            # The first axis listed is joined first, so it must vary fastest.
            moved = np.moveaxis(inputs, axes[::-1], range(inputs.ndim - len(axes), inputs.ndim))
            rows = moved.reshape(math.prod(shape), math.prod(inputs.shape[axis] for axis in axes))
            return self.join_each(rows.tolist()).reshape(shape)

        return join


@op(
    "UnsortedSegmentJoin",
    inputs="inputs:string segment_ids:Tindices num_segments:Tnumsegments",
    outputs="output:string",
)
class UnsortedSegmentJoin(Joining):
    Tindices: DType = one_of(dtypes.INDEX)
    Tnumsegments: DType = index_type()

    def infer_shape(self, inputs: Tensor, segment_ids: Tensor, num_segments: Tensor) -> Dims:
        if inputs.dims is None or segment_ids.dims is None:
            return None
        return (constant_int(num_segments), *inputs.dims[len(segment_ids.dims) :])

    def kernel(self) -> Kernel:
        def join(inputs: Array, ids: Array, num_segments: Array) -> Array:
            count, row_shape = scalar_item(num_segments, "num_segments"), inputs.shape[ids.ndim :]
            dims.merge(inputs.shape[: ids.ndim], ids.shape)
            if count < 0 or ((ids < 0) | (ids >= count)).any():
                raise ValueError(f"segment ids must be in the range [0, {count})")
            width = math.prod(row_shape)
            check_result(count * width, total_length(inputs) + inputs.size * len(self.separator))
            groups: dict[int, list[bytes]] = {}
            places = ids.reshape(-1, 1) * np.int64(width) + np.arange(width)
            for place, text in zip(places.ravel().tolist(), inputs.flat, strict=True):
                groups.setdefault(place, []).append(text)
            joined = np.full(count * width, b"", object)
            joined[list(groups)] = self.join_each(groups.values())
            return joined.reshape(count, *row_shape)

        return join


@op(
    "StringNGrams",
    inputs="data:string data_splits:Tsplits",
    outputs="ngrams:string ngrams_splits:Tsplits",
)
class StringNGrams(Joining):
    ngram_widths: tuple[int, ...]
    left_pad: bytes
    right_pad: bytes
    pad_width: int
    preserve_short_sequences: bool
    Tsplits: DType = index_type(dtypes.int64)

    def infer_shape(self, data: Tensor, data_splits: Tensor) -> list[Dims]:
        dims.with_rank(data.dims, 1, "data")
        return [(None,), dims.with_rank(data_splits.dims, 1, "data_splits")]

    def _margin(self, width: int) -> int:
        return width - 1 if self.pad_width < 0 else min(self.pad_width, width - 1)

    def _check_size(self, data: Array, lengths: Array) -> None:
        """Bound the n-grams of rows of these lengths. A token or pad is in `width` at most."""
        pads, text, count, size = len(self.left_pad + self.right_pad), total_length(data), 0, 0
        for width in self.ngram_widths:
            margin = self._margin(width)
            found = int(np.maximum(lengths + (2.0 * margin - width + 1), 0).sum())
            count += found
            size += min(width, found) * (text + len(lengths) * margin * pads)
            size += found * width * max(len(self.separator), 1)  # Empty parts take time too.
        if self.preserve_short_sequences:
            size += len(lengths) * max(self.pad_width, 0) * (pads + 2 * len(self.separator) + 16)
        check_result(count, size)

    def _padded(self, tokens: list[bytes], margin: int) -> list[bytes]:
        return [self.left_pad] * margin + tokens + [self.right_pad] * margin

    def _ngrams(self, tokens: list[bytes]) -> list[bytes]:
        found: list[bytes] = []
        for width in self.ngram_widths:
            margin = self._margin(width)
            if len(tokens) + 2 * margin < width:
                continue
            padded = self._padded(tokens, margin)
            count = len(padded) - width + 1
            shifted = [padded[start : start + count] for start in range(width)]
            found += map(self.separator.join, zip(*shifted, strict=True))
        if self.preserve_short_sequences and tokens and not found:
            return [self.separator.join(self._padded(tokens, self.pad_width))]
        return found

    def kernel(self) -> Kernel:
        if min(self.ngram_widths, default=1) < 1:
            raise ValueError(f"ngram_widths must be positive, got {list(self.ngram_widths)}")

        def ngrams(data: Array, splits: Array) -> tuple[Array, Array]:
            (count,) = dims.with_rank(data.shape, 1, "data")
            if not count or not splits.size:
                return data[:0].copy(), np.zeros_like(splits)
            check_splits(splits, len(data))
            self._check_size(data, np.diff(splits))
            tokens = data.tolist()
            rows = [self._ngrams(tokens[a:b]) for a, b in itertools.pairwise(splits.tolist())]
            values = np.fromiter(itertools.chain.from_iterable(rows), object)
            return values, splits_of(list(map(len, rows)), splits.dtype)

        return ngrams


def string_join(
    inputs: Sequence[TensorLike], separator: str = "", name: str | None = None
) -> Tensor:
    """Join tensors of one shape, or scalars, element by element."""
    return apply(StringJoin, inputs, separator=separator, name=name)


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Join the strings along each `axis` in turn, or all of them in row-major order."""
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    axis = renamed_argument("axis", axis, "reduction_indices", reduction_indices)
    with name_scope(None, "ReduceJoin", [inputs, axis]):  # In TensorFlow `name` is only the op's.
        inputs = convert_to_tensor(inputs, dtypes.string, "inputs")
        if axis is None and inputs.rank is not None:
            axis = np.arange(inputs.rank, dtype=np.int32)[::-1]
        elif axis is None:
            axis = apply("Range", apply("Rank", inputs) - 1, -1, -1)
        return apply(ReduceJoin, inputs, axis, keep_dims=keep, separator=separator, name=name)


def unsorted_segment_join(
    inputs: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    separator: str = "",
    name: str | None = None,
) -> Tensor:
    """Join the rows that share a segment id."""
    return apply(
        UnsortedSegmentJoin, inputs, segment_ids, num_segments, separator=separator, name=name
    )


def ngrams(
    data: TensorLike,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: str | bytes | Sequence[str | bytes] | None = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Tensor:
    """Join each run of `ngram_width` neighbours along the last axis of a dense tensor."""
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError("padding_width must be positive, and needs pad_values.")
    pads = pad_values or ""
    left, right = (pads, pads) if isinstance(pads, str | bytes) else pads
    with name_scope(name, "StringNGrams", [data]):
        data = convert_to_tensor(data, dtypes.string, "data")
        values, leading_shape, splits = as_ragged_rows(data)
        joined = apply(
            StringNGrams,
            values,
            splits,
            separator=separator,
            ngram_widths=[ngram_width] if isinstance(ngram_width, int) else ngram_width,
            left_pad=left,
            right_pad=right,
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )
        return apply("Reshape", joined, apply("ConcatV2", [leading_shape, [-1]], 0))


def as_ragged_rows(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the flat values, the shape without its last axis, and the splits between rows."""
    shape = apply("Shape", dense, out_type=dtypes.int64)
    rows, values = apply("Prod", shape[:-1], 0), apply("Reshape", dense, [-1], name="rows")
    return values, shape[:-1], apply("Range", 0, rows + 1, 1) * shape[-1]
