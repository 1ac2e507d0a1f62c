"""The features that a graph parses from serialized `Example`s, and `Example`s made from JSON."""

from __future__ import annotations

import base64
import re
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

import dfgraph_proto
from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.errors import OpError
from dfgraph.core.importer import import_function
from dfgraph.core.library import functions_of, library_of
from dfgraph.core.spelling import did_you_mean, listed
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import reachable
from dfgraph.ops.parsing.examples import ExampleParsing

# The ops that may hand strings on as they are, such as those of `map_fn`.
_CARRIERS = re.compile(
    "Identity|PlaceholderWithDefault|EnsureShape|Reshape|ExpandDims|Squeeze|Pack|Unpack|ConcatV2"
    "|(Strided)?Slice|Gather.*|Enter|Switch|Merge|TensorArray(Scatter|Read).*"
    "|TensorList(FromTensor|GetItem)"
)


@dataclass(frozen=True)
class Feature:
    """What a model reads under one key. One that is not `required` has a default, or any length."""

    dtype: str
    shape: Dims
    required: bool


def features_of(tensor: Any) -> dict[str, Feature]:
    """Return the features that are parsed from a tensor. There are none unless it has Examples."""
    if not (isinstance(tensor, Tensor) and tensor.dtype.base_dtype is dtypes.string):
        return {}
    found = {
        key: feature
        for each in reachable([tensor], lambda each: list(_copies(each)))
        for node in each.consumers()
        if isinstance(node.spec, ExampleParsing) and node.inputs[0] is each
        for key, feature in _parsed_by(node, node.spec)
    }
    return dict(sorted(found.items()))


def _copies(tensor: Tensor) -> Iterator[Tensor]:
    for node in tensor.consumers():
        if _CARRIERS.fullmatch(node.type):
            yield from node.outputs
        for function in functions_of(node.spec):
            with suppress(OpError, ValueError):  # Compiling the call reports it.
                arguments = import_function(library_of(node.graph), function).arguments
                pairs = zip(reversed(node.inputs), reversed(arguments), strict=False)
                yield from (argument for given, argument in pairs if given is tensor)


def _parsed_by(node: Operation, spec: ExampleParsing) -> Iterator[tuple[str, Feature]]:
    layout = spec.layout
    first_default = len(node.inputs) - len(layout.dense_types)
    keys: list[Any] = [constant_value(each) for each in node.inputs[1:first_default]]
    if any(each is None for each in keys[1:]):  # The first holds names for error messages.
        return
    sparse, dense, ragged = layout.split_keys(spec.keys(keys))
    lists = zip([*sparse, *ragged], [*layout.sparse_types, *layout.ragged_types], strict=True)
    for key, dtype in lists:
        yield key, Feature(dtype.name, (None,), required=False)
    for key, dtype, shape, default in zip(
        dense, layout.dense_types, layout.dense_shapes, node.inputs[first_default:], strict=True
    ):
        yield key, Feature(dtype.name, shape, required=0 in (default.dims or ()))


def serialize(example: Any, features: Mapping[str, Feature]) -> bytes:
    """Return the Example for a JSON object. The model's `features` give its values their types."""
    if not isinstance(example, dict):
        raise ValueError(f"An example is a JSON object of features, got {reprlib.repr(example)}.")
    if unread := [key for key in example if key not in features]:
        for key in unread:  # A misspelled feature would quietly take its default.
            if hint := did_you_mean(key, features.keys() - example.keys()):
                raise ValueError(f"The model reads no feature {key!r}.{hint}")
        warnings.warn(f"The model does not read {listed(map(repr, unread))}.", stacklevel=2)
    given = {key: value for key, value in example.items() if key in features and value is not None}
    if missing := [key for key, each in features.items() if each.required and key not in given]:
        raise ValueError(f"An example lacks {listed(map(repr, missing))}. See `dfg info`.")
    message = dfgraph_proto.Example()
    for key, value in given.items():
        field, convert = _LISTS[dtype := features[key].dtype]
        try:
            items = list(map(convert, np.array(value, object).ravel()))
            getattr(message.features.feature[key], field).value.extend(items)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise ValueError(
                f"The feature {key!r} takes {dtype} values, got {reprlib.repr(value)}."
            ) from None
    return bytes(message.SerializeToString(deterministic=True))


def _float(value: float) -> float:
    with np.errstate(over="raise"):
        return float(np.float32(value + 0.0))


def _integer(value: float) -> int:
    if value != int(value):
        raise ValueError(value)
    return int(value)


def _bytes(value: Any) -> bytes:
    """Binary data is written `{"b64": ...}`, as for TensorFlow Serving."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    return base64.b64decode(value["b64"], validate=True)


_LISTS: dict[str, tuple[str, Any]] = {
    "float32": ("float_list", _float),
    "int64": ("int64_list", _integer),
    "string": ("bytes_list", _bytes),
}
