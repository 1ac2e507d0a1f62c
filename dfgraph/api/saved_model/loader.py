"""Loading a SavedModel, of TensorFlow 1 or 2, into a session."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dfgraph.formats import saved_models
from dfgraph.formats.loading import Tags, read_model
from dfgraph.formats.locating import saved_model_file
from dfgraph.formats.meta_graphs import as_unreadable, import_scoped_meta_graph
from dfgraph.ops.files.failures import as_op_errors
from dfgraph.runtime.session import Session
from dfgraph_proto import MetaGraphDef
from dfgraph_proto.copies import local_copy
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import as_path


def maybe_saved_model_directory(export_dir: StrPath) -> bool:
    """Return whether a folder has a `saved_model.pb` or `saved_model.pbtxt`."""
    with as_op_errors():
        return saved_model_file(as_path(export_dir)) is not None


contains_saved_model = maybe_saved_model_directory


def load(
    sess: Session,
    tags: Tags,
    export_dir: StrPath,
    import_scope: str | None = None,
    clear_devices: bool = False,
    input_map: Mapping[str, Any] | None = None,
) -> MetaGraphDef:
    """Add the meta graph with these tags to the session's graph, start it, and return it.

    Starting restores its variables and runs its init op, which is given the paths of its assets.
    """
    with as_op_errors():
        folder = local_copy(export_dir)
    path = saved_model_file(folder)
    if path is None:
        missing = as_path(export_dir) / "{saved_model.pbtxt|saved_model.pb}"
        raise OSError(f"SavedModel file does not exist at: {missing}")
    with as_unreadable():
        stored = read_model(path, tags)
    assets = saved_models.asset_paths(stored.meta_graph, folder)
    saved_models.refuse_writing(stored.meta_graph)
    with sess.graph.as_default():
        scope, _ = import_scoped_meta_graph(
            stored.meta_graph, clear_devices, import_scope, input_map
        )
    saved_models.start(sess, stored.meta_graph, stored.checkpoint, assets, scope)
    return stored.meta_graph
