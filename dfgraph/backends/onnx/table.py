"""The table from TensorFlow's op types to ONNX nodes. The modules in rows/ fill it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.graph import Refusal, Wire, stored_dtype
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.evaluation import try_evaluate
from dfgraph.core.registry import Unsupported
from dfgraph.core.tensor import Tensor
from dfgraph.runtime.ir import PlanNode, Value

_FOLDED_ELEMENTS = 1 << 12  # A model stores no result larger than this and than its own inputs.

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Node(NamedTuple):
    """What a row is told of the node that it translates."""

    type: str
    spec: Any
    """Has the attributes."""
    inputs: Sequence[Value]
    outputs: Sequence[Value]

    @property
    def dtype(self) -> DType:
        """The type of the wire for the first output."""
        return stored_dtype(self.outputs[0].dtype)


class Row(NamedTuple):
    function: Callable[..., Wire | Sequence[Wire | None]]
    """Takes the builder, the `Node` and a wire for each input. It may leave out last outputs."""
    takes_complex: bool
    """Whether it knows that a complex tensor is a wire of floats, with a last axis of two."""


ROWS: dict[str, Row] = {}


def translates(*op_types: str, takes_complex: bool = False) -> Callable[[_Function], _Function]:
    """Make a function the row of some op types."""

    def register(function: _Function) -> _Function:
        if repeated := ROWS.keys() & op_types:
            raise ValueError(f"op type {min(repeated)} has two rows")
        ROWS.update(dict.fromkeys(op_types, Row(function, takes_complex)))
        return function

    return register


def same_in_onnx(names: Mapping[str, str]) -> None:
    """Add the rows of op types that ONNX has too, by these names, with the same inputs."""
    translates(*names)(lambda out, node, *inputs: out.add(names[node.type], *inputs))


def require(condition: object, obstacle: str) -> None:
    """Refuse the node unless `condition` holds."""
    if not condition:
        raise Refusal(obstacle)


def stored_dims(value: Value | Tensor) -> Dims:
    """Return the shape of the wire that carries a tensor."""
    return (*value.dims, 2) if value.dtype.is_complex and value.dims is not None else value.dims


def translate(out: OnnxBuilder, node: PlanNode, inputs: Sequence[Wire]) -> dict[Value, Wire]:
    """Add the ONNX nodes for one node, and return the wires of its outputs. Raises `Refusal`."""
    out.scope = out.prefix + node.source.name
    if (folded := _folded(node, inputs)) is not None:
        pairs = zip(node.outputs, folded, strict=True)
        return {value: out.constant(x, value.dtype.base_dtype, out.scope) for value, x in pairs}
    if isinstance(node.spec, Unsupported):
        raise Refusal(node.spec.reason)
    if (row := ROWS.get(node.type)) is None:
        raise Refusal("")
    is_complex = any(each.dtype.is_complex for each in (*node.inputs, *node.outputs))
    require(row.takes_complex or not is_complex, "it has complex values")
    given = row.function(out, Node(node.type, node.spec, node.inputs, node.outputs), *inputs)
    results = zip(node.outputs, [given] if isinstance(given, Wire) else given, strict=False)
    return {
        value: wire if wire.is_sequence or wire.held else shaped(wire, stored_dims(value))
        for value, wire in results
        if wire
    }


def _folded(node: PlanNode, inputs: Sequence[Wire]) -> Sequence[Any] | None:
    """Return the outputs of a pure node whose inputs are constant."""
    if node.is_constant:
        return [each.constant for each in node.outputs]
    arrays = [each.constant for each in inputs if each.constant is not None]
    if node.spec.stateful or not node.outputs or not 0 < len(arrays) == len(inputs):
        return None
    if any(each.dtype.is_handle for each in node.inputs):
        return None
    arrays = [
        x[..., 0] + 1j * x[..., 1] if value.dtype.is_complex else x
        for x, value in zip(arrays, node.inputs, strict=True)
    ]
    budget = _FOLDED_ELEMENTS + sum(each.size for each in arrays)
    return try_evaluate(node.spec, arrays, node.outputs, budget)
