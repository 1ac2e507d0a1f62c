"""A model at a glance."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from dfgraph.core import registry
from dfgraph.core.dims import Dims
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph.inspection.ends import inputs, likely_outputs


@dataclass(frozen=True)
class TensorFacts:
    """What is known of a tensor before a run."""

    name: str
    dtype: str
    shape: Dims
    op: str

    @classmethod
    def of(cls, tensor: Tensor) -> TensorFacts:
        return cls(tensor.name, tensor.dtype.base_dtype.name, tensor.dims, tensor.op.type)


@dataclass(frozen=True)
class Overview:
    """What `dfg import` reports. Scopes and unsupported op types come with their node counts."""

    format: str
    bytes: int
    nodes: int
    functions: int
    producer: int
    inputs: list[TensorFacts]
    outputs: list[TensorFacts]
    scopes: dict[str, int]
    unsupported_ops: dict[str, int]
    left_out_constants: list[str]


def describe(model: StoredModel) -> Overview:
    """Validate a model's graph, and return its main facts."""
    graph = model.graph
    return Overview(
        format=model.form,
        bytes=model.size,
        nodes=len(graph.operations),
        functions=len(graph.header.library.function),
        producer=graph.graph_def_versions.producer,
        inputs=list(map(TensorFacts.of, inputs(graph))),
        outputs=list(map(TensorFacts.of, likely_outputs(graph))),
        scopes=scopes(graph),
        unsupported_ops=unsupported_ops(graph),
        left_out_constants=model.left_out,
    )


def scopes(graph: Graph, depth: int = 1) -> dict[str, int]:
    """Count the nodes under each name scope, down to `depth` levels."""
    counts: Counter[str] = Counter()
    for name in graph.operations:
        parts = name.split("/", depth)
        counts.update("/".join(parts[:level]) for level in range(1, len(parts)))
    return dict(counts)


def unsupported_ops(graph: Graph) -> dict[str, int]:
    """Count the nodes of each op type that dfgraph cannot run, those in functions included."""
    functions = graph.header.library.function
    counts = Counter(operation.type for operation in graph.get_operations())
    counts.update(node.op for function in functions for node in function.node_def)
    return {kind: counts[kind] for kind in sorted(counts) if registry.find(kind) is None}
