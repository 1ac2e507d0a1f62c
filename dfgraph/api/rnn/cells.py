"""The standard cells: plain, LSTM and GRU, and a stack of any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from dfgraph.api.layers.arguments import Activation, activation_of, known_size
from dfgraph.api.layers.base import Scope
from dfgraph.api.rnn.cell import RNNCell, Step, check_cell
from dfgraph.core import nest
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.default_graph import name_scope
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math
from dfgraph.ops.nn.bias import bias_add
from dfgraph.variables.initializers import Ones, Zeros
from dfgraph.variables.partitioned import fixed_size_partitioner
from dfgraph.variables.scopes import Reuse, variable_scope
from dfgraph.variables.variable import Variable

Affine = tuple[Variable, Variable]
"""A kernel and a bias."""


class LSTMStateTuple(NamedTuple):
    """The state of an LSTM: its memory `c` and its last output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"c is {self.c.dtype.name}, but h is {self.h.dtype.name}.")
        dtype: DType = self.c.dtype
        return dtype


class UnitsCell(RNNCell):
    """A cell of `num_units` units, each fed by the input and by the cell's last output."""

    def __init__(
        self,
        num_units: int,
        activation: Activation = None,
        reuse: Reuse = None,
        name: Scope = None,
        dtype: DTypeLike = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse, **kwargs)
        self._num_units = int(num_units)
        self._activation = activation_of(activation, "tanh")

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _add_affine(
        self,
        prefix: str,
        input_shape: TensorShape,
        gates: int,
        kernel: Any,
        bias: Any,
        partitioner: object = None,
    ) -> Affine:
        """Create the weights of some gates, given the initializers of their kernel and bias."""
        depth = known_size(input_shape.with_rank(2), 1, self.name) + self.output_size
        width = gates * self._num_units
        return (
            self.add_weight(
                f"{prefix}kernel", [depth, width], initializer=kernel, partitioner=partitioner
            ),
            self.add_weight(f"{prefix}bias", [width], initializer=bias),
        )


def _affine(inputs: Tensor, recurrent: TensorLike, weights: Affine) -> Tensor:
    return bias_add(math.matmul(array.concat([inputs, recurrent], 1), weights[0]), weights[1])


class BasicRNNCell(UnitsCell):
    """A cell whose state is its output: one dense layer on the input and the state."""

    def build(self, input_shape: TensorShape) -> None:
        self._weights = self._add_affine("", input_shape, 1, None, Zeros())

    def call(self, inputs: Tensor, state: TensorLike) -> Step:
        output = self._activation(_affine(inputs, state, self._weights))
        return output, output


class GRUCell(UnitsCell):
    """A gated recurrent unit. Its gates start out biased to keep the state."""

    def __init__(
        self,
        num_units: int,
        activation: Activation = None,
        reuse: Reuse = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: Scope = None,
        dtype: DTypeLike = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, input_shape: TensorShape) -> None:
        kernel, bias = self._kernel_initializer, self._bias_initializer
        self._gates = self._add_affine("gates/", input_shape, 2, kernel, bias or Ones())
        self._candidate = self._add_affine("candidate/", input_shape, 1, kernel, bias or Zeros())

    def call(self, inputs: Tensor, state: TensorLike) -> Step:
        reset, keep = array.split(math.sigmoid(_affine(inputs, state, self._gates)), 2, 1)
        candidate = self._activation(_affine(inputs, reset * state, self._candidate))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMCell(UnitsCell):
    """Long short-term memory, with optional peepholes, clipping and a projection of the output.

    Without `state_is_tuple`, the state is `c` and `h` side by side in one matrix.
    """

    _result_names = "add", "mul"

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = None,
        reuse: Reuse = None,
        name: Scope = None,
        dtype: DTypeLike = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._unit_split, self._proj_split = (
            fixed_size_partitioner(count) if count else None
            for count in (num_unit_shards, num_proj_shards)
        )
        self._use_peepholes = use_peepholes
        self._cell_clip = cell_clip
        self._initializer = initializer
        self._num_proj = num_proj
        self._proj_clip = proj_clip
        self._forget_bias = forget_bias
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, input_shape: TensorShape) -> None:
        units, initializer = self._num_units, self._initializer
        self._weights = self._add_affine("", input_shape, 4, initializer, Zeros(), self._unit_split)
        self._peepholes = {
            gate: self.add_weight(f"w_{gate}_diag", [units], initializer=initializer)
            for gate in ("fio" if self._use_peepholes else "")
        }
        if self._num_proj:
            shape = [units, self._num_proj]
            self._projection = self.add_weight(
                "projection/kernel", shape, initializer=initializer, partitioner=self._proj_split
            )

    def _gate(self, gate: str, logits: Tensor, memory: TensorLike) -> Tensor:
        return math.sigmoid(logits + self._peepholes[gate] * memory if self._peepholes else logits)

    def call(self, inputs: Tensor, state: Any) -> Step:
        if not self._state_is_tuple:
            state = array.split(state, [self._num_units, self.output_size], 1)
        c, h = map(convert_to_tensor, state)
        i, candidate, f, o = array.split(_affine(inputs, h, self._weights), 4, 1)
        kept = c * self._gate("f", f + self._forget_bias, c)
        gained = self._gate("i", i, c) * self._activation(candidate)
        c = _clipped(math.add(kept, gained, self._result_names[0]), self._cell_clip)
        h = math.multiply(self._activation(c), self._gate("o", o, c), self._result_names[1])
        if self._num_proj:
            h = _clipped(math.matmul(h, self._projection), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else array.concat([c, h], 1)


def _clipped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else math.clip_by_value(x, -limit, limit)


class BasicLSTMCell(LSTMCell):
    """Long short-term memory without the options of `LSTMCell`."""

    _result_names = "Add", "Mul"

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = None,
        reuse: Reuse = None,
        name: Scope = None,
        dtype: DTypeLike = None,
        **kwargs: Any,
    ) -> None:
        kwargs.update(activation=activation, reuse=reuse, name=name, dtype=dtype)
        super().__init__(
            num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **kwargs
        )


class MultiRNNCell(RNNCell):
    """Cells stacked so that each feeds the next. A cell that is listed twice shares its weights."""

    def __init__(self, cells: Sequence[RNNCell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not nest.is_nested(cells):
            raise TypeError(f"cells must be a list or tuple, got {cells!r}.")
        if not cells:
            raise ValueError("MultiRNNCell needs at least one cell.")
        for cell in cells:
            check_cell("Each of cells", cell)
            if not state_is_tuple and nest.is_nested(cell.state_size):
                raise ValueError("A cell whose state is a tuple needs state_is_tuple=True.")
        self._cells = cells
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        with name_scope("MultiRNNCellZeroState", values=[batch_size]):
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Any, state: Any) -> Step:
        if not self._state_is_tuple:
            state = array.split(state, [cell.state_size for cell in self._cells], 1)
        if not nest.is_nested(state) or len(state) != len(self._cells):
            raise ValueError(f"Expected a tuple of {len(self._cells)} states, got {state!r}.")
        states = []
        for index, (cell, before) in enumerate(zip(self._cells, state, strict=True)):
            with variable_scope(f"cell_{index}"):
                inputs, after = cell(inputs, before)
            states.append(after)
        return inputs, tuple(states) if self._state_is_tuple else array.concat(states, 1)
