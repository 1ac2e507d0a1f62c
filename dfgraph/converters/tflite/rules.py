"""The table of operators, and what a rule in it gets to work with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from dfgraph.converters.tflite.container import TensorInfo
from dfgraph.converters.tflite.flatbuffer import Table
from dfgraph.converters.tflite.quantization import UNBOUNDED, Bounds, Operand, clip, store
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor

_Convert = TypeVar("_Convert", bound=Callable[..., Any])

PADDINGS = {0: "SAME", 1: "VALID"}
ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {
    0: lambda x: x,
    1: lambda x: apply("Relu", x),
    2: lambda x: clip(x, -1, 1),
    3: lambda x: apply("Relu6", x),
    4: lambda x: apply("Tanh", x),
}
BOUNDS: dict[int, Bounds] = {1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}


class Program(Protocol):
    """The model around an operator."""

    state: dict[str, Tensor]
    """The value that each variable has at this point of a run."""
    tables: dict[str, tuple[Any, Any]]
    """The keys and values of each hash table."""

    def call(self, subgraph: int, arguments: Sequence[Any]) -> list[Any]: ...
    def initialize(self, subgraph: int) -> None: ...
    def ends_of(self, subgraph: int) -> tuple[list[TensorInfo], list[TensorInfo]]: ...
    def assign(self, handle: str, value: Operand) -> None: ...
    def update(self, variable: Operand, value: Tensor) -> None: ...


@dataclass
class Node:
    """One operator of the file."""

    program: Program
    options: Table
    custom_options: bytes
    outputs: list[TensorInfo]
    intermediates: list[TensorInfo]

    @property
    def output(self) -> TensorInfo:
        return self.outputs[0]

    @property
    def activation(self) -> int:
        """The number of the fused activation."""
        return int(self.options.activation) if "activation" in self.options else 0

    def store(self, steps: Tensor) -> Tensor:
        """Return the quantized output, with its activation applied."""
        return store(steps, self.output, BOUNDS.get(self.activation, UNBOUNDED))


class Rule(NamedTuple):
    """`convert(node, *inputs)` returns the outputs; an input that is left out is None.

    An output tensor that is not yet stored integers then gets the fused activation, if the
    `options` have a field `activation`, and is quantized if the file wants it so. An `Operand` is
    passed on as it is. `NotImplementedError` makes the operator an unknown node.
    """

    convert: Callable[..., Any]
    options: str = ""


BUILTIN: dict[str, Rule] = {}
CUSTOM: dict[str, Rule] = {}


def builtin(kind: str, options: str = "") -> Callable[[_Convert], _Convert]:
    """Add a function to the table. `options` lays out its fields, as `Table` takes them."""

    def add(convert: _Convert) -> _Convert:
        BUILTIN[kind] = Rule(convert, options)
        return convert

    return add
