"""`AttentionWrapper`: a cell that reads a memory at each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import dfgraph as tf
from dfgraph.api.contrib.seq2seq.attention import AttentionMechanism
from dfgraph.api.layers import Dense, Layer
from dfgraph.api.rnn.cell import RNNCell, Step, batched_zeros, check_cell
from dfgraph.core import nest
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.tensor import Tensor, TensorLike


class AttentionWrapperState(NamedTuple):
    """With a list of mechanisms, each of the last three fields is a tuple."""

    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> AttentionWrapperState:
        """Return the state with some fields replaced by others of their structure and shapes."""

        def checked(old: Any, new: Any) -> Any:
            if isinstance(old, Tensor) and isinstance(new, Tensor):
                return tf.ensure_shape(new, old.shape)
            return new

        state: AttentionWrapperState = nest.map_structure(checked, self, self._replace(**kwargs))
        return state


def _compute_attention(
    attention_mechanism: Any, cell_output: Tensor, attention_state: Any, attention_layer: Any
) -> tuple[Tensor, Tensor, Any]:
    """Return what a mechanism reads for a cell's output, its weights and its next state."""
    alignments, state = attention_mechanism(cell_output, state=attention_state)
    read = tf.squeeze(tf.matmul(alignments[:, None], attention_mechanism.values), [1])
    if attention_layer is not None:
        read = attention_layer(tf.concat([cell_output, read], 1))
    return read, alignments, state


class AttentionWrapper(RNNCell):
    """Feeds a cell its input and the last attention, and attends with its output as the query.

    The attention is what the mechanisms read or, given `attention_layer_size` or
    `attention_layer`, a layer on that and the cell's output.
    """

    def __init__(
        self,
        cell: RNNCell,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Tensor, Tensor], Tensor] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., tuple[Tensor, Tensor, Any]] | None = None,
    ) -> None:
        super().__init__(name=name)
        check_cell("cell", cell)
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = mechanisms = nest.as_list(attention_mechanism)
        if not all(isinstance(each, AttentionMechanism) for each in mechanisms):
            raise TypeError(f"Expected an AttentionMechanism or a list of them, got {mechanisms}.")
        layers: list[Any] = [None] * len(mechanisms)
        if attention_layer_size is not None:
            if attention_layer is not None:
                raise ValueError("Give either attention_layer_size or attention_layer, not both.")
            dtype, sizes = mechanisms[0].dtype, nest.as_list(attention_layer_size)
            layers = [Dense(x, use_bias=False, name="attention_layer", dtype=dtype) for x in sizes]
        elif attention_layer is not None:
            layers = nest.as_list(attention_layer)
        if len(layers) != len(mechanisms):
            raise ValueError(
                f"Got {len(layers)} attention layers for {len(mechanisms)} mechanisms."
            )
        self._cell = cell
        self._attention_layers = layers
        self._attention_layer_size = sum(map(self._attention_size, mechanisms, layers))
        self._alignment_history = alignment_history
        self._cell_input_fn = cell_input_fn or (lambda *both: tf.concat(both, -1))
        self._output_attention = output_attention
        self._initial_cell_state = initial_cell_state
        self._attention_fn = attention_fn or _compute_attention

    def _attention_size(self, mechanism: Any, layer: Layer | None) -> int:
        depth = int(mechanism.values.shape[-1])
        if layer is None:
            return depth
        return int(layer.compute_output_shape([None, self._cell.output_size + depth])[-1])

    def _item_or_tuple(self, items: Any) -> Any:
        return tuple(items) if self._is_multi else next(iter(items))

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [each.alignments_size for each in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            tf.TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            self._item_or_tuple(each.state_size for each in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> AttentionWrapperState:
        mechanisms, cell_state = self._attention_mechanisms, self._initial_cell_state

        def history(first: Tensor) -> Any:
            if not self._alignment_history:
                return ()
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)

        with tf.name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            if cell_state is None:
                cell_state = self._cell.zero_state(batch_size, dtype)
            problem = (
                "The batch sizes of state and memory differ. For beams, tile_batch the memory."
            )
            checks = [
                tf.assert_equal(batch_size, x.batch_size, message=problem) for x in mechanisms
            ]
            with tf.control_dependencies(checks):
                cell_state = nest.map_structure(tf.identity, cell_state)
            alignments = [each.initial_alignments(batch_size, dtype) for each in mechanisms]
            return AttentionWrapperState(
                cell_state,
                batched_zeros(self._attention_layer_size, batch_size, dtype),
                tf.zeros([], tf.int32),
                self._item_or_tuple(alignments),
                self._item_or_tuple(map(history, alignments)),
                self._item_or_tuple(each.initial_state(batch_size, dtype) for each in mechanisms),
            )

    def call(self, inputs: Tensor, state: Any) -> Step:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(f"The state must be an AttentionWrapperState, got {state!r}.")
        cell_inputs = self._cell_input_fn(inputs, state.attention)
        output, cell_state = self._cell(cell_inputs, state.cell_state)
        before, histories = state.attention_state, state.alignment_history
        if not self._is_multi:
            before, histories = [before], [histories]
        each = zip(self._attention_mechanisms, before, self._attention_layers, strict=True)
        results = [self._attention_fn(mechanism, output, *rest) for mechanism, *rest in each]
        reads, alignments, after = zip(*results, strict=True)
        if self._alignment_history:
            histories = [x.write(state.time, y) for x, y in zip(histories, alignments, strict=True)]
        attention = tf.concat(reads, 1)
        tuples = map(self._item_or_tuple, (alignments, histories, after))
        new_state = AttentionWrapperState(cell_state, attention, state.time + 1, *tuples)
        return attention if self._output_attention else output, new_state
