"""A copy of a graph that is arranged for TensorBoard to draw, and not for running."""

from __future__ import annotations

from dataclasses import dataclass, field

from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.formats.stripped_constants import restore_constants
from dfgraph.inspection.ends import likely_outputs
from dfgraph.inspection.grouping import grouped_names, rename_nodes
from dfgraph.ops.functional.calls import PartitionedCall
from dfgraph.transforms.editing import imported
from dfgraph.transforms.inlining import inline_functions
from dfgraph.transforms.simplifying import drop_identities
from dfgraph_proto import GraphDef, RunMetadata

# The dashboard keys JavaScript objects by name, and fails on the names that every object has.
_RESERVED = {"constructor", "hasOwnProperty", "toString", "valueOf", "__proto__"}
_SAVER_INPUT = "saver_filename"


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
    drawing = _with_calls_opened(graph) or as_it_is(graph)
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


def _with_calls_opened(graph: Graph) -> Drawing | None:
    """The dashboard draws a `PartitionedCall` as one node, which in a SavedModel is the model."""
    if not any(isinstance(each.spec, PartitionedCall) for each in graph.get_operations()):
        return None
    change = "Calls of functions are drawn as scopes"
    # A SavedModel's saver touches every variable, and so buries the model under its edges.
    outputs = [x.name for x in likely_outputs(graph)] if _SAVER_INPUT in graph.operations else []
    try:
        graph_def = inline_functions(graph.as_graph_def(), outputs or graph.operations)
        if outputs:
            graph_def = drop_identities(graph_def, outputs)
            change += ", without identities and what the outputs do not need"
        return Drawing(as_it_is(imported(graph_def)).graph_def, [f"{change}."])
    except (OpError, ValueError):  # A graph whose functions are unsound still draws.
        return None
