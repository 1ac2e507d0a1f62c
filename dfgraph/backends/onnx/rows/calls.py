"""Calls, branches and loops whose bodies are library functions: version 2 control flow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from dfgraph.backends.onnx.control import choose, while_loop
from dfgraph.backends.onnx.flow import translate_tensors
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Wire,
    dtypes,
    require,
    shaped,
    translates,
)
from dfgraph.backends.onnx.table import stored_dims
from dfgraph.core import dims
from dfgraph.core.attributes import Function
from dfgraph.core.dims import Dims
from dfgraph.core.importer import import_function
from dfgraph.core.library import Body, library_of
from dfgraph.core.registry import Contents
from dfgraph.core.tensor import Operation, Tensor


class _Argument(NamedTuple):
    """What a function's shape rules are told of an argument."""

    dims: Dims
    contents: Contents


def _caller(node: Node) -> Operation:
    require(node.outputs, "it gives no values")
    assert node.outputs[0].node is not None
    return node.outputs[0].node.source


def _body(node: Node, function: Function, arguments: Sequence[Any]) -> Body:
    library = library_of(_caller(node).graph)
    require(not library.traits(function.name).mutates, "its function changes state")
    return import_function(library, function, arguments)


def _call(
    out: OnnxBuilder, body: Body, inputs: Sequence[Wire], results: Sequence[Tensor] | None = None
) -> list[Wire]:
    given = dict(zip(body.arguments, inputs, strict=True))
    for tensor, wire in given.items():
        if not tensor.dtype.is_handle:
            shaped(wire, stored_dims(tensor))
    with out.within(out.scope):
        return translate_tensors(out, given, body.results if results is None else results)


@translates("ToBool")
def truth(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    """A scalar is true unless it is zero or "", and any other tensor unless it is empty."""
    if x.dtype is dtypes.bool and x.dims is None:  # A predicate whose shape was not recorded.
        return out.reshape(x, [])
    if x.rank:
        return out.add("Greater", out.add("Size", x), 0)
    if x.dtype is dtypes.string:
        return out.add("Not", out.add("Equal", x, out.constant(b"", x.dtype)))
    return out.cast(x, dtypes.bool)


@translates("PartitionedCall", "StatefulPartitionedCall", takes_complex=True)
def call(out: OnnxBuilder, node: Node, *inputs: Wire) -> list[Wire]:
    return _call(out, _body(node, node.spec.f, _caller(node).inputs), inputs)


@translates("If", "StatelessIf", "Case", "StatelessCase", takes_complex=True)
def branches(out: OnnxBuilder, node: Node, selector: Wire, *inputs: Wire) -> list[Wire | None]:
    bodies = [_body(node, each, _caller(node).inputs[1:]) for each in node.spec.choices()]
    if node.type.endswith("If"):
        selector, bodies = truth(out, node, selector), bodies[::-1]
    # A branch of a graph that trains also gives its inner values, as optionals, for its gradient.
    makers = [_passed_on(each).op.type for each in bodies[0].results]
    kept = [i for i, op_type in enumerate(makers) if not op_type.startswith("Optional")]
    calls = [partial(_call, out, x, inputs, [x.results[i] for i in kept]) for x in bodies]
    results = dict(zip(kept, choose(out, selector, dict(enumerate(calls))), strict=True))
    return list(map(results.get, range(len(makers))))


def _passed_on(tensor: Tensor) -> Tensor:
    while tensor.op.spec.is_identity:
        tensor = tensor.op.inputs[0]
    return tensor


@translates("While", "StatelessWhile", takes_complex=True)
def loop(out: OnnxBuilder, node: Node, *inputs: Wire) -> list[Wire]:
    spec, given = node.spec, _caller(node).inputs
    plain = _body(node, spec.body, ())
    # Weights go round a loop unchanged. They stay outside it, so that they stay constants.
    moving = [i for i, x in enumerate(plain.results) if _passed_on(x) is not plain.arguments[i]]
    arguments = [_Argument(each.dims, each.contents) for each in given]
    declared = [each.dims for each in node.outputs]  # Those at the start, unless the node has any.
    while True:
        for i in moving:
            arguments[i] = arguments[i]._replace(dims=declared[i])
        body = _body(node, spec.body, arguments)
        relaxed = [dims.relax(x, y.dims) for x, y in zip(declared, body.results, strict=True)]
        if spec.output_shapes or all(relaxed[i] == declared[i] for i in moving):
            break
        declared = relaxed
    condition = _body(node, spec.cond, arguments)

    def with_fixed(carried: Sequence[Wire]) -> list[Wire]:
        changed = dict(zip(moving, carried, strict=True))
        return [changed.get(i, each) for i, each in enumerate(inputs)]

    last = while_loop(
        out,
        [inputs[i] for i in moving],
        lambda carried: truth(out, node, *_call(out, condition, with_fixed(carried))),
        lambda carried: _call(out, body, with_fixed(carried), [body.results[i] for i in moving]),
    )
    return with_fixed(last)


@translates("FakeParam")
def fake_param(out: OnnxBuilder, node: Node) -> Wire:
    require(not node.dtype.is_handle, "it stands for a handle")
    return out.constant(node.spec.shared_kernel(), node.dtype)
