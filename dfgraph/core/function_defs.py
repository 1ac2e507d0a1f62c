"""Reading a FunctionDef as plain nodes, to import or to inline, and writing one from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from google.protobuf.message import DecodeError

from dfgraph.core import dtypes, registry
from dfgraph.core.attributes import Function
from dfgraph.core.dtypes import DType
from dfgraph.core.library import Library, argument_types, bound_attrs
from dfgraph.core.unrunnable_nodes import stored_attrs
from dfgraph_proto import AttrValue, FunctionDef, NodeDef, OpDef


@dataclass
class FlatFunction:
    """The body of a function with its attributes bound, and its edges spelled as in a GraphDef."""

    arguments: list[NodeDef] = field(default_factory=list)
    """A `Placeholder` for each input tensor."""
    nodes: list[NodeDef] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    """The edge that gives each output tensor."""
    control_results: list[str] = field(default_factory=list)
    """The nodes that must run even if no result needs them."""
    unknown_types: set[str] = field(default_factory=set)
    """Op types without a signature here. The numbers of their outputs are only guesses."""


def flatten(library: Library, function: Function) -> FlatFunction:
    """Return copies of the nodes of a library function. Calls in it stay calls."""
    definition = library[function.name]
    try:
        return _Flattener(library, definition, function).flatten()
    except (DecodeError, TypeError, ValueError) as error:
        raise ValueError(f"In function {function.name!r}: {error}") from None


def inline(
    flat: FlatFunction, prefix: str, inputs: Sequence[str], control_inputs: Sequence[str] = ()
) -> FlatFunction:
    """Return the nodes that replace one call, with names that begin with `prefix`.

    The arguments become identities of the edges `inputs`, and every node waits for the nodes named
    in `control_inputs`. The result has no `arguments`.
    """
    if flat.unknown_types:
        raise ValueError(f"cannot inline the unknown op types {sorted(flat.unknown_types)}")
    if len(inputs) != len(flat.arguments):
        raise ValueError(f"the function takes {len(flat.arguments)} inputs, got {len(inputs)}")
    waits = [f"^{name}" for name in control_inputs]
    nodes = [
        NodeDef(
            name=prefix + argument.name,
            op="Identity",
            input=[edge, *waits],
            attr={"T": argument.attr["dtype"]},
        )
        for argument, edge in zip(flat.arguments, inputs, strict=True)
    ]
    for original in flat.nodes:
        nodes.append(node := NodeDef())
        node.CopyFrom(original)
        if node.attr.get("use_node_name_sharing", AttrValue()).b:  # It must stay the same table.
            node.attr["shared_name"].s = node.attr["shared_name"].s or node.name.encode()
        node.name = prefix + node.name
        edges = [f"^{prefix}{each[1:]}" if each[0] == "^" else prefix + each for each in node.input]
        node.input[:] = edges or waits
        node.attr.pop("_class", None)
        if node.op in ("Enter", "RefEnter"):
            node.attr["frame_name"].s = prefix.encode() + node.attr["frame_name"].s
    results = [prefix + edge for edge in flat.results]
    return FlatFunction([], nodes, results, [prefix + name for name in flat.control_results])


def complete_function(
    definition: FunctionDef,
    library: Library,
    arguments: Iterable[NodeDef],
    results: Mapping[str, tuple[str, DType]],
) -> None:
    """Give a function that has only its nodes, with a GraphDef's edges, its inputs and outputs.

    `arguments` are placeholders, and `results` has the edge and type of each output by name.
    """
    signature, spellings = definition.signature, {}
    for argument in arguments:
        signature.input_arg.add(name=argument.name, type=argument.attr["dtype"].type)
        definition.attr["_input_shapes"].list.shape.append(argument.attr["shape"].shape)
        spellings[argument.name] = [argument.name]
    for node in definition.node_def:
        if (counts := _output_counts(library, node)) is None:
            raise ValueError(f"A function cannot hold {node.name!r}: its op {node.op} is unknown.")
        name = node.name
        spellings[name] = [f"{name}:{arg}:{at}" for arg in counts for at in range(counts[arg])]

    def respelled(edge: str) -> str:
        name, _, index = edge.partition(":")
        return edge if edge[0] == "^" else spellings[name][int(index or 0)]

    for node in definition.node_def:
        node.input[:] = list(map(respelled, node.input))
    for name, (edge, dtype) in results.items():
        signature.output_arg.add(name=name, type=dtype.base_dtype.as_datatype_enum)
        definition.ret[name] = respelled(edge)


class _Flattener:
    def __init__(self, library: Library, definition: FunctionDef, function: Function) -> None:
        self.library = library
        self.definition = definition
        self.attrs = bound_attrs(definition.signature, function)
        self.flat = FlatFunction()
        self.arguments: dict[str, list[str]] = {}
        self.nodes: dict[str, NodeDef] = {}
        self.outputs: dict[str, dict[str, range] | None] = {}
        self.guessed: dict[str, dict[str, int]] = {}

    def flatten(self) -> FlatFunction:
        definition, flat = self.definition, self.flat
        for original in definition.node_def:
            flat.nodes.append(node := NodeDef())
            node.CopyFrom(original)
            self.nodes[node.name] = node
            if self.attrs:
                for value in node.attr.values():
                    self.substitute(value)
        for position, arg in enumerate(definition.signature.input_arg):
            self.add_argument(position, arg)
        for node in flat.nodes:
            node.input[:] = [edge for text in node.input for edge in self.edges(text)]
        for arg in definition.signature.output_arg:
            if arg.name not in definition.ret:
                raise ValueError(f"nothing is returned as the output {arg.name!r}")
            flat.results += self.edges(definition.ret[arg.name])
        flat.control_results = sorted(definition.control_ret.values())
        return flat

    def substitute(self, value: AttrValue) -> None:
        """Replace each `$name` in an attribute with the function's attribute of that name."""
        if value.HasField("placeholder"):
            if value.placeholder not in self.attrs:
                raise ValueError(f"there is no attribute {value.placeholder!r} to substitute")
            value.CopyFrom(self.attrs[value.placeholder])
            return
        for function in [value.func] if value.HasField("func") else value.list.func:
            for inner in function.attr.values():
                self.substitute(inner)

    def add_argument(self, position: int, arg: OpDef.ArgDef) -> None:
        types = argument_types(arg, self.attrs)
        is_list = arg.number_attr or arg.type_list_attr
        names = [f"{arg.name}_{index}" for index in range(len(types))] if is_list else [arg.name]
        self.arguments[arg.name] = []
        for name, dtype in zip(names, types, strict=True):
            while name in self.nodes:
                name += "_"
            self.nodes[name] = node = _placeholder(name, dtype)
            self.arguments[arg.name].append(name)
            self.flat.arguments.append(node)
            if not is_list:
                self.declare_shape(position, node)

    def declare_shape(self, position: int, placeholder: NodeDef) -> None:
        definition = self.definition
        shapes = []
        if "_input_shapes" in definition.attr:
            shapes = definition.attr["_input_shapes"].list.shape[position : position + 1]
        elif position in definition.arg_attr:
            recorded = definition.arg_attr[position].attr.get("_output_shapes")
            shapes = recorded.list.shape if recorded else []
        # Some writers record the shape of the variable behind a handle here.
        if shapes and not dtypes.from_enum(placeholder.attr["dtype"].type).is_handle:
            placeholder.attr["shape"].shape.CopyFrom(shapes[0])

    def edges(self, text: str) -> list[str]:
        """Read `^node`, `argument`, `node:output`, or one of the last two with an `:index`."""
        if text[:1] == "^":
            return [f"^{name}" for name in self.arguments.get(text[1:], [text[1:]])]
        name, *parts = text.split(":")
        if name in self.arguments and (not parts or parts[0].isdecimal()):
            found = self.arguments[name]
        elif name not in self.nodes or not parts:
            raise ValueError(f"{text!r} is neither an argument nor the output of a node")
        elif (outputs := self.outputs_of(name)) is None:
            return [self.guess(name, text)]
        else:
            output = parts.pop(0)
            indices = next(iter(outputs.values())) if len(outputs) == 1 else outputs.get(output)
            if indices is None:
                raise ValueError(f"{text!r} names no output of op type {self.nodes[name].op}")
            found = [f"{name}:{index}" if index else name for index in indices]
        if not parts:
            return found
        if len(parts) > 1 or not parts[0].isdecimal() or int(parts[0]) >= len(found):
            raise ValueError(f"{text!r} names none of the {len(found)} tensors there")
        return [found[int(parts[0])]]

    def guess(self, name: str, text: str) -> str:
        seen = self.guessed.setdefault(name, {})
        self.flat.unknown_types.add(self.nodes[name].op)
        return f"{name}:{seen.setdefault(text, len(seen))}"

    def outputs_of(self, name: str) -> dict[str, range] | None:
        """Return the positions of each named output of a node, unless its type is unknown."""
        if name not in self.outputs:
            counts = _output_counts(self.library, self.nodes[name])
            self.outputs[name] = None if counts is None else _consecutive(counts)
        return self.outputs[name]


def _output_counts(library: Library, node: NodeDef) -> dict[str, int] | None:
    """Return the number of tensors in each named output of a node, unless its type is unknown."""
    if cls := registry.find(node.op):
        declared = cls.signature.outputs
        if not any(arg.is_list for arg in declared):
            return {arg.name: 1 for arg in declared}
        attrs = stored_attrs(cls.signature, node)
        return {arg.name: len(arg.dtypes_in(attrs)) for arg in declared}
    return library.output_counts(node) if node.op in library else None


def _placeholder(name: str, dtype: DType) -> NodeDef:
    attrs = {
        "dtype": AttrValue(type=dtype.as_datatype_enum),
        "shape": AttrValue(shape={"unknown_rank": True}),
    }
    return NodeDef(name=name, op="Placeholder", attr=attrs)


def _consecutive(counts: Mapping[str, int]) -> dict[str, range]:
    ranges, start = {}, 0
    for name, count in counts.items():
        ranges[name] = range(start, start := start + count)
    return ranges
