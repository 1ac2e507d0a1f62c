"""A model's stored values, under the names that its author knows them by."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from google.protobuf.message import DecodeError

from dfgraph.core import dtypes, errors
from dfgraph.core.dtypes import DType
from dfgraph.formats.loading import StoredModel
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph_proto import TrackableObjectGraph
from dfgraph_proto.tensors import Array

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_NO_NAME = re.compile(r"(Variable(_\d+)?)?")
_KERAS_LIST = "_all_variables/"  # Keras 3's `export` stores most weights here a second time.


@dataclass(frozen=True)
class Weight:
    """A stored value. `key` is what its file calls it."""

    key: str
    dtype: DType
    shape: tuple[int, ...]
    read: Callable[[], Array]


def weights(model: StoredModel) -> dict[str, Weight]:
    """Return the values that come with a model, sorted by name. Each is read when asked for.

    TensorFlow 2 keys a value by its place among the objects, such as `layer-1/kernel`. It is named
    as its variable was, such as `dense/kernel`, wherever that tells it from the others.
    """
    if model.checkpoint is None:
        return {
            name: Weight(
                name, dtypes.as_dtype(x.dtype), x.shape, partial(model.values.__getitem__, name)
            )
            for name, x in sorted(model.values.items())
        }
    reader = CheckpointReader(model.checkpoint)
    types, shapes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
    return {
        name: Weight(key, types[key], tuple(shapes[key]), partial(reader.read, key))
        for name, key in sorted(keys_by_name(reader).items())
    }


def saved_values(reader: CheckpointReader) -> Iterator[tuple[int, str, str]]:
    """Yield, for each value of an object checkpoint, its object's number, its key and its name."""
    if not reader.has_tensor(OBJECT_GRAPH):
        return
    try:
        objects = TrackableObjectGraph.FromString(
            reader.read(OBJECT_GRAPH, "", dtypes.string).item()
        )
    except DecodeError:
        raise errors.DataLossError.of("The checkpoint's object graph is damaged.") from None
    for number, node in enumerate(objects.nodes):
        for each in node.attributes:
            if reader.has_tensor(each.checkpoint_key):
                yield number, each.checkpoint_key, each.full_name


def keys_by_name(reader: CheckpointReader) -> dict[str, str]:
    """Return the key of each value in a checkpoint, by the name that `weights` gives it."""
    given = {key: name for _, key, name in saved_values(reader) if key.endswith(_VALUE)}
    keys = reader.get_variable_to_shape_map().keys() - {OBJECT_GRAPH}
    if repeated := {key for key in given if key.startswith(_KERAS_LIST)}:
        others = {(given[key], reader.checksums(key)) for key in given.keys() - repeated}
        keys -= {key for key in repeated if (given[key], reader.checksums(key)) in others}
    paths = {key: key.removesuffix(_VALUE) if key in given else key for key in keys}
    names = {key: given[key] for key in keys if not _NO_NAME.fullmatch(given.get(key, ""))}
    counts = Counter([*names.values(), *(x for key, x in paths.items() if x != names.get(key))])
    named = {names[key] if counts[names.get(key, "")] == 1 else paths[key]: key for key in keys}
    return named if len(named) == len(keys) else {key: key for key in keys}
