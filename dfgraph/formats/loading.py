"""`load_graph`: from a path to a graph, whatever form it is stored in."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.formats import stripped_constants
from dfgraph.formats.parsing import Parsed, parse, screen, starts_as_text
from dfgraph.ops.files.failures import resolved
from dfgraph_proto import GraphDef, MetaGraphDef
from dfgraph_proto.files import StrPath, open_file, read_rest, read_stream
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.records import RecordError
from dfgraph_proto.weights import split_weights

_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20

Tags = Collection[str] | str
"""The tags of a meta graph in a SavedModel; a string may list several, with commas."""


@dataclass(frozen=True)
class StoredModel:
    """A model on disk. `path` is the file with its graph, and `form` says in words what it is.

    `checkpoint` is the prefix of its variables' values, and `files` are all that it is read from.
    """

    path: Path
    form: str
    graph_def: GraphDef
    meta_graph: MetaGraphDef
    checkpoint: str | None
    files: Sequence[Path]
    is_saved_model: bool

    @cached_property
    def graph(self) -> Graph:
        """The validated graph, with the file's own node names."""
        return _as_graph(self.graph_def, self.path)

    @property
    def own_files(self) -> list[Path]:
        """The files and folders that its ops may read without consent."""
        from dfgraph.formats import locating

        return locating.own_files(self.path, self.checkpoint, self.is_saved_model)

    @property
    def size(self) -> int:
        """The size of its files, in bytes."""
        return sum(path.stat().st_size for path in self.files)

    @property
    def left_out(self) -> list[str]:
        """The names of the constants whose values were too large to be logged."""
        return stripped_constants.left_out_names(self.graph_def)


def load_graph(path: StrPath, tags: Tags | None = None) -> Graph:
    """Return a new graph with the nodes stored at `path`, under their own names.

    See `read_model` for the forms. Constants that were left out of a log become placeholders.
    The values of variables are no part of a graph: `dfgraph.load` restores those too.
    """
    return _as_graph(load_graph_def(path, tags), path)


def load_graph_def(path: StrPath, tags: Tags | None = None) -> GraphDef:
    """Return the GraphDef stored at `path` as it is, without validating its nodes."""
    return read_model(path, tags).graph_def


def read_model(path: StrPath, tags: Tags | None = None) -> StoredModel:
    """Read a model, recognising its form by content.

    The forms are a GraphDef or MetaGraphDef as binary, text or JSON, gzipped or not; a checkpoint's
    prefix, folder or any of its files; a SavedModel or its `saved_model.pb`, where `tags` picks
    the graph; an event file; and a log directory. Anything else raises a `ValueError` that says
    what the file is.
    """
    from dfgraph.formats import locating, logs  # Loaded on first use, with their codecs.

    with _naming(path):
        source, checkpoint = locating.locate(Path(resolved(path)))
    if source.is_dir():
        with _naming(source):
            source, parsed = logs.graph_in_directory(source)
    else:
        parsed = read_file(source)
    graph_def, form, meta_graphs, is_saved_model = parsed
    meta_graph = meta_graphs[0] if meta_graphs else MetaGraphDef()
    if is_saved_model:
        meta_graph = select_meta_graph(meta_graphs, tags)
        graph_def, checkpoint = meta_graph.graph_def, locating.variables_beside(source)
    elif tags:
        raise ValueError(f"{path} is no SavedModel, so it has no tags. Leave them out.")
    elif meta_graphs:
        checkpoint = checkpoint or locating.checkpoint_beside(source)
        form = "checkpoint" if checkpoint else form
    files = [source, *locating.files_of(checkpoint)]
    return StoredModel(source, form, graph_def, meta_graph, checkpoint, files, is_saved_model)


def select_meta_graph(meta_graphs: Sequence[MetaGraphDef], tags: Tags | None) -> MetaGraphDef:
    """Return the meta graph with exactly these tags: by default the only one, or that to serve."""
    if tags is None and len(meta_graphs) == 1:
        return meta_graphs[0]
    wanted = ["serve"] if tags is None else tags.split(",") if isinstance(tags, str) else tags
    for meta_graph in meta_graphs:
        if set(meta_graph.meta_info_def.tags) == set(wanted):
            return meta_graph
    available = " or ".join(repr(",".join(each.meta_info_def.tags)) for each in meta_graphs)
    raise RuntimeError(
        f"The SavedModel has no graph with the tags {','.join(wanted)!r}. Choose {available}."
    )


def read_file(path: Path) -> Parsed:
    """Return what one file holds."""
    from dfgraph.formats import logs

    with _naming(path), open_file(path) as file:
        head = file.peek(logs.HEADER_BYTES)
        if logs.is_event_file(head):
            if parsed := logs.graph_in_file(path):
                return parsed
            raise ValueError("is an event file with no graph. Log one with SummaryWriter.")
        if head.startswith(_GZIP):
            parsed = parse(_decompress(file, path))
            return parsed._replace(form=f"gzipped {parsed.form}")
        if file.seekable() and starts_as_text(head):
            limits.check("file_bytes", os.fstat(file.fileno()).st_size, str(path))
            _screen(file, str(path))
        return parse(read_rest(file, str(path)))


def _screen(file: BinaryIO | io.BufferedIOBase, what: str, is_compressed: bool = False) -> None:
    screen(iter(partial(file.read, _CHUNK_BYTES), b""), what, is_compressed)
    file.seek(0)


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    """Put the path before an error that is a predicate, such as "is empty"."""
    try:
        yield
    except (LimitError, RecordError):  # These are sentences already.
        raise
    except ValueError as error:
        raise ValueError(f"{path} {error}") from None


def _decompress(file: io.BufferedReader, path: Path) -> bytes:
    import gzip
    import zlib

    what = f"{path}, decompressed,"
    try:
        with gzip.open(
            file if file.seekable() else io.BytesIO(read_rest(file, str(path)))
        ) as packed:
            _screen(packed, what, is_compressed=True)
            return read_stream(packed, what)
    except EOFError:
        raise ValueError("is a truncated gzip file. Copy or download it again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"is a damaged gzip file ({error}). Copy or download it again.") from None


def _as_graph(graph_def: GraphDef, path: StrPath) -> Graph:
    copy, weights = split_weights(graph_def)
    stripped_constants.make_placeholders(copy)
    graph = Graph()
    importer = Importer(graph, copy, "", {}, weights)
    try:
        with collector_paused():
            importer.build()
    except LimitError:
        raise
    except ValueError as error:
        raise ValueError(f"{path} is not a valid graph: {error}") from None
    importer.commit()
    return graph
