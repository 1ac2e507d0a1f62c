"""A copy of a graph that is arranged for TensorBoard to draw, and not for running."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.formats.left_out import restore_constants
from dfgraph.inspection.grouping import grouped_names, rename_nodes
from dfgraph.transforms.editing import imported
from dfgraph.transforms.inlining import inline_functions
from dfgraph_proto import GraphDef, RunMetadata

# The dashboard keys JavaScript objects by name, and fails on the names that every object has.
_RESERVED = {"constructor", "hasOwnProperty", "toString", "valueOf", "__proto__"}


@dataclass
class Drawing:
    """A graph to log. `changes` say, in sentences, how it differs from the original."""

    graph_def: GraphDef
    changes: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)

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


def arranged(graph: Graph) -> Drawing:
    """Return a graph with its calls opened into scopes, and its wide scopes divided."""
    opened = _with_calls_opened(graph)
    drawing = as_it_is(opened)
    if len(opened.operations) > len(graph.operations):
        drawing.changes.append("Calls of functions are drawn as scopes.")
    if moved := grouped_names(drawing.graph_def):
        drawing.changes.append(
            f"The graph is too wide to draw, so {len(moved):,} nodes are grouped into scopes "
            "named part_1, part_2 and so on."
        )
    for node in drawing.graph_def.node:
        parts = moved.get(node.name, node.name).split("/")
        if (name := "/".join(f"{x}_" if x in _RESERVED else x for x in parts)) != node.name:
            drawing.renamed[node.name] = name
    rename_nodes(drawing.graph_def, drawing.renamed)
    return drawing


def _with_calls_opened(graph: Graph) -> Graph:
    """The dashboard draws a `PartitionedCall` as one node, which in a SavedModel is the model."""
    if graph.header.library.function:
        with suppress(OpError, ValueError):  # A graph whose functions are unsound still draws.
            return imported(inline_functions(graph.as_graph_def(), graph.operations))
    return graph
