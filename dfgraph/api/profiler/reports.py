"""`profile` and `Profiler`: gather each node's figures, and report them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from dfgraph.api import gfile, logging
from dfgraph.api.profiler.counting import UnknownSizeError, float_ops
from dfgraph.api.profiler.options import DEFAULTS, TRAINABLE, Options, ProfileOptionBuilder
from dfgraph.api.profiler.views import FIGURES, Row, by_scope, by_type, matches
from dfgraph.core.collections import GraphKeys
from dfgraph.core.dims import Dims
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.importer import import_graph_def
from dfgraph.core.tensor import Operation
from dfgraph_proto import GraphNodeProto, MultiGraphNodeProto, OpLogProto, RunMetadata
from dfgraph_proto.tensors import decode_shape


class Profiler:
    """Reports on a graph, and on the traced runs that are added to it.

    `op_log` gives nodes more types, or their own counts of arithmetic.
    """

    def __init__(self, graph: Graph | None = None, op_log: OpLogProto | None = None) -> None:
        self._graph = graph or get_default_graph()
        self._log = (op_log or OpLogProto()).log_entries
        self._steps: dict[int, dict[str, Counter[str]]] = {}
        self._shapes: dict[str, Dims] = {}

    def add_step(self, step: int, run_meta: RunMetadata) -> None:
        """Add the times and memory of a run. A report gives their means, unless it names a step."""
        self._steps[step] = costs = defaultdict[str, Counter[str]](Counter)
        for device in run_meta.step_stats.dev_stats:
            for stats in device.node_stats:
                size = sum(use.total_bytes for use in stats.memory)
                costs[stats.node_name].update(micros=stats.all_end_rel_micros, bytes=size)
                self._shapes |= {
                    f"{stats.node_name}:{each.slot}": decode_shape(each.tensor_description.shape)
                    for each in stats.output
                }

    def profile_name_scope(self, options: Options) -> GraphNodeProto:
        """Report the nodes as a tree of their names."""
        options = DEFAULTS | options
        root = by_scope([row for _, row in self._rows(options)], options)
        _report(root, options, indent="  ")
        return GraphNodeProto(**_fields(root))

    profile_graph = profile_name_scope

    def profile_operations(self, options: Options) -> MultiGraphNodeProto:
        """Report the nodes of each op type together."""
        options, groups = DEFAULTS | options, defaultdict(list)
        for op_type, row in self._rows(options):
            groups[op_type].append(row)
        root = by_type(groups, options)
        _report(root, options, indent="")
        return MultiGraphNodeProto(**_fields(root))

    def _with_run_shapes(self) -> Graph:
        """Return the graph, or a copy whose tensors have the sizes that they had in a run."""
        if not self._shapes:
            return self._graph
        with Graph().as_default() as copy:
            import_graph_def(self._graph.as_graph_def(add_shapes=True), name="")
        for tensor in (each for node in copy.get_operations() for each in node.outputs):
            if tensor.shape.is_compatible_with(shape := self._shapes.get(tensor.name)):
                tensor.set_shape(shape)
        return copy

    def _rows(self, options: Options) -> Iterator[tuple[str, Row]]:
        types = defaultdict(list, {entry.name: [*entry.types] for entry in self._log})
        for variable in self._graph.get_collection(GraphKeys.TRAINABLE_VARIABLES):
            types[variable.op.name].append(TRAINABLE)
        given = {entry.name: entry.float_ops for entry in self._log}
        steps = [costs for step, costs in self._steps.items() if options["step"] in (-1, step)]
        patterns, uncounted = options["account_type_regexes"], 0
        for node in self._with_run_shapes().get_operations():
            if not any(matches(each, patterns) for each in (node.type, *types[node.name])):
                continue
            own = Counter(params=_parameters(node))
            try:
                own["float_ops"] = given.get(node.name) or float_ops(node)
            except UnknownSizeError:
                uncounted += 1
            if runs := [costs[node.name] for costs in steps if node.name in costs]:
                own.update({key: sum(x[key] for x in runs) // len(runs) for key in runs[0]})
            yield node.type, Row(node.name, own, own)
        if uncounted and "float_ops" in options["select"]:
            logging.warning("The FLOPs of %d nodes with unknown sizes are not counted.", uncounted)


def profile(
    graph: Graph | None = None,
    run_meta: RunMetadata | None = None,
    op_log: OpLogProto | None = None,
    cmd: str = "scope",
    options: Options | None = None,
) -> Any:
    """Print and return a report by "scope" or by "op". The default one counts trainable values."""
    if cmd not in ("scope", "graph", "op"):
        raise NotImplementedError(f"cmd must be 'scope', 'graph' or 'op', got {cmd!r}.")
    profiler = Profiler(graph, op_log)
    if run_meta is not None:
        profiler.add_step(0, run_meta)
    view = profiler.profile_operations if cmd == "op" else profiler.profile_name_scope
    return view(options or ProfileOptionBuilder.trainable_variables_parameter())


def _parameters(node: Operation) -> int:
    """As in TensorFlow, any node with the attribute `shape` has them, a placeholder too."""
    dims = node.spec.attrs.get("shape")
    return math.prod(dims) if isinstance(dims, tuple) and None not in dims else 0


def _fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": row.name, "children": list(map(_fields, row.children))}
    for key, name in FIGURES.items():
        fields |= {name: row.own[key], f"total_{name}": row.total[key]}
    return fields | ({"graph_nodes": list(map(_fields, row.members))} if row.members else {})


def _report(root: Row, options: Options, indent: str) -> None:
    keys = [key for key in FIGURES if key in options["select"]]

    def lines(row: Row, margin: str) -> Iterator[str]:
        figures = ", ".join(f"{row.own[key]:,}/{row.total[key]:,} {key}" for key in keys)
        yield f"{margin}{row.name} ({figures})\n"
        for child in row.children:
            yield from lines(child, margin + indent)

    text = "".join(["name (own/total)\n", *lines(root, "")])
    kind, _, path = options["output"].partition(":outfile=")
    if kind == "file":
        with gfile.GFile(path, "w") as file:
            file.write(text)
    elif kind in ("stdout", ""):
        print(text, end="")
    elif kind != "none":
        raise NotImplementedError(f"The output must be 'stdout', 'file' or 'none', got {kind!r}.")
