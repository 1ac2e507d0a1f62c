"""Attention mechanisms, which weigh the steps of a memory by how well each answers a query."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.layers import Dense, Layer
from dfgraph.api.layers.arguments import known_size
from dfgraph.api.rnn.cell import size_along
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike

Normalizer = Callable[[Tensor], Tensor]
KeysAndValues = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class AttentionMechanism:
    """The base of what `AttentionWrapper` calls with a query and a state."""


class _BaseAttentionMechanism(AttentionMechanism):
    """Holds a memory shaped [batch, time, ...]. Programs subclass it under this name.

    A subclass's `__call__` gives its scores and its state to `_probability_fn`.
    """

    _scope_name = "attention"

    def __init__(
        self,
        query_layer: Layer | None,
        memory: TensorLike,
        probability_fn: Callable[[Tensor, Any], Tensor],
        memory_sequence_length: TensorLike = None,
        memory_layer: Layer | None = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: TensorLike = None,
        custom_key_value_fn: KeysAndValues | None = None,
        name: str | None = None,
    ) -> None:
        self.query_layer, self.memory_layer = query_layer, memory_layer
        self._unmasked_probability_fn = probability_fn
        self._lengths = memory_sequence_length
        self._mask_value = -math.inf if score_mask_value is None else score_mask_value
        with tf.name_scope(name, "BaseAttentionMechanismInit"):
            values = tf.convert_to_tensor(memory, name="memory")
            if check_inner_dims_defined and not values.shape[2:].is_fully_defined():
                raise ValueError(f"The memory's inner sizes must be known, got {values.shape}.")
            if self._lengths is not None:
                mask = tf.sequence_mask(self._lengths, size_along(values, 1), values.dtype)
                values = values * mask[(..., *[None] * (len(values.shape) - 2))]
            keys = values if memory_layer is None else memory_layer(values)
            if custom_key_value_fn is not None:
                keys, values = custom_key_value_fn(keys, values)
            self._keys, self._values, self.dtype = keys, values, keys.dtype.base_dtype
            self._batch_size, self._alignments_size = size_along(keys, 0), size_along(keys, 1)

    keys = property(lambda self: self._keys)
    values = property(lambda self: self._values)
    batch_size = property(lambda self: self._batch_size)
    alignments_size = property(lambda self: self._alignments_size)
    state_size = property(lambda self: self._alignments_size)

    def _score(self, query: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Return the weights, shaped [batch, time], and the next state."""
        with tf.variable_scope(None, self._scope_name, [query]):
            score = self._score(query)
        alignments = self._probability_fn(score, state)
        return alignments, alignments

    def _probability_fn(self, score: Tensor, state: Any) -> Tensor:
        if self._lengths is not None:
            problem = "Every memory_sequence_length must be greater than zero."
            with tf.control_dependencies([tf.assert_positive(self._lengths, message=problem)]):
                mask = tf.sequence_mask(self._lengths, size_along(score, 1))
            score = tf.where(mask, score, self._mask_value * tf.ones_like(score))
        return self._unmasked_probability_fn(score, state)

    def initial_alignments(self, batch_size: TensorLike, dtype: DTypeLike) -> Tensor:
        return tf.zeros([batch_size, self._alignments_size], dtype)

    def initial_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        return self.initial_alignments(batch_size, dtype)


def _luong_score(query: Tensor, keys: Tensor, scale: bool) -> Tensor:
    if not query.shape[-1:].is_compatible_with(keys.shape[-1:]):
        raise ValueError(
            f"The query has {query.shape[-1]} units and the keys have {keys.shape[-1]}. "
            "Give the attention as many num_units as the cell has outputs."
        )
    score = tf.squeeze(tf.matmul(query[:, None], keys, transpose_b=True), [1])
    if not scale:
        return score
    return score * tf.get_variable("attention_g", [], query.dtype, tf.ones_initializer())


def _bahdanau_score(processed_query: Tensor, keys: Tensor, normalize: bool) -> Tensor:
    units, dtype = known_size(keys.shape, 2, "attention"), processed_query.dtype
    v: Any = tf.get_variable("attention_v", [units], dtype)
    hidden = keys + processed_query[:, None]
    if normalize:
        length = tf.get_variable("attention_g", [], dtype, tf.constant_initializer(units**-0.5))
        hidden += tf.get_variable("attention_b", [units], dtype, tf.zeros_initializer())
        v = length * v * tf.rsqrt(tf.reduce_sum(tf.square(v)))
    return tf.reduce_sum(v * tf.tanh(hidden), 2)


def _projection(name: str, units: int, dtype: DTypeLike) -> Dense:
    return Dense(units, use_bias=False, name=name, dtype=dtype or tf.float32)


class LuongAttention(_BaseAttentionMechanism):
    """Scores each step by the dot product of its key with the query."""

    _scope_name = "luong_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike = None,
        scale: bool = False,
        probability_fn: Normalizer | None = None,
        score_mask_value: TensorLike = None,
        dtype: DTypeLike = None,
        custom_key_value_fn: KeysAndValues | None = None,
        name: str = "LuongAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            lambda score, _: (probability_fn or nn.softmax)(score),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._scale, self._name = num_units, scale, name

    def _score(self, query: Tensor) -> Tensor:
        return _luong_score(query, self._keys, self._scale)


