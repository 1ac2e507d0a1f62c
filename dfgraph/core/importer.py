"""`import_graph_def`: stored nodes become operations, and nothing of them is lost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import attrgetter
from typing import Any

from dfgraph.core import dims as dim_math
from dfgraph.core import dtypes, registry
from dfgraph.core.attributes import Function, as_str
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.dims import MAX_RANK, Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.edges import CONTROL, Edge, parse_edge
from dfgraph.core.errors import OpError
from dfgraph.core.function_defs import FlatFunction, flatten
from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.graph import GRAPH_DEF_VERSION, Graph, get_default_graph, user_origin
from dfgraph.core.library import (
    Body,
    Call,
    FunctionGraph,
    Library,
    LibraryCall,
    add_functions,
    library_of,
)
from dfgraph.core.registry import Op, UnknownOp, Unsupported
from dfgraph.core.tensor import Operation, Tensor, TensorLike, mismatched_input
from dfgraph.core.traversal import is_back_edge
from dfgraph.core.unrunnable_nodes import fails_only_when_run, spec_of
from dfgraph_proto import AttrValue, GraphDef, NodeDef, VersionDef
from dfgraph_proto.limits import limits
from dfgraph_proto.nodes import leaders_of, rename_leaders
from dfgraph_proto.tensors import decode_shape
from dfgraph_proto.text import printable
from dfgraph_proto.weights import split_weights

_DTYPE_OF = attrgetter("dtype")
_ENTERS = ("Enter", "RefEnter")
_EXITS = ("Exit", "RefExit")
_CONSUMER_VERSION = 2474  # That of TensorFlow 2.22, the newest whose graphs are known to work.
_HALF_FROZEN = "freezing left a constant in place of its variable. `dfg optimize` mends that."
_MAX_OUTPUTS = 1 << 16
_MAX_SIZE = (1 << 63) - 1
# Calls that differ in their shapes can multiply at each level, so only so many are followed.
_MAX_INFERENCES_PER_FUNCTION = 64
# How a shape rule fails on attributes or constants that no builder would have given it.
_RULE_FAILURES = (ArithmeticError, LookupError, MemoryError, TypeError, ValueError)


def import_graph_def(
    graph_def: GraphDef,
    input_map: Mapping[str, TensorLike] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Add the nodes of `graph_def` to the default graph, under the scope `name` ("import").

    `input_map` replaces tensors of `graph_def`, by name, with tensors of the default graph. Returns
    the tensors and operations named in `return_elements`. A graph that is refused adds no node.
    `op_dict` and `producer_op_list` have no use here, since unknown attributes are kept.
    """
    if isinstance(return_elements, str):
        raise TypeError("return_elements must be a list of strings.")
    if not isinstance(input_map, Mapping | None):
        raise TypeError(f"input_map must map names to tensors, got {type(input_map).__name__}.")
    graph = get_default_graph()
    graph.check_not_finalized()
    with graph.name_scope("import" if name is None else name) as prefix:
        with graph.name_scope("_inputs" if prefix else None):
            mapped = {
                parse_edge(as_str(key)): x if isinstance(x, Operation) else convert_to_tensor(x)
                for key, x in (input_map or {}).items()
            }
        copy, weights = split_weights(_as_ours(graph_def))
        importer = Importer(graph, copy, prefix, mapped, weights)
    with collector_paused():
        importer.build()
        elements = [importer.element(as_str(each)) for each in return_elements or ()]
        importer.commit()
        del importer  # Or the collector would go through its tables.
    return None if return_elements is None else elements


def import_function(
    library: Library, function: Function, given: Sequence[Tensor] = (), depth: int = 1
) -> Body:
    """Return a library function as a graph. Its arguments take their static facts from `given`."""
    key = _body_key(function, given)
    if key not in library.bodies:
        library.traits(function.name, depth)  # Refuses recursion.
        flat = flatten(library, function)
        library.count_nodes(len(flat.arguments) + len(flat.nodes))
        try:
            library.bodies[key] = _FunctionImporter(library, flat, given, depth).body()
        except ValueError as error:
            raise ValueError(f"In function {function.name!r}: {error}") from None
    return library.bodies[key]


def _body_key(function: Function, given: Sequence[Tensor]) -> object:
    return (function, *((each.dims, each.contents) for each in given))


