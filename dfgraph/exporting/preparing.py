"""From any source to a graph with named inputs and outputs. All writers of graphs start here."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dfgraph import transforms
from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.dims import Dims
from dfgraph.core.graph import Graph
from dfgraph.core.library import LOWERED
from dfgraph.exporting.averages import averages_of
from dfgraph.exporting.sources import Source
from dfgraph.formats.endpoints import find_element
from dfgraph.formats.signatures import Signature
from dfgraph.formats.stripped_constants import left_out_names, refuse_left_out
from dfgraph.transforms.capturing import empty_tables, variable_names
from dfgraph.transforms.editing import imported
from dfgraph.transforms.naming import name_outputs
from dfgraph.transforms.sizes import variable_bytes
from dfgraph_proto import GraphDef
from dfgraph_proto.nodes import all_nodes, copy_of


@dataclass
class Prepared:
    """A part of a source's graph. `inputs` and `outputs` go from keys to tensors' names.

    A key is the signature's, or a name as it was typed, or else a tensor's name without `:0`.
    """

    source: Source
    graph_def: GraphDef
    inputs: dict[str, str]
    outputs: dict[str, str]
    bound: dict[str, Any] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    """For the key of each input that is state, the key of the output with its next value."""
    shapes: dict[str, Dims] = field(default_factory=dict)
    """The new shapes of inputs, by tensor."""
    optional: set[str] = field(default_factory=set)
    """The keys of the inputs that have defaults, and that nobody has named."""

    @cached_property
    def graph(self) -> Graph:
        """The validated graph, with static shapes."""
        return imported(copy_of(self.graph_def))

    @property
    def keep(self) -> list[str]:
        """The tensors of all its ends."""
        return [*self.outputs.values(), *self.inputs.values()]

    def with_keys(self) -> GraphDef:
        """Return the graph with nodes that give the outputs under a signature's keys too."""
        keyed = {key: x for key, x in self.outputs.items() if key not in (x, x.removesuffix(":0"))}
        if self.states:  # A result that is also the next state must remain an end of the graph.
            ends = (x for key, x in self.outputs.items() if key not in self.states.values())
            keyed = {
                x[:-2]: x for x in ends if x.endswith(":0") and x not in keyed.values()
            } | keyed
        return name_outputs(self.graph_def, keyed, self.keep) if keyed else self.graph_def


def prepare(source: Source, simplify: bool = True, fits_protobuf: bool = True) -> Prepared:
    """Return the source cut to its ends and frozen, and simplified as by `dfg optimize`.

    With `fits_protobuf`, variables that no GraphDef could hold are refused before they are loaded.
    """
    prepared = cut(source, at_pipelines=simplify)
    freeze(prepared, simplify, fits_protobuf)
    return prepared


def cut(source: Source, at_pipelines: bool) -> Prepared:
    """Return the nodes between the inputs and the outputs, with the bindings and shapes given."""
    options, graph = source.options, source.ends.graph
    options.progress("Cutting")
    bound = source.by_tensor(options.bound)
    outputs = choose_outputs(source.ends, options.outputs)
    if options.inputs:
        inputs = tensor_names({name: source.names.input(name) for name in options.inputs})
    else:
        declared = _declared_inputs(source.ends, options.outputs)
        inputs = {key: name for key, name in declared.items() if name not in bound}
    if twice := bound.keys() & {*inputs.values(), *source.by_tensor(options.feeds)}:
        raise ValueError(f"{min(twice)!r} is bound, so it cannot also be an input or be fed.")
    keep = [*outputs.values(), *inputs.values()]
    if {name.partition(":")[0] for name in (*keep, *bound)} - {
        x.name for x in source.graph_def.node
    }:
        source.graph_def = graph.as_graph_def()  # Finding a name has opened the call around it.
    graph_def = transforms.bind(source.graph_def, bound, keep)
    cuts = [x for x in inputs.values() if options.inputs or not is_placeholder(graph, x)]
    cuts += transforms.pipeline_ends(graph_def, cuts, keep) if at_pipelines else []
    graph_def = transforms.cut(graph_def, cuts, keep)
    refuse_left_out(left_out_names(graph_def), "export")
    prepared = Prepared(source, graph_def, inputs, outputs, bound)
    placeholders = (f"{x.name}:0" for x in graph_def.node if x.op.startswith("Placeholder"))
    for name in [*cuts, *(x for x in placeholders if is_placeholder(graph, x))]:
        if name not in inputs.values():
            key = name if name.removesuffix(":0") in inputs else name.removesuffix(":0")
            inputs[key] = name
            if type_of(graph, name) == "PlaceholderWithDefault":
                prepared.optional.add(key)
    if options.shapes:
        _change_shapes(prepared)
    return prepared


