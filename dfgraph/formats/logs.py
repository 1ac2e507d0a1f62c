"""The graphs in an event file or a log directory, and the choice among them.

A run's own graph goes by the run's name, and a named or traced one by `run/tag`. An error's
message goes on from the log's name, which the caller adds.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from google.protobuf.message import DecodeError

from dfgraph.core.spelling import listed
from dfgraph.formats import logged_graphs
from dfgraph.formats.parsing import Parsed, parse
from dfgraph_proto import GraphDef
from dfgraph_writer import summary_iterator
from dfgraph_writer.reader import event_files

_MOST_LISTED = 12
_DECODERS: dict[str, Callable[[bytes], GraphDef]] = {  # By plugin, the likeliest to be meant first.
    "graphs": lambda encoded: logged_graphs.from_graph_def(parse(encoded).graph_def),
    "graph_run_metadata_graph": logged_graphs.from_run_metadata,
    "graph_run_metadata": logged_graphs.from_run_metadata,
    "graph_keras_model": logged_graphs.from_keras_config,
}

Choice = Collection[str] | str | None
"""The name of one graph, or its tag alone."""


class _Logged(NamedTuple):
    run: str
    tag: str
    plugin: str

    @property
    def name(self) -> str:
        return self.run if not self.tag else self.tag if self.run == "." else "/".join(self[:2])


def has_graph(path: Path) -> bool:
    """Whether any graph was logged to an event file."""
    return bool(_graphs_in(path, "."))


def graph_in_file(path: Path, tags: Choice = None) -> Parsed | None:
    """Return the last version of a graph in an event file, unless it has none."""
    graphs = _graphs_in(path, ".")
    return _decoded(chosen := _choose(graphs, tags), graphs[chosen]) if graphs else None


def graph_in_directory(logdir: Path, tags: Choice = None) -> tuple[Path, Parsed]:
    """Return the last version of a graph under `logdir`, and the file that it is in."""
    files: dict[_Logged, Path] = {}
    for path in reversed(event_files(logdir)):
        run = PurePosixPath(*path.parts[len(logdir.parts) : -1]).as_posix()
        if tags or _Logged(run, "", "graphs") not in files:
            files = dict.fromkeys(_graphs_in(path, run), path) | files
    if not files:
        raise ValueError(
            "is a folder with no SavedModel, checkpoint or logged graph. Name a model file."
        )
    chosen = _choose(files, tags)
    return files[chosen], _decoded(chosen, _graphs_in(files[chosen], chosen.run)[chosen])


def _graphs_in(path: Path, run: str) -> dict[_Logged, bytes]:
    graphs: dict[_Logged, bytes] = {}
    plugins: dict[str, str] = {}  # Only a tag's first value need name its plugin.
    graph = meta_graph = b""
    for event in summary_iterator(path):
        graph, meta_graph = event.graph_def or graph, event.meta_graph_def or meta_graph
        for value in event.summary.value:
            if value.HasField("tensor"):
                plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
                if plugin in _DECODERS and any(blobs := value.tensor.string_val):
                    graphs[_Logged(run, value.tag, plugin)] = blobs[0]
    if graph or meta_graph:
        graphs[_Logged(run, "", "graphs")] = graph or meta_graph
    return graphs


def _choose(graphs: Collection[_Logged], tags: Choice) -> _Logged:
    if tags:
        wanted = tags if isinstance(tags, str) else ",".join(tags)
        found = [x for x in graphs if x.name == wanted] or [x for x in graphs if x.tag == wanted]
        problem = f"has {len(found) or 'no'} graphs named {wanted!r}"
    else:
        plugin = min((x.plugin for x in graphs), key=list(_DECODERS).index)
        found = [x for x in graphs if x.plugin == plugin]
        found = [x for x in found if x.run == "."] or found
        problem = f"has {len(graphs)} graphs"
    if len({x.name for x in found}) == 1:
        return min(found)
    names = sorted({x.name for x in (found if tags and found else graphs)})
    raise ValueError(
        f"{problem}. Choose one with --tags: {listed(map(repr, names), _MOST_LISTED)}."
    )


def _decoded(logged: _Logged, encoded: bytes) -> Parsed:
    try:
        graph_def = _DECODERS[logged.plugin](encoded)
    except DecodeError:
        raise ValueError(f"has a damaged graph, {logged.name!r}. Log it again.") from None
    if not graph_def.node:
        raise ValueError(f"has no nodes in its graph {logged.name!r}. Log it again.")
    return Parsed(graph_def, "event file")
