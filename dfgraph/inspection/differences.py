"""How two stored models differ, whatever the order of their nodes and the encoding of tensors."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal, TypeVar

import numpy as np

from dfgraph.core import dtypes, registry
from dfgraph.core.attributes import REQUIRED
from dfgraph.formats import StoredModel
from dfgraph.formats.weights import Weight, weights
from dfgraph.inspection.values import mismatch, show_attribute
from dfgraph_proto import AttrValue, FunctionDef, GraphDef, NodeDef, SignatureDef
from dfgraph_proto.nodes import LEFT_OUT
from dfgraph_proto.tensors import decode_tensor

_Item = TypeVar("_Item")
# What a writer notes about a node, and a run never reads.
_NOTES = ("_output_shapes", LEFT_OUT)


@dataclass(frozen=True)
class Difference:
    """One thing that the second model has gained, lost or changed.

    A node of a function is named `node@function`.
    """

    kind: Literal["node", "function", "signature", "variable"]
    name: str
    change: Literal["added", "removed", "changed"]
    detail: str


def diff_models(
    a: StoredModel, b: StoredModel, rtol: float = 0.0, atol: float = 0.0
) -> list[Difference]:
    """Return the differences in two models' graphs, signatures and values of variables.

    If either is a checkpoint with no graph, only the values are compared.
    """
    if a.left_out or b.left_out:
        warnings.warn("Constants that were left out of a log are not compared.", stacklevel=2)
    variables = _variables(a, b, partial(mismatch, rtol=rtol, atol=atol))
    if not (a.has_graph and b.has_graph):
        return list(variables)
    old, new = (dict(sorted(each.meta_graph.signature_def.items())) for each in (a, b))
    return [
        *diff_graphs(a.graph_def, b.graph_def, rtol, atol),
        *_matched("signature", old, new, _signature_changes),
        *variables,
    ]


def diff_graphs(a: GraphDef, b: GraphDef, rtol: float = 0.0, atol: float = 0.0) -> list[Difference]:
    """Return the nodes and functions that differ, matched by name.

    An attribute that is absent equals its default. Float tensors may differ by the tolerances.
    """
    changes = partial(_node_changes, rtol=rtol, atol=atol)
    found = list(_matched("node", _by_name(a.node), _by_name(b.node), changes, lambda x: x.op))
    old, new = ({each.signature.name: each for each in x.library.function} for x in (a, b))
    found += _matched("function", old, new, _function_changes)
    for name in filter(new.__contains__, old):
        bodies = [_by_name(each[name].node_def, f"@{name}") for each in (old, new)]
        found += _matched("node", bodies[0], bodies[1], changes, lambda node: node.op)
    return found


def _by_name(nodes: Iterable[NodeDef], suffix: str = "") -> dict[str, NodeDef]:
    return {node.name + suffix: node for node in nodes}


def _matched(
    kind: Any,
    old: Mapping[str, _Item],
    new: Mapping[str, _Item],
    changes: Callable[[_Item, _Item], Iterable[str]],
    summary: Callable[[_Item], str] = lambda _: "",
) -> Iterator[Difference]:
    for name, item in old.items():
        if name not in new:
            yield Difference(kind, name, "removed", summary(item))
        else:
            yield from (Difference(kind, name, "changed", x) for x in changes(item, new[name]))
    for name, item in new.items():
        if name not in old:
            yield Difference(kind, name, "added", summary(item))


def _changed_fields(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield f"{key}: {old.get(key) or 'none'} -> {new.get(key) or 'none'}"


def _node_changes(a: NodeDef, b: NodeDef, rtol: float, atol: float) -> Iterator[str]:
    yield from _changed_fields(_wiring(a), _wiring(b))
    if a.op != b.op:  # The attributes of different ops have no common meaning.
        return
    old, new = ({**_defaults(node.op), **node.attr} for node in (a, b))
    is_left_out = LEFT_OUT in old or LEFT_OUT in new
    for key in sorted((old.keys() | new.keys()) - {*_NOTES, "value" if is_left_out else ""}):
        if change := _attribute_change(old.get(key), new.get(key), rtol, atol):
            yield f"{key}: {change}"


def _wiring(node: NodeDef) -> dict[str, str]:
    # Within a function, `x:0` is `node:output:0`, and shortening it is as good on both sides.
    inputs = [each.removesuffix(":0") for each in node.input if not each.startswith("^")]
    waits = sorted({each for each in node.input if each.startswith("^")})
    return {
        "op": node.op,
        **{f"input {position}": name for position, name in enumerate(inputs)},
        "control inputs": ", ".join(waits),
        "device": node.device,
    }


@cache
def _defaults(op_type: str) -> dict[str, AttrValue]:
    cls = registry.find(op_type)
    declared = cls.signature.attributes if cls else {}
    return {name: x.encode(x.default) for name, x in declared.items() if x.default is not REQUIRED}


def _attribute_change(
    a: AttrValue | None, b: AttrValue | None, rtol: float, atol: float
) -> str | None:
    if a is not None and b is not None:
        if _canonical(a) == _canonical(b):
            return None
        if all(_is_array(each) for each in (a, b)) and a.tensor.dtype == b.tensor.dtype:
            return mismatch(decode_tensor(a.tensor), decode_tensor(b.tensor), rtol, atol)
    old, new = ("none" if each is None else show_attribute(each) for each in (a, b))
    return f"{old} -> {new}" if old != new else "differs"


def _canonical(value: AttrValue) -> bytes:
    """As bytes NaN equals itself. An empty list may be written as no value at all."""
    encoded: bytes = value.SerializeToString(deterministic=True)
    return b"" if value.HasField("list") and not value.list.ByteSize() else encoded


def _is_array(value: AttrValue) -> bool:
    dtype = dtypes.from_enum(value.tensor.dtype) if value.HasField("tensor") else dtypes.unknown
    return not (dtype.is_handle or dtype is dtypes.unknown)


def _function_changes(a: FunctionDef, b: FunctionDef) -> Iterator[str]:
    def ends(function: FunctionDef) -> dict[str, str]:
        signature = function.signature
        listed = {"inputs": signature.input_arg, "outputs": signature.output_arg}
        return {
            **{key: ", ".join(map(_argument, args)) for key, args in listed.items()},
            **{f"result {key}": name for key, name in sorted(function.ret.items())},
            "control results": ", ".join(sorted(function.control_ret.values())),
        }

    return _changed_fields(ends(a), ends(b))


def _argument(arg: Any) -> str:
    return f"{arg.name} {arg.type_attr or arg.type_list_attr or dtypes.from_enum(arg.type).name}"


def _signature_changes(a: SignatureDef, b: SignatureDef) -> Iterator[str]:
    def ends(signature: SignatureDef) -> dict[str, str]:
        return {"method": signature.method_name} | {
            f"{side} {key}": info.name or " ".join(str(info).split())
            for side, infos in (("input", signature.inputs), ("output", signature.outputs))
            for key, info in sorted(infos.items())
        }

    return _changed_fields(ends(a), ends(b))


def _variables(
    a: StoredModel, b: StoredModel, compare: Callable[[Any, Any], str | None]
) -> Iterator[Difference]:
    """Values are read a pair at a time, so that neither checkpoint need fit in memory."""
    old, new = weights(a), weights(b)
    # Keras numbers its layers anew in each model, so the same objects may have other names.
    by_key = {each.key: each for each in new.values()}
    if by_key.keys() == {each.key for each in old.values()}:
        new = {name: by_key[each.key] for name, each in old.items()}

    def changes(first: Weight, second: Weight) -> Iterable[str]:
        return filter(None, [compare(np.asarray(first.read()), np.asarray(second.read()))])

    return _matched("variable", old, new, changes)
