"""Writing a SavedModel."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from itertools import compress, count
from pathlib import Path
from typing import Any

from dfgraph.api.saved_model import constants, signature_constants, tag_constants
from dfgraph.api.saved_model.signature_def_utils import predict_signature_def
from dfgraph.core import errors
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import get_default_graph
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.encodings import Encoding
from dfgraph.formats.locating import variables_prefix
from dfgraph.formats.saveables import VARIABLE_TYPES, ImportedTable, Saveable
from dfgraph.formats.saver import Saver
from dfgraph.formats.writing import write_message
from dfgraph.ops.files.failures import as_op_errors, resolved
from dfgraph.ops.state.storage import is_variable_initialized, storage_key, storage_of
from dfgraph.runtime.session import Session
from dfgraph_proto import AssetFileDef, MetaGraphDef, SavedModel, SignatureDef
from dfgraph_proto.files import StrPath, copy_whole, make_parent, open_file
from dfgraph_proto.paths import as_path, is_allowed

Signatures = Mapping[str, SignatureDef]


class SavedModelBuilder:
    """Fills a new or empty folder with meta graphs that share one set of variables and assets.

    The folder becomes a SavedModel only when `save` writes its last file.
    """

    @as_op_errors()
    def __init__(self, export_dir: StrPath) -> None:
        self._folder = as_path(export_dir)
        if self._folder.exists() and any(self._folder.iterdir()):
            raise AssertionError(
                f"Export directory already exists, and isn't empty: {self._folder}. "
                "Choose another, or delete it."
            )
        self._folder.mkdir(parents=True, exist_ok=True)
        self._model = SavedModel(saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION)
        self._unlisted: set[str] = set()

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Signatures | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the session's graph as the first meta graph, and save its variables."""
        if self._model.meta_graphs:
            raise AssertionError(
                "The variables are saved already. Call `add_meta_graph()` instead."
            )
        with sess.graph.as_default():
            if saver is None:
                unlisted = _unlisted_variables()
                are_set = sess.run(list(map(is_variable_initialized, unlisted))) if unlisted else []
                self._unlisted = {each.name for each in compress(unlisted, are_set)}
                saver = self._default_saver()
            meta_graph = saver.export_meta_graph(
                clear_devices=clear_devices, strip_default_attrs=strip_default_attrs
            )
        self._describe(meta_graph, tags, signature_def_map, main_op or legacy_init_op)
        self._add_assets(meta_graph, assets_collection or ())
        make_parent(variables_prefix(self._folder))
        saver.save(sess, variables_prefix(self._folder), write_meta_graph=False, write_state=False)
        self._model.meta_graphs.append(meta_graph)

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Signatures | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph as a further meta graph, which restores the same variables."""
        if not self._model.meta_graphs:
            raise AssertionError("Call `add_meta_graph_and_variables()` first.")
        meta_graph = (saver or self._default_saver()).export_meta_graph(
            clear_devices=clear_devices, strip_default_attrs=strip_default_attrs
        )
        self._describe(meta_graph, tags, signature_def_map, main_op or legacy_init_op)
        self._add_assets(meta_graph, assets_collection or ())
        self._model.meta_graphs.append(meta_graph)

    def save(self, as_text: bool = False) -> bytes:
        """Write `saved_model.pb` or `saved_model.pbtxt`, and return its path."""
        name = (
            constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        )
        write_message(
            self._model, self._folder / name, Encoding.TEXT if as_text else Encoding.BINARY
        )
        return os.fsencode(self._folder / name)

    def _default_saver(self) -> Saver:
        """Save also the variables and tables that no collection lists, as in an imported graph."""
        graph = get_default_graph()
        keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
        items = (item for key in keys for item in graph.get_collection(key))
        listed = [each for each in items if not isinstance(each, Operation)]
        unlisted = [each for each in _unlisted_variables() if each.name in self._unlisted]
        return Saver([*listed, *unlisted, *_unlisted_tables(listed)], allow_empty=True)

    @staticmethod
    def _describe(
        meta_graph: MetaGraphDef,
        tags: Iterable[str],
        signatures: Signatures | None,
        main_op: Operation | None,
    ) -> None:
        meta_graph.meta_info_def.tags.extend([tags] if isinstance(tags, str) else tags)
        for key, signature in (signatures or {}).items():
            for info in [*signature.inputs.values(), *signature.outputs.values()]:
                if not (info.WhichOneof("encoding") and info.dtype):
                    raise AssertionError(f"A tensor of the signature {key!r} lacks a name or type.")
            meta_graph.signature_def[key].CopyFrom(signature)
        if main_op is not None:
            if not isinstance(main_op, Operation):
                raise TypeError(f"main_op needs to be an Operation: {main_op!r}")
            meta_graph.collection_def[constants.MAIN_OP_KEY].node_list.value[:] = [main_op.name]

    def _add_assets(self, meta_graph: MetaGraphDef, tensors: Iterable[Tensor]) -> None:
        # The assets of a model that was loaded into this graph are not this model's.
        meta_graph.collection_def.pop(constants.ASSETS_KEY, None)
        for tensor in tensors:
            value = constant_value(tensor) if isinstance(tensor, Tensor) else None
            if value is None or value.shape or not isinstance(value.item(), bytes):
                raise TypeError(f"An asset's path must be a constant string, got {tensor!r}.")
            source = as_path(resolved(value.item()))
            if tensor.op.stored is not None and not is_allowed(source):
                raise errors.PermissionDeniedError.of(
                    f"An imported graph has the asset {str(source)!r}. "
                    "If you trust it, pass that URL to dfgraph.gfile.allow_urls."
                )
            name = self._copy_asset(source)
            asset = AssetFileDef(tensor_info={"name": tensor.name}, filename=name)
            # `Any.Pack` would write the name of our class, which TensorFlow does not know.
            meta_graph.collection_def[constants.ASSETS_KEY].any_list.value.add(
                type_url="type.googleapis.com/tensorflow.AssetFileDef",
                value=asset.SerializeToString(),
            )

    @as_op_errors()
    def _copy_asset(self, source: Path) -> str:
        """Return the copy's name. Different files of one name are numbered."""
        target = self._folder / constants.ASSETS_DIRECTORY / source.name
        make_parent(target)
        numbers = count(1)
        while target.exists() and _digest(source) != _digest(target):
            target = target.with_name(f"{source.name}_{next(numbers)}")
        copy_whole(source, target)
        return target.name


