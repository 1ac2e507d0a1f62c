"""A model in depth: its sizes, its work, and whether it can run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

from dfgraph.core import dims, dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.errors import OpError
from dfgraph.core.tensor import Operation
from dfgraph.formats import StoredModel
from dfgraph.formats.endpoints import find_element
from dfgraph.formats.objects import variable_nodes
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.signatures import default_signature, signatures
from dfgraph.formats.stripped_constants import is_left_out
from dfgraph.formats.weights import weights
from dfgraph.inference.examples import Feature, features_of
from dfgraph.inspection import totals
from dfgraph.inspection.obstacles import find_obstacles
from dfgraph.inspection.overview import Overview, TensorFacts, describe
from dfgraph.inspection.totals import Scope, Totals
from dfgraph.transforms.half_frozen import with_freezing_finished
from dfgraph_proto.nodes import all_nodes, copy_of
from dfgraph_proto.tensors import decode_shape, encode_shape

_LARGEST_CONSTANTS = 10


@dataclass(frozen=True)
class Stored:
    """A variable or a constant. One in a function is named `node@function`."""

    name: str
    dtype: str
    shape: Dims
    bytes: int


@dataclass(frozen=True)
class Ends:
    """The inputs and outputs of a signature."""

    inputs: list[TensorFacts]
    outputs: list[TensorFacts]


@dataclass(frozen=True)
class Details(Overview):
    """What `dfg info` reports. `parameters`, `flops` and `obstacles` concern the outputs alone.

    `open_nodes` counts the nodes whose FLOPs take an unknown size for 1. `obstacles` say what keeps
    dfgraph from running the model. `features` are those of the inputs that take Examples.
    `writer` is the release that a meta graph says wrote it.
    """

    signature_ends: dict[str, Ends]
    features: dict[str, dict[str, Feature]]
    ops: dict[str, int]
    parameters: int
    flops: int
    open_nodes: int
    variables: list[Stored]
    writer: str
    largest_constants: list[Stored]
    tree: list[Scope]
    runnable: bool
    obstacles: list[str]


def detail(model: StoredModel, signature: str | None = None, depth: int = 3) -> Details:
    """Return the facts of `describe` and more, with a tree of scopes `depth` levels deep."""
    model = with_freezing_finished(model)
    overview, graph = describe(model, signature), model.graph
    outputs = _output_nodes(model, signature)
    by_node = totals.node_totals(graph, outputs)
    root = totals.scope_tree(by_node, depth)
    ops = Counter(node.op for node in all_nodes(model.graph_def))
    constants = sorted(_constants(model), key=lambda each: -each.bytes)
    obstacles = find_obstacles(model, default_signature(model, signature))
    if not overview.signatures:
        overview = replace(overview, outputs=_ranked_outputs(model, by_node))
    return Details(
        **vars(overview),
        signature_ends={
            name: Ends(TensorFacts.of(each.inputs), TensorFacts.of(each.outputs))
            for name, each in signatures(model).items()
        },
        features={
            key: features
            for key, tensor in default_signature(model, signature).inputs.items()
            if (features := features_of(tensor))
        },
        ops=dict(ops.most_common()),
        parameters=root.parameters if model.has_graph else _parameters_in(model),
        flops=root.flops,
        open_nodes=root.open_nodes,
        variables=_variables(model, by_node),
        writer=model.meta_graph.meta_info_def.tensorflow_version,
        largest_constants=constants[:_LARGEST_CONSTANTS],
        tree=root.scopes,
        runnable=not obstacles,
        obstacles=obstacles,
    )


def with_input_shapes(
    model: StoredModel, shapes: Mapping[str, Sequence[int | None]], signature: str | None = None
) -> StoredModel:
    """Return a model whose placeholders have these shapes, so that all other sizes follow."""
    known = default_signature(model, signature).inputs
    graph_def = copy_of(model.graph_def)
    nodes = {node.name: node for node in graph_def.node}
    for name, shape in shapes.items():
        found = known[name] if name in known else find_element(model.graph, name)
        operation = model.graph.as_operation(found)
        if not operation.type.startswith("Placeholder"):
            raise ValueError(f"Cannot set the shape of {name!r}: it is no placeholder.")
        if not dims.compatible(declared := operation.outputs[0].dims, tuple(shape)):
            raise ValueError(
                f"{name!r} has the shape {dims.show(declared)}, not {dims.show(tuple(shape))}."
            )
        merged = dims.merge(declared, tuple(shape))
        nodes[operation.name].attr["shape"].shape.CopyFrom(encode_shape(merged))
    return replace(model, graph_def=graph_def)


def _output_nodes(model: StoredModel, signature: str | None) -> list[Operation]:
    """With no default signature, all count. With no likely output, every node does."""
    chosen = default_signature(model, signature)
    candidates = [chosen] if chosen.outputs else signatures(model).values()
    facts = [each for candidate in candidates for each in TensorFacts.of(candidate.outputs)]
    return [model.graph.as_operation(each.name) for each in facts] or model.graph.get_operations()


def _ranked_outputs(model: StoredModel, by_node: Mapping[Operation, Totals]) -> list[TensorFacts]:
    """Put outputs with the most work on a path to them first, and scalars, like losses, last."""
    outputs = default_signature(model).outputs
    work: dict[Operation, int] = {}
    for operation in sorted(by_node, key=attrgetter("serial")):
        before = max((work.get(each.op, 0) for each in operation.inputs), default=0)
        work[operation] = before + by_node[operation].flops + 1
    ranked = sorted(outputs.items(), key=lambda item: (item[1].dims == (), -work[item[1].op]))
    return TensorFacts.of(dict(ranked))


def _stored(name: str, dtype: DType, shape: Dims) -> Stored:
    has_size = not (dtype.is_handle or dtype in (dtypes.string, dtypes.unknown))
    size = math.prod(shape) * dtype.size if has_size and dims.fully_known(shape) else 0
    return Stored(name, dtype.name, shape, size)


def _stored_in(operation: Operation) -> Stored:
    return _stored(operation.name, *totals.held_by(operation))


def _variables(model: StoredModel, by_node: Mapping[Operation, Totals]) -> list[Stored]:
    if not model.has_graph:
        return [_stored(name, each.dtype, each.shape) for name, each in weights(model).items()]
    nodes = {x.name: x for x in model.graph.get_operations() if x.type in VARIABLE_TYPES}
    with suppress(OpError, ValueError):  # A damaged checkpoint is among the obstacles.
        if named := variable_nodes(model.meta_graph, model.checkpoint):
            # Those that the outputs need go before the optimizer's.
            ranked = sorted(named, key=lambda name: not by_node[nodes[named[name]]].parameters)
            nodes = {name: nodes[named[name]] for name in ranked}
    return [_stored(name, *totals.held_by(each)) for name, each in nodes.items()]


def _parameters_in(model: StoredModel) -> int:
    return sum(math.prod(x.shape) for x in weights(model).values() if x.dtype.is_floating)


def _constants(model: StoredModel) -> Iterator[Stored]:
    bodies = {f"@{x.signature.name}": x.node_def for x in model.graph_def.library.function}
    for suffix, nodes in {"": model.graph_def.node, **bodies}.items():
        for node in nodes:
            if node.op == "Const" and "value" in node.attr:
                tensor = node.attr["value"].tensor
                dtype = dtypes.from_enum(tensor.dtype)
                found = _stored(node.name + suffix, dtype, decode_shape(tensor.tensor_shape))
                yield replace(found, bytes=tensor.ByteSize()) if dtype is dtypes.string else found
    yield from map(_stored_in, filter(is_left_out, model.graph.get_operations()))
