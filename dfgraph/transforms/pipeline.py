"""All the simplifying transforms, in an order that lets each make work for the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dfgraph.core.gc_pause import collector_paused
from dfgraph.transforms.batch_norms import fold_batch_norms_in
from dfgraph.transforms.branches import remove_dead_branches_in
from dfgraph.transforms.editing import Editor, Pass
from dfgraph.transforms.folding import fold_constants_in
from dfgraph.transforms.half_frozen import finish_freezing
from dfgraph.transforms.inlining import inline_functions_in
from dfgraph.transforms.repairing import repair_ref_ops_in
from dfgraph.transforms.simplifying import drop_identities_in, merge_duplicates_in
from dfgraph_proto import GraphDef

Progress = Callable[[str], None]
"""Is told each stage of long work as it begins."""

# A round resolves the branches whose predicates the one before it decided. Real graphs need two.
_MOST_ROUNDS = 8
_RESOLVING: dict[str, Pass] = {
    "Inlining functions": inline_functions_in,
    "Dropping identities": drop_identities_in,
    "Folding constants": fold_constants_in,
    "Removing dead branches": remove_dead_branches_in,
}


def silently(stage: str) -> None:
    """Report no progress."""


@collector_paused()
def resolve(graph_def: GraphDef, keep: Iterable[str], progress: Progress = silently) -> GraphDef:
    """Return the graph with calls inlined, constants folded and dead branches removed."""
    _resolve(graph := Editor(graph_def, keep), progress)
    return graph.to_graph_def()


@collector_paused()
def optimize(graph_def: GraphDef, keep: Iterable[str], progress: Progress = silently) -> GraphDef:
    """Return a smaller graph for inference, in which the nodes in `keep` give the same values."""
    _resolve(graph := Editor(finish_freezing(graph_def), keep), progress)
    if graph.apply(repair_ref_ops_in):
        _resolve(graph, progress)
    progress("Folding batch norms")
    graph.apply(fold_batch_norms_in)
    progress("Merging duplicates")
    graph.apply(merge_duplicates_in)
    return graph.to_graph_def()


def _resolve(graph: Editor, progress: Progress) -> None:
    """Repeat the passes until each has seen the graph as it is, and has changed nothing."""
    settled: set[Pass] = set()
    for stage, edit in [*_RESOLVING.items()] * _MOST_ROUNDS:
        if edit in settled:
            return
        progress(stage)
        settled = set() if graph.apply(edit) else settled | {edit}
