"""`tf.contrib.legacy_seq2seq`: decoders and losses over lists that hold a tensor per step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api import nn, rnn
from dfgraph.api.contrib.rnn.cells import linear
from dfgraph.api.contrib.rnn.wrappers import attend, keys_of
from dfgraph.api.importing import declare_namespace
from dfgraph.api.layers.base import Scope
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "attention_decoder",
    "basic_rnn_seq2seq",
    "embedding_attention_decoder",
    "embedding_attention_seq2seq",
    "embedding_rnn_decoder",
    "embedding_rnn_seq2seq",
    "model_with_buckets",
    "rnn_decoder",
    "sequence_loss",
    "sequence_loss_by_example",
    "tied_rnn_seq2seq",
]

Steps = Sequence[TensorLike]
LossFunction = Callable[..., Tensor] | None
Decoded = tuple[list[Any], Any]


def rnn_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    cell: rnn.RNNCell,
    loop_function: Callable[[Any, int], Any] | None = None,
    scope: Scope = None,
) -> Decoded:
    """Return a cell's outputs and last state. `loop_function` makes an output the next input."""
    with tf.variable_scope(scope or "rnn_decoder") as own:
        outputs: list[Any] = []
        state = initial_state
        for step, given in enumerate(decoder_inputs):
            if step:
                if loop_function:
                    with tf.variable_scope("loop_function", reuse=True):
                        given = loop_function(outputs[-1], step)
                own.reuse_variables()
            output, state = cell(given, state)
            outputs.append(output)
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: rnn.RNNCell,
    dtype: DTypeLike = tf.float32,
    scope: Scope = None,
) -> Decoded:
    """Encode a sequence with a copy of `cell`, and decode from its last state with `cell`."""
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = rnn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: rnn.RNNCell,
    loop_function: Callable[[Any, int], Any] | None = None,
    dtype: DTypeLike = tf.float32,
    scope: Scope = None,
) -> Decoded:
    """Encode and decode with one cell, and so with the same variables."""
    with tf.variable_scope("combined_tied_rnn_seq2seq"):
        scope = scope or "tied_rnn_seq2seq"
        _, state = rnn.static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        tf.get_variable_scope().reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def attention_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    attention_states: Tensor,
    cell: rnn.RNNCell,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Callable[[Any, int], Any] | None = None,
    dtype: DTypeLike = None,
    scope: Scope = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """Like `rnn_decoder`, reading at each step from a memory shaped [batch, time, depth]."""
    if not decoder_inputs or num_heads < 1:
        raise ValueError("attention_decoder needs at least one input and one head.")
    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as own:
        memory, depth = attention_states[:, :, None], int(attention_states.shape[2])
        heads = [
            (keys_of(memory, depth, f"AttnW_{at}"), tf.get_variable(f"AttnV_{at}", [depth]))
            for at in range(num_heads)
        ]

        def read(query: Any) -> list[Tensor]:
            found = []
            for at, (keys, v) in enumerate(heads):
                with tf.variable_scope(f"Attention_{at}", reuse=tf.AUTO_REUSE):
                    found.append(attend(memory, keys, v, query))
            return found

        outputs: list[Any] = []
        state, reads = initial_state, [tf.zeros_like(attention_states[:, 0])] * num_heads
        if initial_state_attention:
            reads = read(state)
        for step, given in enumerate(decoder_inputs):
            if step:
                own.reuse_variables()
                if loop_function:
                    with tf.variable_scope("loop_function"):
                        given = loop_function(outputs[-1], step)
            output, state = cell(linear([given, *reads], int(given.shape[1])), state)
            reads = read(state)
            with tf.variable_scope("AttnOutputProjection"):
                outputs.append(linear([output, *reads], output_size or cell.output_size))
    return outputs, state


def _extract_argmax_and_embed(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> Callable[[Any, int], Any]:
    """Return the `loop_function` that feeds back the likeliest symbol."""

    def loop_function(output: Tensor, step: int) -> Any:
        logits = output if output_projection is None else nn.xw_plus_b(output, *output_projection)
        embedded = nn.embedding_lookup(embedding, tf.argmax(logits, 1))
        return embedded if update_embedding else tf.stop_gradient(embedded)

    return loop_function


def _embedded(
    symbols: Steps, shape: list[int], projection: Any, feed_previous: bool, update: bool
) -> tuple[list[Any], Any]:
    """Return a decoder's inputs and its `loop_function`."""
    embedding = tf.get_variable("embedding", shape)
    loop = _extract_argmax_and_embed(embedding, projection, update) if feed_previous else None
    return [nn.embedding_lookup(embedding, each) for each in symbols], loop


def embedding_rnn_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    cell: rnn.RNNCell,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Scope = None,
) -> Decoded:
    """Like `rnn_decoder`, on symbols. With `feed_previous`, only the first one is used."""
    with tf.variable_scope(scope or "embedding_rnn_decoder"):
        feeding = output_projection, feed_previous, update_embedding_for_previous
        inputs, loop = _embedded(decoder_inputs, [num_symbols, embedding_size], *feeding)
        return rnn_decoder(inputs, initial_state, cell, loop)


