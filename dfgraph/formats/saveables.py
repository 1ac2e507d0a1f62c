"""What a `Saver` saves: named tensors, and the ops that put them back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from dfgraph.core import dims, dtypes
from dfgraph.core.building import apply, apply_op
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.ops.basic import ensure_shape
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.ops.state.storage import read_variable, storage_of, stored_dims
from dfgraph.variables.partitioned import PartitionedVariable
from dfgraph_proto import SaveSliceInfoDef

VARIABLE_TYPES = ("Variable", "VariableV2", "VarHandleOp")

VarList = Iterable[Any] | Mapping[str, Any]
"""Variables and saveable objects, or a dict from names in the checkpoint to variables."""

Place = tuple[str, str]
"""A name in a checkpoint, and a slice of that tensor."""


class SaveSpec(NamedTuple):
    """A tensor that is saved as `name`, or as the slice of it that `slice_spec` gives."""

    tensor: Tensor
    slice_spec: str
    name: str


@runtime_checkable
class Saveable(Protocol):
    """State that a checkpoint can hold, as in the SAVEABLE_OBJECTS collection."""

    name: str
    specs: Sequence[SaveSpec]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        """Return an operation that sets the state, given a tensor for each spec."""


def parts_of(given: Any) -> list[Any]:
    """Return the variables that are saved as one tensor, given one, a list or a partitioned one."""
    given = getattr(given, "saveable", given)  # That of a mutable table.
    return list(given) if isinstance(given, list | tuple | PartitionedVariable) else [given]


def slice_spec(variable: Any) -> str:
    """Return which part of a saved tensor a variable is; an empty spec means all of it."""
    info = getattr(variable, "save_slice_info", None)
    return "" if info is None else _spec_of(info)


def _spec_of(info: SaveSliceInfoDef) -> str:
    box = ":".join(map("{},{}".format, info.var_offset, info.var_shape))
    return " ".join([*map(str, info.full_shape), box])


def saved_name(variable: Any) -> str:
    """Return the name that a variable has in a checkpoint, unless it is given another."""
    if info := getattr(variable, "save_slice_info", None):
        return str(info.full_name)
    return str(variable.name) if isinstance(variable, Saveable) else _storage(variable).op.name


def is_slot_of_part(variable: Any) -> bool:
    """Whether a variable accompanies one part of a partitioned variable, as a momentum does."""
    return bool(slice_spec(variable)) and not re.search(r"/part_\d+$", variable.op.name)


def place_in(shapes: Mapping[str, list[int]], name: str, variable: Any) -> Place:
    """Return the name and slice under which a checkpoint has the variable that is saved as `name`.

    dfgraph 1.0 saved the slot of a part whole, as `w/part_0/Adam`, and not as a slice of `w/Adam`.
    """
    spec = slice_spec(variable)
    if not is_slot_of_part(variable):
        return name, spec
    info, own = variable.save_slice_info, variable.op.name
    if shapes.get(name) == list(info.full_shape):
        return name, spec
    if name == own and name not in shapes and info.full_name in shapes:
        return info.full_name, spec
    before = name
    if found := re.search(r"/part_\d+(/.+)$", own):  # `name` may be in another scope than `own`.
        before = own if name == info.full_name else name.removesuffix(found[1]) + found[0]
    for whole in (before, name) if name != info.full_name else (before,):
        if shapes.get(whole) == list(info.var_shape):
            return whole, ""
    return name, spec


def _storage(variable: Any) -> Tensor:
    try:
        return storage_of(variable)
    except TypeError:
        raise TypeError(f"Variable to save is not a Variable: {variable!r}") from None


class SavedVariable:
    """The `Saveable` of a variable, or of its ref or handle."""

    def __init__(self, variable: Any, name: str) -> None:
        self.name = name
        self.storage = storage = _storage(variable)
        with storage.graph.device(storage.device or None):
            value = storage if storage.dtype.is_ref else read_variable(storage)
        self.specs: Sequence[SaveSpec] = [SaveSpec(value, slice_spec(variable), name)]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        (value,), storage = restored_tensors, self.storage
        shape = stored_dims(storage)
        with storage.graph.device_of(storage.op):
            if restored_shapes is not None:
                value = apply("Reshape", value, restored_shapes[0])
            elif storage.dtype is dtypes.resource and shape is not None:
                value = ensure_shape(value, shape)  # Assigning to a resource checks nothing.
            return add_update(ASSIGN, storage, value, None, validate_shape=dims.fully_known(shape))


class ImportedTable:
    """The `Saveable` of a mutable table, made from the node with which a saver exports it."""

    def __init__(self, export: Operation) -> None:
        self._export, self.name = export, export.inputs[0].op.name
        parts = zip(export.outputs, ("keys", "values"), strict=True)
        self.specs = [SaveSpec(tensor, "", f"{self.name}-{part}") for tensor, part in parts]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        op_type = self._export.type.replace("Export", "Import")
        return apply_op(op_type, self._export.inputs[0], *restored_tensors)


def named_items(var_list: VarList) -> list[tuple[str, Any]]:
    """Return each variable, part or saveable object, after its name in the checkpoint."""
    if isinstance(var_list, Mapping):
        if not all(isinstance(name, str) for name in var_list):
            raise TypeError(f"The names in var_list must be strings, got {list(var_list)}.")
        return [(name, item) for name, given in var_list.items() for item in parts_of(given)]
    parts = dict.fromkeys(item for given in var_list for item in parts_of(given))
    return [(saved_name(item), item) for item in parts]


def as_saveables(var_list: VarList) -> list[Saveable]:
    """Return what is to be saved, in the order of its names."""
    named = named_items(var_list)
    named.sort(key=lambda pair: pair[0])
    places, items = set(), set()
    for name, item in named:
        if (name, slice_spec(item)) in places:
            raise ValueError(f"At least two variables have the same name: {name}")
        if item in items:
            raise ValueError(f"The same variable would be restored with two names: {name}")
        places.add((name, slice_spec(item)))
        items.add(item)
    return [
        item if isinstance(item, Saveable) else SavedVariable(item, name) for name, item in named
    ]
