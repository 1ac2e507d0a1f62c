"""Decoders, and the loop that runs one until every sequence has ended."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import dfgraph as tf
from dfgraph.api.contrib.seq2seq.helpers import Helper
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.rnn.cell import RNNCell, check_cell, sizes_of
from dfgraph.api.rnn.stepping import as_tensors, hold, swap_batch_and_time
from dfgraph.core import nest
from dfgraph.core.static import constant_int
from dfgraph.core.tensor import Tensor, TensorLike


class Decoder:
    """The base of what `dynamic_decode` runs.

    A subclass gives `initialize` and `step`, and `batch_size`, `output_size` and `output_dtype`.
    """

    batch_size: Any
    output_size: Any
    output_dtype: Any

    @property
    def tracks_own_finished(self) -> bool:
        """Whether a row that has finished may run again, as when beams change places."""
        return False

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        """Return which rows are finished, the first inputs and the first state."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize.")

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        """Return the outputs, the next state, the next inputs and which rows are finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """Return the time-major outputs and the state that `dynamic_decode` gives."""
        return outputs, final_state


class CellDecoder(Decoder):
    """A decoder that steps a cell, and passes its output through an optional layer."""

    def __init__(self, cell: RNNCell, initial_state: Any, output_layer: Layer | None) -> None:
        check_cell("cell", cell)
        if not (output_layer is None or hasattr(output_layer, "compute_output_shape")):
            raise TypeError(f"output_layer must be a Layer, got {output_layer!r}.")
        self._cell = cell
        self._initial_state = initial_state
        self._output_layer = output_layer

    def _projected(self, outputs: Any) -> Any:
        return outputs if self._output_layer is None else self._output_layer(outputs)

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        shape = tf.TensorShape([None, *sizes_of(self._cell.output_size)])
        return self._output_layer.compute_output_shape(shape)[1:]

    def _state_dtype(self) -> Any:
        return nest.flatten(as_tensors(self._initial_state))[0].dtype.base_dtype


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(CellDecoder):
    """Steps a cell on the inputs that a helper chooses."""

    def __init__(
        self, cell: RNNCell, helper: Helper, initial_state: Any, output_layer: Layer | None = None
    ) -> None:
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, got {helper!r}.")
        super().__init__(cell, initial_state, output_layer)
        self._helper = helper

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        dtype = self._state_dtype()
        outputs = nest.map_structure(lambda _: dtype, self._rnn_output_size())
        return BasicDecoderOutput(outputs, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        return (*self._helper.initialize(), self._initial_state)

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with tf.name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            outputs = self._projected(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: TensorLike = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Scope = None,
) -> tuple[Any, Any, Tensor]:
    """Step a decoder until every row is finished. Return its outputs, last state and lengths.

    With `impute_finished`, a finished row outputs zeros and keeps its state.
    """
    if not isinstance(decoder, Decoder):
        raise TypeError(f"decoder must be a Decoder, got {decoder!r}.")
    with tf.variable_scope(scope, "decoder"):
        finished, inputs, state = as_tensors(tuple(decoder.initialize()))
        batch = constant_int(tf.convert_to_tensor(decoder.batch_size))

        def new_sink(size: Any, dtype: Any) -> tf.TensorArray:
            shape = tf.TensorShape([batch]).concatenate(_static_shape(size))
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        def body(
            time: Tensor, sinks: Any, state: Any, inputs: Any, finished: Tensor, lengths: Tensor
        ) -> Any:
            outputs, new_state, new_inputs, ended = decoder.step(time, inputs, state)
            if not decoder.tracks_own_finished:
                ended = tf.logical_or(ended, finished)
            new_lengths = tf.where(finished, lengths, tf.fill(tf.shape(lengths), time + 1))
            if impute_finished:
                outputs = hold(finished, nest.map_structure(tf.zeros_like, outputs), outputs)
                new_state = hold(finished, state, new_state)
            sinks = nest.map_structure(lambda sink, x: sink.write(time, x), sinks, outputs)
            carried = new_state, new_inputs, ended, new_lengths
            return time + 1, sinks, *_shaped_like((state, inputs, finished, lengths), carried)

        sinks = nest.map_structure(new_sink, decoder.output_size, decoder.output_dtype)
        _, sinks, state, _, _, lengths = tf.while_loop(
            lambda *values: tf.logical_not(tf.reduce_all(values[4])),
            body,
            (tf.constant(0), sinks, state, inputs, finished, tf.zeros_like(finished, tf.int32)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs = nest.map_structure(tf.TensorArray.stack, sinks)
        with suppress(NotImplementedError):  # How a subclass says that it has nothing to do.
            outputs, state = decoder.finalize(outputs, state, lengths)
        if not output_time_major:
            outputs = nest.map_structure(swap_batch_and_time, outputs)
    return outputs, state, lengths


def _static_shape(size: Any) -> tf.TensorShape:
    return tf.TensorShape(None if isinstance(size, Tensor) else size)


def _shaped_like(old: Any, new: Any) -> Any:
    """Return the loop's next values, with the static shapes that its first ones have."""
    new = as_tensors(new)
    nest.assert_same_structure(old, new, check_types=False)
    for before, after in zip(nest.flatten(old), nest.flatten(new), strict=True):
        if isinstance(after, Tensor):
            after.set_shape(before.shape)
    return new
