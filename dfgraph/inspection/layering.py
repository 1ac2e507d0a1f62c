"""Edits that turn a graph of TensorFlow 2's functions into a picture of its layers.

They work in place, and the result is for drawing only.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from dfgraph.core.attributes import Function
from dfgraph.core.edges import CONTROL, parse_edge
from dfgraph.core.function_defs import flatten, inline
from dfgraph.core.library import Library
from dfgraph_proto import GraphDef, NodeDef
from dfgraph_proto.limits import limits
from dfgraph_proto.nodes import possible_callees
from dfgraph_writer.drawing import shared_scope

CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")
"""The op types of a call, and the names that TensorFlow gives one."""
CONTROL_FLOW = re.compile(r"(Stateless)?(While|If|Case)")
PLUMBING = ("Identity", "IdentityN", "NoOp", "ReadVariableOp")

# Within a loop's body, TensorFlow repeats the loop's own name.
_REPEATED_SCOPE = re.compile(r"(^|/)([^/]+)/(body|cond|\w+_branch|branches_\d+)/(?:[^/]+/)*?\2/")
_TRACED = re.compile(r"__inference_(.+)_\d+")
_WEIGHTS = ("VarHandleOp", "Const", "HashTableV2")


def open_bodies(graph_def: GraphDef) -> None:
    """Put the functions of each loop and branch in scopes, such as `while/body`."""
    library = Library(graph_def)
    for node in (nodes := list(graph_def.node)):
        is_call = CALL.fullmatch(node.op)
        if not (is_call or CONTROL_FLOW.fullmatch(node.op)):
            continue
        functions = dict(_functions(node))
        for function in functions.values():
            library.traits(function.name)  # Refuses recursion.
        bodies = {role: flatten(library, function) for role, function in functions.items()}
        if any(body.unknown_types for body in bodies.values()):
            continue
        inputs = [edge for edge in node.input if edge[0] != "^"]
        chooser = inputs[:1] if node.op.endswith(("If", "Case")) else []
        node.input[:] = chooser
        for role, body in bodies.items():
            scope = f"{node.name}/" if is_call else f"{node.name}/{role}/"
            opened = inline(body, scope, inputs[len(chooser) :])
            limits.check("graph_nodes", len(nodes) + len(opened.nodes), "the drawing")
            graph_def.node.extend(opened.nodes)
            nodes += graph_def.node[len(nodes) :]
            node.input.extend(opened.results)
        for attr in [name for name, x in node.attr.items() if x.func.name or x.list.func]:
            del node.attr[attr]
        node.op = "IdentityN" if is_call else node.op
    if not any(name in library for node in nodes for name in possible_callees(node)):
        graph_def.ClearField("library")


def _functions(node: NodeDef) -> Iterator[tuple[str, Function]]:
    for name, value in sorted(node.attr.items()):
        if value.HasField("func"):
            yield name, Function.from_proto(value.func)
        for index, each in enumerate(value.list.func):
            yield f"{name}_{index}", Function.from_proto(each)


def drop_plumbing(graph_def: GraphDef, keep: Collection[str]) -> None:
    """Remove the nodes that only pass a value on or order others, except those in `keep`."""
    dropped = {x.name: x for x in graph_def.node if x.op in PLUMBING and x.name not in keep}
    had_users = _sources(graph_def)
    for node in graph_def.node:
        if node.name not in dropped:
            edges = [_origin(edge, dropped) for edge in node.input]
            node.input[:] = filter(None, edges)
        if node.op.endswith("While") and "body" not in node.attr:  # What the loop only reads.
            node.input[:] = [edge for edge in node.input if edge.startswith(f"{node.name}/")]
        if node.op == "VarHandleOp" and "shape" in node.attr:  # Its edges now carry the value.
            node.attr["_output_shapes"].Clear()
            node.attr["_output_shapes"].list.shape.append(node.attr["shape"].shape)
    _remove(graph_def, dropped)
    unused = had_users - _sources(graph_def)
    _remove(graph_def, {x.name for x in graph_def.node if x.op in _WEIGHTS} & unused)


def _origin(edge: str, dropped: Mapping[str, NodeDef]) -> str | None:
    name, index = parse_edge(edge)
    for _ in range(len(dropped) + 1):  # A function's body has not been checked for cycles.
        if name not in dropped:
            return edge
        if index == CONTROL or index >= len(dropped[name].input):
            break
        name, index = parse_edge(edge := dropped[name].input[index])
    return None


def _sources(graph_def: GraphDef) -> set[str]:
    return {parse_edge(edge)[0] for node in graph_def.node for edge in node.input}


def _remove(graph_def: GraphDef, names: Collection[str]) -> None:
    graph_def.node.sort(key=lambda node: node.name in names)
    del graph_def.node[sum(node.name not in names for node in graph_def.node) :]


def names_without_calls(graph_def: GraphDef, original: GraphDef) -> dict[str, str]:
    """Return each node's name without the scopes of calls.

    Calls that share a scope stay apart, under the names of their functions in `original`.
    """
    functions = {x.signature.name: _calls(x.node_def) for x in original.library.function}
    functions[""] = _calls(original.node)
    calls: dict[str, set[str]] = defaultdict(set)
    paths = {node.name: node.name.split("/") for node in graph_def.node}
    for parts in paths.values():
        for depth, part in enumerate(parts[:-1]):
            if CALL.fullmatch(part):
                calls["/".join(parts[:depth])].add(part)
    names = {}
    for name, parts in paths.items():
        scopes, function, start = [], "", 0
        for depth, part in enumerate(parts[:-1]):
            callee = functions.get(function, {}).get("/".join(parts[start : depth + 1]))
            if callee:
                function, start = callee, depth + 1
            if not (call := CALL.fullmatch(part)):
                scopes.append(part)
            elif len(calls["/".join(parts[:depth])]) > 1:
                scopes.append(_TRACED.sub(r"\1", callee) + (call[2] or "") if callee else part)
        names[name] = _REPEATED_SCOPE.sub(r"\1\2/\3/", "/".join([*scopes, parts[-1]]))
    return names


def _calls(nodes: Iterable[NodeDef]) -> dict[str, str]:
    return {node.name: node.attr["f"].func.name for node in nodes if "f" in node.attr}


def names_by_layer(graph_def: GraphDef, names: Mapping[str, str]) -> dict[str, str]:
    """Return `names` without the scope of the whole model, and with weights in their layers."""
    weights = {node.name for node in graph_def.node if node.op in _WEIGHTS}
    paths = {name: new.split("/") for name, new in names.items()}
    is_outermost = True
    while len(scopes := {x[0] for name, x in paths.items() if x[1:] and name not in weights}) == 1:
        inside = {name: x for name, x in paths.items() if x[1:] and x[0] in scopes}
        depths = Counter(len(x) > 2 for name, x in inside.items() if name not in weights)
        # A scope with ops of its own is a layer, unless it is the outermost and has layers too.
        if not depths[True] or (depths[False] and not is_outermost):
            break
        paths |= {name: x[1:] for name, x in inside.items()}
        is_outermost = False
    users: dict[str, list[str]] = defaultdict(list)
    for node in graph_def.node:
        for edge in node.input:
            users[parse_edge(edge)[0]].append("/".join(paths[node.name]))
    for name in weights & users.keys():
        if not CALL.match(name):  # Those of a function are in their layer already.
            shared = shared_scope(users[name])
            # A user may be deep in its layer, which the weight's own name then gives.
            named = [depth + 1 for depth, part in enumerate(shared) if part in paths[name][:-1]]
            if shared:
                paths[name] = [*shared[: max(named, default=len(shared))], paths[name][-1]]
    return {name: "/".join(parts) for name, parts in paths.items()}
