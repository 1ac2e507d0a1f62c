"""Fused cells, which take a whole time-major sequence at once."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api import rnn
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.rnn.cell import Step
from dfgraph.api.rnn.stepping import as_lengths, reversed_in_time
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import TensorLike
from dfgraph.variables.scopes import Reuse


class FusedRNNCell:
    """The base of functions from a tensor or a list of steps to the outputs and the last state."""

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DTypeLike = None,
        sequence_length: TensorLike = None,
        scope: Scope = None,
    ) -> Step:
        is_list = isinstance(inputs, list)
        series = tf.stack(inputs) if is_list else tf.convert_to_tensor(inputs)
        outputs, state = self._run(series, initial_state, dtype, sequence_length, scope)
        return tf.unstack(outputs, len(inputs)) if is_list else outputs, state

    def _run(self, series: Any, state: Any, dtype: Any, lengths: Any, scope: Scope) -> Step:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")


class FusedRNNCellAdaptor(FusedRNNCell):
    """Runs an `RNNCell` over a sequence."""

    def __init__(self, cell: rnn.RNNCell, use_dynamic_rnn: bool = False) -> None:
        self._cell = cell

    def _run(self, series: Any, state: Any, dtype: Any, lengths: Any, scope: Scope) -> Step:
        return rnn.dynamic_rnn(self._cell, series, lengths, state, dtype, None, False, True, scope)


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a fused cell from the end of each sequence to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def _run(self, series: Any, state: Any, dtype: Any, lengths: Any, scope: Scope) -> Step:
        backward = reversed_in_time(series, as_lengths(lengths), 0)
        outputs, state = self._cell(backward, state, dtype, lengths, scope=scope)
        return reversed_in_time(outputs, as_lengths(lengths), 0), state


class LSTMBlockFusedCell(Layer):
    """An `LSTMCell` that is run over a sequence."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Reuse = None,
        dtype: DTypeLike = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse)
        self.num_units = num_units
        self._cell = rnn.LSTMCell(num_units, use_peephole, cell_clip, forget_bias=forget_bias)

    def call(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: DTypeLike = None,
        sequence_length: TensorLike = None,
    ) -> Step:
        own = tf.get_variable_scope()
        self._cell._fix_scope(own)  # The variables are this layer's, with no scope of the cell's.
        run = FusedRNNCellAdaptor(self._cell)
        return run(inputs, initial_state, dtype or self.dtype, sequence_length, own)