def embedding_attention_decoder(
    decoder_inputs: Steps,
    initial_state: Any,
    attention_states: Tensor,
    cell: rnn.RNNCell,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: DTypeLike = None,
    scope: Scope = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """Like `attention_decoder`, on symbols. With `feed_previous`, only the first one is used."""
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        feeding = output_projection, feed_previous, update_embedding_for_previous
        inputs, loop = _embedded(decoder_inputs, [num_symbols, embedding_size], *feeding)
        return attention_decoder(
            *(inputs, initial_state, attention_states, cell, output_size, num_heads, loop),
            initial_state_attention=initial_state_attention,
        )


def _encoded(symbols: Steps, cell: rnn.RNNCell, count: int, size: int) -> Decoded:
    encoder = rnn.EmbeddingWrapper(copy.deepcopy(cell), count, size)
    return rnn.static_rnn(encoder, symbols, dtype=tf.get_variable_scope().dtype)


def _decoded(decode: Callable[[bool], Decoded], feed_previous: Any) -> Decoded:
    """Return `decode(feed_previous)`. For a tensor, both are built and a run chooses."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous)

    def branch(feeds: bool) -> Decoded:
        with tf.variable_scope(tf.get_variable_scope(), reuse=not feeds):
            return decode(feeds)

    chosen: Decoded = tf.cond(
        feed_previous, lambda: branch(True), lambda: branch(False), strict=True
    )
    return chosen


def embedding_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: rnn.RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: TensorLike = False,
    dtype: DTypeLike = None,
    scope: Scope = None,
) -> Decoded:
    """Map symbols to the logits of others or, given `output_projection`, to what it projects."""
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encoded(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = rnn.OutputProjectionWrapper(cell, num_decoder_symbols)
        given = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        update = isinstance(feed_previous, bool)
        return _decoded(lambda feeds: embedding_rnn_decoder(*given, feeds, update), feed_previous)


def embedding_attention_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: rnn.RNNCell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: TensorLike = False,
    dtype: DTypeLike = None,
    scope: Scope = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """Like `embedding_rnn_seq2seq`, with attention to the encoder's outputs."""
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, state = _encoded(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = rnn.OutputProjectionWrapper(cell, num_decoder_symbols)
        given = decoder_inputs, state, tf.stack(outputs, 1), cell, num_decoder_symbols

        def decode(feeds: bool) -> Decoded:
            return embedding_attention_decoder(
                *given,
                *(embedding_size, num_heads, None, output_projection, feeds),
                update_embedding_for_previous=isinstance(feed_previous, bool),
                initial_state_attention=initial_state_attention,
            )

        return _decoded(decode, feed_previous)


def sequence_loss_by_example(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """Return the weighted cross entropy of each sequence."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            "logits, targets and weights must have as many steps each, "
            f"got {len(logits)}, {len(targets)} and {len(weights)}."
        )
    loss = softmax_loss_function or _cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        steps = zip(logits, targets, weights, strict=True)
        total = tf.add_n([loss(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (tf.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def _cross_entropy(labels: TensorLike, logits: TensorLike) -> Tensor:
    return nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.reshape(labels, [-1]), logits=logits
    )


def sequence_loss(
    logits: Steps,
    targets: Steps,
    weights: Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """Return the mean, or the sum, of `sequence_loss_by_example`."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        return (
            tf.reduce_mean(losses, name="truediv")
            if average_across_batch
            else tf.reduce_sum(losses)
        )


def model_with_buckets(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    targets: Steps,
    weights: Steps,
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Steps, Steps], Decoded],
    softmax_loss_function: LossFunction = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """Return the outputs and losses of a model for each pair of lengths, sharing variables."""
    longest_in, longest_out = buckets[-1]
    if len(encoder_inputs) < longest_in or min(len(targets), len(weights)) < longest_out:
        raise ValueError(f"The inputs, targets or weights are too short for bucket {buckets[-1]}.")
    loss: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with tf.name_scope(name, "model_with_buckets"):
        for steps_in, steps_out in buckets:
            with tf.variable_scope(tf.get_variable_scope(), reuse=bool(outputs)):
                logits, _ = seq2seq(encoder_inputs[:steps_in], decoder_inputs[:steps_out])
                labels = targets[:steps_out], weights[:steps_out]
                outputs.append(logits)
                losses.append(loss(logits, *labels, softmax_loss_function=softmax_loss_function))
    return outputs, losses


declare_namespace(__name__)
