"""A GraphDef in a form that transforms can edit, without touching the original."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dfgraph.core import dtypes, registry
from dfgraph.core.dtypes import DType
from dfgraph.core.edges import CONTROL, Edge, parse_edge
from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.core.importer import Importer
from dfgraph.core.library import Call, Library, LibraryCall, has_effect
from dfgraph.core.registry import Op
from dfgraph.core.spelling import did_you_mean
from dfgraph.core.traversal import downstream_of, in_order, is_back_edge, reachable
from dfgraph.core.unrunnable_nodes import spec_of
from dfgraph.ops.basic import Const
from dfgraph.ops.flow.frames import FlowOp, Merge, Switch
from dfgraph_proto import AttrValue, GraphDef, NodeDef
from dfgraph_proto.nodes import possible_callees, rename_leaders
from dfgraph_proto.tensors import Array, encode_tensor


def type_attr(dtype: DType) -> AttrValue:
    return AttrValue(type=dtype.base_dtype.as_datatype_enum)


def types_attr(types: Iterable[DType]) -> AttrValue:
    return AttrValue(list={"type": [each.base_dtype.as_datatype_enum for each in types]})


def constant_attrs(value: Array, dtype: DType) -> dict[str, AttrValue]:
    tensor = encode_tensor(value, dtype.base_dtype.as_datatype_enum)
    return {"dtype": type_attr(dtype), "value": AttrValue(tensor=tensor)}


def listed(names: Iterable[str]) -> list[str]:
    """Return the names as a list. A lone one is not taken for its letters."""
    return [names] if isinstance(names, str) else list(names)


def spelled(edge: Edge) -> str:
    """Return a data edge as a NodeDef has it."""
    return f"{edge[0]}:{edge[1]}" if edge[1] else edge[0]


@dataclass(eq=False)
class Node:
    """A node and its edges. `stored` has the rest, and may be the caller's, so it never changes."""

    name: str
    stored: NodeDef
    library: Library
    inputs: list[Edge] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)

    @property
    def op(self) -> str:
        return str(self.stored.op)

    @cached_property
    def spec(self) -> Op | None:
        """The op type with its attributes, unless the type is unknown."""
        try:
            if cls := registry.find(self.op):
                return spec_of(cls, self.stored, self.library.producer)
            return LibraryCall(self.stored, self.library) if self.op in self.library else None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{error} for {self.name!r} (op: {self.op!r}).") from None

    @property
    def is_pure(self) -> bool:
        """Whether its inputs alone decide its outputs, and those are plain arrays."""
        spec = self.spec
        if spec is None or spec.stateful or type(spec).bind is not Op.bind:
            return False
        return not any(each.is_handle or each.is_ref for each in spec.output_dtypes)

    @property
    def mutates(self) -> bool:
        return self.spec is None or self._as_called(self.spec).mutates

    @property
    def has_effect(self) -> bool:
        return self.spec is None or has_effect(self._as_called(self.spec))

    def _as_called(self, spec: Op) -> Op:
        return spec.within(self.library) if isinstance(spec, Call) else spec

    @property
    def sources(self) -> list[str]:
        return [name for name, _ in self.inputs] + self.controls

    def become(self, op: str, inputs: Sequence[Edge], attrs: Mapping[str, AttrValue]) -> None:
        """Turn into another op, with the same name, device and control inputs."""
        self.stored = NodeDef(op=op, device=self.stored.device, attr=attrs)
        self.inputs = list(inputs)
        vars(self).pop("spec", None)

    def amend(self, op: str = "", without: Collection[str] = (), **attrs: AttrValue) -> None:
        """Change the op type or some attributes, and drop those in `without`."""
        rest = {name: value for name, value in self.stored.attr.items() if name not in without}
        self.become(op or self.op, self.inputs, rest | attrs)

    def wait_for(self, names: Iterable[str]) -> None:
        self.controls = list(dict.fromkeys([*self.controls, *names]))

    def write(self, message: NodeDef) -> None:
        message.CopyFrom(self.stored)
        message.name = self.name
        message.input[:] = [*map(spelled, self.inputs), *(f"^{each}" for each in self.controls)]


