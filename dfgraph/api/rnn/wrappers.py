"""Cells that add something around another cell."""

from __future__ import annotations

import hashlib
import itertools
import operator
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from dfgraph.api.layers.arguments import Activation, activation_of, known_size
from dfgraph.api.layers.base import Scope
from dfgraph.api.nn.sparsity import dropout
from dfgraph.api.rnn.cell import RNNCell, Step, check_cell, sizes_of
from dfgraph.api.rnn.cells import LSTMStateTuple
from dfgraph.core import dtypes, nest
from dfgraph.core.default_graph import device
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.scopes import DeviceRule
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math
from dfgraph.ops.nn.bias import bias_add
from dfgraph.ops.random import random_uniform
from dfgraph.variables.initializers import RandomUniform, Zeros
from dfgraph.variables.scopes import Reuse, get_variable_scope
from dfgraph.variables.sharing import get_variable


class Wrapper(RNNCell):
    """A cell with the sizes and the state of the one that it wraps."""

    def __init__(self, cell: RNNCell, **kwargs: Any) -> None:
        check_cell("cell", cell)
        super().__init__(**kwargs)
        self.wrapped_cell = cell

    @property
    def state_size(self) -> Any:
        return self.wrapped_cell.state_size

    @property
    def output_size(self) -> Any:
        return self.wrapped_cell.output_size

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        return self.wrapped_cell.zero_state(batch_size, dtype)


class TransparentWrapper(Wrapper):
    """A wrapper without a scope, so that adding it leaves the names of the variables alone."""

    def _inner(self, inputs: Any, state: Any, scope: Scope) -> Step:
        cell = self.wrapped_cell
        step = cell(inputs, state) if scope is None else cell(inputs, state, scope=scope)
        self._variables.update(getattr(cell, "_variables", {}))
        return step


def _droppable(state: Any) -> Any:
    """Spare the memory of an LSTM."""
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return nest.is_nested(state) or isinstance(state, Tensor)


