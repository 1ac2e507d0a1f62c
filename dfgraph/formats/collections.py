"""A graph's collections, to and from the lists that a meta graph stores."""

from __future__ import annotations

import numbers
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph
from dfgraph.variables.variable import Variable
from dfgraph_proto import (
    CollectionDef,
    CondContextDef,
    QueueRunnerDef,
    VariableDef,
    WhileContextDef,
)

_VARIABLE_KEYS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.TRAINABLE_RESOURCE_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.CONCATENATED_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)


@dataclass(frozen=True)
class Rescoping:
    """A change of names: from within the scope `old` to within `new`. Each is "" or ends in "/"."""

    old: str = ""
    new: str = ""

    @classmethod
    def out_of(cls, scope: str | None) -> Rescoping:
        return cls(old=f"{scope.removesuffix('/')}/" if scope else "")

    @classmethod
    def into(cls, scope: str | None) -> Rescoping:
        return cls(new=cls.out_of(scope).old)

    def covers(self, name: str) -> bool:
        return name.startswith(self.old)

    def name(self, name: str) -> str:
        return name and self.new + name.removeprefix(self.old)

    def message(self, message: Any) -> Any:
        """Return a renamed copy of a message whose strings are names; None if out of scope."""
        names = [value for _, value in message.ListFields() if isinstance(value, str)]
        if not all(map(self.covers, names)):
            return None
        copy = type(message).FromString(message.SerializeToString())
        if self.old or self.new:
            self._rename_within(copy)
        return copy

    def _rename_within(self, message: Any) -> None:
        for field, value in message.ListFields():
            if isinstance(value, str):
                setattr(message, field.name, self.name(value))
            elif isinstance(value, Mapping):
                renamed = {self.name(key): self.name(item) for key, item in value.items()}
                message.ClearField(field.name)
                getattr(message, field.name).update(renamed)
            elif field.type == field.TYPE_STRING:
                value[:] = map(self.name, list(value))
            elif field.type == field.TYPE_MESSAGE:
                for inner in value if isinstance(value, Iterable) else [value]:
                    self._rename_within(inner)


class _Codec(NamedTuple):
    proto_type: Any
    to_proto: Callable[[Any, str | None], Any]
    from_proto: Callable[[Any, str | None], Any]


_CODECS: dict[str, _Codec] = {}


def register_proto_function(
    collection_name: str,
    proto_type: Any,
    to_proto: Callable[[Any, str | None], Any],
    from_proto: Callable[[Any, str | None], Any],
) -> None:
    """Have meta graphs store the items of a collection as messages of `proto_type`.

    `to_proto(item, export_scope)` gives None for an item outside the scope.
    `from_proto(message, import_scope)` finds the item's nodes in the default graph.
    """
    _CODECS[collection_name] = _Codec(proto_type, to_proto, from_proto)


for _key in _VARIABLE_KEYS:
    register_proto_function(
        _key, VariableDef, lambda item, scope: item.to_proto(scope), Variable.from_proto
    )
# A model may be loaded before `tf.train` is, so the class is found when a file has a runner.
register_proto_function(
    GraphKeys.QUEUE_RUNNERS,
    QueueRunnerDef,
    lambda item, scope: item.to_proto(scope),
    lambda proto, scope: pkgutil.resolve_name("dfgraph.api.train:QueueRunner").from_proto(
        proto, scope
    ),
)
# TensorFlow needs these to differentiate an imported loop or branch. They are only passed on.
for _key, _type in (
    (GraphKeys.COND_CONTEXT, CondContextDef),
    (GraphKeys.WHILE_CONTEXT, WhileContextDef),
):
    register_proto_function(
        _key,
        _type,
        lambda item, scope: Rescoping.out_of(scope).message(item),
        lambda proto, scope: Rescoping.into(scope).message(proto),
    )


def export_collections(
    graph: Graph, keys: Iterable[str], scope: str | None, is_exported: Callable[[str], bool]
) -> dict[str, CollectionDef]:
    """Return collections as messages, without the nodes whose names fail `is_exported`."""
    stored = {}
    for key in keys:
        if items := graph.get_collection(key):
            try:
                stored[key] = _encode(key, items, scope, is_exported)
            except (AttributeError, TypeError, ValueError) as error:
                warnings.warn(f"The collection {key!r} is not exported: {error}", stacklevel=3)
    return stored


def _encode(
    key: str, items: list[Any], scope: str | None, is_exported: Callable[[str], bool]
) -> CollectionDef:
    first = items[0]
    if isinstance(first, str | bytes):
        values = [item.encode() if isinstance(item, str) else item for item in items]
        return CollectionDef(bytes_list={"value": values})
    if isinstance(first, numbers.Integral):
        return CollectionDef(int64_list={"value": items})
    if isinstance(first, numbers.Real):
        return CollectionDef(float_list={"value": items})
    if hasattr(first, "type_url"):
        return CollectionDef(any_list={"value": items})
    # The oldest files list the global step as a node, and it comes back as a tensor.
    if key in _CODECS and not hasattr(first, "value_index"):
        protos = filter(None, [_CODECS[key].to_proto(item, scope) for item in items])
        return CollectionDef(bytes_list={"value": [each.SerializeToString() for each in protos]})
    names = filter(is_exported, [item.name for item in items])
    return CollectionDef(node_list={"value": list(map(Rescoping.out_of(scope).name, names))})


def import_collections(
    graph: Graph, stored: Mapping[str, CollectionDef], scope: str
) -> dict[str, list[Any]]:
    """Return the items of stored collections, whose nodes the default graph has under `scope`."""
    made: dict[tuple[Any, bytes], Any] = {}  # A variable is one object in all its collections.

    def from_bytes(codec: _Codec, data: bytes) -> Any:
        if (codec.proto_type, data) not in made:
            proto = codec.proto_type.FromString(data)
            made[codec.proto_type, data] = codec.from_proto(proto, scope.removesuffix("/") or None)
        return made[codec.proto_type, data]

    found = {}
    for key, collection in sorted(stored.items()):
        kind = collection.WhichOneof("kind")
        values = list(getattr(collection, kind).value) if kind else []
        try:
            if kind == "node_list":
                values = [graph.as_graph_element(scope + name) for name in values]
            elif kind == "bytes_list" and key in _CODECS:
                values = [from_bytes(_CODECS[key], data) for data in values]
        except (DecodeError, KeyError, TypeError, ValueError) as error:
            warnings.warn(f"The collection {key!r} is not imported: {error}", stacklevel=3)
        else:
            found[key] = values
    if GraphKeys.TRAINABLE_VARIABLES in found:  # Old files have no flag for it.
        for variable in found[GraphKeys.TRAINABLE_VARIABLES]:
            variable.trainable = True
    return found
