"""From a loaded model to a small graph for inference, checked against the original."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfgraph import transforms
from dfgraph.core.graph import Graph
from dfgraph.exporting.graph_defs import stripped
from dfgraph.exporting.options import Options
from dfgraph.exporting.preparing import prepare, type_of
from dfgraph.exporting.proving import prove
from dfgraph.exporting.sources import Source
from dfgraph.formats import StoredModel
from dfgraph.inference import Model
from dfgraph.inspection import TensorFacts
from dfgraph.transforms.comparing import TOLERANCE, Comparison
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import all_nodes


@dataclass(frozen=True)
class Census:
    """How much a graph has. Its functions' nodes are counted too."""

    nodes: int
    functions: int
    ops: dict[str, int]

    @classmethod
    def of(cls, graph_def: GraphDef) -> Census:
        ops = Counter(node.op for node in all_nodes(graph_def))
        return cls(ops.total(), len(graph_def.library.function), dict(ops.most_common()))


@dataclass(frozen=True)
class Optimized:
    """A new graph, with its ends. `comparison` is None if none was asked for."""

    graph_def: GraphDef
    inputs: list[TensorFacts]
    outputs: list[TensorFacts]
    before: Census
    after: Census
    comparison: Comparison | None
    states: dict[str, str]
    """For each input that is state, the output to feed it with in the next call."""


def optimize_model(
    stored: StoredModel,
    model: Model,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    bound: Mapping[str, Any] | None = None,
    feeds: Mapping[str, Any] | None = None,
    tolerance: float | None = TOLERANCE,
    allow_files: bool = False,
    progress: Progress = silently,
    **more: Any,
) -> Optimized:
    """Cut, freeze and simplify a model, which `model` has loaded from `stored`.

    The ends are by default the signature's. `bound` fixes tensors at values. The new graph must
    match the original within `tolerance`, on `feeds` or else on made-up values; None skips that.
    `more` are `shapes` and `moving_averages`.
    """
    options = Options(
        outputs=outputs,
        inputs=inputs,
        bound=bound or {},
        feeds=feeds or {},
        tolerance=tolerance,
        allow_files=allow_files,
        progress=progress,
        **more,
    )
    return optimize_source(
        Source(model.signature, stored.graph_def, options, stored, [model.session])
    )


def optimize_source(source: Source) -> Optimized:
    """Do the same for a source, whose values are loaded only if the result can hold them."""
    with source.closing:
        prepared = prepare(source)
        transforms.check_size(prepared.graph_def)
        comparison = prove(prepared)
    graph_def = stripped(prepared.with_keys(), source.options)
    ends = _facts(prepared.graph, prepared.inputs), _facts(prepared.graph, prepared.outputs)
    censuses = Census.of(source.graph_def), Census.of(graph_def)
    return Optimized(graph_def, *ends, *censuses, comparison, prepared.states)


def _facts(graph: Graph, names: Mapping[str, str]) -> list[TensorFacts]:
    present = {key: name for key, name in names.items() if type_of(graph, name)}
    return TensorFacts.of({key: graph.get_tensor_by_name(x) for key, x in present.items()})
