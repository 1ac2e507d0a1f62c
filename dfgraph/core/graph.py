"""`Graph`: operations by name, and the choice of the graph that a new one goes to."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from dfgraph.core import default_stacks, registry
from dfgraph.core.collections import Collections
from dfgraph.core.dtypes import DTypeLike, as_dtype
from dfgraph.core.operators import Operand
from dfgraph.core.registry import Op, UnknownOp
from dfgraph.core.scopes import Scopes
from dfgraph.core.spelling import did_you_mean
from dfgraph.core.tensor import Operation, Origin, Tensor, mismatched_input
from dfgraph_proto import AttrValue, GraphDef, NodeDef, VersionDef
from dfgraph_proto.nodes import copy_of
from dfgraph_proto.tensors import encode_shape

GRAPH_DEF_VERSION = 134  # That of TensorFlow 1.15, whose graphs the builders reproduce.
_NOT_THE_USERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


def user_origin() -> Origin:
    """Return the innermost line on the stack that is not dfgraph's own."""
    frame = sys._getframe(2)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class Graph(Scopes, Collections):
    """A dataflow graph. It only grows: operations are added, never removed."""

    building_function = False

    def __init__(self) -> None:
        Scopes.__init__(self)
        Collections.__init__(self)
        self.operations: dict[str, Operation] = {}
        self.header = GraphDef(versions=VersionDef(producer=GRAPH_DEF_VERSION))
        """All of the GraphDef but its nodes: versions, the function library, unknown fields."""
        self.seed: int | None = None
        self.serials = itertools.count(1)
        self.edits = 0
        """How often the edges of an existing operation were changed."""
        self.refinements = 0
        """How often `set_shape` added to what is known of a tensor."""
        self.kept_alive: list[object] = []
        """What nodes name only by a token, such as a `py_func`'s function."""
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._consumers: dict[Tensor, list[Operation]] = {}
        self._consumers_as_of = (0, 0)

    def add_operation(
        self,
        name: str,
        spec: Op,
        inputs: Sequence[Tensor] = (),
        control_inputs: Sequence[Operation] = (),
    ) -> Operation:
        """Add a node under its full name, subject to the open scopes."""
        self.check_not_finalized()
        if name in self.operations:
            raise ValueError(f"Duplicate node name in graph: {name!r}")
        scope_state = self.scope_state
        inputs = [each if each.op.graph is self else self.capture(each) for each in inputs]
        if waits := scope_state.control_inputs:
            producers = {each.op for each in inputs}
            control_inputs = [*control_inputs, *(each for each in waits if each not in producers)]
        if (flow_context := scope_state.flow_context) is not None:
            inputs, control_inputs = flow_context.adopt(spec, inputs, control_inputs)
        else:
            for each in inputs:
                if each.op.flow_context is not None and each.op.loop:
                    raise ValueError(
                        f"Cannot use {each.name!r} as input to {name!r}, "
                        f"because {each.name!r} is in a while loop."
                    )
        if scope_state.container and spec.attrs.get("container") == "":
            spec = spec.of(**{**spec.attrs, "container": scope_state.container})
        operation = Operation(self, name, spec, inputs, list(control_inputs), user_origin())
        operation.flow_context = flow_context
        if scope_state.devices:
            self.place(operation)
        if scope_state.leaders:
            self.tie(operation)
        if scope_state.gradient_overrides and operation.type in scope_state.gradient_overrides:
            override = scope_state.gradient_overrides[operation.type]
            operation.annotate("_gradient_op_type", AttrValue(s=override.encode()))
        self.operations[name] = operation
        return operation

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Sequence[DTypeLike] | None = None,
        input_types: object = None,
        name: str | None = None,
        attrs: Mapping[str, AttrValue] | None = None,
        op_def: object = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Add a node, with attributes as a NodeDef holds them.

        `dtypes` gives the outputs of an op type that dfgraph lacks. That node is kept but not run.
        """
        if strays := [each for each in inputs if not isinstance(each, Tensor)]:
            raise TypeError(f"The inputs of {op_type} must be tensors, got {strays[0]!r}.")
        node = NodeDef(attr=attrs)
        if cls := registry.find(op_type):
            for arg, tensor in zip(cls.signature.inputs, inputs, strict=False):
                if arg.type_attr and not arg.is_list and arg.type_attr not in node.attr:
                    node.attr[arg.type_attr].type = tensor.dtype.base_dtype.as_datatype_enum
            spec = cls.from_node_def(node, self.header.versions.producer)
        else:
            spec = UnknownOp(op_type, len(inputs), list(map(as_dtype, dtypes or ())))
        if problem := mismatched_input(spec, inputs):
            raise TypeError(f"{problem} for {name or op_type!r} (op: {op_type!r}).")
        with contextlib.nullcontext() if compute_device else self.device(None):
            operation = self.add_operation(self.claim_name(name or op_type), spec, inputs)
        for key in node.attr.keys() - spec.attrs.keys():
            operation.annotate(key, node.attr[key])
        return operation

    def prevent_feeding(self, tensor: Tensor) -> None:
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        """Whether a run may be given this tensor. It may not if that is in a loop."""
        return not (tensor.op.loop or tensor in self._unfeedable)

    def prevent_fetching(self, op: Operation) -> None:
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """Whether a run may be asked for this. It may not if that is in a loop."""
        operation = tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op
        return not (operation.loop or operation in self._unfetchable)

    def capture(self, tensor: Tensor) -> Tensor:
        """Return this graph's stand-in for another graph's tensor. Only functions have them."""
        raise ValueError(f"{tensor} must be from the same graph as the other inputs.")

    def as_default(self) -> AbstractContextManager[Graph]:
        """Make this the graph that new operations go to, for the length of a block."""
        return default_stacks.graphs.holding(self)

    def finalize(self) -> None:
        """Refuse any further change."""
        self.finalized = True

    @property
    def version(self) -> int:
        return len(self.operations)

    @property
    def graph_def_versions(self) -> VersionDef:
        return self.header.versions

    def get_operations(self) -> list[Operation]:
        return list(self.operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        found = self._find(name)
        if not isinstance(found, Operation):
            raise ValueError(f"Name {name!r} appears to refer to a Tensor, not an Operation.")
        return found

    def get_tensor_by_name(self, name: str) -> Tensor:
        found = self._find(name)
        if not isinstance(found, Tensor):
            raise ValueError(
                f"The name {name!r} refers to an Operation, not a Tensor. "
                f'Tensor names have the form "{name}:0".'
            )
        return found

    def _find(self, name: str) -> Tensor | Operation:
        if not isinstance(name, str):
            raise TypeError(f"Names are strings, not {type(name).__name__}.")
        op_name, colon, index = name.partition(":")
        if colon and not index.isdecimal():
            raise ValueError(f'{name!r} is no tensor name of the form "<op_name>:<output_index>".')
        operation = self.operations.get(op_name)
        if operation is None:
            hint = did_you_mean(op_name, self.operations)
            raise KeyError(f"The name {name!r} refers to nothing in the graph.{hint}")
        if not colon:
            return operation
        if int(index) >= len(operation.outputs):
            raise KeyError(
                f"The name {name!r} refers to a Tensor which does not exist: "
                f"{op_name!r} has {len(operation.outputs)} outputs."
            )
        return operation.outputs[int(index)]

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Tensor | Operation:
        """Return the tensor or operation of this graph that an object or name stands for."""
        # The second spelling is the one that classes written for TensorFlow have.
        convert = getattr(obj, "as_graph_element", None) or getattr(obj, "_as_graph_element", None)
        element = convert() if convert else obj
        if isinstance(element, str | bytes):
            name = element.decode() if isinstance(element, bytes) else element
            if allow_tensor and allow_operation:
                return self._find(name)
            return (self.get_tensor_by_name if allow_tensor else self.get_operation_by_name)(name)
        if not (
            (allow_tensor and isinstance(element, Tensor))
            or (allow_operation and isinstance(element, Operation))
        ):
            kinds = ["Tensor"] * allow_tensor + ["Operation"] * allow_operation
            raise TypeError(f"Can not convert a {type(obj).__name__} into a {' or '.join(kinds)}.")
        if element.graph is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        return element

    def as_operation(self, item: Any) -> Operation:
        """Return the operation that is, or that computes, `item`."""
        element = self.as_graph_element(getattr(item, "op", item))
        return element.op if isinstance(element, Tensor) else element

    def consumers_of(self, tensor: Tensor) -> list[Operation]:
        """Return the operations that take `tensor`, from an index that is kept on demand."""
        edits, indexed = self._consumers_as_of
        if edits != self.edits:
            self._consumers, indexed = {}, 0
        fresh = itertools.islice(reversed(self.operations.values()), self.version - indexed)
        for operation in reversed(list(fresh)):
            for each in operation.inputs:
                self._consumers.setdefault(each, []).append(operation)
        self._consumers_as_of = (self.edits, self.version)
        return list(self._consumers.get(tensor, ()))

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> GraphDef:
        """Return the graph as a message; `add_shapes` records each node's `_output_shapes`."""
        graph_def = copy_of(self.header)
        add_node = graph_def.node.add
        for operation in self.get_operations()[from_version:]:
            node = add_node()
            operation.write_node_def(node)
            if add_shapes and operation.outputs:
                shapes = [encode_shape(tensor.dims) for tensor in operation.outputs]
                node.attr["_output_shapes"].CopyFrom(AttrValue(list={"shape": shapes}))
        return graph_def

    def _repr_svg_(self) -> str:
        """How a notebook shows a graph."""
        from dfgraph.core.svg import scopes_as_svg

        return scopes_as_svg(self.get_operations())


_global_graph = Graph()


def get_default_graph() -> Graph:
    """Return the graph that this thread adds operations to."""
    stack = default_stacks.graphs.items
    return stack[-1] if stack else _global_graph


def outer_graph() -> Graph:
    """Return the innermost default graph that is not the body of a function."""
    graphs = [_global_graph, *default_stacks.graphs.items]
    return next(each for each in reversed(graphs) if not each.building_function)


def reset_default_graph() -> None:
    """Replace the global default graph with an empty one."""
    global _global_graph
    if default_stacks.graphs.items:
        raise AssertionError("tf.reset_default_graph() cannot clear a graph within as_default().")
    _global_graph = Graph()


def graph_of(values: Iterable[Any]) -> Graph:
    """Return the graph for an operation on `values`: theirs, or else the default graph."""
    default = get_default_graph()
    if not default.building_function:
        for value in values:
            if type(value) is Tensor:
                return value.op.graph
            if isinstance(value, list | tuple):
                value = next((each for each in value if isinstance(each, Operand)), None)
            if isinstance(graph := getattr(value, "graph", None), Graph):
                return graph
    return default
