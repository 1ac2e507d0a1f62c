"""The graph in an event file or a log directory."""

from __future__ import annotations

from pathlib import Path

from dfgraph.formats.parsing import Parsed, parse
from dfgraph_writer import summary_iterator
from dfgraph_writer.reader import event_files

HEADER_BYTES = 64
"""How much of a file `is_event_file` needs."""


def is_event_file(head: bytes) -> bool:
    """Whether a file starts with a short record that gives an event file's version."""
    return head[2:8] == bytes(6) and b"brain.Event:" in head[:HEADER_BYTES]


def graph_in_file(path: Path) -> Parsed | None:
    """Return the last graph that was logged to an event file."""
    graph = meta_graph = b""
    for event in summary_iterator(path):
        graph, meta_graph = event.graph_def or graph, event.meta_graph_def or meta_graph
    if not (graph or meta_graph):
        return None
    return Parsed(parse(graph or meta_graph).graph_def, "event file")


def graph_in_directory(logdir: Path) -> tuple[Path, Parsed]:
    """Return the last graph of the one run under `logdir` that has any, and the file it is in."""
    runs: dict[Path, tuple[Path, Parsed]] = {}
    for path in reversed(event_files(logdir)):
        if path.parent not in runs and (parsed := graph_in_file(path)):
            runs[path.parent] = path, parsed
    if logdir in runs:
        return runs[logdir]
    if len(runs) > 1:
        listed = ", ".join(str(run.relative_to(logdir)) for run in sorted(runs)[:8])
        raise ValueError(f"has graphs in {len(runs)} runs, such as {listed}. Name one run.")
    if not runs:
        raise ValueError(
            "is a folder with no SavedModel, checkpoint or logged graph. Name a model file."
        )
    return next(iter(runs.values()))