class BahdanauAttention(_BaseAttentionMechanism):
    """Scores each step by a hidden layer on its key and the query."""

    _scope_name = "bahdanau_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike = None,
        normalize: bool = False,
        probability_fn: Normalizer | None = None,
        score_mask_value: TensorLike = None,
        dtype: DTypeLike = None,
        custom_key_value_fn: KeysAndValues | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        super().__init__(
            _projection("query_layer", num_units, dtype),
            memory,
            lambda score, _: (probability_fn or nn.softmax)(score),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._normalize, self._name = num_units, normalize, name

    def _score(self, query: Tensor) -> Tensor:
        processed = self.query_layer(query) if self.query_layer else query
        return _bahdanau_score(processed, self._keys, self._normalize)


def hardmax(logits: TensorLike, name: str | None = None) -> Tensor:
    """Return one where the last axis is first largest, and zero elsewhere."""
    with tf.name_scope(name, "Hardmax", [logits]):
        logits = tf.convert_to_tensor(logits, name="logits")
        return tf.one_hot(tf.argmax(logits, -1), size_along(logits, -1), dtype=logits.dtype)


def safe_cumprod(x: TensorLike, *args: Any, **kwargs: Any) -> Tensor:
    """Return `cumprod` of probabilities by way of logarithms, so that its gradient is finite."""
    x = tf.convert_to_tensor(x, name="x")
    tiny = np.finfo(x.dtype.as_numpy_dtype).tiny
    return tf.exp(tf.cumsum(tf.log(tf.clip_by_value(x, tiny, 1)), *args, **kwargs))


def monotonic_attention(
    p_choose_i: TensorLike, previous_attention: TensorLike, mode: str
) -> Tensor:
    """Return where attention stops if it walks on from where it was, stopping with `p_choose_i`.

    "recursive" is exact, "parallel" needs no loop, and "hard" is for probabilities of 0 and 1.
    """
    stop, before = map(tf.convert_to_tensor, (p_choose_i, previous_attention))
    if mode == "hard":
        stop *= tf.cumsum(before, 1)
        return stop * tf.cumprod(1 - stop, 1, exclusive=True)
    if mode == "parallel":
        passed = safe_cumprod(1 - stop, 1, exclusive=True)
        return stop * passed * tf.cumsum(before / tf.clip_by_value(passed, 1e-10, 1.0), 1)
    if mode != "recursive":
        raise ValueError(f"mode must be 'recursive', 'parallel' or 'hard', got {mode!r}.")
    goes_on = tf.concat([tf.ones_like(stop[:, :1]), 1 - stop[:, :-1]], 1)
    reached = tf.scan(
        lambda arrived, step: step[0] * arrived + step[1],
        (tf.transpose(goes_on), tf.transpose(before)),
        tf.zeros_like(stop[:, 0]),
    )
    return stop * tf.transpose(reached)


class _Monotonic(_BaseAttentionMechanism):
    """Makes a mechanism start at the memory's first step, and never go back."""

    def _walk(self, noise: float, seed: int | None, bias: float, mode: str) -> None:
        def probability(score: Tensor, previous: Tensor) -> Tensor:
            if noise > 0:
                score += noise * tf.random_normal(tf.shape(score), dtype=score.dtype, seed=seed)
            stop = tf.cast(score > 0, score.dtype) if mode == "hard" else tf.sigmoid(score)
            return monotonic_attention(stop, previous, mode)

        self._unmasked_probability_fn, self._score_bias_init = probability, bias

    def _score(self, query: Tensor) -> Tensor:
        score = super()._score(query)
        start = tf.constant_initializer(self._score_bias_init)
        return score + tf.get_variable("attention_score_bias", [], query.dtype, start)

    def initial_alignments(self, batch_size: TensorLike, dtype: DTypeLike) -> Tensor:
        return tf.one_hot(tf.zeros([batch_size], tf.int32), self._alignments_size, dtype=dtype)


class LuongMonotonicAttention(_Monotonic, LuongAttention):
    """Monotonic attention with Luong's scores."""

    _scope_name = "luong_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike = None,
        scale: bool = False,
        score_mask_value: TensorLike = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        lengths = memory_sequence_length
        super().__init__(
            num_units, memory, lengths, scale, None, score_mask_value, dtype, None, name
        )
        self._walk(sigmoid_noise, sigmoid_noise_seed, score_bias_init, mode)


class BahdanauMonotonicAttention(_Monotonic, BahdanauAttention):
    """Monotonic attention with Bahdanau's scores."""

    _scope_name = "bahdanau_monotonic_attention"

    def __init__(
        self,
        num_units: int,
        memory: TensorLike,
        memory_sequence_length: TensorLike = None,
        normalize: bool = False,
        score_mask_value: TensorLike = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: DTypeLike = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        lengths, mask = memory_sequence_length, score_mask_value
        super().__init__(num_units, memory, lengths, normalize, None, mask, dtype, None, name)
        self._walk(sigmoid_noise, sigmoid_noise_seed, score_bias_init, mode)
