"""Helpers, which choose a decoder's next input: the true one, or one made from its output."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dfgraph as tf
from dfgraph.api import nn
from dfgraph.api.rnn.stepping import as_lengths, as_tensors, swap_batch_and_time
from dfgraph.core import dims, nest
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.tensor import Tensor, TensorLike

Next = tuple[Any, Any, Any]
"""Which rows are finished, the next inputs and the next state."""


def embedder(embedding: Any) -> Callable[[Tensor], Any]:
    """Return the function from ids to inputs, given it or the table to look them up in."""
    return embedding if callable(embedding) else lambda ids: nn.embedding_lookup(embedding, ids)


def tokens(start_tokens: TensorLike, end_token: TensorLike) -> tuple[Tensor, Tensor]:
    starts = tf.convert_to_tensor(start_tokens, tf.int32, "start_tokens")
    end = tf.convert_to_tensor(end_token, tf.int32, "end_token")
    dims.with_rank(starts.dims, 1, "start_tokens"), dims.with_rank(end.dims, 0, "end_token")
    return starts, end


def _drawn(logits: Tensor, seed: int | None) -> Tensor:
    return tf.multinomial(logits, 1, seed, output_dtype=tf.int32)[:, 0]


class Helper:
    """The base of helpers.

    A subclass gives the three methods, and `batch_size`, `sample_ids_shape` and `sample_ids_dtype`.
    """

    _batch_size: Any
    _sample_ids_shape: Any = tf.TensorShape([])
    _sample_ids_dtype: Any = tf.int32

    @property
    def batch_size(self) -> Any:
        return self._batch_size

    @property
    def sample_ids_shape(self) -> Any:
        return self._sample_ids_shape

    @property
    def sample_ids_dtype(self) -> Any:
        return self._sample_ids_dtype

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        """Return which rows are finished at the start, and the first inputs."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize.")

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        """Return the ids that a step's outputs stand for: by default the likeliest."""
        return tf.argmax(outputs, -1, output_type=tf.int32)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        raise NotImplementedError(f"{type(self).__name__} must define next_inputs.")


class CustomHelper(Helper):
    """A helper whose methods are three functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], Any],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Next],
        sample_ids_shape: ShapeLike = None,
        sample_ids_dtype: DTypeLike = None,
    ) -> None:
        self._initialize_fn = initialize_fn
        self._sample_fn = sample_fn
        self._next_inputs_fn = next_inputs_fn
        self._sample_ids_shape = tf.TensorShape(sample_ids_shape or [])
        self._sample_ids_dtype = sample_ids_dtype or tf.int32

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        finished, inputs = self._initialize_fn()
        self._batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    """Feeds the true inputs, shaped [batch, time, ...], until each row reaches its length."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: TensorLike,
        time_major: bool = False,
        name: str | None = None,
    ) -> None:
        with tf.name_scope(name, "TrainingHelper"):
            is_one = not any(map(tf.is_tensor, nest.flatten(inputs)))
            self.inputs = tf.convert_to_tensor(inputs) if is_one else as_tensors(inputs)
            self.sequence_length: Any = as_lengths(tf.convert_to_tensor(sequence_length))
            self._batch_size = tf.size(self.sequence_length)
            series = self.inputs
            if not time_major:
                series = nest.map_structure(swap_batch_and_time, series)
            self._zero_inputs = nest.map_structure(lambda x: tf.zeros_like(x[0]), series)
            self._input_tas = nest.map_structure(
                lambda x: tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x), series
            )

    def _at(self, time: TensorLike) -> tuple[Tensor, Any]:
        finished = self.sequence_length <= time
        return finished, tf.cond(
            tf.reduce_all(finished),
            lambda: self._zero_inputs,
            lambda: nest.map_structure(lambda each: each.read(time), self._input_tas),
            strict=True,
        )

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return self._at(0)

    def next_inputs(
        self,
        time: Tensor,
        outputs: Any,
        state: Any,
        sample_ids: Any = None,
        name: str | None = None,
    ) -> Next:
        return (*self._at(time + 1), state)


class _ScheduledHelper(TrainingHelper):
    """Replaces the true input of some rows by one that is made from the output."""

    def _schedule(self, probability: TensorLike, seed: int | None) -> None:
        self._probability = tf.convert_to_tensor(probability, name="sampling_probability")
        if self._probability.rank not in (0, 1, None):
            raise ValueError(
                f"sampling_probability must be a scalar or a vector, got {self._probability.shape}."
            )
        self._scheduling_seed = seed

    def _chosen_rows(self) -> Any:
        dtype = self._probability.dtype.base_dtype
        draws = tf.random_uniform([self.batch_size], dtype=dtype, seed=self._scheduling_seed)
        return draws < self._probability

    @staticmethod
    def _mixed(true: Tensor, chosen: Tensor, source: Tensor, make: Callable[..., Any]) -> Tensor:
        """Return `true`, with `make` of the rows of `source` in place of those chosen."""
        sides = tf.to_int32(chosen)
        rows = tf.dynamic_partition(tf.range(tf.size(chosen)), sides, 2)
        mixed = tf.dynamic_stitch(
            rows, [tf.gather(true, rows[0]), make(tf.gather(source, rows[1]), rows[1])]
        )
        mixed.set_shape(true.shape)
        return mixed


