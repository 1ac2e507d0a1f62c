"""From a loaded model to a small graph for inference, checked against the original."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfgraph import transforms
from dfgraph.core.graph import Graph
from dfgraph.core.importer import import_graph_def
from dfgraph.core.tensor import Tensor
from dfgraph.exporting import choose_outputs, declared_inputs, tensor_names
from dfgraph.formats import StoredModel
from dfgraph.inference import Model
from dfgraph.inspection import TensorFacts
from dfgraph.runtime.session import Session
from dfgraph.transforms.comparing import TOLERANCE, Comparison
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph_proto import ConfigProto, GraphDef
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
) -> Optimized:
    """Cut, freeze and simplify a model, which `model` has loaded from `stored`.

    The ends are by default the signature's. `bound` fixes tensors at values. The new graph must
    match the original within `tolerance`, on `feeds` or else on made-up values; None skips that.
    """
    bound, feeds = _by_tensor(model, bound or {}), _by_tensor(model, feeds or {})
    results = choose_outputs(model.signature, outputs)
    named = _choose_inputs(model, inputs, outputs, bound)
    if twice := bound.keys() & {*named.values(), *feeds}:
        raise ValueError(f"{min(twice)!r} is bound, so it cannot also be an input or be fed.")
    keep = [*results.values(), *named.values()]
    progress("Cutting")
    graph_def = transforms.bind(stored.graph_def, bound, keep)
    cuts = [name for name in named.values() if inputs or not _is_placeholder(model.graph, name)]
    cuts += transforms.pipeline_ends(graph_def, cuts, keep)
    graph_def = transforms.cut(graph_def, cuts, keep)
    names = (f"{node.name}:0" for node in graph_def.node if node.op.startswith("Placeholder"))
    sources = list(dict.fromkeys([*cuts, *(x for x in names if _is_placeholder(model.graph, x))]))
    if stray := [x for x in feeds if x not in sources and not _is_placeholder(model.graph, x)]:
        raise ValueError(f"{stray[0]!r} is fed, but is no input. Name it among the inputs too.")
    # Dead branches go first, since those for training update variables.
    graph_def = transforms.resolve(graph_def, keep, progress)
    progress("Freezing")
    graph_def = transforms.freeze_tables(graph_def, model.session)
    if stored.has_values:
        graph_def = transforms.freeze_variables(graph_def, model.session)
    graph_def = transforms.optimize(graph_def, keep, progress)
    transforms.check_size(graph_def)
    with Graph().as_default() as graph:
        import_graph_def(graph_def, name="")
    comparison = None
    if tolerance is not None:
        progress("Comparing with the original")
        required = [x for x in sources if x in cuts or not _has_default(model.graph, x)]
        fetches = [name for name in results.values() if ":" in name]
        with Session(graph=graph, config=ConfigProto(allow_soft_placement=True)) as session:
            if not allow_files:
                session.restrict_files(stored.own_files)
            comparison = transforms.compare_outputs(
                model.session, session, required, fetches, feeds, bound, tolerance
            )
    unnamed = {name: name for name in sources if name not in named.values()}
    ends = _facts(graph, named | unnamed), _facts(graph, results)
    return Optimized(
        graph_def, *ends, Census.of(stored.graph_def), Census.of(graph_def), comparison
    )


def _by_tensor(model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    return {model.input(name).name: value for name, value in values.items()}


def _choose_inputs(
    model: Model, inputs: Sequence[str], outputs: Sequence[str], bound: Mapping[str, Any]
) -> dict[str, str]:
    """Return the tensors that must stay feedable: those given, or those of a signature in use."""
    if inputs:
        return tensor_names({name: model.input(name) for name in inputs})
    declared = declared_inputs(model.signature, outputs)
    return {key: name for key, name in declared.items() if name not in bound}


def _type_of(graph: Graph, tensor: str) -> str:
    operation = graph.operations.get(tensor.rpartition(":")[0])
    return "" if operation is None else operation.type


def _is_placeholder(graph: Graph, tensor: str) -> bool:
    return _type_of(graph, tensor).startswith("Placeholder")


def _has_default(graph: Graph, tensor: str) -> bool:
    return _type_of(graph, tensor) == "PlaceholderWithDefault"


def _facts(graph: Graph, names: Mapping[str, str]) -> list[TensorFacts]:
    present = {key: name for key, name in names.items() if _type_of(graph, name)}
    tensors: dict[str, Tensor] = {key: graph.get_tensor_by_name(x) for key, x in present.items()}
    return TensorFacts.of(tensors)
