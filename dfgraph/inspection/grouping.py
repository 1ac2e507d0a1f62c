"""Making a graph drawable. TensorBoard takes minutes to lay out a thousand nodes in one scope."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from dfgraph.core.edges import parse_edge
from dfgraph_proto import GraphDef, NodeDef
from dfgraph_proto.nodes import rename_leaders

WIDEST_SCOPE = 200
_GROUP_SIZE = 30

_Scopes = dict[str, dict[str, None]]
"""The names of the nodes and scopes directly within each scope, which is "" or ends in "/"."""


def wide_scopes(graph_def: GraphDef) -> int:
    """Count the scopes, the top level among them, that hold too much to be drawn quickly."""
    scopes = _scopes([node.name for node in graph_def.node if node.op != "Const"])
    return sum(len(members) > WIDEST_SCOPE for members in scopes.values())


def grouped_names(graph_def: GraphDef) -> dict[str, str]:
    """Return new names that divide each wide scope among nested ones, such as `part_3`.

    Nodes that are close in the dataflow stay together, and scopes within a wide one stay whole.
    """
    nodes = {node.name: node for node in graph_def.node}
    parts: dict[str, str] = {}
    for scope, members in _scopes(list(_in_flow_order(nodes))).items():
        constants = {x for x in members if scope + x in nodes and nodes[scope + x].op == "Const"}
        if len(members) - len(constants) > WIDEST_SCOPE:
            parts |= {scope + x: part for x, part in _divide(list(members), constants).items()}
    names = {
        name: "/".join(parts.get(scope + part, "") + part for scope, part in _steps(name))
        for name in nodes
    }
    return {old: new for old, new in names.items() if old != new}


def rename_nodes(graph_def: GraphDef, names: Mapping[str, str]) -> None:
    """Give some nodes new names, in place."""
    for node in graph_def.node:
        _rename(node, names)


def _steps(name: str) -> Iterator[tuple[str, str]]:
    """Yield each part of a name, after the scope that it is in."""
    scope = ""
    for part in name.split("/"):
        yield scope, part
        scope += f"{part}/"


def _scopes(names: Sequence[str]) -> _Scopes:
    scopes: _Scopes = {}
    for name in names:
        for scope, part in _steps(name):
            scopes.setdefault(scope, {})[part] = None
    return scopes


def _in_flow_order(nodes: Mapping[str, NodeDef]) -> Iterator[str]:
    """Yield each node after its inputs, and a node without inputs just before its first user."""
    sources = {
        name: [source for each in node.input if (source := parse_edge(each)[0]) in nodes]
        for name, node in nodes.items()
    }
    used = {source for each in sources.values() for source in each}
    seen: set[str] = set()
    ends_first = sorted(nodes, key=used.__contains__)
    stack = [(name, False) for name in reversed(ends_first)]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            yield name
        elif name not in seen:
            seen.add(name)
            leaves_last = sorted(sources[name], key=lambda source: not sources[source])
            stack += [(name, True), *((source, False) for source in reversed(leaves_last))]


def _divide(members: Sequence[str], constants: set[str]) -> dict[str, str]:
    """Return the scopes to put before each member. A constant joins the member after it."""
    count = len(members) - len(constants)
    levels = math.ceil(math.log(count, _GROUP_SIZE))
    width = math.ceil(count ** (1 / levels))
    stem = "part_"
    while any(member.startswith(stem) for member in members):
        stem += "_"
    parts, position = {}, 0
    for member in members:
        numbers = [position // width**level % width for level in range(levels - 1, 0, -1)]
        parts[member] = "".join(f"{stem}{number + 1}/" for number in numbers)
        position = min(position + (member not in constants), count - 1)
    return parts


def _rename(node: NodeDef, names: Mapping[str, str]) -> None:
    node.name = names.get(node.name, node.name)
    for position, edge in enumerate(node.input):
        source = parse_edge(edge)[0]
        node.input[position] = edge.replace(source, names.get(source, source), 1)
    rename_leaders(node, lambda name: names.get(name, name))
