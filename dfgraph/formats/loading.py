"""`load_graph`: from a path to a graph, whatever form it is stored in."""

from __future__ import annotations

import pkgutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.formats import stripped_constants
from dfgraph.ops.files.failures import as_op_errors
from dfgraph_proto import GraphDef, MetaGraphDef
from dfgraph_proto.copies import local_copy
from dfgraph_proto.files import StrPath
from dfgraph_proto.limits import LimitError
from dfgraph_proto.paths import as_remote
from dfgraph_proto.records import RecordError
from dfgraph_proto.tensors import Array
from dfgraph_proto.weights import split_weights

NO_TAGS = "is no SavedModel or log, so it has no tags. Leave them out."
NO_GRAPH = "checkpoint with no graph"

Tags = Collection[str] | str
"""The tags of a meta graph in a SavedModel, listed or with commas; or a logged graph's name."""


@dataclass(frozen=True)
class StoredModel:
    """A model on disk. `path` is the file with its graph, and `form` says in words what it is.

    Its variables' values are under the prefix `checkpoint` or, by node name, in `values`. `files`
    are all that it is read from, and `options` what its reader was given.
    """

    path: Path
    form: str
    graph_def: GraphDef
    meta_graph: MetaGraphDef
    checkpoint: str | None
    files: Sequence[Path]
    is_saved_model: bool
    values: Mapping[str, Array] = field(default_factory=dict, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """The weights as the file has them, where its reader has worked them into constants."""

    @cached_property
    def graph(self) -> Graph:
        """The validated graph, with the file's own node names."""
        graph = _as_graph(self.graph_def, self.path)
        if self.values:  # They are set through the variables' initializers.
            from dfgraph.formats.collections import import_collections

            with graph.as_default():
                found = import_collections(graph, self.meta_graph.collection_def, "")
            for key, items in found.items():
                graph.get_collection_ref(key).extend(items)
        return graph

    @property
    def has_graph(self) -> bool:
        """Whether it is more than a checkpoint's values."""
        return self.form != NO_GRAPH

    @property
    def has_values(self) -> bool:
        """Whether any values of variables come with its graph."""
        return bool(self.checkpoint or self.values)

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


def read_model(path: StrPath, tags: Tags | None = None, **options: Any) -> StoredModel:
    """Read a model, recognising its form by content.

    `readers.READERS` lists the forms, and the options that each takes. `tags` picks one graph of a
    SavedModel or a log. Any other file raises a `ValueError` that says what it is.
    """
    model = read_model_or_values(path, tags, **options)
    if not model.has_graph:
        raise ValueError(
            f"{path} is a {NO_GRAPH}: {model.path.name}.meta is missing. Name a graph, and give "
            "the checkpoint as its --weights. `dfg info` and `dfg diff` take it as it is."
        )
    return model


def read_model_or_values(path: StrPath, tags: Tags | None = None, **options: Any) -> StoredModel:
    """Read what `read_model` does, or a checkpoint with no graph, whose `graph_def` is empty."""
    from dfgraph.formats.readers import find_reader  # Loaded on first use, with the codecs.

    options = {name: x for name, x in (options | {"tags": tags}).items() if x is not None}
    with _local(path) as local, naming(local):
        reader, found = find_reader(local)
        for name in sorted(options.keys() - reader.options):
            raise ValueError(NO_TAGS if name == "tags" else f"takes no {name!r}. Leave it out.")
        model: StoredModel = pkgutil.resolve_name(reader.read)(found, **options)
    return replace(model, options=options)


class _NamedError(ValueError):
    """An error that starts with its file's name."""


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put a file's name before the errors that go on from it, such as "is empty"."""
    try:
        yield
    except (_NamedError, LimitError, RecordError):  # These are sentences already.
        raise
    except ValueError as error:
        raise _NamedError(f"{path} {error}") from None


@contextmanager
def _local(path: StrPath) -> Iterator[Path]:
    """Yield a path, or the copy of what a URL holds. Errors name the URL, and not the copy."""
    with as_op_errors():
        local, url = local_copy(path), as_remote(path)
    try:
        yield local
    except _NamedError as error:
        said = str(error).replace(str(local.parent), str(url.parent)) if url else str(error)
        raise ValueError(said) from None
    except FileNotFoundError as error:
        error.filename = str(url) if url else error.filename
        raise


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
