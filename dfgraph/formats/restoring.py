"""Giving a stored model's variables their values, with its saver or without."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable

from dfgraph.core.callees import with_callees
from dfgraph.core.registry import UnknownOp
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import reachable, upstream_of
from dfgraph.formats.loading import StoredModel
from dfgraph.formats.objects import restored_nodes
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.saver import Saver
from dfgraph.formats.weights import weights
from dfgraph.runtime.session import Session


def unknown_types(operations: Iterable[Operation]) -> set[str]:
    """Return the op types that dfgraph lacks to run these."""
    return {x.type for x in with_callees(upstream_of(operations)) if isinstance(x.spec, UnknownOp)}


def runnable_parts(group: Operation) -> list[Operation]:
    """Return a saver's or an init op's node, or else the members of it that need no unknown op.

    Iterators are left out too: only their program can initialize them, which must come first.
    """
    members = reachable([group], lambda each: each.control_inputs if each.type == "NoOp" else ())
    parts = [each for each in members if each.type != "DeserializeIterator"]
    if len(parts) == len(members) and not unknown_types([group]):
        return [group]
    return [each for each in parts if each.type != "NoOp" and not unknown_types([each])]


def run_what_can(session: Session, group: Operation, feeds: dict[str, bytes]) -> None:
    """Run `runnable_parts`, and warn of the rest."""
    if lacking := unknown_types([group]):
        warnings.warn(
            f"Part of {group.name!r} is skipped, since it needs op types that dfgraph does not "
            f"support: {', '.join(sorted(lacking))}. What depends on that part cannot run.",
            stacklevel=2,
        )
    session.run(runnable_parts(group), feeds)


def restore(session: Session, model: StoredModel) -> None:
    """Restore the checkpoint of a model that is no SavedModel."""
    restore_directly(session, model)
    if model.checkpoint and model.meta_graph.HasField("saver_def"):
        saver = model.meta_graph.saver_def
        group = session.graph.as_operation(saver.restore_op_name)
        if runnable_parts(group) != [group]:
            run_what_can(
                session, group, {saver.filename_tensor_name: os.fsencode(model.checkpoint)}
            )
        else:
            Saver(saver_def=saver).restore(session, model.checkpoint)


def restore_directly(session: Session, model: StoredModel) -> None:
    """Restore `variables_by_key`."""
    if variables := variables_by_key(model):
        Saver({key: x.outputs[0] for key, x in variables.items()}).restore(
            session, model.checkpoint
        )


def variables_by_key(model: StoredModel) -> dict[str, Operation]:
    """Return the variables that the model's saver does not restore, by key in its checkpoint.

    With no saver, they are matched by name. A saver that is one call cannot run in part, so if it
    needs an unknown op, what it would have set is restored directly.
    """
    graph, meta_graph = model.graph, model.meta_graph
    if not model.checkpoint:
        return {}
    if not meta_graph.HasField("saver_def"):
        keys = {} if model.is_saved_model else {name: x.key for name, x in weights(model).items()}
        found = (each for each in graph.get_operations() if each.type in VARIABLE_TYPES)
        return {keys[each.name]: each for each in found if each.name in keys}
    if runnable_parts(graph.as_operation(meta_graph.saver_def.restore_op_name)):
        return {}
    nodes = {key: graph.as_operation(name) for key, name in restored_nodes(meta_graph).items()}
    variables = {key: each for key, each in nodes.items() if each.type in VARIABLE_TYPES}
    for each in set(nodes.values()) - set(variables.values()):
        if not unknown_types([each]):  # An empty table would give wrong answers, and not fail.
            raise ValueError(f"The table {each.name!r} needs a saver that dfgraph cannot run.")
    return variables
