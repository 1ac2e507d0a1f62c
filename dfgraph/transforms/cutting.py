"""Giving a tensor a new source: a placeholder or a constant."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.arrays import to_array
from dfgraph.core.edges import Edge
from dfgraph.core.tensor import Tensor
from dfgraph.core.traversal import reachable
from dfgraph.ops.basic import Placeholder
from dfgraph.ops.flow.frames import Enter, Exit
from dfgraph.transforms.editing import (
    Editor,
    Node,
    constant_attrs,
    imported,
    listed,
    spelled,
    type_attr,
    types_attr,
)
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.tensors import encode_shape

_PIPELINE_END = re.compile(r"QueueDequeue.*|IteratorGetNext(Sync)?")

_Source = tuple[str, dict[str, AttrValue]]  # An op type that takes no inputs, and its attributes.


def cut(graph_def: GraphDef, inputs: Iterable[str], keep: Iterable[str]) -> GraphDef:
    """Return the graph with a placeholder for each tensor in `inputs`, fed by the same name."""
    inputs = listed(inputs)
    graph = Editor(graph_def, [*listed(keep), *inputs])
    edges = set(map(graph.edge, inputs))
    edges = {edge for edge in edges if edge[1] or not _is_placeholder(graph.nodes[edge[0]])}
    return _substitute(graph, edges, _placeholder)


def bind(graph_def: GraphDef, values: Mapping[str, Any], keep: Iterable[str]) -> GraphDef:
    """Return the graph with a constant for each placeholder, or other tensor, in `values`."""
    graph = Editor(graph_def, keep)
    given = {graph.edge(name): value for name, value in values.items()}

    def constant(tensor: Tensor) -> _Source:
        try:
            array, dtype = to_array(
                given[tensor.op.name, tensor.value_index], tensor.dtype.base_dtype
            )
            dims.merge(array.shape, tensor.dims)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Cannot bind {tensor.name!r}: {error}") from None
        return "Const", constant_attrs(array, dtype)

    needed = {node.name for node in graph.needed()}
    return _substitute(graph, {edge for edge in given if edge[0] in needed}, constant)


def _is_placeholder(node: Node) -> bool:
    return isinstance(node.spec, Placeholder)


def _placeholder(tensor: Tensor) -> _Source:
    shape = AttrValue(shape=encode_shape(tensor.dims))
    return "Placeholder", {"dtype": type_attr(tensor.dtype), "shape": shape}


def pipeline_ends(graph_def: GraphDef, inputs: Iterable[str], keep: Iterable[str]) -> list[str]:
    """Return what the kept nodes take from queues and iterators, when `inputs` are fed."""
    graph = Editor(graph_def, keep)
    looped, fed = _in_loops(graph), set(map(graph.edge, listed(inputs)))

    def is_end(edge: Edge) -> bool:
        return bool(_PIPELINE_END.fullmatch(graph.nodes[edge[0]].op)) and edge[0] not in looped

    def needs(edge: Edge) -> list[Edge]:
        if edge in fed or is_end(edge):
            return []
        node = graph.nodes[edge[0]]
        awaited = [x for x in node.controls if not _PIPELINE_END.fullmatch(graph.nodes[x].op)]
        return node.inputs + [(name, 0) for name in awaited]

    ends = filter(is_end, reachable(graph.kept_edges(), needs).keys() - fed)
    return [f"{name}:{index}" for name, index in sorted(ends)]


def _in_loops(graph: Editor) -> set[str]:
    depths: dict[str, int] = {}
    for node in graph.sweep():
        around = max((depths.get(name, 0) for name in node.sources), default=0)
        depths[node.name] = around + isinstance(node.spec, Enter) - isinstance(node.spec, Exit)
    return {name for name, depth in depths.items() if depth}


def _substitute(
    graph: Editor, edges: set[Edge], source_for: Callable[[Tensor], _Source]
) -> GraphDef:
    graph_def = graph.to_graph_def()
    if not edges:
        return graph_def
    operations, looped = imported(graph_def).operations, _in_loops(graph)
    sources: dict[str, dict[int, _Source]] = {}
    for name, index in sorted(edges):
        outputs, refusal = operations[name].outputs, f"Cannot replace {spelled((name, index))!r}:"
        if not 0 <= index < len(outputs):
            raise ValueError(f"{refusal} the node has {len(outputs)} outputs.")
        if name in looped:
            raise ValueError(f"{refusal} it is inside a loop. Choose a tensor outside it.")
        if outputs[index].dtype is dtypes.unknown or outputs[index].dtype.is_handle:
            raise ValueError(f"{refusal} its type is {outputs[index].dtype.name}.")
        sources.setdefault(name, {})[index] = source_for(outputs[index])
    nodes = graph.needed()
    originals = {name: _copy(graph, graph.nodes[name]) for name in sources}
    for node in (*nodes, *originals.values()):
        node.controls = [name for name in node.controls if name not in sources]
        node.inputs = [
            (originals[name].name, index)
            if name in sources and (name, index) not in edges
            else (name, index)
            for name, index in node.inputs
        ]
    for name, new in sources.items():
        _take_name(graph, graph.nodes[name], new, originals[name], operations[name].outputs)
    return graph.to_graph_def()


def _copy(graph: Editor, node: Node) -> Node:
    """Return a node that goes on giving those outputs of `node` that are not replaced."""
    name, _ = graph.add(f"{node.name}/uncut", node.op, node.inputs, node.controls, node.stored.attr)
    return graph.nodes[name]


def _take_name(
    graph: Editor, node: Node, sources: Mapping[int, _Source], original: Node, old: list[Tensor]
) -> None:
    """No placeholder has an output `:1`, so an `IdentityN` keeps such names for feeding."""
    node.controls = []
    last = max(*sources, graph.last_kept(node))
    if last == 0:
        node.become(sources[0][0], (), sources[0][1])
        return
    edges = []
    for index in range(last + 1):
        name = f"{node.name}_{index}"
        if index in sources:
            edges.append(graph.add(name, sources[index][0], attrs=sources[index][1]))
        elif index in graph.kept.get(node.name, ()):
            edges.append((original.name, index))
        else:
            edges.append(graph.add_constant(name, np.zeros(0, np.float32), dtypes.float32))
    types = [
        tensor.dtype if edge[0] == original.name else graph.dtype(edge)
        for edge, tensor in zip(edges, old, strict=False)
    ]
    node.become("IdentityN", edges, {"T": types_attr(types)})