class DropoutWrapper(TransparentWrapper):
    """Dropout on a cell's input, output and state.

    With `variational_recurrent`, one mask serves all the steps and examples of a run.
    """

    def __init__(
        self,
        cell: RNNCell,
        input_keep_prob: TensorLike = 1.0,
        output_keep_prob: TensorLike = 1.0,
        state_keep_prob: TensorLike = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: DTypeLike = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        self._seed = seed
        self._visitor = dropout_state_filter_visitor or _droppable
        self._keep: dict[str, TensorLike] = {}
        given = {"input": input_keep_prob, "state": state_keep_prob, "output": output_keep_prob}
        for part, keep in given.items():
            if isinstance(keep, Real) and not 0 <= float(keep) <= 1:
                raise ValueError(f"{part}_keep_prob must be between 0 and 1, got {keep}.")
            if keep != 1:
                self._keep[part] = keep
        self._noise: dict[tuple[str, int], Tensor] = {}
        if variational_recurrent:
            sizes = {"input": input_size, "state": cell.state_size, "output": cell.output_size}
            self._draw_noise(sizes, dtype)

    def _seed_for(self, part: str, index: int) -> int | None:
        """Return TensorFlow's seed for one tensor, so that the masks are the same."""
        if self._seed is None:
            return None
        digest = hashlib.md5(f"{self._seed}{part}_{index}".encode(), usedforsecurity=False)
        return int.from_bytes(digest.digest()[:4]) % (1 << 31)

    def _draw_noise(self, sizes: dict[str, Any], dtype: DTypeLike) -> None:
        for part in self._keep:
            if dtype is None or sizes[part] is None:
                raise ValueError(
                    "variational_recurrent needs dtype, and input_size to drop inputs."
                )
            for index, size in enumerate(nest.flatten(sizes[part])):
                shape, seed = [1, *sizes_of(size)], self._seed_for(part, index)
                self._noise[part, index] = random_uniform(shape, dtype=dtype, seed=seed)

    def _drop(self, part: str, values: Any) -> Any:
        if part not in self._keep:
            return values
        keep, indices = self._keep[part], itertools.count()

        def drop(x: TensorLike, chosen: bool) -> TensorLike:
            index = next(indices)
            if not chosen:
                return x
            if self._noise:
                return x / keep * math.floor(self._noise[part, index] + keep)
            return dropout(x, keep, seed=self._seed_for(part, index))

        chosen = self._chosen(values) if part == "state" else _everywhere(values, True)
        return nest.map_structure(drop, values, chosen)

    def _chosen(self, state: Any) -> Any:
        """Return for each tensor of the state whether it is dropped, asking from the outside in."""
        verdict = self._visitor(state)
        if nest.is_nested(verdict):
            return nest.pack_sequence_as(state, nest.flatten(verdict))
        if not verdict or not isinstance(state, list | tuple):
            return _everywhere(state, bool(verdict))
        return nest.pack_sequence_as(state, nest.flatten([self._chosen(each) for each in state]))

    def __call__(self, inputs: Any, state: Any, scope: Scope = None) -> Step:  # type: ignore[override]
        output, state = self._inner(self._drop("input", inputs), state, scope)
        state = self._drop("state", state)
        return self._drop("output", output), state


def _everywhere(structure: Any, value: bool) -> Any:
    return nest.map_structure(lambda _: value, structure)


class ResidualWrapper(TransparentWrapper):
    """Adds a cell's input to its output, or combines them with `residual_fn`."""

    def __init__(
        self, cell: RNNCell, residual_fn: Callable[[Any, Any], Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(cell, **kwargs)
        self._combine = residual_fn or partial(nest.map_structure, operator.add)

    def __call__(self, inputs: Any, state: Any, scope: Scope = None) -> Step:  # type: ignore[override]
        output, state = self._inner(inputs, state, scope)
        return self._combine(inputs, output), state


class DeviceWrapper(TransparentWrapper):
    """Places a cell on a device."""

    def __init__(self, cell: RNNCell, device: DeviceRule, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: TensorLike, dtype: DTypeLike) -> Any:
        with device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Scope = None) -> Step:  # type: ignore[override]
        with device(self._device):
            return self._inner(inputs, state, scope)


class Projecting(Wrapper):
    """A wrapper with a dense layer of `size` units."""

    def __init__(self, cell: RNNCell, size: int, activation: Activation, reuse: Reuse) -> None:
        if size < 1:
            raise ValueError(f"A projection needs at least one unit, got {size}.")
        super().__init__(cell, _reuse=reuse)
        self._size = size
        self._activation = activation_of(activation)

    def _project(self, x: Tensor) -> Tensor:
        kernel = get_variable("kernel", [known_size(x.shape, 1, self.name), self._size], x.dtype)
        bias = get_variable("bias", [self._size], x.dtype, Zeros())
        return self._activation(bias_add(math.matmul(x, kernel), bias))


class OutputProjectionWrapper(Projecting):
    """A dense layer after a cell."""

    def __init__(
        self, cell: RNNCell, output_size: int, activation: Activation = None, reuse: Reuse = None
    ) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> Any:
        return self._size

    def call(self, inputs: Any, state: Any) -> Step:
        output, state = self.wrapped_cell(inputs, state)
        return self._project(output), state


class InputProjectionWrapper(Projecting):
    """A dense layer before a cell."""

    def __init__(
        self,
        cell: RNNCell,
        num_proj: int,
        activation: Activation = None,
        input_size: int | None = None,
        reuse: Reuse = None,
    ) -> None:
        """`input_size` is not needed: the first call tells."""
        super().__init__(cell, num_proj, activation, reuse)

    def call(self, inputs: Tensor, state: Any) -> Step:
        return self.wrapped_cell(self._project(inputs), state)


class EmbeddingWrapper(Wrapper):
    """Feeds a cell the embeddings of integer inputs."""

    def __init__(
        self,
        cell: RNNCell,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Reuse = None,
    ) -> None:
        if min(embedding_classes, embedding_size) < 1:
            raise ValueError("embedding_classes and embedding_size must be positive.")
        super().__init__(cell, _reuse=reuse)
        self._shape = [embedding_classes, embedding_size]
        self._initializer = initializer

    def call(self, inputs: Tensor, state: Any) -> Step:
        unit_variance = RandomUniform(-(3**0.5), 3**0.5)
        initializer = self._initializer or get_variable_scope().initializer or unit_variance
        dtype = getattr(nest.flatten(state)[0], "dtype", dtypes.float32)
        table = get_variable("embedding", self._shape, dtype, initializer)
        return self.wrapped_cell(array.gather(table, array.reshape(inputs, [-1])), state)