def _as_ours(graph_def: Any) -> GraphDef:
    descriptor = getattr(graph_def, "DESCRIPTOR", None)
    if descriptor is None or descriptor.name != "GraphDef":
        raise TypeError(f"graph_def must be a GraphDef proto, got {type(graph_def).__name__}.")
    if not isinstance(graph_def, GraphDef):  # TensorFlow's class for the same message.
        return GraphDef.FromString(graph_def.SerializeToString())
    return graph_def


class Importer:
    """One import. It takes over `graph_def`, whose nodes become the operations' stored forms.

    `weights` holds what `split_weights` took out of them.
    """

    depth = 0
    """How many calls of functions led to these nodes."""

    def __init__(
        self,
        graph: Graph,
        graph_def: GraphDef,
        prefix: str,
        mapped: Mapping[Edge, Any],
        weights: Mapping[str, bytes] | None = None,
    ) -> None:
        self.graph = graph
        self.graph_def = graph_def
        self.prefix = prefix
        self.mapped = mapped
        self.weights = weights or {}
        self.library = library_of(graph)
        self.library.has_imports |= not isinstance(self, _FunctionImporter)
        if graph_def.library.function:
            self.library = Library(*self.library.holders, graph_def)
        self.origin = user_origin()
        self.waits = graph.scope_state.control_inputs
        self.flow_context = graph.scope_state.flow_context
        self.loop_depths: dict[Operation, int] = {}
        """How many imported loops lie around an operation's outputs. Only open scopes need it."""
        self.frame_names: dict[str, str] = {}
        self.nodes: dict[str, NodeDef] = {}
        self.edges: dict[str, list[Edge]] = {}
        self.specs: dict[str, Op] = {}
        self.built: dict[str, Operation] = {}
        self.back_edges: list[tuple[Operation, int, Edge]] = []
        self.sound_shapes: set[Dims] = {None}
        self.tensor_count = 0

    def build(self) -> None:
        """Make and check every operation, without adding any to the graph."""
        _check_versions(self.graph_def.versions)
        self._read_nodes()
        for name in self._producers_first():
            self.built[name] = self._operation(name)
        for operation, position, edge in self.back_edges:
            inputs = list(operation.inputs)
            inputs[position] = self._tensor(edge, operation.name)
            operation.inputs = inputs
            self._check_types(operation.name, operation.spec, inputs)
        for edge, tensor in self.mapped.items():
            if edge[0] not in self.nodes:
                raise ValueError(f"input_map names {edge[0]!r}, which is not in the graph.")
            if edge[1] != CONTROL:
                replaced = self._output(edge, "input_map").dtype.base_dtype
                if replaced not in (tensor.dtype.base_dtype, dtypes.unknown):
                    raise ValueError(
                        f"input_map gives {tensor.dtype.name} for {edge[0]!r}, a {replaced.name}."
                    )

    def element(self, name: str) -> Tensor | Operation:
        """Return the tensor or operation that had this name in the GraphDef."""
        edge = parse_edge(name)
        if edge[0] not in self.built:
            raise ValueError(f"Requested return_element {name!r} not found in graph_def.")
        return self._tensor(edge, "return_elements") if ":" in name else self.built[edge[0]]

    def commit(self) -> None:
        """Add the operations to the graph, in the order that they were stored."""
        graph, scope_state = self.graph, self.graph.scope_state
        self._merge_header()
        operations = [self.built[name] for name in self.nodes]
        renamed = self._rename(operations)
        if scope_state.devices:
            self._place(operations)
        if (
            renamed
            or self.mapped
            or scope_state.devices
            or scope_state.control_inputs
            or scope_state.flow_context
        ):
            for operation in operations:
                operation.write_wiring(operation.stored)
                if renamed:
                    rename_leaders(operation.stored, self._new_name)
        graph.operations.update({operation.name: operation for operation in operations})

    def _place(self, operations: list[Operation]) -> None:
        """Apply the open device scopes. A node that is colocated goes where its leader does."""
        followers = {}
        for name, operation in zip(self.nodes, operations, strict=True):
            leaders = [self.built[x] for x in leaders_of(self.nodes[name]) if x in self.built]
            if leaders and operation not in leaders:
                followers[operation] = leaders
            else:
                self.graph.place(operation)
        for operation, leaders in followers.items():
            operation.device = next((x.device for x in leaders if x.device), operation.device)

    def _read_nodes(self) -> None:
        producer = self.graph_def.versions.producer
        unknown = []
        self._count(len(self.graph_def.node))
        for node in self.graph_def.node:
            name, op_type = node.name, node.op
            if name in self.nodes:
                raise ValueError(f"Node name {name!r} is not unique: it appears more than once.")
            if not name or not op_type:
                raise ValueError(f"Every node needs a name and an op; got {name!r}, {op_type!r}.")
            self.nodes[name] = node
            self.edges[name] = list(map(parse_edge, node.input[:]))
            try:
                if op_type in _ENTERS and "frame_name" in node.attr:
                    self._rename_frame(node.attr["frame_name"])
                if cls := registry.find(op_type):
                    self.specs[name] = spec_of(cls, node, producer)
                elif op_type in self.library:
                    self.specs[name] = LibraryCall(node, self.library)
                else:
                    unknown.append(name)
                    continue
            except (TypeError, ValueError) as error:
                raise ValueError(f"{error} for {name!r} (op: {op_type!r}).") from None
            spec = self.specs[name]
            if len(spec.output_dtypes) > 1 or len(spec.input_dtypes) > len(self.edges[name]):
                self._count(len(spec.output_dtypes) + len(spec.input_dtypes) - len(node.input) - 1)
        if unknown:
            self._describe_unknown(unknown)

    def _rename_frame(self, frame_name: AttrValue) -> None:
        """Each import of a loop is a loop of its own, unless it continues what is `built`."""
        if frame_name.HasField("s") and not self.built:
            stored = frame_name.s.decode()
            if stored not in self.frame_names:
                self.frame_names[stored] = self.graph.unique_full_name(self.prefix + stored)
            frame_name.s = self.frame_names[stored].encode()

    def _count(self, tensors: int) -> None:
        """One short attribute can ask for a million tensors, so they count as nodes do."""
        self.tensor_count += max(tensors, 0)
        limits.check("graph_nodes", self.tensor_count, "the graph")

    def _describe_unknown(self, names: list[str]) -> None:
        """Give unknown ops the outputs that their attributes and their consumers imply."""
        outputs = {name: dict(enumerate(_declared_outputs(self.nodes[name]))) for name in names}
        for consumer, edges in self.edges.items():
            expected = self.specs[consumer].input_dtypes if consumer in self.specs else ()
            for position, (source, index) in enumerate(edges):
                if source in outputs and 0 <= index < _MAX_OUTPUTS:
                    outputs[source].setdefault(index, dtypes.unknown)
                    if position < len(expected):
                        outputs[source][index] = expected[position]
        for name, found in outputs.items():
            types = [found.get(index, dtypes.unknown) for index in range(max(found, default=0) + 1)]
            self._count(len(types) - 1)
            input_count = sum(index != CONTROL for _, index in self.edges[name])
            self.specs[name] = UnknownOp(self.nodes[name].op, input_count, types)

    def _producers_first(self) -> Iterator[str]:
        """Yield each node after its inputs. The caller builds it before asking for the next."""
        built, edges = self.built, self.edges
        for root, root_edges in edges.items():
            if root in built:
                continue
            for source, _ in root_edges:
                if source not in built:
                    break
            else:  # As in any file that is sorted.
                yield root
                continue
            path = {root: iter(root_edges)}
            while path:
                name = next(reversed(path))
                for edge in path[name]:
                    source = edge[0]
                    if source in built or edge in self.mapped:
                        continue
                    if source not in edges:
                        raise ValueError(f"Node {name!r}: Unknown input node {source!r}.")
                    if is_back_edge(self.nodes[source].op, self.nodes[name].op):
                        continue
                    if source in path:
                        raise ValueError(f"The graph has a cycle through {source!r} and {name!r}.")
                    path[source] = iter(edges[source])
                    break
                else:
                    path.popitem()
                    yield name

    def _operation(self, name: str) -> Operation:
        node, spec, graph = self.nodes[name], self.specs[name], self.graph
        inputs: list[Tensor] = []
        control_inputs: list[Operation] = []
        pending = []
        for edge in self.edges[name]:
            if edge[1] == CONTROL:
                source = self.mapped[edge] if edge in self.mapped else self.built[edge[0]]
                control_inputs.append(source.op if isinstance(source, Tensor) else source)
            elif self.mapped and edge in self.mapped:
                inputs.append(self._tensor(edge, name))
            elif edge[0] in self.built:
                inputs.append(self._output(edge, name))
            else:
                pending.append((len(inputs), edge))
                inputs.append(self._stand_in(spec))
        if tuple(map(_DTYPE_OF, inputs)) != spec.input_dtypes:
            if any(map(_is_half_frozen, inputs, spec.input_dtypes)):
                spec = Unsupported(spec.signature, spec.attrs, _HALF_FROZEN)
            else:
                self._check_types(name, spec, inputs)
        if isinstance(spec, Call):
            with suppress(OpError, ValueError):  # A bad function fails only the runs that need it.
                spec = spec.within(self.library)
        flow_context, edges, depth = self.flow_context, None, 0
        if is_scoped := flow_context or self.waits:
            sources = [*control_inputs, *(each.op for each in inputs)]
            depth = max((self.loop_depths.get(each, 0) for each in sources), default=0)
            # The open scopes reach the inside of an imported loop through its `Enter` nodes.
            if depth == 0:
                control_inputs[:0] = self.waits
                edges = flow_context.adopt(spec, inputs, control_inputs) if flow_context else None
        full_name, (taken, awaited) = self.prefix + name, edges or (inputs, control_inputs)
        try:
            operation = Operation(graph, full_name, spec, taken, awaited, self.origin)
        except _RULE_FAILURES as error:
            complaint = str(error).partition(f" for {full_name!r}")[0]
            if not fails_only_when_run(node.op, complaint):
                raise _refusal(error, full_name, node.op) from None
            spec = Unsupported(spec.signature, spec.attrs, printable(complaint))
            operation = Operation(graph, full_name, spec, taken, awaited, self.origin)
        operation.stored, operation.device = node, node.device
        operation.flow_context = flow_context
        if is_scoped:
            self.loop_depths[operation] = depth + (node.op in _ENTERS) - (node.op in _EXITS)
        if name in self.weights:
            operation.weights = spec.attrs["value"].content = self.weights[name]
        for position, edge in pending:
            self.back_edges.append((operation, position, edge))
        if "_output_shapes" in node.attr:
            _apply_recorded_shapes(operation, node)
        elif isinstance(spec, Call):
            with suppress(OpError, ValueError):
                self._infer_through(operation, spec.shaped_by())
        for tensor in operation.outputs:
            if tensor.dims not in self.sound_shapes:
                _check_shape(tensor)
                self.sound_shapes.add(tensor.dims)
        return operation

    def _infer_through(self, call: Operation, functions: Sequence[Function]) -> None:
        """Give the outputs of a call the shapes that the results of all `functions` have."""
        given = call.inputs[len(call.inputs) - len(getattr(call.spec, "Tin", call.inputs)) :]
        library = self.library
        for each in functions:
            if _body_key(each, given) not in library.bodies:
                library.inferences[each.name] += 1
                if library.inferences[each.name] > _MAX_INFERENCES_PER_FUNCTION:
                    return
        bodies = [import_function(library, each, given, self.depth + 1) for each in functions]
        for tensor, *results in zip(call.outputs, *(each.results for each in bodies), strict=True):
            if results:
                tensor.dims = reduce(dim_math.relax, [each.dims for each in results])

    def _stand_in(self, spec: Op) -> Tensor:
        """A tensor of unknown shape in place of a loop's next value, which is not built yet."""
        later = UnknownOp("NextIteration", 0, spec.input_dtypes[:1] or [dtypes.unknown])
        return Operation(self.graph, "", later, (), (), self.origin).outputs[0]

    def _check_types(self, name: str, spec: Op, inputs: Sequence[Tensor]) -> None:
        # Freezing leaves ref inputs pointing at constants. They fail only if they run.
        if problem := mismatched_input(spec, inputs, need_refs=False):
            raise ValueError(f"{problem} for {name!r} (op: {spec.signature.type!r}).")

    def _tensor(self, edge: Edge, consumer: str) -> Tensor:
        if self.mapped and edge in self.mapped:
            tensor: Tensor = self.mapped[edge]
            return tensor if tensor.graph is self.graph else self.graph.capture(tensor)
        return self._output(edge, consumer)

    def _output(self, edge: Edge, consumer: str) -> Tensor:
        source, index = edge
        outputs = self.built[source].outputs
        if index >= len(outputs):
            raise ValueError(
                f"{consumer!r} names output {index} of {source!r}, which has {len(outputs)}."
            )
        return outputs[index]

    def _rename(self, operations: list[Operation]) -> bool:
        """Number the names that are taken; return whether any name differs from the stored one."""
        graph = self.graph
        taken = [each for each in operations if each.name in graph.operations]
        names = [each.name for each in operations]
        graph.reserve_names(names)
        graph.reserve_names({name.rpartition("/")[0] for name in names})
        with graph.name_scope(None):
            for operation in taken:
                operation.name = graph.unique_name(operation.name)
        return bool(self.prefix or taken)

    def _new_name(self, name: str) -> str:
        return self.built[name].name if name in self.built else name

    def _merge_header(self) -> None:
        header, incoming = self.graph.header, self.graph_def
        del incoming.node[:]
        is_empty = not self.graph.operations and not header.HasField("library")
        if is_empty and not self.graph.building_function:
            header.CopyFrom(incoming)
            return
        add_functions(self.graph, incoming.library)
        # The oldest producer stands, so that its nodes keep their meaning when exported.
        header.versions.producer = min(header.versions.producer, incoming.versions.producer)
        needed = max(header.versions.min_consumer, incoming.versions.min_consumer)
        header.versions.min_consumer = needed
        bad = {*header.versions.bad_consumers, *incoming.versions.bad_consumers}
        header.versions.bad_consumers[:] = sorted(bad)


