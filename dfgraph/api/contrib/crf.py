"""`tf.contrib.crf`: a linear-chain conditional random field over scores shaped [batch, time, tags].

`transition_params[i, j]` is the score of going from tag `i` to tag `j`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.api import rnn
from dfgraph.api.layers.arguments import known_size
from dfgraph.api.rnn.cell import Step, size_along
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "CrfDecodeBackwardRnnCell",
    "CrfDecodeForwardRnnCell",
    "CrfForwardRnnCell",
    "crf_binary_score",
    "crf_decode",
    "crf_log_likelihood",
    "crf_log_norm",
    "crf_multitag_sequence_score",
    "crf_sequence_score",
    "crf_unary_score",
    "viterbi_decode",
]


class CrfForwardRnnCell(rnn.RNNCell):
    """A step of the forward algorithm. The state sums the paths that end in each tag."""

    def __init__(self, transition_params: TensorLike) -> None:
        super().__init__()
        self._transitions = tf.convert_to_tensor(transition_params)
        self.state_size = self.output_size = size_along(self._transitions, 0)  # type: ignore[misc]

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:  # type: ignore[override]
        sums = inputs + tf.reduce_logsumexp(tf.expand_dims(state, 2) + self._transitions, 1)
        return sums, sums


class CrfDecodeForwardRnnCell(CrfForwardRnnCell):
    """A step of Viterbi's algorithm. It outputs the best tag before each tag."""

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:  # type: ignore[override]
        paths = tf.expand_dims(state, 2) + self._transitions
        return tf.argmax(paths, 1, output_type=tf.int32), inputs + tf.reduce_max(paths, 1)


class CrfDecodeBackwardRnnCell(rnn.RNNCell):
    """A step back along the best path. Its input is the forward cell's output."""

    state_size = output_size = 1

    def __init__(self, num_tags: int) -> None:
        super().__init__()

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:  # type: ignore[override]
        tags = tf.gather(inputs, state, axis=1, batch_dims=1)
        return tags, tags


def _sum_within(scores: Tensor, lengths: TensorLike) -> Tensor:
    return tf.reduce_sum(scores * tf.sequence_mask(lengths, tf.shape(scores)[1], scores.dtype), 1)


def crf_unary_score(
    tag_indices: TensorLike, sequence_lengths: TensorLike, inputs: TensorLike
) -> Tensor:
    """Return the sum of the scores of each sequence's tags."""
    inputs, tags = tf.convert_to_tensor(inputs), tf.to_int32(tag_indices)
    # Programs pad tags with anything, such as -1.
    tags *= tf.sequence_mask(sequence_lengths, tf.shape(tags)[1], tf.int32)
    scores = tf.gather(inputs, tags[..., None], axis=2, batch_dims=2)[..., 0]
    return _sum_within(scores, sequence_lengths)


def crf_binary_score(
    tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike
) -> Tensor:
    """Return the sum of the scores of each sequence's transitions."""
    tags, lengths = tf.to_int32(tag_indices), tf.to_int32(sequence_lengths)
    tags *= tf.sequence_mask(lengths, tf.shape(tags)[1], tf.int32)
    pairs = tf.stack([tags[:, :-1], tags[:, 1:]], 2)
    return _sum_within(tf.gather_nd(tf.convert_to_tensor(transition_params), pairs), lengths - 1)


def crf_sequence_score(
    inputs: TensorLike,
    tag_indices: TensorLike,
    sequence_lengths: TensorLike,
    transition_params: TensorLike,
) -> Tensor:
    """Return the score of each sequence of tags, before normalization."""
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def _forward(cell: CrfForwardRnnCell, scores: Tensor, moves: Tensor, dtype: Any) -> Step:
    # The step of padding, which no sequence reaches, keeps the loop from being empty.
    rest = tf.pad(scores[:, 1:], [[0, 0], [0, 1], [0, 0]])
    return rnn.dynamic_rnn(cell, rest, moves, scores[:, 0], dtype)


def _moves(scores: Tensor, lengths: TensorLike) -> Tensor:
    return tf.clip_by_value(tf.to_int32(lengths), 1, tf.shape(scores)[1]) - 1


def crf_log_norm(
    inputs: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike
) -> Tensor:
    """Return the log-sum-exp of the scores of all possible sequences of tags."""
    scores, cell = tf.convert_to_tensor(inputs), CrfForwardRnnCell(transition_params)
    _, sums = _forward(cell, scores, _moves(scores, sequence_lengths), scores.dtype)
    total = tf.reduce_logsumexp(sums, 1)
    return tf.where(tf.to_int32(sequence_lengths) > 0, total, tf.zeros_like(total))


def crf_multitag_sequence_score(
    inputs: TensorLike,
    tag_bitmap: TensorLike,
    sequence_lengths: TensorLike,
    transition_params: TensorLike,
) -> Tensor:
    """Return `crf_log_norm` over the sequences whose every tag is true in `tag_bitmap`."""
    allowed = tf.where(tag_bitmap, inputs, tf.zeros_like(inputs) - np.inf)
    return crf_log_norm(allowed, sequence_lengths, transition_params)


def crf_log_likelihood(
    inputs: TensorLike,
    tag_indices: TensorLike,
    sequence_lengths: TensorLike,
    transition_params: TensorLike = None,
) -> tuple[Tensor, Any]:
    """Return each sequence's log-likelihood, and the transitions: a new variable if not given."""
    inputs = tf.convert_to_tensor(inputs)
    if transition_params is None:
        tags = known_size(inputs.shape, 2, "crf_log_likelihood")
        transition_params = tf.get_variable("transitions", [tags, tags], inputs.dtype)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: TensorLike, transition_params: TensorLike, sequence_length: TensorLike
) -> tuple[Tensor, Tensor]:
    """Return the best tags of each sequence, padded with zeros, and their score."""
    scores, cell = tf.convert_to_tensor(potentials), CrfDecodeForwardRnnCell(transition_params)
    moves = _moves(scores, sequence_length)
    pointers, best = _forward(cell, scores, moves, tf.int32)
    last = tf.argmax(best, 1, output_type=tf.int32)[:, None]
    backward = CrfDecodeBackwardRnnCell(cell.state_size)
    earlier, _ = rnn.dynamic_rnn(backward, tf.reverse_sequence(pointers, moves, 1, 0), moves, last)
    tags = tf.concat([last, earlier[:, :-1, 0]], 1)
    return tf.reverse_sequence(tags, moves + 1, 1, 0), tf.reduce_max(best, 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[Any], Any]:
    """Return the best tags of one sequence and their score, given NumPy arrays."""
    best, pointers = score[0], []
    for step in score[1:]:
        paths = np.expand_dims(best, 1) + transition_params
        best = step + paths.max(0)
        pointers.append(paths.argmax(0))
    tags = [np.argmax(best)]
    for before in reversed(pointers):
        tags.append(before[tags[-1]])
    return tags[::-1], np.max(best)