class Editor:
    """A graph that passes edit. What `keep` names, by default all, keeps its name and its value.

    Whatever the kept nodes stop needing is dropped.
    """

    def __init__(self, graph_def: GraphDef, keep: Iterable[str] | None = None) -> None:
        self.header = _header_of(graph_def)
        self.library = Library(self.header)
        self.nodes: dict[str, Node] = {}
        self.redirects: dict[Edge, Edge] = {}
        """New sources for the consumers of an edge. A sweep applies them as it goes."""
        self.kept: dict[str, set[int]] = {}
        """The outputs that are wanted of each kept node."""
        self._suffixes: Counter[str] = Counter()
        for stored in graph_def.node:
            self.adopt(stored)
        for name, index in map(self.edge, self.nodes if keep is None else listed(keep)):
            self.kept.setdefault(name, set()).add(index)

    def beside(self, nodes: Iterable[NodeDef]) -> Editor:
        """Return an editor of a function's nodes, which shares this graph's library."""
        body = Editor(GraphDef())
        body.header, body.library = self.header, self.library
        body.kept = {body.adopt(node).name: {0} for node in nodes}
        return body

    def edge(self, text: str) -> Edge:
        """Return the edge that a user names, where `y` is `y:0`."""
        name, index = parse_edge(text)
        if name not in self.nodes:
            raise no_such_node(name, self.nodes)
        return name, index

    def kept_edges(self) -> list[Edge]:
        return [(name, index) for name, indices in self.kept.items() for index in indices]

    def last_kept(self, node: Node) -> int:
        return max([0, *self.kept.get(node.name, ())])

    def adopt(self, stored: NodeDef) -> Node:
        if stored.name in self.nodes:
            raise ValueError(f"Node name {stored.name!r} is not unique.")
        node = self.nodes[stored.name] = Node(stored.name, stored, self.library)
        for edge in map(parse_edge, stored.input):
            if edge[1] == CONTROL:
                node.controls.append(edge[0])
            else:
                node.inputs.append(edge)
        return node

    def free_name(self, wanted: str) -> str:
        name = wanted
        while name in self.nodes:
            self._suffixes[wanted] += 1
            name = f"{wanted}_{self._suffixes[wanted]}"
        return name

    def add(
        self,
        name: str,
        op: str,
        inputs: Sequence[Edge] = (),
        controls: Iterable[str] = (),
        attrs: Mapping[str, AttrValue] | None = None,
    ) -> Edge:
        """Add a node under `name` or a free one like it, and return its first output."""
        node = self.adopt(NodeDef(name=self.free_name(name), op=op, attr=attrs))
        node.inputs += inputs
        node.wait_for(controls)
        return node.name, 0

    def add_constant(
        self, name: str, value: Array, dtype: DType, controls: Iterable[str] = ()
    ) -> Edge:
        return self.add(name, "Const", (), controls, constant_attrs(value, dtype))

    def add_identity(
        self, name: str, edge: Edge, dtype: DType, controls: Iterable[str] = ()
    ) -> Edge:
        op = "RefIdentity" if dtype.is_ref else "Identity"
        return self.add(name, op, [edge], controls, {"T": type_attr(dtype)})

    def anchor(self, edge: Edge) -> str:
        """Return a node to wait for in order to run only where and when `edge` has a value."""
        if isinstance(self.nodes[edge[0]].spec, Switch):  # It runs whichever side it takes.
            return self.add_identity(f"{edge[0]}/side", edge, self.dtype(edge).base_dtype)[0]
        return edge[0]

    def replace(self, node: Node, edges: Sequence[Edge], types: Sequence[DType]) -> None:
        """Let `edges` stand for the outputs of `node`, which stays only to pass them on."""
        self.redirects.update({(node.name, index): edge for index, edge in enumerate(edges)})
        count = self.last_kept(node) + 1
        if count > 1:
            node.become("IdentityN", edges[:count], {"T": types_attr(types[:count])})
        elif edges:
            op = "RefIdentity" if types[0].is_ref else "Identity"
            node.become(op, edges[:1], {"T": type_attr(types[0])})
        else:
            node.become("NoOp", (), {})

    def dtype(self, edge: Edge) -> DType:
        spec = self.nodes[edge[0]].spec
        if spec is not None and edge[1] >= len(spec.output_dtypes):
            raise ValueError(f"The node {edge[0]!r} has no output {edge[1]}.")
        return dtypes.unknown if spec is None else spec.output_dtypes[edge[1]]

    def may_be_ref(self, edge: Edge) -> bool:
        """Whether it may be a variable, whose value depends on when it is read."""
        return (dtype := self.dtype(edge)).is_ref or dtype is dtypes.unknown

    def constant(self, edge: Edge) -> Array | None:
        node = self.nodes[edge[0]]
        return node.spec.value.array if isinstance(node.spec, Const) and node.is_pure else None

    def uses(self) -> Counter[Edge]:
        """Count the consumers of each edge, control edges included. Being kept counts too."""
        found = Counter(self.kept_edges())
        for node in self.needed():
            found.update([*node.inputs, *((name, CONTROL) for name in node.controls)])
        return found

    def after_control_flow(self) -> set[str]:
        """Return the nodes that come after a branch, a loop or an update, or are one."""
        nodes = {node.name: node for node in self.sweep()}
        starts = [x.name for x in nodes.values() if isinstance(x.spec, FlowOp) or x.mutates]
        return downstream_of(starts, nodes, lambda name: nodes[name].sources)

    def apply(self, edit: Pass) -> bool:
        """Run a pass, drop the nodes that it left unneeded, and say whether it changed anything."""
        before = self._compacted()
        edit(self)
        return self._compacted() != before

    def _compacted(self) -> list[tuple[object, ...]]:
        self.nodes = {node.name: node for node in self.needed()}
        return [(x.name, x.stored, *x.inputs, *x.controls) for x in self.nodes.values()]

    def needed(self) -> list[Node]:
        """Return the nodes that the kept ones depend on."""

        def sources_of(name: str) -> list[str]:
            sources = self._rewired(self.nodes[name]).sources
            for source in sources:
                if source not in self.nodes:
                    raise ValueError(f"Node {name!r}: Unknown input node {source!r}.")
            return sources

        seen = reachable(self.kept, sources_of)
        self.redirects.clear()
        return [node for name, node in self.nodes.items() if name in seen]

    def sweep(self) -> Iterator[Node]:
        """Yield each needed node after its sources, bar those from a loop's previous iteration."""
        try:
            ordered = list(in_order(self.needed(), self._predecessors))
        except OpError as error:
            raise ValueError(error.message) from None
        return map(self._rewired, ordered)

    def _predecessors(self, node: Node) -> list[Node]:
        sources = [self.nodes[name] for name in node.sources]
        if isinstance(node.spec, Merge):
            return [each for each in sources if not is_back_edge(each.op)]
        return sources

    def _rewired(self, node: Node) -> Node:
        if moved := self.redirects:
            node.inputs = [moved.get(edge, edge) for edge in node.inputs]
            waits = [moved.get((name, CONTROL), (name,))[0] for name in node.controls]
            node.controls = list(dict.fromkeys(waits))
        return node

    def to_graph_def(self) -> GraphDef:
        """Return the needed nodes, each after its inputs, and the functions that they call."""
        result = _header_of(self.header)
        nodes = {node.name: node for node in self.sweep()}
        for node in nodes.values():
            node.write(stored := result.node.add())
            # TensorFlow refuses a node that is to share a device with one that is missing.
            rename_leaders(stored, lambda name: name if name in nodes else None)
        if result.library.function:
            _drop_uncalled(result, self.library)
        return result


