"""Builds subgraphs, operator by operator, and carries the model's state through them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.building import ModelBuilder
from dfgraph.converters.tflite import schema
from dfgraph.converters.tflite.container import Container, TensorInfo, node_name
from dfgraph.converters.tflite.flatbuffer import DamageError, Table
from dfgraph.converters.tflite.operators import find_rule
from dfgraph.converters.tflite.quantization import Operand, cast, quantize
from dfgraph.converters.tflite.rules import ACTIVATIONS, Node
from dfgraph.core.building import apply
from dfgraph.core.nest import as_list
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor
from dfgraph.variables.variable import Variable
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array, checked_size


class Program:
    """A run reads each variable once, passes its value along like any other, and writes it last.

    The handle of a variable or a table is its name, and never a tensor.
    """

    def __init__(self, container: Container, model: ModelBuilder) -> None:
        self.container, self.model = container, model
        self.state: dict[str, Tensor] = {}
        self.tables: dict[str, tuple[Any, Any]] = {}
        self.weights: dict[str, Array] = {}
        self.names: dict[str, str] = {}
        """For the last node of each operator, the name of its tensor in the file."""
        self._variables: dict[str, Variable] = {}
        self._keys: dict[TensorInfo, str] = {}
        self._initialized: set[int] = set()
        self._is_initializing = False
        self._depth = 0
        self.info = cache(self._read_info)
        self._stored = cache(self._read_stored)

    def ends_of(self, subgraph: int) -> tuple[list[TensorInfo], list[TensorInfo]]:
        """Return the inputs and the outputs of a subgraph."""
        table = self.container.subgraph(subgraph)
        return self._infos(subgraph, table.inputs), self._infos(subgraph, table.outputs)

    def run(self, subgraph: int) -> tuple[dict[TensorInfo, Tensor], dict[TensorInfo, Tensor]]:
        """Add a subgraph that users call. Return its inputs and outputs."""
        sources, targets = self.ends_of(subgraph)
        inputs = {x: tf.placeholder(x.dtype, x.dims, node_name(x.name)) for x in sources}
        self.state = {key: each.value() for key, each in self._variables.items()}
        outputs = self.call(subgraph, [inputs[each] for each in sources])
        with tf.control_dependencies([*outputs, *self.state.values()]):
            updates = [
                tf.assign(variable, self.state[key], name=f"{variable.op.name}/update")
                for key, variable in self._variables.items()
                if self.state[key] is not variable.value()
            ]
        with tf.control_dependencies(updates):
            # A graph without signatures shows its outputs by having nothing after them.
            outputs = [
                tf.identity(x, f"{node_name(info.name)}/output") if updates or x.consumers() else x
                for info, x in zip(targets, outputs, strict=True)
            ]
        return inputs, dict(zip(targets, outputs, strict=True))

    def call(self, subgraph: int, arguments: Sequence[Any]) -> list[Any]:
        """Add a subgraph's operators, and return its outputs."""
        self._depth += 1
        limits.check("loop_nesting", self._depth - 1, "the nesting of subgraphs")
        sources, targets = self.ends_of(subgraph)
        values = {info: Operand(x, info) for info, x in zip(sources, arguments, strict=True)}
        try:
            for operator in self.container.subgraph(subgraph).operators:
                self._add(subgraph, operator.read_as(schema.OPERATOR), values)
            return [self._operand(each, values).raw for each in targets]
        finally:
            self._depth -= 1

    def initialize(self, subgraph: int) -> None:
        """Make the variables and tables to which a subgraph gives their first values."""
        if subgraph in self._initialized:
            return
        self._initialized.add(subgraph)
        self._is_initializing = True
        self.call(subgraph, [])
        self._is_initializing = False

    def assign(self, handle: str, value: Operand) -> None:
        """Give a value to a variable. It exists if it gets a constant before the first run."""
        if self._is_initializing and handle not in self.state:
            first = constant_value(value.raw) if value.array is None else value.array
            if first is not None:
                self._add_variable(handle, handle.rpartition("\0")[2], first)
        else:
            self.state[handle] = value.raw

    def update(self, variable: Operand, value: Tensor) -> None:
        """Give a new value to the state of a recurrent operator."""
        if variable.info.is_variable:
            self.state[self._keys[variable.info]] = value

    def _add_variable(self, key: str, name: str, value: Array) -> None:
        with tf.name_scope(None), tf.control_dependencies(None):
            self._variables[key] = self.model.variable(node_name(name), value, trainable=False)
        self.state[key] = self._variables[key].value()

    def _read_info(self, subgraph: int, index: int) -> TensorInfo:
        return TensorInfo(self.container, self.container.subgraph(subgraph).tensors[index])

    def _infos(self, subgraph: int, indices: Array) -> list[TensorInfo]:
        self.container.count_visits(1 + len(indices))
        return [self.info(subgraph, each) for each in indices.tolist()]

    def _read_stored(self, info: TensorInfo) -> Operand:
        value = info.value()
        if value is None:
            if 0 not in info.shape:
                raise DamageError(f"nothing gives {info.name!r} a value")
            value = np.zeros(info.shape, info.dtype.numpy)
        if (name := node_name(info.name)) in self.weights:
            name += f"_{len(self.weights)}"
        if info.dtype.is_floating:
            self.weights[name] = value
        elif info.scale.any():  # Integers without one are shapes and axes.
            scaling = {f"{name}/scale": info.scale, f"{name}/zero_point": info.zero_point}
            self.weights |= {name: value, **scaling}
        return Operand(value, info)

    def _operand(self, info: TensorInfo, values: dict[TensorInfo, Operand]) -> Operand:
        if info in values:
            return values[info]
        if not info.is_variable:
            return self._stored(info)
        if info not in self._keys:
            self._keys[info] = key = str(len(self._keys))
            self.container.count_bytes(checked_size(info.shape, info.dtype.numpy) * info.dtype.size)
            self._add_variable(
                key, info.name, np.full(info.shape, info.zero_point, info.dtype.numpy)
            )
        return Operand(self.state[self._keys[info]], info)

    def _add(self, subgraph: int, operator: Table, values: dict[TensorInfo, Operand]) -> None:
        kind, is_custom = self.container.kind_of(operator)
        outputs = self._infos(subgraph, operator.outputs)
        self.container.count_visits(len(operator.inputs))
        names = [node_name(each.name or kind) for each in outputs] or [node_name(kind)]
        inputs: list[Operand | None] = []
        with tf.name_scope(names[0]) as scope:
            try:
                for index in operator.inputs.tolist():
                    is_given = index >= 0
                    inputs.append(
                        self._operand(self.info(subgraph, index), values) if is_given else None
                    )
                rule = find_rule(kind, is_custom)
                node = self._node(subgraph, operator, rule.options, outputs)
                made = rule.convert(node, *inputs)
                results = list(map(partial(_finish, node), _listed(made, len(outputs)), outputs))
            except NotImplementedError:
                given = [x.raw for x in inputs if x and isinstance(x.raw, Tensor)]
                kind = re.sub(r"\W+", "_", kind, flags=re.ASCII).lstrip("_") or "CUSTOM"
                results = self.model.unknown(
                    kind, given, [(x.dtype, x.dims) for x in outputs], kind
                )
        for index, (info, result) in enumerate(zip(outputs, results, strict=True)):
            if isinstance(result, Tensor):
                if len(result.op.outputs) > 1 or index:
                    result = apply("Identity", result, name=names[index] if index else scope)
                elif result.op.name.startswith(scope):
                    self.names.setdefault(result.op.name, scope[:-1])
            values[info] = result if isinstance(result, Operand) else Operand(result, info)

    def _node(self, subgraph: int, operator: Table, layout: str, outputs: list[TensorInfo]) -> Node:
        options = (operator.options or operator.newer_options).read_as(layout)
        places = operator.custom_options, operator.custom_offset, operator.custom_size
        custom = self.container.bytes_of(*places)
        self.container.count_bytes(len(custom))
        intermediates = self._infos(subgraph, operator.intermediates)
        return Node(self, options, custom.tobytes(), outputs, intermediates)


def _listed(made: Any, count: int) -> list[Any]:
    results = as_list(made)
    if len(results) != count:
        raise DamageError(f"an operator that has {len(results)} outputs lists {count}")
    return results


def _finish(node: Node, result: Any, info: TensorInfo) -> Any:
    if not isinstance(result, Tensor) or (info.is_quantized and result.dtype == info.dtype):
        return result
    if node.activation not in ACTIVATIONS:
        raise NotImplementedError
    result = ACTIVATIONS[node.activation](result)
    if info.is_quantized and result.dtype.is_floating:
        return quantize(result, info)
    return result if info.dtype.is_handle else cast(result, info.dtype)
