"""The function library of a graph, and the ops that call into it."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from dfgraph.core import dtypes, errors, registry
from dfgraph.core.attributes import Function
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.registry import Arg, Contents, Context, Kernel, Op, OpSignature, UnknownOp
from dfgraph.core.tensor import Operation, Tensor
from dfgraph_proto import (
    AttrValue,
    FunctionDef,
    FunctionDefLibrary,
    GraphDef,
    NameAttrList,
    NodeDef,
    OpDef,
)
from dfgraph_proto.limits import limits

LOWERED = "_lower_using_switch_merge"


class Traits(NamedTuple):
    """What holds for a function together with all that it calls."""

    depth: int
    mutates: bool
    keeps_state: bool
    """Some node may have state of its own, such as a random stream."""


@dataclass
class Body:
    """A function as a graph."""

    graph: Graph
    arguments: list[Tensor]
    results: list[Tensor]
    control_results: list[Operation]

    def targets(self, caller: Operation) -> list[Operation]:
        """Return the nodes that run for their effects when `caller` calls the function."""
        operations = self.graph.get_operations()
        if not runs_every_effect(caller.type, caller.stored, (each.type for each in operations)):
            return self.control_results
        effects = [each for each in operations if has_effect(each.spec)]
        return list(dict.fromkeys([*self.control_results, *effects]))


def has_effect(spec: Op) -> bool:
    """Whether a node is worth running when nothing takes its outputs."""
    return spec.mutates or (spec.stateful and not spec.output_dtypes)


def runs_every_effect(op_type: str, stored: NodeDef | None, body_types: Iterable[str]) -> bool:
    """Whether a call does. One that TensorFlow inlines runs only the function's control results."""
    lowered = stored is not None and stored.attr.get(LOWERED, AttrValue()).b
    # A node within a loop cannot be waited for from outside.
    return not (lowered or op_type.endswith("PartitionedCall") or "Enter" in body_types)


class Library:
    """The functions of some GraphDefs, by name. It sees those that are appended later."""

    def __init__(self, *holders: GraphDef) -> None:
        self.holders = holders
        self.has_imports = False
        """Whether its graph has imported any nodes, which may be a stranger's."""
        self.bodies: dict[object, Body] = {}
        self.inferences: Counter[str] = Counter()
        """How often each function was imported just to learn the shapes of a call."""
        self._imported_nodes = 0
        self._index: dict[str, FunctionDef] = {}
        self._indexed = 0
        self._traits: dict[str, Traits] = {}

    @property
    def producer(self) -> int:
        """The GraphDef version that wrote the functions."""
        return int(self.holders[-1].versions.producer)

    def __contains__(self, name: str) -> bool:
        lists = [holder.library.function for holder in self.holders]
        if (count := sum(map(len, lists))) != self._indexed:
            self._index = {each.signature.name: each for functions in lists for each in functions}
            self._indexed = count
        return name in self._index

    def __getitem__(self, name: str) -> FunctionDef:
        if name not in self:
            raise errors.NotFoundError.of(f"The graph's library has no function named {name!r}.")
        return self._index[name]

    def count_nodes(self, count: int) -> None:
        """Note that a body is made. One function can have one for each value of its attributes."""
        self._imported_nodes += count
        limits.check("graph_nodes", self._imported_nodes, "the expansion of the graph's functions")

    def output_counts(self, call: NodeDef) -> dict[str, int]:
        """Return the number of tensors in each output of a node whose op type is a function."""
        signature = self[call.op].signature
        attrs = {each.name: call.attr.get(each.name, each.default_value) for each in signature.attr}
        return {arg.name: len(argument_types(arg, attrs)) for arg in signature.output_arg}

    def traits(self, name: str, depth: int = 1) -> Traits:
        """Return the traits of a function. Raises if calls nest too deeply, as recursion does."""
        found = self._traits.get(name)
        reached = depth + (found.depth - 1 if found else 0)
        limits.check("function_nesting", reached, f"the nesting of calls around {name!r}")
        if found is None:
            nodes = self[name].node_def
            types = set(map(registry.find, {node.op for node in nodes}))
            plain = [cls for cls in types if cls is not None and not issubclass(cls, Call)]
            called = {each for node in nodes for each in self._called_by(node)}
            inner = [self.traits(each, depth + 1) for each in sorted(called) if each in self]
            found = self._traits[name] = Traits(
                1 + max((each.depth for each in inner), default=0),
                any(each.mutates for each in inner) or any(cls.mutates for cls in plain),
                any(each.keeps_state for each in inner)
                or any(cls.stateful and cls.bind is not Op.bind for cls in plain),
            )
        return found

    def _called_by(self, node: NodeDef) -> Iterator[str]:
        cls = registry.find(node.op)
        if cls is None:
            yield node.op
            return
        for name in _function_attributes(cls.signature):
            if name in node.attr:
                value = node.attr[name]
                yield from (each.name for each in value.list.func or [value.func])


