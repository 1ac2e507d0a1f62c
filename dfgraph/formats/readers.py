"""The table of model formats: how each is recognised, and what reads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from dfgraph.formats import locating, tfjs_files
from dfgraph_proto.files import open_file

Find = Callable[[Path, bytes], Path | None]
"""Given a path and the start of its file, if it is one, returns what to read, or else None."""

_HEAD_BYTES = 4096


class Reader(NamedTuple):
    """One format. `read` names a function `(path, **options) -> StoredModel`, imported when used.

    Its `ValueError`s go on from the file's name, as in "is truncated. Copy it again."
    """

    find: Find
    read: str
    options: Collection[str] = ()


def starts_with(pattern: bytes) -> Find:
    """Return a test for the files whose first bytes match a regular expression."""
    return lambda path, head: path if re.match(pattern, head, re.DOTALL) else None


def in_folder(find: Callable[[Path], Path | None]) -> Find:
    """Return a test for the folders in which `find` finds a model."""
    return lambda path, head: find(path) if path.is_dir() else None


def _keras_json(path: Path, head: bytes) -> Path | None:
    """Recognise an architecture, in UTF-8 or UTF-16. TensorFlow.js wraps the same in its own."""
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    pattern = rb'(?!.*(modelTopology|weightsManifest))\s*"?\{.*?"class_name\\?"\s*:'
    return starts_with(pattern)(path, text)


def _keras_archive(path: Path, head: bytes) -> Path | None:
    """Recognise a `.keras` file by the name of its first member, or else the folder of one."""
    is_zip = re.match(rb"PK\x03\x04.{26}((metadata|config)\.json|model\.weights)", head, re.DOTALL)
    is_named = head.startswith(b"PK\x03\x04") and path.suffix == ".keras"
    is_folder = all((path / name).is_file() for name in ("config.json", "model.weights.h5"))
    return path if is_zip or is_named or is_folder else None


_GRAPH = "dfgraph.formats.graph_files:read_graph"
_CHECKPOINT = "dfgraph.formats.graph_files:read_checkpoint"
_LOG = "dfgraph.formats.graph_files:read_log"

EVENT_FILE = Reader(starts_with(rb"..\0{6}.{0,44}brain\.Event:"), _LOG, ["tags"])
LOG_DIRECTORY = Reader(in_folder(lambda folder: folder), _LOG, ["tags"])
_KERAS = "dfgraph.converters.keras.files:"
KERAS_JSON = Reader(_keras_json, f"{_KERAS}read_json", ["custom_layers", "weights"])
READERS = [
    Reader(in_folder(locating.saved_model_file), _GRAPH, ["tags", "weights"]),
    Reader(in_folder(locating.checkpoint_in), _CHECKPOINT, ["tags"]),
    Reader(in_folder(locating.newest_version), _GRAPH, ["tags"]),
    Reader(locating.checkpoint_of, _CHECKPOINT, ["tags"]),
    EVENT_FILE,
    Reader(starts_with(rb"....TFL3"), "dfgraph.converters.tflite.reader:read_tflite"),
    Reader(starts_with(rb"\x89HDF\r\n"), f"{_KERAS}read_h5", ["architecture", "custom_layers"]),
    Reader(_keras_archive, f"{_KERAS}read_archive", ["custom_layers"]),
    KERAS_JSON,
    Reader(tfjs_files.find, "dfgraph.converters.tfjs:read", ["custom_layers"]),
    # These two take any folder and any file, since a protocol buffer has no mark of its own.
    # The second says what a file is instead (foreign.py), or why it cannot be opened.
    LOG_DIRECTORY,
    Reader(lambda path, head: path, _GRAPH, ["tags", "weights"]),
]


def find_reader(path: Path) -> tuple[Reader, Path]:
    """Return the first reader that recognises a local path, and what it is to read."""
    head = b""
    if path.is_file():  # A pipe can be read only once.
        with open_file(path) as file:
            head = file.read(_HEAD_BYTES)
    return next((reader, found) for reader in READERS if (found := reader.find(path, head)))
