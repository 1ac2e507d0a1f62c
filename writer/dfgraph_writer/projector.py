"""Embeddings. TensorBoard's projector reads these from plain files, not from events."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfgraph_proto.files import make_parent, write_whole
from dfgraph_proto.storage import rmtree
from dfgraph_proto.turns import taking_turns
from dfgraph_writer import images
from dfgraph_writer.event_file import append_whole
from dfgraph_writer.paths import safe_path
from dfgraph_writer.values import as_numbers

CONFIG_NAME = "projector_config.pbtxt"


class Embedding(NamedTuple):
    files: dict[str, bytes]
    shape: tuple[int, ...]
    thumbnail_side: int


def embedding_files(mat: Any, labels: Any, header: Any, thumbnails: Any) -> Embedding:
    """Encode vectors, their labels and their thumbnails."""
    vectors = as_numbers(mat).astype(np.float32)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"Expected vectors of shape (count, size), got {vectors.shape}.")
    np.savetxt(table := io.BytesIO(), vectors, "%.9g", "\t")
    files, side = {"tensors.tsv": table.getvalue()}, 0
    if labels is not None:
        _check_count("labels", labels, vectors)
        files["metadata.tsv"] = _label_table(labels, header)
    if thumbnails is not None:
        batch = images.as_pixels(thumbnails, "NCHW")
        _check_count("images", batch, vectors)
        files["sprite.png"], side = images.sprite(batch)
    return Embedding(files, vectors.shape, side)


def write_embedding(logdir: Path, tag: str, step: int, embedding: Embedding) -> None:
    """Write an embedding's files, and list them in the run's projector."""
    from google.protobuf import text_format
    from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

    files, shape, side = embedding
    folder, copy = _new_folder(logdir, f"{step:05d}/{safe_path(tag)}")
    config = ProjectorConfig()
    entry = config.embeddings.add(tensor_name=f"{tag}:{step:05d}{copy}", tensor_shape=shape)
    entry.tensor_path = f"{folder}/tensors.tsv"
    if "metadata.tsv" in files:
        entry.metadata_path = f"{folder}/metadata.tsv"
    if "sprite.png" in files:
        entry.sprite.image_path = f"{folder}/sprite.png"
        entry.sprite.single_image_dim[:] = side, side
    try:
        for name, content in files.items():
            write_whole(logdir / folder / name, content)
        listing = logdir / CONFIG_NAME
        # A store appends by rewriting the file, and a network drive at the end that it last saw.
        with taking_turns("embedding", str(listing)):
            append_whole(listing, b"\n" + text_format.MessageToBytes(config))
    except OSError:
        with suppress(OSError):
            rmtree(logdir / folder)
        raise


def _check_count(what: str, items: Any, vectors: Any) -> None:
    if len(items) != len(vectors):
        raise ValueError(f"Expected {len(vectors)} {what}, one for each vector, got {len(items)}.")


def _label_table(labels: Any, header: Sequence[str] | None) -> bytes:
    rows = [_plain(label) for label in _plain(labels)]
    rows = [row if isinstance(row, list | tuple) else [row] for row in rows]
    if header is None:
        header = [f"label {index + 1}" for index in range(len(rows[0]))]
    if any(len(row) != len(header) for row in rows):
        raise ValueError(f"Expected {len(header)} columns in every row of metadata.")
    # The projector expects a header only above several columns.
    lines = [header, *rows] if len(header) > 1 else rows
    return "".join("\t".join(map(_cell, line)) + "\n" for line in lines).encode()


def _plain(value: Any) -> Any:
    """Return an array, a data frame or any framework's tensor as Python values."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _cell(label: Any) -> str:
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    # The projector skips blank lines, which would shift every later label.
    return re.sub(r"[\t\r\n]", " ", text) if text.strip() else repr(text)


def _new_folder(logdir: Path, name: str) -> tuple[str, str]:
    """Make a folder that no earlier embedding has. Return it, and what was added to its name."""
    make_parent(logdir / name)
    copies = itertools.chain([""], map(" ({})".format, itertools.count(2)))
    while True:
        with suppress(FileExistsError):
            (logdir / (name + (copy := next(copies)))).mkdir()
            return name + copy, copy