Pass = Callable[[Editor], None]


def edited(graph_def: GraphDef, keep: Iterable[str], edit: Pass) -> GraphDef:
    """Return a copy of the graph after one pass."""
    edit(graph := Editor(graph_def, keep))
    return graph.to_graph_def()


def no_such_node(name: str, names: Collection[str]) -> ValueError:
    return ValueError(f"The graph has no node named {name!r}.{did_you_mean(name, names)}")


def imported(graph_def: GraphDef) -> Graph:
    """Return a validated graph, with static shapes. It takes `graph_def` over."""
    importer = Importer(Graph(), graph_def, "", {})
    importer.build()
    importer.commit()
    return importer.graph


def _header_of(graph_def: GraphDef) -> GraphDef:
    fields = graph_def.ListFields()
    return GraphDef(**{each.name: value for each, value in fields if each.name != "node"})


def _drop_uncalled(graph_def: GraphDef, library: Library) -> None:
    stored = graph_def.library
    gradients = {each.function_name: each.gradient_func for each in stored.gradient}

    def callees(nodes: Iterable[NodeDef]) -> list[str]:
        names = [name for node in nodes for name in possible_callees(node)]
        names += [gradients[each] for each in names if each in gradients]
        return [name for name in names if name in library]

    called = reachable(callees(graph_def.node), lambda name: callees(library[name].node_def))
    functions = [each for each in stored.function if each.signature.name in called]
    pairs = [each for each in stored.gradient if each.function_name in called]
    graph_def.library.CopyFrom(type(stored)(function=functions, gradient=pairs))
