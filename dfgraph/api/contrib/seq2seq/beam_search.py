"""Beam search: a decoder that keeps the few best sequences of each example."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.contrib.seq2seq.decoding import CellDecoder
from dfgraph.api.contrib.seq2seq.helpers import embedder, tokens
from dfgraph.api.contrib.seq2seq.wrapper import AttentionWrapperState
from dfgraph.api.layers.base import Layer
from dfgraph.api.rnn.cell import RNNCell, size_along
from dfgraph.api.rnn.stepping import as_tensors
from dfgraph.core import dims, nest
from dfgraph.core.building import apply
from dfgraph.core.static import constant_int
from dfgraph.core.tensor import Tensor, TensorLike


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    """`predicted_ids` are whole sequences, best beam first. The other field has each step's."""

    predicted_ids: Any
    beam_search_decoder_output: Any


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    """Repeat each row of some tensors `multiplier` times, as beams need of a memory or state."""

    def tiled(given: TensorLike) -> Any:
        x = tf.convert_to_tensor(given)
        if not x.dims:
            raise ValueError(f"tile_batch needs a known rank of at least 1, got {x}.")
        copies = tf.tile(x[:, None], [1, multiplier, *[1] * (len(x.dims) - 1)])
        return _regrouped(copies, 2, [size_along(x, 0) * multiplier])

    with tf.name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(tiled, t)


def gather_tree(
    step_ids: TensorLike,
    parent_ids: TensorLike,
    max_sequence_lengths: TensorLike,
    end_token: TensorLike,
    name: str | None = None,
) -> Tensor:
    """Return whole beams, shaped [time, batch, beam], given each step's ids and their parents."""
    return apply("GatherTree", step_ids, parent_ids, max_sequence_lengths, end_token, name=name)


def _regrouped(x: Any, count: int, leading: list[Any]) -> Any:
    """Give other sizes to the first `count` axes, unless `x` is not kept by row."""
    if not _has_rows(x):
        return x
    rest = [size_along(x, axis) for axis in range(count, len(x.shape))]
    result = tf.reshape(x, [*leading, *rest])
    result.set_shape([size if isinstance(size, int) else None for size in (*leading, *rest)])
    return result


def _has_rows(x: Any) -> bool:
    return isinstance(x, Tensor) and x.rank != 0


def _picked(x: Any, choices: Tensor) -> Any:
    """Return the items along the second axis that `choices` names for each example."""
    return tf.gather(x, choices, axis=1, batch_dims=1) if _has_rows(x) else x


def _attention_in(cell_state: Any) -> Tensor:
    """Return the mean of the weights of all mechanisms."""
    states = (cell_state,) if isinstance(cell_state, AttentionWrapperState) else cell_state
    found = [
        tf.reduce_mean(nest.flatten(each.alignments), 0)
        for each in (states if isinstance(states, tuple) else ())
        if isinstance(each, AttentionWrapperState)
    ]
    if not found:
        raise ValueError("coverage_penalty_weight must be 0.0 for a cell without attention.")
    return tf.reduce_mean(found, 0)


