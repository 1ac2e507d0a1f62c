"""`tf.contrib.graph_editor`: walking a graph, copying a part of it, and moving its edges."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from dfgraph.api.importing import declare_namespace
from dfgraph.core import nest
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import sources_of

__all__ = [
    "add_control_inputs",
    "copy_with_input_replacements",
    "filter_ops_from_regex",
    "filter_ts",
    "filter_ts_from_regex",
    "get_backward_walk_ops",
    "get_forward_walk_ops",
    "get_walks_intersection_ops",
    "graph_replace",
    "reroute_ts",
    "select_ops",
    "sgv",
]


class SubGraphView(NamedTuple):
    """Some operations of a graph."""

    ops: list[Operation]


def _listed(items: Any) -> list[Any]:
    if isinstance(items, Graph):
        return items.get_operations()
    if isinstance(items, SubGraphView):
        return items.ops
    return [items] if hasattr(items, "graph") else list(items)


def sgv(*args: Any) -> SubGraphView:
    """Return a view of the operations in some lists."""
    return SubGraphView(list(dict.fromkeys(op for each in args for op in _listed(each))))


def _walk(
    seeds: list[Operation],
    step: Callable[[Operation], Iterable[Operation]],
    inclusive: bool,
    within: Any,
) -> list[Operation]:
    allowed = None if within is None else set(_listed(within))
    found = [each for each in dict.fromkeys(seeds) if allowed is None or each in allowed]
    start, seen = len(found), set(found)
    for operation in found:
        for each in step(operation):
            if each not in seen and (allowed is None or each in allowed):
                seen.add(each)
                found.append(each)
    return found if inclusive else found[start:]


def get_backward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    *,
    stop_at_ts: Iterable[Tensor] = (),
    control_inputs: bool = False,
) -> list[Operation]:
    """Return the operations that some operations or tensors are computed from."""
    stops = set(_listed(stop_at_ts))

    def sources(op: Operation) -> list[Operation]:
        waits = op.control_inputs if control_inputs else ()
        return [*(each.op for each in op.inputs if each not in stops), *waits]

    return _walk([getattr(x, "op", x) for x in _listed(seed_ops)], sources, inclusive, within_ops)


def get_forward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    *,
    stop_at_ts: Iterable[Tensor] = (),
) -> list[Operation]:
    """Return the operations that are computed from some operations or tensors."""
    stops = set(_listed(stop_at_ts))

    def readers(op: Operation) -> list[Operation]:
        return [each for output in op.outputs if output not in stops for each in output.consumers()]

    starts = [x.consumers() if isinstance(x, Tensor) else [x] for x in _listed(seed_ops)]
    return _walk(nest.flatten(starts), readers, inclusive, within_ops)


def get_walks_intersection_ops(forward_seed_ops: Any, backward_seed_ops: Any) -> list[Operation]:
    """Return the operations on the ways from some operations or tensors to others."""
    return get_forward_walk_ops(forward_seed_ops, True, get_backward_walk_ops(backward_seed_ops))


def filter_ts(ops: Any, positive_filter: Callable[[Tensor], Any] | bool) -> list[Tensor]:
    """Return those inputs and outputs of operations that pass a test, or with True all."""
    tensors = dict.fromkeys(x for op in _listed(ops) for x in (*op.inputs, *op.outputs))
    return list(filter(positive_filter, tensors) if callable(positive_filter) else tensors)


def filter_ts_from_regex(ops: Any, regex: str) -> list[Tensor]:
    """Return those inputs and outputs of operations in whose names a pattern is found."""
    return filter_ts(ops, lambda tensor: re.search(regex, tensor.name))


def filter_ops_from_regex(ops: Any, regex: str) -> list[Operation]:
    """Return the operations in whose names a pattern is found."""
    return [each for each in _listed(ops) if re.search(regex, each.name)]


def select_ops(*args: Any, graph: Graph | None = None) -> list[Operation]:
    """Return the operations that are given, or that patterns find in `graph`."""
    return sgv(*(filter_ops_from_regex(graph, x) if isinstance(x, str) else x for x in args)).ops


def add_control_inputs(op: Operation, cops: Any) -> None:
    """Have an operation wait for others."""
    op.rewire(control_inputs=sgv(op.control_inputs, cops).ops)


def reroute_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    """Have the readers of each of `ts1` read its partner in `ts0`. Return how many edges moved."""
    moves = dict(zip(_listed(ts1), _listed(ts0), strict=True))
    _check_replacements(moves)
    readers = {each for old in moves for each in old.consumers()} - {*_listed(cannot_modify or ())}
    if can_modify is not None:
        readers &= set(_listed(can_modify))
    count = sum(each in moves for reader in readers for each in reader.inputs)
    for reader in readers:
        reader.rewire([moves.get(each, each) for each in reader.inputs])
    return count


def _check_replacements(replacements: Mapping[Tensor, Tensor]) -> None:
    for old, new in replacements.items():
        if old.dtype.base_dtype is not new.dtype.base_dtype:
            raise ValueError(f"{new!r} has not the type of {old!r}.")
        old.shape.assert_is_compatible_with(new.shape)


class TransformerInfo:
    """The copy of each operation that was copied."""

    def __init__(self) -> None:
        self._transformed_ops: dict[Operation, Operation] = {}

    def transformed(self, original: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        """Return the copies of operations and tensors, in any structure."""

        def copy_of(item: Any) -> Any:
            copy = self._transformed_ops.get(getattr(item, "op", item))
            if copy is None:
                return missing_fn(item) if missing_fn else None
            return copy.outputs[item.value_index] if isinstance(item, Tensor) else copy

        return nest.map_structure(copy_of, original)


def copy_with_input_replacements(
    sgv: Any, replacement_ts: Mapping[Tensor, Tensor], *, dst_scope: str = ""
) -> tuple[SubGraphView, TransformerInfo]:
    """Copy operations within their graph. The copies read `replacement_ts`' values for its keys."""
    _check_replacements(replacement_ts)
    info, originals = TransformerInfo(), _listed(sgv)
    copies, chosen = info._transformed_ops, set(originals)
    sources = {op: sources_of(op) for op in originals}
    try:
        order = [op for op in TopologicalSorter(sources).static_order() if op in chosen]
    except CycleError:
        raise NotImplementedError("A while loop cannot be copied.") from None
    for op in order:
        inputs = [replacement_ts.get(x, info.transformed(x, lambda same: same)) for x in op.inputs]
        waits = [copies.get(each, each) for each in op.control_inputs]
        name = op.graph.unique_name(f"{dst_scope}/{op.name}".lstrip("/"))
        with op.graph.device(op.device):
            copy = copies[op] = op.graph.add_operation(name, op.spec, inputs, waits)
        copy.custom_gradient = op.custom_gradient
        for key in op.stored.attr.keys() - op.spec.attrs.keys() if op.stored else ():
            copy.annotate(key, op.node_def.attr[key])
        for made, output in zip(copy.outputs, op.outputs, strict=True):
            made.set_shape(output.shape)
    return SubGraphView([copies[each] for each in originals]), info


def graph_replace(
    target_ts: Any, replacement_ts: Mapping[Tensor, Tensor], *, dst_scope: str = ""
) -> Any:
    """Return what tensors would be if they were computed from replacements of some others."""
    between = get_walks_intersection_ops(list(replacement_ts), nest.flatten(target_ts))
    if not between:
        raise ValueError("The targets are not computed from what is replaced.")
    _, info = copy_with_input_replacements(between, replacement_ts, dst_scope=dst_scope)
    return info.transformed(target_ts, lambda same: same)


declare_namespace(__name__)