class _FunctionImporter(Importer):
    def __init__(
        self, library: Library, flat: FlatFunction, given: Sequence[Tensor], depth: int
    ) -> None:
        stored = GraphDef(node=flat.arguments + flat.nodes, versions={"producer": library.producer})
        super().__init__(FunctionGraph(library), stored, "", {})
        self.flat = flat
        self.depth = depth
        names = [node.name for node in flat.arguments]
        self.given = dict(zip(names, given, strict=bool(given)))

    def body(self) -> Body:
        self.build()
        flat, built = self.flat, self.built
        if missing := set(flat.control_results) - built.keys():
            raise ValueError(f"the control output {min(missing)!r} is not a node.")
        results = [self._output(parse_edge(edge), "the result") for edge in flat.results]
        self.commit()
        arguments = [built[node.name].outputs[0] for node in flat.arguments]
        return Body(self.graph, arguments, results, [built[name] for name in flat.control_results])

    def _operation(self, name: str) -> Operation:
        operation = super()._operation(name)
        if name in self.given:
            (argument,), given = operation.outputs, self.given[name]
            argument.dims = dim_math.merge(argument.dims, given.dims)
            argument.contents = given.contents
        return operation


def _is_half_frozen(given: Tensor, expected: DType) -> bool:
    return expected is dtypes.resource and given.dtype is not expected and given.op.type == "Const"


