"""Reading label sequences from the logits of a network trained with the CTC loss."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.kit import (
    Array,
    Dims,
    Operation,
    Tensor,
    TensorLike,
    apply_op,
    dims,
    no_gradient,
    op,
    since_v2,
)
from dfgraph.ops.nn.ctc import OverFrames
from dfgraph.ops.nn.softmax import log_probabilities
from dfgraph.ops.sparse.partitions import sparse_rows

_INPUTS = "inputs:T sequence_length:int32"
_SPARSE_DIMS: tuple[Dims, ...] = ((None, 2), (None,), (2,))

Labels = tuple[int, ...]


def _sparse(lengths: list[int] | Array, labels: Any) -> tuple[Array, Array, Array]:
    indices, shape = sparse_rows(lengths)
    return indices, np.array(labels, np.int64), shape


@op(
    "CTCGreedyDecoder",
    inputs=_INPUTS,
    outputs="decoded_indices:int64 decoded_values:int64 decoded_shape:int64 log_probability:T",
)
class CTCGreedyDecoder(OverFrames):
    merge_repeated: bool = False
    blank_index: int = since_v2(-1)

    grad = no_gradient

    def infer_shape(self, inputs: Tensor, lengths: Tensor) -> list[Dims]:
        return [*_SPARSE_DIMS, (self.fit(inputs.dims, lengths.dims)[1], 1)]

    def compute(self, logits: Array, lengths: Array) -> list[Array]:
        in_use = self.frames_in_use(logits, lengths).T
        best = logits.argmax(2).T
        kept = in_use & (best != dims.normalize_axis(self.blank_index, logits.shape[2]))
        if self.merge_repeated:
            kept &= np.diff(best, prepend=-1) != 0
        costs = -logits.max(2).T.sum(1, keepdims=True, where=in_use)
        return [*_sparse(kept.sum(1), best[kept]), costs]


def _search(frames: Array, width: int) -> list[tuple[Labels, float]]:
    """Return the likeliest label sequences with their log-probabilities, best first."""
    beam: list[Labels] = [()]
    # The log-probability of each prefix by paths that end in a blank, and in its last label.
    in_blank, in_label = np.zeros(1), np.full(1, -np.inf)
    for frame in frames:
        lasts = np.array([prefix[-1] if prefix else -1 for prefix in beam], int)
        totals = np.logaddexp(in_blank, in_label)
        repeats = lasts[:, None] == np.arange(len(frame) - 1)
        grown = np.where(repeats, in_blank[:, None], totals[:, None]) + frame[:-1]
        in_blank, in_label = totals + frame[-1], in_label + frame[lasts]
        places = {prefix: place for place, prefix in enumerate(beam)}
        for place, prefix in enumerate(beam):
            if prefix and prefix[:-1] in places:  # Growing its parent reaches it too.
                twin = places[prefix[:-1]], prefix[-1]
                in_label[place], grown[twin] = np.logaddexp(in_label[place], grown[twin]), -np.inf
        in_blank = np.pad(in_blank, (0, grown.size), constant_values=-np.inf)
        in_label = np.append(in_label, grown)
        totals = np.logaddexp(in_blank, in_label)
        best = np.argsort(-totals, kind="stable")[: min(width, np.count_nonzero(totals > -np.inf))]
        in_blank, in_label = in_blank[best], in_label[best]
        beam = [_candidate(beam, place, len(frame) - 1) for place in best.tolist()]
    return list(zip(beam, np.logaddexp(in_blank, in_label), strict=True))


def _candidate(beam: list[Labels], place: int, label_count: int) -> Labels:
    """The candidates are the prefixes in the beam, then each of those grown by each label."""
    if place < len(beam):
        return beam[place]
    parent, label = divmod(place - len(beam), label_count)
    return (*beam[parent], label)


@op(
    "CTCBeamSearchDecoder",
    inputs=_INPUTS,
    outputs="decoded_indices:top_paths*int64 decoded_values:top_paths*int64 "
    "decoded_shape:top_paths*int64 log_probability:T",
)
class CTCBeamSearchDecoder(OverFrames):
    beam_width: int
    top_paths: int
    merge_repeated: bool = True

    grad = no_gradient

    def infer_shape(self, inputs: Tensor, lengths: Tensor) -> list[Dims]:
        if min(self.beam_width, self.top_paths) < 1:
            raise ValueError("beam_width and top_paths must be at least 1")
        parts = [shape for shape in _SPARSE_DIMS for _ in range(self.top_paths)]
        return [*parts, (self.fit(inputs.dims, lengths.dims)[1], self.top_paths)]

    def compute(self, logits: Array, lengths: Array) -> list[Array]:
        self.frames_in_use(logits, lengths)
        scores = log_probabilities(logits)
        beams = [_search(scores[:end, row], self.beam_width) for row, end in enumerate(lengths)]
        if (found := min(map(len, beams), default=self.top_paths)) < self.top_paths:
            raise ValueError(f"top_paths is {self.top_paths}, but the search found only {found}")
        paths = [self._decoded([beam[rank][0] for beam in beams]) for rank in range(self.top_paths)]
        totals = [[total for _, total in beam[: self.top_paths]] for beam in beams]
        parts = itertools.chain(*zip(*paths, strict=True))
        return [*parts, np.array(totals, logits.dtype).reshape(-1, self.top_paths)]

    def _decoded(self, sequences: list[Labels]) -> tuple[Array, Array, Array]:
        if self.merge_repeated:
            sequences = [tuple(label for label, _ in itertools.groupby(each)) for each in sequences]
        return _sparse([len(each) for each in sequences], list(itertools.chain(*sequences)))


def _results(node: Operation) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = node.outputs
    count = len(parts) // 3
    return [SparseTensor(*parts[rank::count]) for rank in range(count)], scores


def ctc_greedy_decoder(
    inputs: TensorLike, sequence_length: TensorLike, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """Return the labels with the highest logit in each frame, and minus the sum of those logits."""
    return _results(
        apply_op(CTCGreedyDecoder, inputs, sequence_length, merge_repeated=merge_repeated)
    )


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """Return the `top_paths` likeliest label sequences of each row, and their log-probabilities."""
    attrs: dict[str, Any] = {
        "beam_width": beam_width,
        "top_paths": top_paths,
        "merge_repeated": merge_repeated,
    }
    return _results(apply_op(CTCBeamSearchDecoder, inputs, sequence_length, **attrs))


def ctc_beam_search_decoder_v2(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """Return `ctc_beam_search_decoder`, keeping the repeats that a blank separates."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, False)
