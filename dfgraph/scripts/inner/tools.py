"""`python.tools`: freezing a graph, preparing it for inference, and looking into files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.protobuf import text_format

import dfgraph as tf
from dfgraph import transforms
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph_proto import GraphDef, MetaGraphDef, SavedModel, SaverDef
from dfgraph_proto.files import StrPath


def _read(message: Any, path: StrPath, is_binary: bool) -> Any:
    with tf.gfile.GFile(path, "rb") as file:
        return (
            message.FromString(file.read())
            if is_binary
            else text_format.Parse(file.read(), message())
        )


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def freeze_graph(
    input_graph: str,
    input_saver: str,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: str,
    filename_tensor_name: str,
    output_graph: str,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = SaverDef.V2,
) -> GraphDef:
    """Like `freeze_graph_with_def_protos`, given the names of files."""
    return freeze_graph_with_def_protos(
        _read(GraphDef, input_graph, input_binary) if input_graph else None,
        _read(SaverDef, input_saver, input_binary) if input_saver else None,
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        _read(MetaGraphDef, input_meta_graph, input_binary) if input_meta_graph else None,
        input_saved_model_dir,
        _names(saved_model_tags),
    )


def freeze_graph_with_def_protos(
    input_graph_def: GraphDef | None,
    input_saver_def: SaverDef | None,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: str,
    filename_tensor_name: str,
    output_graph: str,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: MetaGraphDef | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: Sequence[str] | None = None,
    checkpoint_version: int = SaverDef.V2,
) -> GraphDef:
    """Return a graph with its variables' saved values as constants, and write `output_graph`."""
    if not (outputs := _names(output_node_names)):
        raise ValueError("output_node_names must name at least one node.")
    config = tf.ConfigProto(allow_soft_placement=True)
    with tf.Session(graph=tf.Graph(), config=config) as session:
        if input_saved_model_dir:
            tags = saved_model_tags or ()
            graph_def = tf.saved_model.loader.load(session, tags, input_saved_model_dir).graph_def
        else:
            if input_meta_graph_def is not None:
                input_graph_def = input_meta_graph_def.graph_def
                input_saver_def = input_meta_graph_def.saver_def
            if input_graph_def is None:
                raise ValueError("Give a graph, a meta graph or a SavedModel to freeze.")
            tf.import_graph_def(graph_def := input_graph_def, name="")
            _restore(session, input_saver_def, input_checkpoint)
            session.run(_names(initializer_nodes or ""))
        frozen = tf.graph_util.convert_variables_to_constants(
            session,
            transforms.strip_devices(graph_def) if clear_devices else graph_def,
            outputs,
            _names(variable_names_whitelist) or None,
            _names(variable_names_blacklist),
        )
    if output_graph:
        with tf.gfile.GFile(output_graph, "wb") as file:
            file.write(frozen.SerializeToString())
    return frozen


def _restore(session: tf.Session, saver_def: SaverDef | None, checkpoint: str) -> None:
    if saver_def is not None and saver_def.restore_op_name:
        tf.train.Saver(saver_def=saver_def).restore(session, checkpoint)
        return
    saved = tf.train.load_checkpoint(checkpoint)
    for node in session.graph.get_operations():
        if node.type in VARIABLE_TYPES and saved.has_tensor(node.name):
            session.run(tf.assign(node.outputs[0], saved.get_tensor(node.name)))


def strip_unused(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
) -> GraphDef:
    """Return the graph between some nodes. The inputs become placeholders of the types they had."""
    return transforms.cut(input_graph_def, input_node_names, output_node_names)


def optimize_for_inference(
    input_graph_def: GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
    toco_compatible: bool = False,
) -> GraphDef:
    """Like `strip_unused`, and then simplify the graph as `dfg optimize` does."""
    part = transforms.cut(input_graph_def, input_node_names, output_node_names)
    return transforms.optimize(part, [*input_node_names, *output_node_names])


def print_tensors_in_checkpoint_file(
    file_name: str, tensor_name: str, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    """Print one tensor of a checkpoint, or all, or their names, or their types and shapes."""
    saved = tf.train.load_checkpoint(file_name)
    shapes, types = saved.get_variable_to_shape_map(), saved.get_variable_to_dtype_map()
    lists_all = all_tensors or all_tensor_names
    for name in sorted(shapes) if lists_all or not tensor_name else [tensor_name]:
        if not (lists_all or tensor_name):
            print(name, f"({types[name].name})", shapes[name])
            continue
        print("tensor_name: ", name)
        if all_tensors or not all_tensor_names:
            print(saved.get_tensor(name))


def read_saved_model(saved_model_dir: StrPath) -> Any:
    """Return the message of a SavedModel."""
    is_binary = tf.gfile.Exists(binary := f"{saved_model_dir}/saved_model.pb")
    return _read(SavedModel, binary if is_binary else f"{binary}txt", is_binary)


def get_meta_graph_def(saved_model_dir: StrPath, tag_set: str) -> MetaGraphDef:
    """Return the meta graph of a SavedModel that has these comma-separated tags."""
    for each in read_saved_model(saved_model_dir).meta_graphs:
        if set(each.meta_info_def.tags) == set(_names(tag_set)):
            return each
    raise RuntimeError(f"{saved_model_dir} has no meta graph with the tags {tag_set!r}.")