def _check_versions(versions: VersionDef) -> None:
    """Refuse a graph that says that its ops mean something else to a reader like this one."""
    if versions.min_consumer > _CONSUMER_VERSION:
        raise ValueError(
            f"GraphDef min consumer version {versions.min_consumer} is above current version "
            f"{_CONSUMER_VERSION}. Upgrade dfgraph, or export from an older TensorFlow."
        )
    if refused := {GRAPH_DEF_VERSION, _CONSUMER_VERSION}.intersection(versions.bad_consumers):
        raise ValueError(f"GraphDef disallows consumer version {min(refused)}, which dfgraph is.")
    if versions.producer < 0:
        raise ValueError(f"GraphDef producer version {versions.producer} is below min producer 0.")


def _refusal(error: Exception, name: str, op_type: str) -> ValueError:
    said = printable(str(error))
    if repr(name) in said:
        return ValueError(said)
    return ValueError(f"Bad attributes or inputs ({said}) for {name!r} (op: {op_type!r}).")


def _check_shape(tensor: Tensor) -> None:
    """Ranks and sizes can double at each node, and soon outgrow memory."""
    sizes = tensor.dims or ()
    if len(sizes) > MAX_RANK or not all(0 <= size <= _MAX_SIZE for size in filter(None, sizes)):
        shown = dim_math.show(sizes) if len(sizes) <= MAX_RANK else f"of rank {len(sizes):,}"
        raise ValueError(f"{tensor.name!r} would have the impossible shape {shown}.")


def _declared_outputs(node: NodeDef) -> list[DType]:
    attrs = node.attr
    for name in ("output_types", "component_types", "dtypes", "Tout"):
        if name in attrs and attrs[name].list.type:
            return list(map(dtypes.from_enum, attrs[name].list.type))
    count = len(attrs["_output_shapes"].list.shape) if "_output_shapes" in attrs else 0
    return [dtypes.unknown] * count


def _apply_recorded_shapes(operation: Operation, node: NodeDef) -> None:
    for tensor, shape in zip(
        operation.outputs, node.attr["_output_shapes"].list.shape, strict=False
    ):
        # Editing a graph by hand leaves stale records, which give way to inference.
        if dim_math.compatible(tensor.dims, recorded := decode_shape(shape)):
            tensor.dims = dim_math.merge(tensor.dims, recorded)