def _change_shapes(prepared: Prepared) -> None:
    source = prepared.source
    prepared.shapes = {x: tuple(new) for x, new in source.by_tensor(source.options.shapes).items()}
    placeholders = {f"{x.name}:0" for x in prepared.graph_def.node if "Placeholder" in x.op}
    for name in sorted(prepared.shapes.keys() - placeholders):
        raise ValueError(
            f"Cannot change the shape of {name!r}: it is no placeholder that the outputs need. "
            f"The inputs are {', '.join(prepared.inputs) or 'none'}."
        )
    keep = prepared.keep
    prepared.graph_def = transforms.change_shapes(prepared.graph_def, prepared.shapes, keep)


def freeze(prepared: Prepared, simplify: bool, fits_protobuf: bool = True) -> None:
    """Leave the graph with no calls, variables or empty tables. Updates become state."""
    source = prepared.source
    source.needs_values, progress = True, source.options.progress
    keep = prepared.keep
    if simplify or prepared.bound:  # Dead branches go first: those for training update variables.
        graph_def = transforms.resolve(prepared.graph_def, keep, progress)
    else:
        graph_def = transforms.inline_functions(prepared.graph_def, keep)
    progress("Freezing")
    if fits_protobuf and source.has_values:
        transforms.check_size(graph_def, variable_bytes(graph_def))
    if empty_tables(graph_def):
        graph_def = transforms.freeze_tables(graph_def, source.session)
    if source.has_values or not simplify:
        graph_def, states = transforms.expose_state(graph_def, keep)
        for given, following in states.items():
            prepared.inputs[given[:-2]], prepared.outputs[following[:-2]] = given, following
            prepared.states[given[:-2]] = following[:-2]
            keep += [given, following]
        _mention_averages(source, variable_names(graph_def))
        graph_def = transforms.freeze_variables(graph_def, source.session, fits_protobuf)
    if simplify:
        prepared.graph_def = transforms.optimize(graph_def, keep, progress)
    else:
        prepared.graph_def = transforms.repair_ref_ops(graph_def, keep)
    for node in all_nodes(prepared.graph_def):
        # Converters that load the graph into TensorFlow need a While to stay one.
        if LOWERED in node.attr and node.op.endswith(("While", "If", "Case")):
            node.attr[LOWERED].b = False


def _mention_averages(source: Source, weights: list[str]) -> None:
    unused = set(variable_names(source.graph_def)).difference(weights)
    if not source.options.moving_averages and averages_of(set(weights), unused):
        warnings.warn(
            "The model also has moving averages of its weights, which evaluation mostly uses. "
            "To take those, pass --moving-averages.",
            stacklevel=5,
        )


def choose_outputs(ends: Signature, given: Sequence[str]) -> dict[str, str]:
    """Return the tensors' names for the outputs that a user gives, or else for all."""
    declared = {} if ends.declared is None else ends.outputs
    chosen = {
        key: declared[key] if key in declared else find_element(ends.graph, key) for key in given
    }
    return tensor_names(chosen or ends.default_outputs())


def _declared_inputs(ends: Signature, outputs: Sequence[str]) -> dict[str, str]:
    """Return the tensors' names for a signature's inputs, if `outputs` are all that signature's."""
    is_in_use = ends.declared is not None and ends.outputs.keys() >= set(outputs)
    return tensor_names(ends.inputs) if is_in_use else {}


def tensor_names(elements: Mapping[str, Any]) -> dict[str, str]:
    """Return the name of each element. A sparse or ragged one gives its parts, numbered."""
    names: dict[str, str] = {}
    for key, each in elements.items():
        if isinstance(each, Composite | tuple):
            parts = enumerate(nest.flatten(each if isinstance(each, tuple) else each.components()))
            names |= {f"{key}/{index}": part.name for index, part in parts}
        else:
            names[key] = each.name
    return names


def type_of(graph: Graph, tensor: str) -> str:
    """Return the op type that gives a tensor, or "" if the graph lacks it."""
    operation = graph.operations.get(tensor.rpartition(":")[0])
    return "" if operation is None else operation.type


def is_placeholder(graph: Graph, tensor: str) -> bool:
    return type_of(graph, tensor).startswith("Placeholder")
