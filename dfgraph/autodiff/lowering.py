"""Calls, `If`, `Case` and `While` as the plain nodes that they stand for, to be differentiated.

The node itself becomes an `IdentityN` of the results, as it does within TensorFlow. So the body
still runs once: its gradient sees the same random draws, and its updates are not repeated.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from dfgraph.autodiff.frames import Place, Places
from dfgraph.autodiff.overrides import registered_gradient
from dfgraph.core.function_defs import flatten, inline
from dfgraph.core.importer import Importer, import_function
from dfgraph.core.library import LibraryCall, has_effect, library_of, runs_every_effect
from dfgraph.ops.basic import Identity, IdentityN, identity
from dfgraph.ops.flow.branching import cond
from dfgraph.ops.flow.regions import Loop
from dfgraph.ops.functional.calls import (
    Branching,
    PartitionedCall,
    StatelessIf,
    StatelessWhile,
    ToBool,
)
from dfgraph.ops.functional.choosing import switch_case
from dfgraph.ops.kit import Function, Operation, Tensor, apply, dims, dtypes
from dfgraph_proto import GraphDef


class Lowered(IdentityN):
    """What is left of a call. Each output depends on its own input alone."""

    takes_raw_grads = True


def can_lower(operation: Operation) -> bool:
    kinds = LibraryCall | PartitionedCall | Branching | StatelessWhile
    return isinstance(operation.spec, kinds) and registered_gradient(operation) is None


def lower(call: Operation, places: Places) -> None:
    """Put the nodes of the functions that `call` runs before it, and let it pass their results."""
    graph, spec = call.graph, call.spec
    with (
        graph.as_default(),
        graph.setting(flow_context=call.flow_context, control_inputs=(), gradient_overrides={}),
        graph.name_scope(f"{call.name}/"),
        graph.device(None),
        graph.device(call.device),
    ):
        waits = list(call.control_inputs)
        if places.of(call.outputs[0]) != Place():  # All that is added must be in the same place.
            with graph.control_dependencies(waits):
                waits = [apply(IdentityN, list(call.inputs), name="begin").op]
        if isinstance(spec, PartitionedCall | LibraryCall):
            results = _inline(call, spec.shaped_by()[0], call.inputs, waits)
        else:
            with graph.control_dependencies(waits):
                results = _branch(call) if isinstance(spec, Branching) else _loop(call)
    if [each.dtype.base_dtype for each in results] != list(spec.output_dtypes):
        raise ValueError(f"The function of {call.name!r} does not give the types that it must.")
    for output, result in zip(call.outputs, results, strict=True):
        output.dims = dims.merge(output.dims, result.dims)
    call.spec, call.stored = Lowered({"T": spec.output_dtypes}), None
    call.rewire(results)


def _inline(
    call: Operation, function: Function, inputs: Sequence[Tensor], waits: Sequence[Operation] = ()
) -> list[Tensor]:
    """Add the nodes of a function to the open scopes. Its results wait for its effects."""
    graph, library = call.graph, library_of(call.graph)
    library.traits(function.name)  # Refuses recursion.
    flat = flatten(library, function)
    library.count_nodes(len(flat.arguments) + len(flat.nodes))
    edges = [f"${at}:{each.value_index}" for at, each in enumerate(inputs)]
    outer = {f"${at}": each for at, each in enumerate([*(x.op for x in inputs), *waits])}
    body = inline(flat, graph.scope_state.prefix, edges, list(outer)[len(inputs) :])
    for node in body.nodes:
        node.device = ""
    stored = GraphDef(node=body.nodes, versions={"producer": library.producer})
    importer = Importer(graph, stored, "", {})
    importer.built |= outer
    importer.build()
    importer.commit()
    added = [importer.built[node.name] for node in body.nodes]
    for operation in added:
        operation.rewire()  # Spells the edges from outside by their own names.
    effects = [importer.built[name] for name in body.control_results]
    if runs_every_effect(call.type, call.stored, (each.type for each in added)):
        effects += [each for each in added if has_effect(each.spec)]
    results = [importer.element(edge if ":" in edge else f"{edge}:0") for edge in body.results]
    with graph.control_dependencies(list(dict.fromkeys(effects))):
        return [identity(each, "result") for each in results]


def _branch(call: Operation) -> list[Tensor]:
    assert isinstance(call.spec, Branching)
    chooser, *inputs = call.inputs

    def build(function: Function) -> list[Tensor]:
        with call.graph.name_scope("branch"):
            return _inline(call, function, inputs)

    branches = [partial(build, each) for each in call.spec.choices()]
    if isinstance(call.spec, StatelessIf):
        return list(cond(_as_predicate(chooser), branches[0], branches[1], strict=True))
    return list(switch_case(chooser, branches))


def _loop(call: Operation) -> list[Tensor]:
    spec, graph = call.spec, call.graph
    assert isinstance(spec, StatelessWhile)
    body = import_function(library_of(graph), spec.body)
    varying = [
        at
        for at, (argument, result) in enumerate(zip(body.arguments, body.results, strict=True))
        if argument.dtype is not dtypes.resource and _origin(result) is not argument
    ] or [0]

    def replacing(tensors: Sequence[Tensor]) -> list[Tensor]:
        changed = dict(zip(varying, tensors, strict=True))
        return [changed.get(at, each) for at, each in enumerate(call.inputs)]

    loop = Loop(graph, spec.parallel_iterations)
    merged = [loop.begin(call.inputs[at], call.outputs[at].dims) for at in varying]
    loop.pivot = merged[0].op
    with loop.inside():
        with graph.name_scope("cond"):
            loop.set_condition(_as_predicate(*_inline(call, spec.cond, replacing(merged))))
        variables = list(map(loop.fork, merged))
        loop.pivot = variables[0].current.op
        with graph.name_scope("body"):
            following = _inline(call, spec.body, replacing([x.current for x in variables]))
        for at, variable in zip(varying, variables, strict=True):
            loop.close(variable, following[at])
    return replacing([each.final for each in variables])


def _origin(tensor: Tensor) -> Tensor:
    while isinstance(tensor.op.spec, Identity):
        tensor = tensor.op.inputs[0]
    return tensor


def _as_predicate(tensor: Tensor) -> Tensor:
    return tensor if (tensor.dtype, tensor.dims) == (dtypes.bool, ()) else apply(ToBool, tensor)
