"""`Saver`: writes variables to checkpoints and reads them back."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from dfgraph.core import errors, signals
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import get_collection, init_scope, name_scope
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.operators import Operand
from dfgraph.core.static import constant_int
from dfgraph.formats import checkpoint_state, meta_graphs, save_ops
from dfgraph.formats.checkpoint_state import checkpoint_exists, meta_graph_path
from dfgraph.formats.collections import Rescoping, register_proto_function
from dfgraph.formats.cudnn_checkpoints import opaque_feeds
from dfgraph.formats.encodings import Encoding
from dfgraph.formats.saveables import (
    VarList,
    as_saveables,
    is_slot_of_part,
    named_items,
    place_in,
    saved_name,
    slice_spec,
)
from dfgraph.ops.files.failures import as_op_errors, resolved
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.runtime.session import Session
from dfgraph_proto import MetaGraphDef, SaverDef, storage
from dfgraph_proto.checkpoints import checkpoint_files, prefix_of
from dfgraph_proto.files import (
    HeldFile,
    StrPath,
    make_parent,
    names_in,
    remove_leftovers,
    replacing,
)
from dfgraph_proto.paths import allow_urls
from dfgraph_proto.turns import taking_turns

_HOUR = 3600
_RESTORE_ATTEMPTS = 10


class Saver:
    """Saves and restores `var_list`: by default all global variables, under their own names.

    A dict gives the names to use in the checkpoint. Only the last `max_to_keep` checkpoints stay,
    and one for every `keep_checkpoint_every_n_hours` of training.
    """

    def __init__(
        self,
        var_list: VarList | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: SaverDef | None = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if isinstance(var_list, Operand):
            raise TypeError(f"Variables to save should be passed in a dict or a list: {var_list!r}")
        if builder is not None:
            raise NotImplementedError("A Saver's builder cannot be replaced.")
        if defer_build and var_list:
            raise ValueError("A Saver that is given var_list cannot defer its build.")
        if write_version not in (SaverDef.V1, SaverDef.V2):
            raise ValueError(f"write_version must be SaverDef.V1 or V2, got {write_version!r}.")
        self.saver_def = saver_def
        self._settings = SaverDef(
            max_to_keep=max_to_keep,
            sharded=sharded,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=write_version,
        )
        self._var_list = var_list if isinstance(var_list, Mapping | None) else list(var_list)
        self._name = name
        self._filename = filename or "model"
        self._reshape = reshape
        self._restore_sequentially = restore_sequentially
        self._allow_empty = allow_empty
        self._pad_step_number = pad_step_number
        self._save_relative_paths = save_relative_paths
        self._is_built = saver_def is not None
        self._saved_at: dict[str, float] = {}
        self._last_preserved = time.time()
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Add the saver's nodes to the graph, if `defer_build` put that off."""
        if self._is_built:
            return
        if self._var_list is None:
            keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
            self._var_list = [item for key in keys for item in get_collection(key)]
        if self._var_list:
            self.saver_def = self._add_nodes(self._var_list)
        elif not self._allow_empty:
            raise ValueError("No variables to save")
        self._is_built = True

    def _add_nodes(self, var_list: VarList) -> SaverDef:
        members = var_list.values() if isinstance(var_list, Mapping) else var_list
        with name_scope(self._name, "save", members), init_scope():
            saveables, saver_def = as_saveables(var_list), self._settings
            filename = save_ops.add_filename(self._filename)
            add_save = save_ops.add_sharded_save if saver_def.sharded else save_ops.add_save
            saver_def.filename_tensor_name = filename.name
            saver_def.save_tensor_name = add_save(filename, saveables, saver_def.version).name
            saver_def.restore_op_name = save_ops.add_restore(
                filename, saveables, self._reshape, self._restore_sequentially
            ).name
        return saver_def

    def save(
        self,
        sess: Session,
        save_path: StrPath,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Write a checkpoint, and return its prefix: `save_path`, plus `-step` if one is given.

        If the save is cut short, the checkpoint before it stays whole and current. Saves to one
        folder take turns, among threads, processes and machines.
        """
        if not self._is_built:
            raise RuntimeError("`build()` must be called before `save()` if defer_build is set.")
        if not hasattr(sess, "run"):
            raise TypeError(f"'sess' must be a Session, got {sess!r}")
        if latest_filename and os.path.dirname(latest_filename):
            raise ValueError("'latest_filename' must not contain path components")
        prefix = self._prefix(sess, os.fsdecode(save_path), global_step)
        folder = os.path.dirname(prefix)
        state_path = checkpoint_state.state_path(folder, latest_filename)
        if prefix == state_path and not self._settings.sharded:
            raise ValueError(f"'latest_filename' collides with 'save_path': {prefix!r}")
        if self.saver_def is None:  # There are no variables, but there is a graph.
            if write_meta_graph:
                with sess.graph.as_default():
                    self.export_meta_graph(
                        meta_graph_path(prefix, meta_graph_suffix),
                        strip_default_attrs=strip_default_attrs,
                    )
            return None
        local, saved = resolved(prefix), self._saved_name(sess.graph, prefix)
        allow_urls(prefix)
        files = {}
        if write_meta_graph:
            with sess.graph.as_default():
                meta_graph = self.export_meta_graph(
                    strip_default_attrs=strip_default_attrs, save_debug_info=save_debug_info
                )
            files[meta_graph_path(saved, meta_graph_suffix)] = Encoding.BINARY.encode(meta_graph)

        def write() -> None:
            make_parent(f"{local}.index")
            with taking_turns("save", local, _remove_unmerged):
                signals.hold()  # A handler that saves must not start in the middle of this save.
                remove_leftovers(os.path.dirname(local))
                kept, expired = self._after_saving(saved)
                state = {}
                if write_state:
                    # Another process's saver may have deleted some.
                    listed = [each for each in kept if each == saved or checkpoint_exists(each)]
                    state[state_path] = self._encode_state(folder, listed)
                self._write(sess, prefix, state | files)
                if write_state:
                    self._saved_at = kept
                    self._remove(expired, meta_graph_suffix)

        signals.releasing(as_op_errors(prefix)(write))
        return saved

    def _write(self, sess: Session, prefix: str, files: Mapping[str, bytes]) -> None:
        """All that can fill the disk is written first. The first of `files` is renamed last."""
        saver_def = self.as_saver_def()
        with ExitStack() as renames:
            for path, data in files.items():
                file = renames.enter_context(replacing(path))
                file.write(data)
                file.flush()
            sess.run(saver_def.save_tensor_name, {saver_def.filename_tensor_name: prefix})

    def _prefix(self, sess: Session, save_path: str, global_step: Any) -> str:
        if global_step is None:
            return save_path
        step = sess.run(global_step) if isinstance(global_step, Operand | str) else global_step
        return f"{save_path}-{int(np.asarray(step).item()):0{8 if self._pad_step_number else 1}}"

    def _saved_name(self, graph: Graph, prefix: str) -> str:
        """A sharded V1 checkpoint goes by a pattern that matches its files."""
        last = graph.as_operation(self.as_saver_def().save_tensor_name)
        if last.type != "ShardedFilespec":
            return prefix
        return f"{prefix}-?????-of-{constant_int(last.inputs[1]):05}"

    def _after_saving(self, prefix: str) -> tuple[dict[str, float], dict[str, float]]:
        """Return the checkpoints that are to stay and those that are to go, with their times."""
        target = _identity(prefix)
        others = [each for each in self._saved_at.items() if _identity(each[0]) != target]
        saves = [*others, (prefix, time.time())]
        most = self.as_saver_def().max_to_keep
        return (dict(saves[-most:]), dict(saves[:-most])) if most > 0 else (dict(saves), {})

    def _encode_state(self, folder: str, prefixes: list[str]) -> bytes:
        if self._save_relative_paths:
            prefixes = [checkpoint_state.relative_to(folder, each) for each in prefixes]
            folder = os.curdir
        elif os.path.isabs(folder):
            prefixes = [storage.abspath(resolved(each)) for each in prefixes]
        state = checkpoint_state.generate_checkpoint_state_proto(folder, prefixes[-1], prefixes)
        return Encoding.TEXT.encode(state)

    def _remove(self, expired: Mapping[str, float], meta_graph_suffix: str) -> None:
        period = self.as_saver_def().keep_checkpoint_every_n_hours * _HOUR
        for prefix, saved_at in expired.items():
            if saved_at > self._last_preserved + period:
                self._last_preserved += period
            else:
                checkpoint_state.remove_checkpoint(prefix, meta_graph_suffix=meta_graph_suffix)

    def restore(self, sess: Session, save_path: StrPath | None) -> None:
        """Set the variables to their values in a checkpoint. They need no initializing first."""
        if not self._is_built:
            raise RuntimeError("`build()` must be called before `restore()` if defer_build is set.")
        if self.saver_def is None:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        with as_op_errors():
            allow_urls(prefix := prefix_of(save_path))
        if not checkpoint_exists(prefix):
            raise ValueError(
                f"The passed save_path is not a valid checkpoint: {prefix}. "
                "Give the prefix that `save` or `tf.train.latest_checkpoint` returns."
            )
        try:
            self._read(sess, prefix)
        except (errors.NotFoundError, errors.InvalidArgumentError) as error:
            message = f"Restoring from the checkpoint {prefix} failed: {error.message}"
            raise type(error)(error.node_def, error.op, message) from None

    def _read(self, sess: Session, prefix: str) -> None:
        """Each op opens the checkpoint for itself, so several could straddle another save."""
        saver_def = self.as_saver_def()
        readers = sess.graph.get_tensor_by_name(saver_def.filename_tensor_name).consumers()
        is_one_op = sum(each.type.startswith("Restore") for each in readers) == 1
        for _ in range(_RESTORE_ATTEMPTS):
            with as_op_errors():
                first = [HeldFile(path) for path in checkpoint_files(prefix)[:1]]
            sess.run(saver_def.restore_op_name, self._restore_feeds(sess, prefix))
            if is_one_op or all(each.is_current for each in first):
                return
        raise errors.AbortedError.of(f"The checkpoint {prefix} is replaced faster than it is read.")

    def _restore_feeds(self, sess: Session, prefix: str) -> dict[Any, Any]:
        """Name the checkpoint, and where it has the slots of parts."""
        filename = self.as_saver_def().filename_tensor_name
        tensor, reader = sess.graph.get_tensor_by_name(filename), CheckpointReader(prefix)
        feeds: dict[Any, Any] = {filename: prefix}
        feeds |= opaque_feeds(sess, tensor, prefix, reader)
        shapes = reader.get_variable_to_shape_map()
        saved = self._var_list or sess.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        items = saved if isinstance(saved, Mapping) else filter(is_slot_of_part, saved)
        if slots := [(name, each) for name, each in named_items(items) if is_slot_of_part(each)]:
            places = {(name, slice_spec(x)): place_in(shapes, name, x) for name, x in slots}
            if moved := {built: found for built, found in places.items() if built != found}:
                feeds |= save_ops.redirections(tensor, moved)
        return feeds

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that are kept, oldest first."""
        return list(self._saved_at)

    def set_last_checkpoints(self, last_checkpoints: Sequence[str]) -> None:
        """Say which checkpoints exist. Their age is unknown, so they are never deleted."""
        self._saved_at = dict.fromkeys(last_checkpoints, np.inf)

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Sequence[tuple[str, float]]
    ) -> None:
        """Say which checkpoints exist, and when each was saved."""
        self._saved_at = dict(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        """Take charge of those of an earlier run's checkpoints that still exist."""
        existing = list(filter(checkpoint_exists, checkpoint_paths))
        times = checkpoint_state.get_checkpoint_mtimes(existing)
        self._saved_at = dict(zip(existing, times, strict=True))

    def as_saver_def(self) -> SaverDef:
        """Return the names of the saver's nodes, and its settings."""
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> SaverDef | None:
        """Return the `SaverDef`, or None if the saver is outside `export_scope`."""
        return self.saver_def and Rescoping.out_of(export_scope).message(self.saver_def)

    @staticmethod
    def from_proto(saver_def: SaverDef, import_scope: str | None = None) -> Saver:
        """Return the saver whose nodes are in the default graph already."""
        return Saver(saver_def=Rescoping.into(import_scope).message(saver_def))

    def export_meta_graph(
        self,
        filename: StrPath | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> MetaGraphDef:
        """Like `tf.train.export_meta_graph`, with this saver as the one that restores."""
        return meta_graphs.export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )


def _identity(prefix: str) -> str:
    return storage.realpath(resolved(prefix))


def _remove_unmerged(prefix: str) -> None:
    """Delete the folder in which a sharded save that did not finish had put its shards."""
    folder, name = os.path.split(prefix)
    for path in names_in(folder, re.escape(name) + "_temp_[0-9a-f]{32}"):
        with suppress(OSError):
            storage.rmtree(path)


register_proto_function(GraphKeys.SAVERS, SaverDef, Saver.to_proto, Saver.from_proto)


def import_meta_graph(
    meta_graph_or_file: MetaGraphDef | StrPath,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str = "unbound_inputs",
    graph: Graph | None = None,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> Saver | None:
    """Add a meta graph's nodes and collections to `graph` or the default one, and return its saver.

    The result is None if it has no variables.
    """
    meta_graph = meta_graphs.as_meta_graph(meta_graph_or_file)
    with (graph or get_default_graph()).as_default():
        scope, variables = meta_graphs.import_scoped_meta_graph(
            meta_graph,
            clear_devices,
            import_scope,
            input_map,
            unbound_inputs_col_name,
            restore_collections_predicate,
        )
        if meta_graph.HasField("saver_def"):
            return Saver.from_proto(meta_graph.saver_def, scope)
        named: dict[str, list[Any]] = {}
        for variable in variables:
            named.setdefault(saved_name(variable).removeprefix(scope), []).append(variable)
        return Saver(named) if named else None
