"""A copy of a graph that is arranged for TensorBoard to draw, and not for running."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dfgraph.core import nest
from dfgraph.core.composites import Composite
from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats.endpoints import likely_outputs
from dfgraph.formats.signatures import Signature
from dfgraph.formats.stripped_constants import restore_constants
from dfgraph.inspection import layering
from dfgraph.inspection.grouping import grouped_names, rename_nodes
from dfgraph.transforms.editing import imported
from dfgraph.transforms.inlining import inline_functions
from dfgraph_proto import GraphDef, RunMetadata
from dfgraph_writer.drawing import add_forks

# The dashboard keys JavaScript objects by name, and fails on the names that every object has.
_RESERVED = {"constructor", "hasOwnProperty", "toString", "valueOf", "__proto__"}
_SAVER_INPUT = "saver_filename"


@dataclass
class Drawing:
    """A graph to log. `changes` say, in sentences, how it differs from the original."""

    graph_def: GraphDef
    changes: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

    def rename(self, wanted: Mapping[str, str]) -> None:
        """Give some nodes new names. One that is taken, or breaks the dashboard, is changed."""
        names: dict[str, str] = {}
        taken: set[str] = set()
        copies: Counter[str] = Counter()
        for node in self.graph_def.node:
            parts = wanted.get(node.name, node.name).split("/")
            name = stem = "/".join(f"{x}_" if x in _RESERVED else x for x in parts)
            while name in taken:
                copies[stem] += 1
                name = f"{stem}_{copies[stem]}"
            taken.add(name)
            names[node.name] = name
        rename_nodes(self.graph_def, {old: new for old, new in names.items() if old != new})
        earlier = self.renamed or {name: name for name in names}
        self.renamed = {original: names[name] for original, name in earlier.items()}

    def profile(self, run_metadata: RunMetadata) -> RunMetadata:
        """Return the original graph's profile under the names of this one."""
        op_of = {node.name: node.op for node in self.graph_def.node}
        result = RunMetadata()
        for device in run_metadata.step_stats.dev_stats:
            kept = result.step_stats.dev_stats.add(device=device.device).node_stats
            for stats in device.node_stats:
                name = self.renamed.get(stats.node_name, stats.node_name)
                # An opened call is another op now, and its time is in the nodes of its scope.
                if stats.timeline_label.startswith(f"{stats.node_name} = {op_of.get(name)}("):
                    kept.append(stats)
                    kept[-1].node_name = name
        return result


def as_it_is(graph: Graph) -> Drawing:
    """Return a graph with the shapes of its edges, and no other change."""
    graph_def = graph.as_graph_def(add_shapes=True)
    restore_constants(graph_def)
    return Drawing(graph_def)


def arranged(graph: Graph, signature: Signature | None = None) -> Drawing:
    """Return a graph with its functions opened into scopes, and its wide scopes divided.

    Of a TensorFlow 2 SavedModel, only what `signature` computes is drawn.
    """
    drawing = _with_functions_opened(graph, signature) or as_it_is(graph)
    if moved := grouped_names(drawing.graph_def):
        drawing.changes.append(
            f"The graph is too wide to draw, so {len(moved):,} nodes are grouped into scopes "
            "named part_1, part_2 and so on."
        )
    drawing.rename(moved)
    return drawing


def _with_functions_opened(graph: Graph, signature: Signature | None) -> Drawing | None:
    """The dashboard draws a `PartitionedCall` as one node, which in a SavedModel is the model."""
    kinds = {each.type for each in graph.get_operations()}
    if not any(layering.CALL.fullmatch(x) or layering.CONTROL_FLOW.fullmatch(x) for x in kinds):
        return None
    # A SavedModel's saver touches every variable, and so buries the model under its edges.
    inputs, outputs = _ends(graph, signature) if _SAVER_INPUT in graph.operations else ({}, {})
    original = graph.as_graph_def()
    try:
        keep = [each.name for each in outputs.values()] or list(graph.operations)
        drawing = as_it_is(imported(inline_functions(original, keep)))
        layering.open_bodies(graph_def := drawing.graph_def)
    except (OpError, ValueError):  # A graph whose functions are unsound still draws.
        return None
    fed = {each.op.name: key for key, each in inputs.items()}
    fetched = {f"output {key}": key for key in outputs}  # No name of TensorFlow's has a space.
    for name, key in fetched.items():
        graph_def.node.add(name=name, op="Output", input=[outputs[key].name])
    layering.drop_plumbing(graph_def, fed if outputs else _marks(graph))
    names = layering.names_without_calls(graph_def, original)
    if outputs:
        names = layering.names_by_layer(graph_def, names) | fed
        # Keras names an output after its layer, in which it would be hidden.
        layers = {name.partition("/")[0] for name in names.values() if "/" in name}
        names |= {name: f"{key}_output" if key in layers else key for name, key in fetched.items()}
    drawing.rename(names)
    add_forks(graph_def)
    change = "Functions are drawn as scopes, without the nodes that only pass a value on"
    if outputs:
        needs = f"the signature {signature.name!r}" if signature and inputs else "the outputs"
        change += f", and with only the nodes of {needs}"
    drawing.changes.append(f"{change}.")
    return drawing


def _ends(graph: Graph, signature: Signature | None) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return a model's inputs, if it declares them, and its outputs, by the names to draw."""
    if signature and signature.name and signature.outputs:
        return _by_label(signature.inputs), _by_label(signature.outputs)
    return {}, {f"output_{index}": each for index, each in enumerate(likely_outputs(graph))}


def _by_label(ends: Mapping[str, Any]) -> dict[str, Tensor]:
    labelled: dict[str, Any] = {}
    for key, value in ends.items():
        parts = nest.flatten(value.components() if isinstance(value, Composite) else value)
        label = re.sub(r"[:^]", "_", key)  # These have a meaning in the name of an edge.
        labelled |= {f"{label}_{index}" if index else label: x for index, x in enumerate(parts)}
    return {label: each for label, each in labelled.items() if isinstance(each, Tensor)}


def _marks(graph: Graph) -> set[str]:
    """Return the nodes that are results, or have names that somebody chose."""
    used = {tensor.op for each in graph.get_operations() for tensor in each.inputs}
    return {
        name
        for name, each in graph.operations.items()
        if (each.outputs and each not in used)
        or (each.type in layering.PLUMBING and each.type not in name.rpartition("/")[2])
    }
