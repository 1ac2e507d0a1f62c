"""The readers of TensorFlow's own files: graphs, SavedModels, checkpoints and logs."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from dfgraph.core.errors import OpError
from dfgraph.formats import locating, objects, saved_functions
from dfgraph.formats.loading import NO_GRAPH, NO_TAGS, StoredModel, Tags, naming
from dfgraph.formats.parsing import Parsed, parse, screen_inflated, screen_text, starts_as_text
from dfgraph_proto import GraphDef, MetaGraphDef, storage
from dfgraph_proto.copies import local_copy
from dfgraph_proto.files import StrPath, open_file, read_rest, read_stream
from dfgraph_proto.limits import LimitError, limits

_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


def read_graph(path: Path, tags: Tags | None = None, weights: StrPath | None = None) -> StoredModel:
    """Read a GraphDef, a meta graph or a SavedModel's file, and find its variables' values.

    `weights` names a checkpoint to take them from instead.
    """
    return _read(path, tags, None if weights is None else _checkpoint_at(local_copy(weights)))


def read_checkpoint(prefix: Path, tags: Tags | None = None) -> StoredModel:
    if path := locating.graph_of(prefix):
        return _read(path, tags, str(prefix))
    if tags:
        raise ValueError(NO_TAGS)
    files = locating.files_of(str(prefix))
    return StoredModel(prefix, NO_GRAPH, GraphDef(), MetaGraphDef(), str(prefix), files, False)


def _checkpoint_at(path: Path) -> str:
    found: StrPath | None
    with naming(path):
        if path.is_dir():
            found = locating.checkpoint_in(path)
        else:
            found = locating.checkpoint_beside(path) or locating.checkpoint_of(path, b"")
        if not found:
            raise ValueError("is no checkpoint. Name its prefix, its .index file or its folder.")
    return str(found)


def _read(path: Path, tags: Tags | None, checkpoint: str | None) -> StoredModel:
    graph_def, form, meta_graphs, is_saved_model = read_file(path)
    meta_graph = meta_graphs[0] if meta_graphs else MetaGraphDef()
    if is_saved_model:
        meta_graph = select_meta_graph(meta_graphs, tags)
        graph_def, checkpoint = meta_graph.graph_def, checkpoint or locating.variables_beside(path)
        if meta_graph.object_graph_def.nodes:
            _follow_objects(meta_graph, checkpoint)
    elif tags:
        raise ValueError(NO_TAGS)
    elif meta_graphs:
        checkpoint = checkpoint or locating.checkpoint_beside(path)
        form = "checkpoint" if checkpoint else form
    elif checkpoint:
        form = f"{form} with a checkpoint"
        _find_saver(graph_def, meta_graph)
    files = [path, *locating.files_of(checkpoint)]
    return StoredModel(path, form, graph_def, meta_graph, checkpoint, files, is_saved_model)


def _follow_objects(meta_graph: MetaGraphDef, checkpoint: str | None) -> None:
    objects.join_copies(meta_graph)
    try:
        saved_functions.add_signatures(meta_graph, checkpoint)
    except LimitError:
        raise
    except (LookupError, OpError, ValueError) as error:  # Its own signatures may still be sound.
        warnings.warn(f"The model's saved functions cannot be read: {error}", stacklevel=2)


def _find_saver(graph_def: GraphDef, meta_graph: MetaGraphDef) -> None:
    """Only a saver knows the keys of partitioned variables and of tables. Others go by name."""
    names = {node.name for node in graph_def.node}
    has_tables = any(node.op.startswith("Mutable") for node in graph_def.node)
    if {"save/Const", "save/restore_all"} <= names and (
        has_tables or any(name.endswith("/part_0") for name in names)
    ):
        saver = meta_graph.saver_def
        saver.filename_tensor_name, saver.restore_op_name = "save/Const:0", "save/restore_all"
        saver.save_tensor_name = "save/Const:0"


def read_log(path: Path, tags: Tags | None = None) -> StoredModel:
    from dfgraph.formats import logs  # It loads the event reader.

    if path.is_dir():
        path, parsed = logs.graph_in_directory(path, tags)
    elif found := logs.graph_in_file(path, tags):
        parsed = found
    else:
        raise ValueError("is an event file with no graph. Log one with SummaryWriter.")
    return StoredModel(path, parsed.form, parsed.graph_def, MetaGraphDef(), None, [path], False)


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
    """Return the message that one file holds."""
    with naming(path), open_file(path) as file:
        head = file.peek(len(_GZIP))
        if head.startswith(_GZIP):
            parsed = parse(_decompress(file, path))
            return parsed._replace(form=f"gzipped {parsed.form}")
        if file.seekable() and starts_as_text(head):
            limits.check("file_bytes", storage.stat(path).st_size, str(path))
            screen_text(_chunks(file))
        return parse(read_rest(file, str(path)))


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield a file's content, and then rewind it."""
    yield from iter(partial(file.read, _CHUNK_BYTES), b"")
    file.seek(0)


def _decompress(file: io.BufferedReader, path: Path) -> bytes:
    import gzip
    import zlib

    what = f"{path}, decompressed,"
    packed = file if file.seekable() else io.BytesIO(read_rest(file, str(path)))
    try:
        with gzip.open(packed) as content:
            screen_inflated(_chunks(content), what, packed.tell)
            if starts_as_text(content.peek(_CHUNK_BYTES)):
                screen_text(_chunks(content))
            return read_stream(content, what)
    except EOFError:
        raise ValueError("is a truncated gzip file. Copy or download it again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"is a damaged gzip file ({error}). Copy or download it again.") from None
