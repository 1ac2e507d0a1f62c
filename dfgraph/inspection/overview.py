"""A model at a glance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dfgraph.core import nest, registry
from dfgraph.core.composites import Composite
from dfgraph.core.dims import Dims
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph.formats.signatures import default_signature, signatures


@dataclass(frozen=True)
class TensorFacts:
    """What is known of a tensor before a run. `key` is what a model calls it."""

    key: str
    name: str
    dtype: str
    shape: Dims
    op: str

    @classmethod
    def of(cls, tensors: Mapping[str, Any]) -> list[TensorFacts]:
        """Return the facts of each tensor. A sparse one has those of its three parts."""
        return [
            cls(key, each.name, each.dtype.base_dtype.name, each.dims, each.op.type)
            for key, value in tensors.items()
            for each in nest.flatten(value.components() if isinstance(value, Composite) else value)
            if isinstance(each, Tensor)
        ]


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
    signature: str | None
    signatures: list[str]
    tags: list[str]
    scopes: dict[str, int]
    unsupported_ops: dict[str, int]
    left_out_constants: list[str]


def describe(model: StoredModel, signature: str | None = None) -> Overview:
    """Validate a model's graph, and return its main facts, with the ends of one signature."""
    graph, ends = model.graph, default_signature(model, signature)
    return Overview(
        format=model.form,
        bytes=model.size,
        nodes=len(graph.operations),
        functions=len(graph.header.library.function),
        producer=graph.graph_def_versions.producer,
        inputs=TensorFacts.of(ends.inputs),
        outputs=TensorFacts.of(ends.outputs),
        signature=ends.name,
        signatures=list(signatures(model)),
        tags=list(model.meta_graph.meta_info_def.tags),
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
    kinds = counts.keys() - {function.signature.name for function in functions}
    return {kind: counts[kind] for kind in sorted(kinds) if registry.find(kind) is None}
