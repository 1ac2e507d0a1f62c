"""Showing graphs and logs in stock TensorBoard."""

from __future__ import annotations

import atexit
import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from dfgraph.board.logdirs import dashboard_with_data, gathered, has_events
from dfgraph.board.server import DEFAULT_HOST, DEFAULT_PORT, Board, await_data, running
from dfgraph.core.graph import Graph
from dfgraph.formats import StoredModel, locating, logs, read_model
from dfgraph.formats.checkpoint_state import checkpoint_exists
from dfgraph.formats.loading import Tags
from dfgraph.formats.readers import LOG_DIRECTORY, find_reader
from dfgraph.formats.signatures import default_signature
from dfgraph.inspection.drawing import Drawing, arranged, as_it_is
from dfgraph.inspection.grouping import wide_scopes
from dfgraph_proto import RunMetadata
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import as_path, as_remote
from dfgraph_writer import SummaryWriter

__all__ = ["DEFAULT_HOST", "DEFAULT_PORT", "Board", "log_graph", "log_profile", "serve", "view"]

Source = Graph | StoredModel | StrPath


def log_graph(graph: Graph, logdir: StrPath) -> None:
    """Write a graph to a new event file in `logdir`."""
    graph_def = as_it_is(graph).graph_def
    SummaryWriter(logdir, graph_def).close()
    if wide_scopes(graph_def):
        warnings.warn(
            f"The graph in {logdir} has a scope so wide that TensorBoard may not draw it. "
            "Give the model to `dfg view`, which groups its nodes.",
            stacklevel=2,
        )


def log_profile(graph: Graph, run_metadata: RunMetadata, logdir: StrPath) -> list[str]:
    """Log a graph, arranged as `view` does, with a profile to colour it by. Return the changes."""
    drawing = arranged(graph)
    with SummaryWriter(logdir, drawing.graph_def) as writer:
        writer.add_run_metadata(drawing.profile(run_metadata), "profile")
    return drawing.changes


def view(
    source: Source | Iterable[Source],
    port: int | None = None,
    tags: Tags | None = None,
    group: bool = True,
    *,
    signature: str | None = None,
    host: str = DEFAULT_HOST,
    flags: Sequence[str] = (),
) -> Board:
    """Serve a graph, a model, a log directory, or several of them side by side.

    A log directory is served as it is, unless `tags` picks one of its graphs. A graph is drawn from
    a temporary copy, which `group` arranges to read well. See `serve` for the rest.
    """
    sources = [source] if isinstance(source, Graph | StoredModel | str | os.PathLike) else [*source]
    with ExitStack() as stack:
        logdirs, changes = [], []
        for number, each in enumerate(sources, 1):
            path = None if isinstance(each, Graph | StoredModel) else as_path(each)
            if not (logdir := path and not (tags or signature) and _as_log(path)):
                drawing = _drawing(each, tags, signature, group)
                top = stack.enter_context(tempfile.TemporaryDirectory(prefix="dfgraph-"))
                logdir = Path(top, _run_name(path) if path else f"graph_{number}")
                SummaryWriter(logdir, drawing.graph_def).close()
                changes += drawing.changes
            logdirs.append(logdir)
        board = stack.enter_context(serve(logdirs, port, host=host, flags=flags))
        return replace(board, changes=list(dict.fromkeys(changes)), _cleanup=_until_exit(stack))


def serve(
    logdir: StrPath | Iterable[StrPath],
    port: int | None = None,
    *,
    host: str = DEFAULT_HOST,
    flags: Sequence[str] = (),
) -> Board:
    """Start TensorBoard on one log directory or several, which may be URLs.

    The port is by default the first free one from 6006, and with 0 any. `flags` are TensorBoard's.
    """
    logdirs = list(map(as_path, [logdir] if isinstance(logdir, str | os.PathLike) else logdir))
    if not logdirs:
        raise ValueError("Expected a log directory, got none.")
    with ExitStack() as stack:
        flag, local = stack.enter_context(gathered(logdirs))
        url, process = stack.enter_context(running(port, host, [flag, *flags]))
        if dashboard := dashboard_with_data(local):
            await_data(url, dashboard)
        return Board(url, process, (), dashboard, _until_exit(stack))


def _until_exit(stack: ExitStack) -> ExitStack:
    kept, process = stack.pop_all(), os.getpid()

    @atexit.register
    def close() -> None:
        if process == os.getpid():  # A forked child leaves it running.
            kept.close()

    return kept


def _as_log(path: Path) -> Path | None:
    """Return the log directory that `path` stands for, or None if it is a model."""
    if path.is_file():
        return path.parent if "tfevents" in path.name and not logs.has_graph(path) else None
    if not path.is_dir():  # In an object store, a log exists only once it has a file.
        return path if as_remote(path) and not (path.suffix or checkpoint_exists(path)) else None
    if locating.saved_model_file(path):
        return None
    if has_events(path) or not any(path.iterdir()):
        return path
    with suppress(ValueError):  # Reading it as a model will say what is wrong.
        return path if not as_remote(path) and find_reader(path)[0] is LOG_DIRECTORY else None
    return None


def _run_name(model: Path) -> str:
    """Return the end of a model's path, in a form that TensorBoard takes for no event file."""
    return "/".join(model.resolve().parts[1:][-3:]).replace("tfevents", "events")


def _drawing(source: Source, tags: Tags | None, signature: str | None, group: bool) -> Drawing:
    if isinstance(source, Graph):
        return arranged(source) if group else as_it_is(source)
    model = source if isinstance(source, StoredModel) else read_model(source, tags)
    ends = default_signature(model, signature)
    return arranged(model.graph, ends) if group else as_it_is(model.graph)
