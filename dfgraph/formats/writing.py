"""Writing a graph to a file, whole or not at all."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dfgraph.core.graph import Graph
from dfgraph.formats.encodings import Encoding
from dfgraph.ops.files.failures import as_op_errors, resolved
from dfgraph_proto import GraphDef, storage
from dfgraph_proto.files import StrPath, make_parent, making_parent, remove_leftovers, write_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.paths import as_path


def write_graph(graph_or_graph_def: Any, logdir: StrPath, name: str, as_text: bool = True) -> str:
    """Write a graph to the file `name` in `logdir`, as text or binary, and return its path."""
    path = os.path.join(logdir, name)
    write_message(graph_or_graph_def, path, Encoding.TEXT if as_text else Encoding.BINARY)
    return path


def write_message(message: Any, path: StrPath, encoding: Encoding) -> None:
    """Write a graph, a meta graph or a SavedModel."""
    data = _encode(message, encoding)
    with as_op_errors():
        _write(data, as_path(resolved(path)))


def save_graph(graph: Graph | GraphDef, path: StrPath) -> None:
    """Write a graph in the form that its ending names: `.pb`, `.pbtxt` or `.json`, plus `.gz`."""
    target = as_path(resolved(path))
    data = _encode(graph, Encoding.for_path(path))
    if target.suffix.lower() == ".gz":
        import gzip

        data = gzip.compress(data, compresslevel=6, mtime=0)
    with making_parent(target):
        _write(data, target)


def check_output(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Raise `ValueError` if writing `output` would replace one of `inputs`, under any name."""
    if storage.isfile(target := resolved(output)) or storage.isdir(target):
        for each in map(resolved, inputs):
            are_local = os.path.exists(each) and os.path.exists(target)
            if each == target or (are_local and os.path.samefile(target, each)):
                raise ValueError(f"The output {output} is also an input. Choose another name.")


def _encode(graph: Any, encoding: Encoding) -> bytes:
    message = graph.as_graph_def() if isinstance(graph, Graph) else graph
    if not hasattr(message, "SerializeToString"):
        raise TypeError(f"Expected a Graph or a GraphDef, got {type(graph).__name__}.")
    if encoding is not Encoding.BINARY and _has_unknown_fields(message):
        warnings.warn(
            f"The graph has fields from a newer TensorFlow, which the {encoding.value} form "
            "cannot hold. The binary form keeps them.",
            stacklevel=3,
        )
    data = encoding.encode(message)
    limits.check("file_bytes", len(data), f"the graph in {encoding.value} form")
    return data


def _has_unknown_fields(message: Any) -> bool:
    data = message.SerializeToString()
    known = type(message).FromString(data)
    known.DiscardUnknownFields()
    return bool(known.ByteSize() < len(data))


def _write(data: bytes, path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file to write the graph to.")
    make_parent(path)
    remove_leftovers(path.parent)
    write_whole(path, data)
