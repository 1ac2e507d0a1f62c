"""An ONNX graph under construction, free of protobuf. Values get names only when it is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph_proto.tensors import Array

OPSET = 20
"""The version of the standard ops that rows are written in."""
ML_OPSET = 4
ML_DOMAIN = "ai.onnx.ml"

_TYPE_NUMBERS = {
    dtypes.float32: 1,
    dtypes.uint8: 2,
    dtypes.int8: 3,
    dtypes.uint16: 4,
    dtypes.int16: 5,
    dtypes.int32: 6,
    dtypes.int64: 7,
    dtypes.string: 8,
    dtypes.bool: 9,
    dtypes.float16: 10,
    dtypes.float64: 11,
    dtypes.uint32: 12,
    dtypes.uint64: 13,
    dtypes.bfloat16: 16,
}


class Refusal(NotImplementedError):
    """ONNX cannot express a node as it is. The message says what stands in the way."""


def type_number(dtype: DType) -> int:
    """Return ONNX's `TensorProto.DataType` for a type."""
    if dtype not in _TYPE_NUMBERS:
        raise Refusal(f"it has values of type {dtype.name}")
    return _TYPE_NUMBERS[dtype]


def stored_dtype(dtype: DType) -> DType:
    """Return the type of the wire that carries a tensor: plain integers, or pairs of floats."""
    dtype = dtype.base_dtype
    return dtypes.as_dtype(dtype.numpy) if dtype.is_quantized else dtype.real_dtype


@dataclass(eq=False, slots=True)
class Wire:
    """A value in an ONNX graph: an input, a constant, or an output of a node."""

    dtype: DType
    dims: Dims = None
    constant: Array | None = None
    node: OnnxNode | None = None
    name: str = ""
    """A hint. Only the inputs and outputs of a model are sure to get theirs."""
    is_sequence: bool = False
    held: Any = None
    """What a handle stands for, such as the entries of a table. It is never written."""
    uses: int = 0
    """How many nodes and outputs take it. This is counted only for a pass of cleaning."""

    @property
    def rank(self) -> int:
        if self.dims is None:
            raise Refusal("the rank of an input is unknown")
        return len(self.dims)

    def known(self, what: str) -> Any:
        """Return a constant as a Python number or list."""
        if self.constant is None:
            raise Refusal(f"{what} must be constant")
        return self.constant.tolist()

    def size(self, axis: int) -> int:
        """Return the static size of an axis."""
        if self.dims is None or (size := self.dims[axis]) is None:
            raise Refusal(f"the size of axis {axis} of an input is unknown")
        return size

    @property
    def number(self) -> Any:
        """The value of a constant whose elements are all equal, or else None."""
        if self.constant is None or not self.constant.size:
            return None
        return self.constant.item(0) if (self.constant == self.constant.item(0)).all() else None

    def made_by(self, *op_types: str) -> OnnxNode | None:
        return self.node if self.node and self.node.type in op_types else None


@dataclass(eq=False, slots=True)
class OnnxNode:
    type: str
    inputs: list[Any]
    """Wires, with None for an optional input that is left out."""
    attrs: dict[str, Any]
    name: str = ""
    outputs: list[Wire] = field(default_factory=list)

    def first_inputs(self, count: int) -> list[Any]:
        """Return so many inputs, with None for the last ones if they are left out."""
        return [*self.inputs, *[None] * count][:count]

    def drop_carried(self, position: int) -> None:
        """Remove one of the values that go round a `Loop`."""
        body = self.attrs["body"]
        del self.inputs[2 + position], self.outputs[position]
        del body.inputs[2 + position], body.outputs[1 + position]

    def drop_unused_outputs(self, needed: set[Wire]) -> None:
        """Make an `If` or a `Loop` give no more than is needed, by its next iteration too."""
        kept = {position for position, each in enumerate(self.outputs) if each in needed}
        body = self.attrs.get("body")
        while body:
            taken = body.needs([body.outputs[0], *(body.outputs[1 + each] for each in kept)])
            if not (more := {i for i, x in enumerate(body.inputs[2:]) if x in taken} - kept):
                break
            kept |= more
        for position in sorted(set(range(len(self.outputs))) - kept, reverse=True):
            if body and position < len(self.inputs) - 2:
                self.drop_carried(position)
                continue
            for each in self.subgraphs():
                del each.outputs[position - len(self.outputs)]
            del self.outputs[position]

    def subgraphs(self) -> list[OnnxGraph]:
        return [each for each in self.attrs.values() if isinstance(each, OnnxGraph)]


@dataclass(eq=False)
class OnnxGraph:
    """Nodes in order. Those of a subgraph may take the wires of the graphs around it."""

    inputs: list[Wire] = field(default_factory=list)
    nodes: list[OnnxNode] = field(default_factory=list)
    outputs: list[Wire] = field(default_factory=list)
    defaults: dict[Wire, Array] = field(default_factory=dict)
    """The values of the inputs that need not be fed."""

    def walk(self) -> Iterator[OnnxNode]:
        """Yield every node, those of subgraphs too."""
        for node in self.nodes:
            yield node
            for each in node.subgraphs():
                yield from each.walk()

    def needs(self, outputs: Iterable[Wire]) -> set[Wire]:
        """Return the wires that some outputs may depend on."""
        needed = set(outputs)
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(filter(None, node.inputs))
                for each in node.subgraphs():
                    needed |= each.needs(each.outputs)
        return needed

    def drop_unused(self) -> set[Wire]:
        """Remove the nodes that no output needs, and return the wires that are still taken."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                kept.append(node)
                if node.type in ("If", "Loop"):
                    node.drop_unused_outputs(needed)
                needed.update(filter(None, node.inputs))
                for each in node.subgraphs():
                    needed |= each.drop_unused()
        self.nodes = kept[::-1]
        return needed