class BeamSearchDecoder(CellDecoder):
    """Searches for likely sequences. The state and any memory must come from `tile_batch`.

    The penalties for short sequences and for unread memory are those of Wu et al., 2016.
    """

    def __init__(
        self,
        cell: RNNCell,
        embedding: Any,
        start_tokens: TensorLike,
        end_token: TensorLike,
        initial_state: Any,
        beam_width: int,
        output_layer: Layer | None = None,
        length_penalty_weight: TensorLike = 0.0,
        coverage_penalty_weight: float = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        super().__init__(cell, initial_state, output_layer)
        if coverage_penalty_weight < 0:
            raise ValueError(f"coverage_penalty_weight is negative: {coverage_penalty_weight}.")
        self._embedding_fn = embedder(embedding)
        self._start_tokens, self._end_token = tokens(start_tokens, end_token)
        self._batch_size: Any = size_along(self._start_tokens, 0)
        self._beam_width = beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def batch_size(self) -> Any:
        return self._batch_size

    @property
    def output_size(self) -> Any:
        return BeamSearchDecoderOutput(*[tf.TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> Any:
        return BeamSearchDecoderOutput(self._state_dtype(), tf.int32, tf.int32)

    def _by_beam(self, values: Any) -> Any:
        leading = [self._batch_size, self._beam_width]
        return nest.map_structure(lambda x: _regrouped(x, 1, leading), values)

    def _by_row(self, values: Any) -> Any:
        leading = [self._batch_size * self._beam_width]
        return nest.map_structure(lambda x: _regrouped(x, 2, leading), values)

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        starts = tf.tile(self._start_tokens[:, None], [1, self._beam_width])
        # All beams start alike, so only the first one counts.
        is_spare = tf.zeros_like(starts) < tf.range(self._beam_width)
        zeros = tf.zeros_like(starts, self._state_dtype())
        cell_state = self._by_beam(as_tensors(self._initial_state))
        state = BeamSearchDecoderState(
            cell_state,
            tf.where(is_spare, zeros - math.inf, zeros),
            is_spare,
            tf.zeros_like(starts, tf.int64),
            _attention_in(cell_state) if self._coverage_penalty_weight else (),
        )
        return is_spare, self._embedding_fn(starts), state

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with tf.name_scope(name, "BeamSearchDecoderStep"):
            stepped = self._cell(self._by_row(inputs), self._by_row(state.cell_state))
            outputs, cell_state = self._by_beam(stepped)
            logits = self._projected(outputs)
            words, dtype = size_along(logits, 2), logits.dtype
            is_end = tf.equal(tf.range(words), self._end_token)
            running = tf.logical_not(state.finished)[..., None]
            # A finished beam can only go on with more end tokens, which cost nothing.
            padding = tf.cast(~is_end, dtype) * dtype.min
            totals = state.log_probs[..., None] + tf.where_v2(
                running, nn.log_softmax(logits), padding
            )
            lengths = state.lengths[..., None] + tf.to_int64(running & ~is_end)
            scores = totals / ((5 + tf.cast(lengths, dtype)) / 6) ** self._length_penalty_weight
            read = state.accumulated_attention_probs
            if self._coverage_penalty_weight:
                read += _attention_in(cell_state) * tf.cast(running, dtype)
                scores += self._coverage_penalty(read) * tf.cast(~running, dtype)

            flat = [self._batch_size, self._beam_width * words]
            best, choices = nn.top_k(_regrouped(scores, 3, flat), self._beam_width)
            ids, parents = choices % words, choices // words
            kept = nest.map_structure(
                lambda x: _picked(x, parents),
                state._replace(cell_state=cell_state, accumulated_attention_probs=read),
            )
            state = kept._replace(
                log_probs=_picked(_regrouped(totals, 3, flat), choices),
                finished=kept.finished | tf.equal(ids, self._end_token),
                lengths=kept.lengths + tf.to_int64(~kept.finished),
            )
            following = tf.cond(  # The end token need not have an embedding.
                tf.reduce_all(state.finished), lambda: inputs, lambda: self._embedding_fn(ids)
            )
        return BeamSearchDecoderOutput(best, ids, parents), state, following, state.finished

    def _coverage_penalty(self, read: Tensor) -> Any:
        # A weight of exactly zero is that of the memory's padding.
        shares = tf.where(tf.equal(read, 0), tf.ones_like(read), tf.minimum(read, 1))
        return self._coverage_penalty_weight * tf.reduce_sum(tf.log(shares), 2, keepdims=True)

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        parents, lengths = outputs.parent_ids, final_state.lengths
        longest = tf.to_int32(tf.reduce_max(lengths, 1))
        ids = gather_tree(outputs.predicted_ids, parents, longest, self._end_token)

        def by_final_beam(history: Any) -> Any:
            """Return an array that has a row for each beam as a tensor that follows the beams."""
            if not isinstance(history, tf.TensorArray) or not history.element_shape.ndims:
                return history
            steps, rows = tf.shape(parents)[0], self._batch_size * self._beam_width
            known = constant_int(tf.convert_to_tensor(rows))
            if not dims.compatible(tuple(history.element_shape[:1].as_list()), (known,)):
                return history
            beams = tf.zeros_like(parents) + tf.range(self._beam_width)
            is_within = tf.transpose(tf.sequence_mask(lengths, steps), [2, 0, 1])
            sources = tf.where(is_within, gather_tree(beams, parents, longest, -1), beams)
            stacked = _regrouped(history.stack(), 2, [steps, self._batch_size, self._beam_width])
            return _regrouped(tf.gather(stacked, sources, axis=2, batch_dims=2), 3, [steps, rows])

        if self._reorder_tensor_arrays:
            cell_state = nest.map_structure(by_final_beam, final_state.cell_state)
            final_state = final_state._replace(cell_state=cell_state)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
