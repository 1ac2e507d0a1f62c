"""`load_graph`: from a path to a graph, whatever form it is stored in."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.formats import left_out
from dfgraph.formats.parsing import Parsed, parse
from dfgraph_proto import GraphDef
from dfgraph_proto.files import StrPath
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.records import RecordError

_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 24


@dataclass(frozen=True)
class StoredModel:
    """What a file holds. `form` says in words how it was stored, and `size` is in bytes."""

    path: Path
    form: str
    size: int
    graph_def: GraphDef

    @cached_property
    def graph(self) -> Graph:
        """The validated graph, with the file's own node names."""
        copy = GraphDef()
        copy.CopyFrom(self.graph_def)
        return _take_over(copy, self.path)

    @property
    def left_out(self) -> list[str]:
        """The names of the constants whose values were too large to be logged."""
        return left_out.left_out_names(self.graph_def)


def load_graph(path: StrPath) -> Graph:
    """Return a new graph with the nodes stored at `path`, under their own names.

    See `read_model` for the forms. Constants that were left out of a log become placeholders.
    """
    return _take_over(load_graph_def(path), path)


def load_graph_def(path: StrPath) -> GraphDef:
    """Return the GraphDef stored at `path` as it is, without validating its nodes."""
    return read_model(path).graph_def


def read_model(path: StrPath) -> StoredModel:
    """Read a model, recognising its form by content.

    The forms are a GraphDef or MetaGraphDef as binary, text or JSON, and the first graph of a
    binary `saved_model.pb`, each gzipped or not; an event file; and a log directory. Anything else
    raises a `ValueError` that says what the file is.
    """
    given = Path(path)
    try:
        source, (graph_def, form) = _read(given)
    except (LimitError, RecordError):  # These name the file themselves.
        raise
    except ValueError as error:
        raise ValueError(f"{given} {error}") from None
    return StoredModel(source, form, source.stat().st_size, graph_def)


def _read(path: Path) -> tuple[Path, Parsed]:
    from dfgraph.formats import logs  # Loaded on first use, with the event reader.

    if path.is_dir():
        return logs.graph_in_directory(path)
    with path.open("rb") as file:
        head = file.peek(logs.HEADER_BYTES)
        if logs.is_event_file(head):
            if parsed := logs.graph_in_file(path):
                return path, parsed
            raise ValueError("is an event file with no graph. Log one with SummaryWriter.")
        limits.check("file_bytes", path.stat().st_size, str(path))
        if not head.startswith(_GZIP):
            return path, parse(file.read())
        graph_def, form = parse(_decompress(file, path))
        return path, Parsed(graph_def, f"gzipped {form}")


def _decompress(file: io.BufferedReader, path: Path) -> bytes:
    import gzip
    import zlib

    data = io.BytesIO()
    try:
        with gzip.open(file) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                data.write(chunk)
                limits.check("file_bytes", data.tell(), f"{path}, decompressed,")
    except EOFError:
        raise ValueError("is a truncated gzip file. Copy or download it again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"is a damaged gzip file ({error}). Copy or download it again.") from None
    return data.getvalue()


def _take_over(graph_def: GraphDef, path: StrPath) -> Graph:
    """Return a graph that owns `graph_def`, which saves copying the weights."""
    left_out.make_placeholders(graph_def)
    graph = Graph()
    importer = Importer(graph, graph_def, "", {})
    try:
        importer.build()
    except ValueError as error:
        raise ValueError(f"{path} is not a valid graph: {error}") from None
    importer.commit()
    return graph
