"""One node, and those around it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.core.traversal import consumers_of
from dfgraph.formats.endpoints import find_element
from dfgraph.inspection.overview import TensorFacts
from dfgraph.inspection.totals import node_totals
from dfgraph.inspection.values import show_attribute


@dataclass(frozen=True)
class NodeFacts:
    """What `dfg info --node` reports. Neighbours are given by name, with their op types."""

    name: str
    op: str
    device: str
    parameters: int
    flops: int
    attributes: dict[str, str]
    inputs: list[TensorFacts]
    outputs: list[TensorFacts]
    consumers: dict[str, str]
    control_inputs: dict[str, str]
    control_consumers: dict[str, str]


def describe_node(graph: Graph, name: str) -> NodeFacts:
    """Return the facts of the node that has, or that computes the tensor with, this name."""
    node = graph.as_operation(find_element(graph, name))
    others, own = graph.get_operations(), node_totals(graph, [node])[node]
    return NodeFacts(
        name=node.name,
        op=node.type,
        device=node.device,
        parameters=own.parameters,
        flops=own.flops,
        attributes={key: show_attribute(each) for key, each in sorted(node.node_def.attr.items())},
        inputs=_facts(node.inputs),
        outputs=_facts(node.outputs),
        consumers={x.name: x.type for x in consumers_of(node)},
        control_inputs={each.name: each.type for each in node.control_inputs},
        control_consumers={each.name: each.type for each in others if node in each.control_inputs},
    )


def _facts(tensors: Iterable[Tensor]) -> list[TensorFacts]:
    return [facts for tensor in tensors for facts in TensorFacts.of({tensor.name: tensor})]