class FunctionGraph(Graph):
    """The graph of a function. Its calls go to the library that the function is in."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library = library


_libraries: WeakKeyDictionary[Graph, Library] = WeakKeyDictionary()


def library_of(graph: Graph) -> Library:
    """Return the functions that the nodes of `graph` can call."""
    if isinstance(graph, FunctionGraph):
        return graph.library
    return _libraries.get(graph) or _libraries.setdefault(graph, Library(graph.header))


def add_functions(graph: Graph, library: FunctionDefLibrary) -> None:
    """Add the functions that `graph` lacks. One name cannot stand for two functions."""
    existing = library_of(graph)
    new = [each for each in library.function if each.signature.name not in existing]
    for function in library.function:
        name = function.signature.name
        if name in existing and existing[name] != function:
            raise ValueError(f"The graph already has a different function named {name!r}.")
    own = existing.holders[0].library
    if new:
        own.function.extend(new)
    for field in ("gradient", "registered_gradients"):
        present, incoming = getattr(own, field), getattr(library, field)
        known = {item.SerializeToString() for item in present} if incoming else set()
        if new := [item for item in incoming if item.SerializeToString() not in known]:
            present.extend(new)


def bound_attrs(signature: OpDef, function: Function) -> dict[str, AttrValue]:
    """Return the value of each attribute that a function declares."""
    size = sum(len(value) for _, value in function.encoded_attrs)
    limits.check("function_attribute_bytes", size, f"what is bound to {function.name!r}")
    given = function.to_proto().attr
    for declared in signature.attr:
        if declared.name not in given and not declared.HasField("default_value"):
            raise ValueError(f"attribute {declared.name!r} is missing")
    return {each.name: given.get(each.name, each.default_value) for each in signature.attr}


def argument_types(arg: OpDef.ArgDef, attrs: Mapping[str, AttrValue]) -> Sequence[DType]:
    """Return the type of each tensor that an input or output of a function stands for."""
    type_attr = arg.type_list_attr or arg.type_attr
    values: dict[str, Any] = {}
    for name in filter(None, (type_attr, arg.number_attr)):
        if name not in attrs:
            raise ValueError(f"argument {arg.name!r} needs the undeclared attribute {name!r}")
        value = attrs[name]
        if name == arg.number_attr:
            values[name] = value.i
        elif arg.type_list_attr:
            values[name] = list(map(dtypes.from_enum, value.list.type))
        else:
            values[name] = dtypes.from_enum(value.type)
    fixed = None if type_attr else dtypes.from_enum(arg.type).base_dtype
    parsed = Arg(arg.name, fixed, type_attr, arg.number_attr, bool(arg.type_list_attr), False)
    return parsed.dtypes_in(values)


def function_types(signature: OpDef, function: Function) -> tuple[list[DType], list[DType]]:
    """Return the types of a function's inputs, and those of its outputs."""
    attrs = bound_attrs(signature, function)
    inputs = [dtype for arg in signature.input_arg for dtype in argument_types(arg, attrs)]
    return inputs, [dtype for arg in signature.output_arg for dtype in argument_types(arg, attrs)]


def functions_of(spec: Op) -> list[Function]:
    """Return the library functions that an op may call."""
    if isinstance(spec, LibraryCall):
        return [spec.function]
    found: list[Function] = []
    for name in () if isinstance(spec, UnknownOp) else _function_attributes(spec.signature):
        value = getattr(spec, name)
        found += [value] if isinstance(value, Function) else value
    return found


@cache
def _function_attributes(signature: OpSignature) -> list[str]:
    return [name for name, each in signature.attributes.items() if each.kind.field == "func"]


class Call(Op):
    """An op that does whatever its functions do."""

    def shaped_by(self) -> Sequence[Function]:
        """Return the functions whose results reveal the output shapes, if attributes do not."""
        return ()

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None] * len(self.output_dtypes)

    def within(self, library: Library) -> Self:
        """Return this spec with `mutates` as its functions have it, not as it is at worst."""
        mutates = any(library.traits(each.name).mutates for each in functions_of(self))
        if mutates == self.mutates:
            return self
        exact = copy.copy(self)
        vars(exact)["mutates"] = mutates
        return exact


class LibraryCall(Call):
    """The spec of a node whose op type is the name of a library function."""

    stateful = True
    mutates = True

    def __init__(self, node: NodeDef, library: Library) -> None:
        declared = library[node.op].signature
        attrs = {
            each.name: node.attr[each.name] for each in declared.attr if each.name in node.attr
        }
        self.function = Function.from_proto(NameAttrList(name=node.op, attr=attrs))
        self.signature = OpSignature(node.op, "", "", {})  # type: ignore[misc]
        inputs, outputs = function_types(declared, self.function)
        self.input_dtypes, self.output_dtypes = tuple(inputs), tuple(outputs)

    def shaped_by(self) -> Sequence[Function]:
        return [self.function]

    def bind(self, context: Context) -> Kernel:
        return context.function(self.function)
