"""A checkpoint's values without a saver: to look at, or to start variables from."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from dfgraph.core import dims
from dfgraph.core.building import apply
from dfgraph.core.default_graph import init_scope
from dfgraph.core.shapes import as_dims
from dfgraph.formats.checkpoint_state import latest_checkpoint
from dfgraph.formats.saveables import parts_of, place_in, saved_name
from dfgraph.ops.files.failures import as_op_errors
from dfgraph.ops.saving.checkpoints import RestoreV2
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.variables.listing import global_variables, local_variables
from dfgraph.variables.variable import Variable
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import allow_urls
from dfgraph_proto.storage import isdir


def _prefix_of(ckpt_dir_or_file: StrPath) -> str:
    path = os.fsdecode(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if as_op_errors()(isdir)(path) else path
    if prefix is None:
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in the directory {path}")
    return prefix


def load_checkpoint(ckpt_dir_or_file: StrPath) -> CheckpointReader:
    """Return a reader of a checkpoint, or of a folder's latest one."""
    return CheckpointReader(_prefix_of(ckpt_dir_or_file))


def list_variables(ckpt_dir_or_file: StrPath) -> list[tuple[str, list[int]]]:
    """Return the name and shape of each tensor in a checkpoint, sorted."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: StrPath, name: str) -> Any:
    """Return the value of one tensor in a checkpoint."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def init_from_checkpoint(ckpt_dir_or_file: StrPath, assignment_map: Mapping[str, Any]) -> None:
    """Make variables' initializers read a checkpoint.

    The map is from a name in the checkpoint to a variable or its name, or from a scope in the
    checkpoint ("scope/", or "/" for the root) to one in the graph.
    """
    prefix = _prefix_of(ckpt_dir_or_file)
    shapes = CheckpointReader(prefix).get_variable_to_shape_map()
    allow_urls(prefix)
    pairs = [pair for key in sorted(assignment_map) for pair in _assigned(key, assignment_map[key])]
    places = [(*place_in(shapes, name, variable), variable) for name, variable in pairs]
    for name, spec, variable in places:
        if name not in shapes:
            raise ValueError(f"Tensor {name} is not found in the checkpoint {prefix}.")
        if not spec and not dims.compatible(as_dims(variable.shape), tuple(shapes[name])):
            raise ValueError(
                f"Shape of variable {variable.name} ({variable.shape}) doesn't match the shape "
                f"of tensor {name} ({shapes[name]}) in the checkpoint."
            )
    for name, spec, variable in places:
        with variable.graph.as_default(), init_scope():
            wanted = prefix, [name], [spec]
            value = apply(
                RestoreV2, *wanted, dtypes=[variable.dtype], name="checkpoint_initializer"
            )
            value.set_shape(variable.shape)
            variable.initializer = add_update(ASSIGN, variable, value, None)


def _assigned(key: str, target: Any) -> list[tuple[str, Variable]]:
    """Return the variables that one entry of the map stands for, each with its saved name."""
    if not isinstance(target, str):
        return [(key, each) for each in parts_of(target)]
    named = [(saved_name(each), each) for each in global_variables() + local_variables()]
    if exact := [(key, each) for name, each in named if name == target]:
        return exact
    if not key.endswith("/"):
        raise ValueError(
            f"No variable is named {target!r}. To map a scope, end both names in '/': {key!r}."
        )
    saved_scope, scope = key.lstrip("/"), f"{target.rstrip('/')}/".lstrip("/")
    return [
        (saved_scope + name.removeprefix(scope), each)
        for name, each in named
        if name.startswith(scope)
    ]
