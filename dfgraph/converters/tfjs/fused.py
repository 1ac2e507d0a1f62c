"""The converter's fused ops, taken apart. TensorFlow lacks some, and a run joins layers anyway."""

from __future__ import annotations

from collections.abc import MutableMapping, MutableSequence
from dataclasses import dataclass, field
from typing import Any

from dfgraph.core import registry
from dfgraph_proto import AttrValue, NodeDef

_PRODUCTS = {
    "_FusedConv2D": "Conv2D",
    "_FusedMatMul": "MatMul",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
}
# What may follow a product, and how many further inputs each takes.
_OPERAND_COUNTS = {"BiasAdd": 1, "Add": 1, "Prelu": 1} | dict.fromkeys(
    ("Relu", "Relu6", "Elu", "LeakyRelu", "Sigmoid", "Tanh"), 0
)


def unfuse(nodes: MutableSequence[Any], results: MutableMapping[str, str] | None = None) -> None:
    """Replace each fused node with its parts. `results` are given for the nodes of a function."""
    taken = {node.name for node in nodes}
    vectors = {node.name for node in nodes if _is_vector(node)}
    outputs = {}
    for node in list(nodes):
        parts = _Parts(node, taken, vectors, in_function=results is not None)
        if parts.expand():
            *earlier, last = parts.nodes
            last.name = node.name
            node.CopyFrom(last)
            nodes.extend(earlier)
            outputs[node.name] = parts.edge(last)
    if results is not None:  # An edge there names an output, and the last part calls it otherwise.
        for node in nodes:
            node.input[:] = [outputs.get(edge.split(":")[0], edge) for edge in node.input]
        results.update({key: outputs.get(x.split(":")[0], x) for key, x in results.items()})


def _is_vector(node: NodeDef) -> bool:
    if node.op != "Const":
        return False
    shape = node.attr["value"].tensor.tensor_shape.dim
    return len(shape) == 1 and shape[0].size > 1


@dataclass
class _Parts:
    """The plain nodes that do what one fused node does."""

    fused: NodeDef
    taken: set[str]
    vectors: set[str]
    in_function: bool
    nodes: list[NodeDef] = field(default_factory=list)

    def expand(self) -> bool:
        """Make the parts, unless the node is not fused, or not in a known way."""
        fused = self.fused
        if fused.op not in ("Prelu", "BiasAdd", *_PRODUCTS):
            return False
        inputs = [edge for edge in fused.input if not edge.startswith("^")]
        listed = fused.attr.get("fused_ops", AttrValue()).list.s
        stages = [each.decode() for each in listed if each not in (b"NoOp", b"")]
        if not _OPERAND_COUNTS.keys() >= set(stages):
            return False
        if len(inputs) != 2 + sum(_OPERAND_COUNTS[each] for each in stages):
            return False
        edge = self.add(_PRODUCTS.get(fused.op, fused.op), inputs.pop(0), inputs.pop(0))
        for stage in stages:
            edge = self.add(stage, edge, *(inputs.pop(0) for _ in range(_OPERAND_COUNTS[stage])))
        self.nodes[0].input.extend(edge for edge in fused.input if edge.startswith("^"))
        return True

    def add(self, op: str, *inputs: str) -> str:
        if op == "Prelu":
            x, alpha = inputs
            below = self.add("Mul", alpha, self.add("Relu", self.add("Neg", x)))
            return self.add("Sub", self.add("Relu", x), below)
        if op == "BiasAdd" and inputs[1].partition(":")[0] not in self.vectors:
            # The converter calls any sum after a product so, and TensorFlow.js broadcasts.
            op = op if self.fused.attr.get("data_format", AttrValue()).s == b"NCHW" else "AddV2"
        name = f"{self.fused.name}/{op}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        given = {key.removeprefix("leakyrelu_"): x for key, x in self.fused.attr.items()}
        attrs = {
            key: given[key] for key in registry.lookup(op).signature.attributes if key in given
        }
        attrs.setdefault("T", AttrValue(type="DT_FLOAT"))
        self.nodes.append(NodeDef(name=name, op=op, input=inputs, attr=attrs))
        return self.edge(self.nodes[-1])

    def edge(self, node: NodeDef) -> str:
        output = registry.lookup(node.op).signature.outputs[0].name
        return f"{node.name}:{output}:0" if self.in_function else str(node.name)
