"""Which nodes update a variable, and which edges carry one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from dfgraph.core.edges import Edge
from dfgraph.ops.state.storage import Storage
from dfgraph.transforms.editing import Editor, Node

# An update of either kind of variable, and the op that computes the new value instead.
UPDATES = {
    "Assign": "Identity",
    "AssignAdd": "Add",
    "AssignSub": "Sub",
    **{
        f"Scatter{indexing}{how}": f"TensorScatter{how}"
        for indexing in ("", "Nd")
        for how in ("Update", "Add", "Sub", "Min", "Max")
    },
}

Route = tuple[Edge, ...]  # The outputs of the Switch and Enter nodes that a variable came through.


class View(NamedTuple):
    """An edge that carries a variable, and not its value."""

    variable: str
    route: Route = ()


def kind_of(node: Node) -> str:
    """Return its op type as it is called for ref variables."""
    return node.op.removeprefix("Resource").removesuffix("VariableOp")


def resizes(node: Node) -> bool:
    return node.op == "Assign" and node.spec is not None and not node.spec.attrs["validate_shape"]


def views_of(
    graph: Editor, nodes: Iterable[Node], arguments: Iterable[str] = ()
) -> dict[Edge, View]:
    """Follow the variables, and the `arguments` of a function, through nodes that are in order."""
    views = {(name, 0): View(name) for name in arguments}
    first: dict[object, str] = {}
    for node in nodes:
        out = node.name, 0
        if isinstance(node.spec, Storage):
            views[out] = View(first.setdefault(node.spec.key(node.name), node.name))
        elif node.inputs and (view := views.get(node.inputs[0])):
            kind = node.op.removeprefix("Ref")
            if kind_of(node) in UPDATES:
                views[out] = view
            elif kind in ("Identity", "Switch", "Enter"):
                if not (graph.dtype(out).is_ref or graph.dtype(out).is_handle):
                    continue
                for edge in (out, (node.name, 1)) if kind == "Switch" else (out,):
                    route = view.route if kind == "Identity" else (*view.route, edge)
                    views[edge] = view._replace(route=route)
    return views
