"""Ops along one axis of sequences: rolling, reversing, masking and repeating."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.arguments import int_vector, replaced
from dfgraph.ops.array.gathering import check_indices, gather
from dfgraph.ops.array.reshaping import broadcast_to, expand_dims, reshape
from dfgraph.ops.array.selecting import where
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    one_of,
    op,
    renamed_argument,
)


@op("Roll", inputs="input:T shift:Tshift axis:Taxis", outputs="output:T")
class Roll(Op):
    Tshift: DType = one_of(dtypes.INDEX)
    Taxis: DType = one_of(dtypes.INDEX)

    allocates_outputs = True

    def infer_shape(self, input: Tensor, shift: Tensor, axis: Tensor) -> Dims:
        dims.merge(shift.dims, axis.dims)
        return dims.at_least_rank(input.dims, 1, "the input")

    def kernel(self) -> Kernel:
        def rotate(input: Array, shift: Array, axis: Array) -> Array:
            dims.merge(shift.shape, axis.shape)
            return np.roll(input, int_vector(shift, "the shift"), int_vector(axis, "the axis"))

        return rotate

    def grad(self, g: Tensor, out: Tensor, _: Tensor, shift: Tensor, axis: Tensor) -> list[Tensor]:
        return [roll(g, -shift, axis)]


def roll(input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """Move elements `shift` places along `axis`. Those that pass the end come in at the start."""
    return apply(Roll, input, shift, axis, name=name)


@op("ReverseSequence", inputs="input:T seq_lengths:Tlen", outputs="output:T")
class ReverseSequence(Op):
    seq_dim: int
    batch_dim: int = 0
    Tlen: DType = index_type(dtypes.int64)

    def infer_shape(self, input: Tensor, seq_lengths: Tensor) -> Dims:
        return self._shape(input.dims, seq_lengths.dims)

    def _shape(self, sizes: Dims, lengths: Dims) -> Dims:
        (count,) = dims.with_rank(lengths, 1, "seq_lengths")
        if sizes is None:
            return None
        batch, time = (dims.normalize_axis(n, len(sizes)) for n in (self.batch_dim, self.seq_dim))
        if batch == time:
            raise ValueError(f"batch_dim and seq_dim must differ, but both are {batch}")
        return replaced(sizes, batch, dims.merge_dim(sizes[batch], count, "the batch sizes"))

    def kernel(self) -> Kernel:
        axes = (self.batch_dim, self.seq_dim)

        def flip(input: Array, seq_lengths: Array) -> Array:
            self._shape(input.shape, seq_lengths.shape)
            rows = np.moveaxis(input, axes, (0, 1))
            check_indices(seq_lengths, rows.shape[1] + 1, "seq_lengths")
            steps, lengths = np.arange(rows.shape[1]), seq_lengths[:, None]
            sources = np.where(steps < lengths, lengths - 1 - steps, steps)
            return np.moveaxis(rows[np.arange(len(rows))[:, None], sources], (0, 1), axes)

        return flip

    def grad(self, g: Tensor, out: Tensor, input: Tensor, seq_lengths: Tensor) -> list[Tensor]:
        return [reverse_sequence(g, seq_lengths, self.seq_dim, self.batch_dim)]


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of each sequence `i`, and keep the rest."""
    time = renamed_argument("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch = renamed_argument("batch_axis", batch_axis, "batch_dim", batch_dim)
    return apply(ReverseSequence, input, seq_lengths, seq_dim=time, batch_dim=batch, name=name)


def sequence_mask(
    lengths: TensorLike,
    maxlen: TensorLike = None,
    dtype: DTypeLike = dtypes.bool,
    name: str | None = None,
) -> Tensor:
    """Return a row of `maxlen` flags for each length, of which that many are set."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            maxlen = apply("Maximum", apply("Max", reshape(lengths, [-1]), 0), 0)
        maxlen = convert_to_tensor(maxlen)
        dims.with_rank(maxlen.dims, 0, "maxlen")
        mask = ranges.range(maxlen) < apply("Cast", expand_dims(lengths, -1), DstT=maxlen.dtype)
        return mask if dtype in (None, dtypes.bool) else apply("Cast", mask, DstT=dtype)


def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None
) -> Tensor:
    """Repeat each slice along `axis`, or each element, one number of times or its own."""
    with name_scope(name, "Repeat", [input, repeats]):
        x = reshape(input, [-1], "flat") if axis is None else convert_to_tensor(input, name="input")
        x = reshape(x, [1], "flat") if x.dims == () else x
        counts = apply("Cast", repeats, DstT=dtypes.int32)
        count = measuring.shape(x)[axis or 0]
        if counts.dims in ((), (1,)):
            each = reshape(counts, [], "each")
            sources = ranges.range(count * each) // each
        else:
            sources = where(sequence_mask(broadcast_to(counts, [count])))[:, 0]
        return gather(x, sources, name="Reshape", axis=axis or 0)
