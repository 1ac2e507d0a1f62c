"""All the simplifying transforms, in an order that lets each make work for the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dfgraph.core.gc_pause import collector_paused
from dfgraph.transforms.batch_norms import fold_batch_norms
from dfgraph.transforms.branches import remove_dead_branches
from dfgraph.transforms.editing import listed
from dfgraph.transforms.folding import fold_constants
from dfgraph.transforms.inlining import inline_functions
from dfgraph.transforms.repairing import repair_ref_ops
from dfgraph.transforms.simplifying import drop_identities, merge_duplicates
from dfgraph_proto import GraphDef

Progress = Callable[[str], None]
"""Is told each stage of long work as it begins."""

# A round resolves the branches whose predicates the one before it decided. Real graphs need two.
_MOST_ROUNDS = 8
_SELECTING = ("Switch", "RefSwitch", "If", "StatelessIf", "Case", "StatelessCase")


def silently(stage: str) -> None:
    """Report no progress."""


@collector_paused()
def resolve(graph_def: GraphDef, keep: Iterable[str], progress: Progress = silently) -> GraphDef:
    """Return the graph with calls inlined, constants folded and dead branches removed."""
    keep = listed(keep)
    for _ in range(_MOST_ROUNDS):
        progress("Inlining functions")
        graph_def = drop_identities(inline_functions(graph_def, keep), keep)
        progress("Folding constants")
        graph_def = fold_constants(graph_def, keep)
        if not (selectors := _selectors(graph_def)):
            break
        progress("Removing dead branches")
        graph_def = remove_dead_branches(graph_def, keep)
        if _selectors(graph_def) == selectors:
            break
    return graph_def


@collector_paused()
def optimize(graph_def: GraphDef, keep: Iterable[str], progress: Progress = silently) -> GraphDef:
    """Return a smaller graph for inference, in which the nodes in `keep` give the same values."""
    keep = listed(keep)
    graph_def = repair_ref_ops(resolve(graph_def, keep, progress), keep)
    graph_def = fold_constants(drop_identities(graph_def, keep), keep)
    progress("Folding batch norms")
    graph_def = fold_batch_norms(drop_identities(graph_def, keep), keep)
    progress("Merging duplicates")
    return merge_duplicates(graph_def, keep)


def _selectors(graph_def: GraphDef) -> set[str]:
    return {node.name for node in graph_def.node if node.op in _SELECTING}
