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


def _search(frames: Array, width: int, count: int) -> list[tuple[Labels, float]]:
    """Return the `count` likeliest label sequences with their log-probabilities, best first."""
    blank = frames.shape[1] - 1
    # A prefix is known by its parent's number and its last label. The empty one has the number 0.
    numbers: dict[tuple[int, int], int] = {}
    beam, parents, lasts = np.array([[0], [-1], [-1]])
    # The log-probability of each prefix by paths that end in a blank, and in its last label.
    in_blank, in_label = np.zeros(1), np.full(1, -np.inf)
    for frame in frames:
        totals = np.logaddexp(in_blank, in_label)
        grown = totals[:, None] + frame[:-1]
        rows = np.flatnonzero(lasts >= 0)
        grown[rows, lasts[rows]] = in_blank[rows] + frame[lasts[rows]]  # A repeat needs a blank.
        in_blank, in_label = totals + frame[-1], in_label + frame[lasts]
        by_number = beam.argsort()
        sources = by_number[beam.searchsorted(parents, sorter=by_number).clip(max=len(beam) - 1)]
        rows = np.flatnonzero(beam[sources] == parents)  # Growing their parents reaches these too.
        twins = sources[rows], lasts[rows]
        in_label[rows], grown[twins] = np.logaddexp(in_label[rows], grown[twins]), -np.inf
        # The candidates are the prefixes in the beam, then each of those grown by each label.
        best = _best(np.append(np.logaddexp(in_blank, in_label), grown), width)
        is_new = best >= len(beam)
        rows, labels = np.divmod(best[is_new] - len(beam), max(blank, 1))
        steps = list(zip(beam[rows].tolist(), labels.tolist(), strict=True))
        found = [numbers.setdefault(step, len(numbers) + 1) for step in steps]
        order = np.where(is_new, len(beam) + is_new.cumsum() - 1, best)
        pairs = [(beam, found), (parents, beam[rows]), (lasts, labels)]
        beam, parents, lasts = (np.append(old, np.array(new, int))[order] for old, new in pairs)
        in_blank = np.append(in_blank, np.full(len(rows), -np.inf))[order]
        in_label = np.append(in_label, grown[rows, labels])[order]
    steps = list(numbers)
    paths = [_labels(number, steps) for number in beam[:count].tolist()]
    return list(zip(paths, np.logaddexp(in_blank, in_label)[:count], strict=True))


def _best(scores: Array, count: int) -> Array:
    """Return the places of the best possible scores, in order. Of equal ones the first wins."""
    floor = -np.partition(-scores, count - 1)[count - 1] if count < len(scores) else -np.inf
    places = np.flatnonzero((scores > -np.inf) & ~(scores < floor))
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _labels(number: int, steps: list[tuple[int, int]]) -> Labels:
    labels = []
    while number:
        number, label = steps[number - 1]
        labels.append(label)
    return tuple(reversed(labels))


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
        sizes = self.beam_width, self.top_paths
        beams = [_search(scores[:end, row], *sizes) for row, end in enumerate(lengths)]
        if (found := min(map(len, beams), default=self.top_paths)) < self.top_paths:
            raise ValueError(f"top_paths is {self.top_paths}, but the search found only {found}")
        paths = [self._decoded([beam[rank][0] for beam in beams]) for rank in range(self.top_paths)]
        totals = [[total for _, total in beam] for beam in beams]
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