def _digest(path: Path) -> bytes:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _unlisted_variables() -> list[Tensor]:
    graph = get_default_graph()
    keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES
    listed = {storage_key(storage_of(x).op) for key in keys for x in graph.get_collection(key)}
    nodes = (each for each in graph.get_operations() if each.type in VARIABLE_TYPES)
    return [each.outputs[0] for each in nodes if storage_key(each) not in listed]


def _unlisted_tables(listed: Iterable[Any]) -> list[ImportedTable]:
    """A meta graph lists at most the nodes of its saved tables, but its saver shows them all."""
    tensors = (spec.tensor for each in listed if isinstance(each, Saveable) for spec in each.specs)
    known = {each.op.inputs[0] for each in tensors if each.op.inputs}
    exports = {
        each.inputs[0]: each
        for each in get_default_graph().get_operations()
        if each.type.startswith("LookupTableExport")
        and any(user.type.startswith("Save") for user in each.outputs[0].consumers())
    }
    return [ImportedTable(export) for table, export in exports.items() if table not in known]


def simple_save(
    session: Session,
    export_dir: StrPath,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write a SavedModel for serving, with one signature."""
    signature = predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(
        session,
        [tag_constants.SERVING],
        {signature_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
        session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
        main_op=legacy_init_op,
        clear_devices=True,
    )
    builder.save()
