"""Mending the ops that still expect a variable where freezing left a constant."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.traversal import is_back_edge
from dfgraph.transforms.editing import Editor, Node, constant_attrs, edited
from dfgraph_proto import GraphDef

CARRIERS = ("Identity", "Switch", "Enter", "Merge", "NextIteration", "Exit")
"""Ops that pass a variable on. Each has a form for refs, such as `RefSwitch`."""

_UPDATES = {"Assign": "Identity", "AssignAdd": "Add", "AssignSub": "Sub"}


def repair_ref_ops(graph_def: GraphDef, keep: Iterable[str]) -> GraphDef:
    """Return a frozen graph in a form that TensorFlow imports.

    `RefSwitch` and its kin take values. An assignment gives its result and stores nothing, which
    earns a warning. Any other update of a constant raises `ValueError`.
    """
    return edited(graph_def, keep, repair_ref_ops_in)


def repair_ref_ops_in(graph: Editor) -> None:
    updates = []
    for node in graph.sweep():
        if not lacks_its_variable(graph, node) or read_as_value(graph, node):
            continue
        if node.op not in _UPDATES:
            raise ValueError(
                f"Cannot repair {node.name!r} (op: {node.op}): it updates a frozen variable. "
                "Choose outputs that do not need it."
            )
        if node.op == "Assign":
            node.wait_for([graph.anchor(node.inputs.pop(0))])
        node.become(_UPDATES[node.op], node.inputs, {"T": node.stored.attr["T"]})
        updates.append(node.name)
    if updates:
        more = f" and {len(updates) - 1:,} more" if updates[1:] else ""
        warnings.warn(
            f"The outputs need updates of frozen variables ({updates[0]!r}{more}). "
            "These now give their results and store nothing.",
            stacklevel=4,
        )


def lacks_its_variable(graph: Editor, node: Node) -> bool:
    """Whether it must be given a ref, and is given a value."""
    if node.spec is None:
        return False
    return any(
        expected.is_ref and not (graph.may_be_ref(edge) or is_back_edge(graph.nodes[edge[0]].op))
        for expected, edge in zip(node.spec.input_dtypes, node.inputs, strict=False)
    )


def read_as_value(graph: Editor, node: Node) -> bool:
    """Adapt a node that only passes on or looks at a variable. Return whether it is one."""
    if node.op.removeprefix("Ref") in CARRIERS:
        node.amend(node.op.removeprefix("Ref"))
    elif node.op in ("IsVariableInitialized", "VarIsInitializedOp"):
        node.wait_for(map(graph.anchor, node.inputs))
        node.become("Const", (), constant_attrs(np.array(True), dtypes.bool))
    else:
        return False
    return True
