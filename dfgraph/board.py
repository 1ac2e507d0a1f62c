"""Showing graphs in stock TensorBoard."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from dfgraph.core.graph import Graph
from dfgraph.formats import load_graph
from dfgraph.formats.loading import Tags
from dfgraph.formats.locating import saved_model_file
from dfgraph.inspection.drawing import arranged, as_it_is
from dfgraph.inspection.grouping import wide_scopes
from dfgraph_proto import RunMetadata
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import local_path
from dfgraph_writer import SummaryWriter
from dfgraph_writer.reader import event_files

DEFAULT_PORT = 6006
_START_SECONDS = 120
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Board:
    """A running TensorBoard. `changes` say how the graph was arranged in order to draw it."""

    url: str
    process: subprocess.Popen[bytes]
    changes: Sequence[str] = ()

    @property
    def graphs_url(self) -> str:
        """The address of the Graphs dashboard."""
        return f"{self.url}#graphs"

    def wait(self) -> None:
        """Block until Ctrl-C. Raise `RuntimeError` if TensorBoard ends first."""
        try:
            while self.process.poll() is None:
                time.sleep(0.2)  # On Windows, Ctrl-C does not interrupt waiting for a process.
        except KeyboardInterrupt:
            return
        if self.process.returncode:
            raise RuntimeError(f"TensorBoard stopped with exit code {self.process.returncode}.")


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


@contextmanager
def view(
    source: Graph | StrPath, port: int = DEFAULT_PORT, tags: Tags | None = None, group: bool = True
) -> Iterator[Board]:
    """Serve a graph, a model or a log directory for the length of a block.

    With `group`, the logged copy of a graph has its wide scopes divided and its calls opened into
    scopes. A log directory is served as it is.
    """
    if not (isinstance(source, Graph) or tags) and _is_log(Path(local_path(source))):
        with serve(source, port) as board:
            yield board
        return
    with tempfile.TemporaryDirectory(prefix="dfgraph-") as logdir:
        changes = _log_to_draw(source, tags, group, logdir)
        with serve(logdir, port) as board:
            yield replace(board, changes=changes)


def _log_to_draw(source: Graph | StrPath, tags: Tags | None, group: bool, logdir: str) -> list[str]:
    graph = source if isinstance(source, Graph) else load_graph(source, tags)
    drawing = arranged(graph) if group else as_it_is(graph)
    SummaryWriter(logdir, drawing.graph_def).close()
    return drawing.changes


def _is_log(path: Path) -> bool:
    return path.is_dir() and not saved_model_file(path) and bool(event_files(path))


@contextmanager
def serve(logdir: StrPath, port: int = DEFAULT_PORT) -> Iterator[Board]:
    """Run TensorBoard on localhost for the length of a block. Port 0 picks a free one."""
    # -P keeps Python from importing files in the working directory, which may be a stranger's.
    command = [sys.executable, "-P", "-m", "tensorboard.main", "--host=localhost", f"--port={port}"]
    command.append(f"--logdir={Path(local_path(logdir)).resolve()}")
    with tempfile.TemporaryDirectory(prefix="dfgraph-", ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "tensorboard.log")
        with log.open("wb") as sink:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)
        try:
            yield Board(_announced_url(process, log, port), process)
        finally:
            _stop(process)


def _announced_url(process: subprocess.Popen[bytes], log: Path, port: int) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        said = log.read_text("utf-8", errors="replace").strip()
        if has_ended and "already in use" in said:
            raise OSError(f"Port {port} is in use. Choose another port, or 0 for any free one.")
        if has_ended:
            raise RuntimeError("TensorBoard did not start: " + said.rpartition("\n")[2])
        if found := re.search(r"http://localhost:\d+/", said):
            return found[0]
        time.sleep(0.1)
    raise TimeoutError(f"TensorBoard did not start within {_START_SECONDS} seconds.")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
