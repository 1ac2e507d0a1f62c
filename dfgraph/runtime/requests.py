"""The two ends of `Session.run`: what may be fed and fetched, and in which form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from dfgraph.core import dims, dtypes, errors, nest
from dfgraph.core.arrays import to_strings
from dfgraph.core.composites import Composite, SparseTensor
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.runtime.placement import CPU
from dfgraph_proto.tensors import encode_varint


class Feeds:
    """The keys of a feed dict, resolved once for all the runs that use them."""

    def __init__(self, graph: Graph, keys: Iterable[Any]) -> None:
        self._graph = graph
        self.tensors: list[Tensor] = []
        self._keys = list(keys)
        self._all_plain = not any(isinstance(key, tuple | Composite) for key in self._keys)
        for key in nest.flatten(self._keys):
            parts = key.components() if isinstance(key, Composite) else [key]
            self.tensors += map(self._resolve, parts)
        self._converters = list(map(_converter, self.tensors))

    def _resolve(self, key: Any) -> Tensor:
        try:
            tensor = self._graph.as_graph_element(key, allow_operation=False)
        except (KeyError, TypeError, ValueError) as error:
            raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error.args[0]}") from None
        assert isinstance(tensor, Tensor)
        if not self._graph.is_feedable(tensor):
            raise ValueError(f"Tensor {tensor.name!r} may not be fed: {_why_not(tensor.op)}.")
        return tensor

    def convert(self, values: Iterable[Any]) -> list[Any]:
        """Return an array for each of `tensors`, given the values of the feed dict."""
        if not self._all_plain:
            values = _spread(self._keys, values)
        return [convert(value) for convert, value in zip(self._converters, values, strict=False)]


def _why_not(operation: Operation) -> str:
    return "it is in a while loop" if operation.loop else "its graph was told to prevent that"


def _spread(keys: Sequence[Any], values: Iterable[Any]) -> Iterator[Any]:
    """Yield one value per tensor, where a key is a tuple or a composite."""
    values = list(values)
    if len(values) != len(keys):
        raise ValueError(f"Cannot feed {len(values)} values to the {len(keys)} tensors in {keys}")
    for key, value in zip(keys, values, strict=True):
        if isinstance(key, Composite):
            parts = [part for part in value if part is not None]
            if isinstance(key, SparseTensor) and len(parts) == 2:  # Its shape is a constant.
                parts.append(constant_value(key.dense_shape))
            yield from _spread(key.components(), parts)
        elif isinstance(key, tuple | list):
            yield from _spread(key, value)
        else:
            yield value


def _converter(tensor: Tensor) -> Callable[[Any], Any]:
    dtype = tensor.dtype.base_dtype
    if dtype.is_handle:
        return lambda value: value
    stored = None if dtype is dtypes.unknown else dtype.numpy

    def convert(value: Any) -> Any:
        if dtype is dtypes.string or type(value) is not np.ndarray or value.dtype is not stored:
            value = _as_array(value, tensor, stored)
        if value.shape != tensor.dims and not dims.compatible(value.shape, tensor.dims):
            raise ValueError(
                f"Cannot feed value of shape {value.shape} for Tensor {tensor.name!r}, "
                f"which has shape '{tensor.shape}'"
            )
        return value

    return convert


def _as_array(value: Any, tensor: Tensor, stored: np.dtype[Any] | None) -> Any:
    if isinstance(value, Operand):
        raise TypeError(
            f"The value fed to {tensor.name!r} cannot be a tf.Tensor. "
            "Feed a Python scalar, string, list or NumPy array."
        )
    try:
        return to_strings(value) if stored == np.dtype(object) else np.asarray(value, stored)
    except (OverflowError, TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"Cannot feed {tensor.name!r}, of type {tensor.dtype.name}: {error}") from None


class Fetches:
    """The leaves of a fetch structure, resolved once for all the runs that use them."""

    def __init__(self, graph: Graph, leaves: Iterable[Any]) -> None:
        self.tensors: list[Tensor] = []
        self.targets: list[Operation] = []
        self._leaves = [self._resolve(graph, leaf) for leaf in leaves]
        self._all_plain = all(
            isinstance(leaf, Tensor) and not leaf.dtype.is_handle for leaf in self._leaves
        )
        self._handles = [at for at, each in enumerate(self.tensors) if each.dtype.is_handle]

    def _resolve(self, graph: Graph, leaf: Any) -> Tensor | Operation | Composite:
        if isinstance(leaf, Composite):
            for part in leaf.components():
                self._resolve(graph, part)
            return leaf
        try:
            element = graph.as_graph_element(leaf)
        except TypeError as error:
            raise TypeError(f"Fetch argument {leaf!r} has invalid type. {error}") from None
        except (KeyError, ValueError) as error:
            raise ValueError(f"Cannot fetch {leaf!r}: {error.args[0]}") from None
        if not graph.is_fetchable(element):
            raise ValueError(f"Cannot fetch {leaf!r}: {_why_not(graph.as_operation(element))}.")
        if isinstance(element, Tensor):
            self.tensors.append(element)
        else:
            self.targets.append(element)
        return element

    def results(self, values: Sequence[Any], owned: Sequence[bool]) -> list[Any]:
        """Return what the caller gets for each leaf, given the value of each of `tensors`."""
        exported = list(map(_export, values, owned))
        if self._all_plain:
            return exported
        for at in self._handles:
            exported[at] = _export_handle(self.tensors[at], exported[at])
        remaining = iter(exported)
        return [
            leaf.assemble(list(islice(remaining, len(leaf.components()))))
            if isinstance(leaf, Composite)
            else (next(remaining) if isinstance(leaf, Tensor) else None)
            for leaf in self._leaves
        ]


def _export_handle(tensor: Tensor, handle: Any) -> Any:
    """Return the bytes of a `ResourceHandleProto`, as TensorFlow does, and never the object."""
    if tensor.dtype is dtypes.variant:
        raise errors.InternalError.of(
            f"{tensor.name!r} is a variant, which has no value to fetch. Fetch what reads it."
        )
    fields = CPU, "localhost", getattr(handle, "name", "")  # Device, container and name.
    encoded = b"".join(
        bytes([number << 3 | 2]) + encode_varint(len(text)) + text
        for number, text in enumerate(map(str.encode, fields), 1)
    )
    return np.frombuffer(encoded, [("resource", np.uint8)]).copy()


def _export(value: Any, owned: bool) -> Any:
    """Return a scalar, or an array that the caller can change without harm."""
    if not isinstance(value, np.ndarray):
        return value
    if not value.ndim:
        return value[()]
    return value if owned and value.flags.c_contiguous else value.copy()
