"""The builder that rows add their ONNX nodes to."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfgraph.backends.onnx import facts
from dfgraph.backends.onnx.graph import OPSET, OnnxGraph, OnnxNode, Wire, stored_dtype, type_number
from dfgraph.core import dims as dim_math
from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType

Operand = Any
"""A wire, an array, a number of the op's own type, a list of int64, or None to leave it out."""

_SHARED_ELEMENTS = 64  # Equal constants up to this size are stored once.


class OnnxBuilder:
    """Adds nodes to a graph. Equal nodes are added once, and unused ones are never written."""

    def __init__(self, is_frozen: bool = False, opset: int = OPSET) -> None:
        self.graph = OnnxGraph()
        self.is_frozen = is_frozen
        """Whether no constant is fed and static shapes hold, so that either may be relied on."""
        self.opset = opset
        self.prefix = self.scope = ""
        """The name of the node that is being translated."""
        self._added: ChainMap[Hashable, list[Wire]] = ChainMap()
        self._constants: dict[Hashable, Wire] = {}

    def input(self, dtype: DType, dims: Dims, name: str = "") -> Wire:
        type_number(dtype)
        self.graph.inputs.append(wire := Wire(dtype, dims, name=name))
        return wire

    def constant(self, value: Any, dtype: DType | None = None, name: str = "") -> Wire:
        """Return a constant. A complex one gets a last axis, for its real and imaginary parts."""
        array = np.asarray(value, dtype.numpy if dtype else None)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], -1)
        dtype = stored_dtype(dtype or dtypes.as_dtype(array.dtype))
        wire = Wire(dtype, array.shape, array, name=name or f"{self.scope}/constant")
        if array.size > _SHARED_ELEMENTS or array.dtype.hasobject:
            return wire
        return self._constants.setdefault((dtype, array.shape, array.tobytes()), wire)

    def add(self, op_type: str, *inputs: Operand, gives: DType | None = None, **attrs: Any) -> Wire:
        """Add a node with one output. `gives` is its type, if that is not the usual one."""
        return self.add_many(op_type, [gives], *inputs, **attrs)[0]

    def add_many(
        self, op_type: str, gives: Sequence[DType | None], /, *inputs: Operand, **attrs: Any
    ) -> list[Wire]:
        """Add a node with an output for each of `gives`, where None stands for the usual type."""
        position = facts.main_position(op_type)
        typed = (x.dtype for x in inputs[position:] if isinstance(x, Wire))
        like = next(typed, None)
        wires = [self._wire(each, like) for each in inputs]
        main = wires[position].dtype if wires else dtypes.float32
        types = [each or facts.result_dtype(op_type, main) for each in gives]
        is_tensor = bool(wires) and not wires[position].is_sequence
        if is_tensor and (wide := facts.working_dtype(op_type, main)) is not main:
            wires[position:] = [
                self.cast(x, wide) if x and x.dtype is main else x for x in wires[position:]
            ]
            results = self.add_many(op_type, gives, *wires, **attrs)
            return [self.cast(each, dtype) for each, dtype in zip(results, types, strict=True)]
        attrs = {name: value for name, value in attrs.items() if value is not None}
        node = OnnxNode(op_type, wires, attrs, self.scope)
        node.outputs = [Wire(each, facts.result_dims(node), node=node) for each in types]
        return self.keep(node)

    def keep(self, node: OnnxNode) -> list[Wire]:
        """Add a finished node, and return its outputs or those of an equal one."""
        attrs = ((name, _frozen(value)) for name, value in node.attrs.items())
        key = (node.type, len(node.outputs), *node.inputs, *attrs)
        if node.type in facts.RANDOM or key not in self._added:
            self.graph.nodes.append(node)
            self._added[key] = node.outputs
        return self._added[key]

    def _wire(self, operand: Operand, like: DType | None) -> Any:
        if operand is None or isinstance(operand, Wire):
            return operand
        if isinstance(operand, np.ndarray | np.generic):
            return self.constant(operand)
        return self.constant(operand, dtypes.int64 if isinstance(operand, Sequence) else like)

    def cast(self, x: Wire, dtype: DType) -> Wire:
        if x.dtype is dtype:
            return x
        if x.constant is not None and dtypes.string not in (x.dtype, dtype):
            return self.constant(x.constant.astype(dtype.numpy), dtype, x.name)
        return self.add("Cast", x, gives=dtype, to=dtype)

    def int64(self, x: Wire) -> Wire:
        """Return sizes, axes or indices in the type that ONNX wants."""
        return self.cast(x, dtypes.int64)

    def shape(self, x: Wire, start: int = 0, end: int | None = None) -> Wire:
        """Return the sizes of some axes as a vector of int64: a constant, if they are known."""
        sizes = None if x.dims is None else x.dims[start:end]
        if dim_math.fully_known(sizes):
            return self.constant(sizes, dtypes.int64)
        result = self.add("Shape", x, start=start or None, end=end)
        return shaped(result, (None if sizes is None else len(sizes),))

    def transpose(self, x: Wire, perm: Sequence[int]) -> Wire:
        if list(perm) == sorted(perm):
            return x
        if x.constant is not None:
            return self.constant(x.constant.transpose(perm), x.dtype, x.name)
        if inner := x.made_by("Transpose"):
            return self.transpose(inner.inputs[0], [inner.attrs["perm"][axis] for axis in perm])
        sizes = tuple([x.dims and x.dims[axis] for axis in perm])
        return shaped(self.add("Transpose", x, perm=list(perm)), sizes)  # type: ignore[arg-type]

    def reshape(self, x: Wire, shape: Wire | Sequence[int]) -> Wire:
        """Reshape as TensorFlow does, where a size of 0 means 0."""
        if isinstance(shape, Wire):
            if shape.constant is None:
                return self.add("Reshape", x, self.int64(shape), allowzero=1)
            shape = shape.constant.ravel().tolist()
        if x.constant is not None:
            return self.constant(x.constant.reshape(shape), x.dtype, x.name)
        if x.dims == tuple(shape):
            return x
        result = self.add("Reshape", x, list(shape), allowzero=int(0 in shape) or None)
        return shaped(result, tuple([None if size < 0 else size for size in shape]))

    def unsqueeze(self, x: Wire, *axes: int) -> Wire:
        """Insert axes of size 1, at these positions of the result."""
        if not axes:
            return x
        if x.constant is not None:
            return self.constant(np.expand_dims(x.constant, axes), x.dtype, x.name)
        result = self.add("Unsqueeze", x, axes)
        if x.dims is None:
            return result
        rank, sizes = len(x.dims) + len(axes), iter(x.dims)
        new = {axis % rank for axis in axes}
        return shaped(result, tuple([1 if axis in new else next(sizes) for axis in range(rank)]))

    def fill(self, shape: Operand, value: Any, dtype: DType) -> Wire:
        """Return a tensor of some shape that holds one number throughout."""
        return self.add("Expand", self.constant(value, dtype), shape)

    @contextmanager
    def within(self, call: str) -> Iterator[None]:
        """Put the name of a call before those of the nodes in its function."""
        outer, self.prefix = (self.prefix, self.scope), f"{call}/"
        try:
            yield
        finally:
            self.prefix, self.scope = outer

    @contextmanager
    def subgraph(self) -> Iterator[OnnxGraph]:
        """Add nodes to a new graph, to be the branch or body of a node of the present one."""
        outer = self.graph, self._added, self.scope
        self.graph, self._added = OnnxGraph(), self._added.new_child()
        try:
            yield self.graph
        finally:
            self.graph, self._added, self.scope = outer

    def branch(
        self,
        condition: Wire,
        if_true: Callable[[], Sequence[Wire]],
        if_false: Callable[[], Sequence[Wire]],
    ) -> list[Wire]:
        """Return the results of one of two functions. The model computes only that one."""
        if condition.constant is not None:
            return list(if_true() if condition.constant else if_false())
        with self.subgraph() as first:
            first.outputs += if_true()
        with self.subgraph() as second:
            second.outputs += if_false()
        types = [each.dtype for each in first.outputs]
        results = self.add_many("If", types, condition, then_branch=first, else_branch=second)
        for result, a, b in zip(results, first.outputs, second.outputs, strict=True):
            result.dims, result.is_sequence = dim_math.relax(a.dims, b.dims), a.is_sequence
        return results

    def loop(
        self,
        count: Wire | None,
        condition: Wire | None,
        start: Sequence[Wire],
        body: Callable[..., Sequence[Wire | None]],
    ) -> list[Wire]:
        """Add a `Loop`, and return its last values and then its stacked ones.

        `body(index, *values)` gives whether to go on (or None), the next values, and any to stack.
        """
        with self.subgraph() as graph:
            index, going = self.input(dtypes.int64, ()), self.input(dtypes.bool, ())
            graph.inputs += [Wire(x.dtype, is_sequence=x.is_sequence) for x in start]
            goes_on, *results = body(index, *graph.inputs[2:])
            graph.outputs += [goes_on or going, *filter(None, results)]
        types = [each.dtype for each in graph.outputs[1:]]
        node = OnnxNode("Loop", [count, condition, *start], {"body": graph}, self.scope)
        node.outputs = [Wire(each, node=node) for each in types]
        for result, first in zip(node.outputs, start, strict=False):
            result.is_sequence = first.is_sequence
        self.graph.nodes.append(node)
        return node.outputs


def shaped(wire: Wire, dims: Dims) -> Wire:
    """Note what is known of a wire's shape, and return it."""
    if dims is not None and dims != wire.dims and dim_math.compatible(wire.dims, dims):
        wire.dims = dim_math.merge(wire.dims, dims)
        if node := wire.made_by("Transpose"):
            shaped(node.inputs[0], tuple([dims[axis] for axis in np.argsort(node.attrs["perm"])]))
    return wire


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return tuple(value) if isinstance(value, list) else value