class ScheduledEmbeddingTrainingHelper(_ScheduledHelper):
    """Now and then feeds the embedding of an id drawn from the output. Other rows' ids are -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: TensorLike,
        embedding: Any,
        sampling_probability: TensorLike,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._schedule(sampling_probability, scheduling_seed)
        self._embedding_fn = embedder(embedding)
        self._seed = seed

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        ids = _drawn(outputs, self._seed)
        return tf.where(self._chosen_rows(), ids, -tf.ones_like(ids))

    def next_inputs(
        self,
        time: Tensor,
        outputs: Any,
        state: Any,
        sample_ids: Any = None,
        name: str | None = None,
    ) -> Next:
        finished, true = self._at(time + 1)
        mixed = self._mixed(true, sample_ids >= 0, sample_ids, lambda x, _: self._embedding_fn(x))
        return finished, mixed, state


class ScheduledOutputTrainingHelper(_ScheduledHelper):
    """Now and then feeds the output, or `next_inputs_fn` of it. Such rows have the id 1."""

    def __init__(
        self,
        inputs: TensorLike,
        sequence_length: TensorLike,
        sampling_probability: TensorLike,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
        auxiliary_inputs: TensorLike = None,
        name: str | None = None,
    ) -> None:
        inputs = tf.convert_to_tensor(inputs)
        self._own_depth = None
        if auxiliary_inputs is not None:
            self._own_depth = tf.shape(inputs)[-1]
            inputs = tf.concat([inputs, auxiliary_inputs], -1)
        super().__init__(inputs, sequence_length, time_major, name)
        self._schedule(sampling_probability, seed)
        self._next_inputs_fn = next_inputs_fn or tf.identity

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        return tf.to_int32(self._chosen_rows())

    def next_inputs(
        self,
        time: Tensor,
        outputs: Any,
        state: Any,
        sample_ids: Any = None,
        name: str | None = None,
    ) -> Next:
        finished, true = self._at(time + 1)

        def make(chosen: Tensor, rows: Tensor) -> Tensor:
            made = self._next_inputs_fn(chosen)
            if self._own_depth is None:
                return made
            return tf.concat([made, tf.gather(true, rows)[..., self._own_depth :]], -1)

        return finished, self._mixed(true, sample_ids > 0, outputs, make), state


class InferenceHelper(Helper):
    """Feeds back `sample_fn` of the output, through `next_inputs_fn`, until `end_fn` holds."""

    def __init__(
        self,
        sample_fn: Callable[[Any], Any],
        sample_shape: ShapeLike,
        sample_dtype: DTypeLike,
        start_inputs: Any,
        end_fn: Callable[[Any], Any],
        next_inputs_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        self._sample_fn = sample_fn
        self._sample_ids_shape = tf.TensorShape(sample_shape)
        self._sample_ids_dtype = sample_dtype
        self._start_inputs = tf.convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = tf.shape(self._start_inputs)[0]
        self._end_fn = end_fn
        self._next_inputs_fn = next_inputs_fn or tf.identity

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return tf.fill([self._batch_size], False), self._start_inputs

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        return self._end_fn(sample_ids), self._next_inputs_fn(sample_ids), state


class GreedyEmbeddingHelper(Helper):
    """Feeds the embedding of the likeliest id, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: TensorLike, end_token: TensorLike) -> None:
        self._embedding_fn = embedder(embedding)
        self._start_tokens, self._end_token = tokens(start_tokens, end_token)
        self._batch_size = tf.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return tf.zeros_like(self._start_tokens, tf.bool), self._start_inputs

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Next:
        finished = tf.equal(sample_ids, self._end_token)
        inputs = tf.cond(  # The end token need not have an embedding.
            tf.reduce_all(finished),
            lambda: self._start_inputs,
            lambda: self._embedding_fn(sample_ids),
            strict=True,
        )
        return finished, inputs, state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of an id that is drawn from the output's softmax."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: TensorLike,
        end_token: TensorLike,
        softmax_temperature: TensorLike = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._temperature = softmax_temperature
        self._seed = seed

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        logits = outputs if self._temperature is None else outputs / self._temperature
        return _drawn(logits, self._seed)
