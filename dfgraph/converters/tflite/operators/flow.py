"""Loops, branches, variables and hash tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.converters.tflite.quantization import Operand
from dfgraph.converters.tflite.rules import BUILTIN, Node, Program, Rule, builtin
from dfgraph.core.building import apply, apply_op
from dfgraph.core.dims import Dims
from dfgraph.core.tensor import Tensor


def _scalar(x: Tensor) -> Tensor:
    return x if x.dims == () else tf.reshape(x, [])


def _common_dims(*shapes: Dims) -> Dims:
    known = [each for each in shapes if each is not None]
    if shapes[0] is None or len(set(map(len, known))) > 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True))


def _call_with(
    program: Program, subgraph: int, arguments: Sequence[Any], state: dict[str, Tensor]
) -> list[Any]:
    """Return a subgraph's outputs, and then what it has made of the variables."""
    program.state = dict(state)
    results = program.call(subgraph, arguments)
    if program.state.keys() != state.keys():
        raise ValueError(
            "a variable that gets its first value in a loop or branch is not supported"
        )
    return [*results, *[program.state[key] for key in state]]


@builtin("WHILE", "condition:i4 body:i4")
def _while(node: Node, *inputs: Operand) -> list[Any]:
    program, count, keys = node.program, len(inputs), list(node.program.state)
    first = [*[each.raw for each in inputs], *program.state.values()]
    carried = [index for index, each in enumerate(first) if isinstance(each, Tensor)]
    declared = [[x.dims, y.dims] for x, y in zip(*program.ends_of(node.options.body), strict=True)]
    declared += [[]] * len(keys)
    shapes = [_common_dims(first[index].dims, *declared[index]) for index in carried]

    def with_handles(values: Sequence[Tensor]) -> tuple[list[Any], dict[str, Tensor]]:
        by_index = dict(zip(carried, values, strict=True))
        every = [by_index.get(index, each) for index, each in enumerate(first)]
        return every[:count], dict(zip(keys, every[count:], strict=True))

    def condition(*values: Tensor) -> Tensor:
        return _scalar(_call_with(program, node.options.condition, *with_handles(values))[0])

    def body(*values: Tensor) -> list[Tensor]:
        results = _call_with(program, node.options.body, *with_handles(values))
        return [tf.ensure_shape(results[i], dims) for i, dims in zip(carried, shapes, strict=True)]

    start, invariants = [first[index] for index in carried], list(map(tf.TensorShape, shapes))
    last = tf.while_loop(condition, body, start, invariants, return_same_structure=True)
    results, program.state = with_handles(last)
    return results


@builtin("IF", "then_branch:i4 else_branch:i4")
def _if(node: Node, condition: Operand, *inputs: Operand) -> list[Tensor]:
    program, state, arguments = node.program, node.program.state, [each.raw for each in inputs]
    results = tf.cond(
        _scalar(condition.raw),
        lambda: _call_with(program, node.options.then_branch, arguments, state),
        lambda: _call_with(program, node.options.else_branch, arguments, state),
        strict=True,
    )
    program.state = dict(zip(state, results[len(node.outputs) :], strict=True))
    return list(results[: len(node.outputs)])


@builtin("STABLEHLO_COMPOSITE", "_ decomposition:i4")
def _composite(node: Node, *inputs: Operand) -> list[Any]:
    return node.program.call(node.options.decomposition, [each.raw for each in inputs])


@builtin("CALL_ONCE", "subgraph:i4")
def _call_once(node: Node) -> tuple[()]:
    node.program.initialize(node.options.subgraph)
    return ()


@builtin("READ_VARIABLE")
def _read_variable(node: Node, handle: Any) -> Tensor:
    if handle.raw not in node.program.state:
        raise NotImplementedError
    return node.program.state[handle.raw]


@builtin("ASSIGN_VARIABLE")
def _assign_variable(node: Node, handle: Any, value: Operand) -> tuple[()]:
    if not isinstance(handle.raw, str):
        raise NotImplementedError
    node.program.assign(handle.raw, value)
    return ()


@builtin("HASHTABLE_IMPORT")
def _import_table(node: Node, handle: Any, keys: Operand, values: Operand) -> tuple[()]:
    node.program.tables.setdefault(handle.raw, (keys.raw, values.raw))
    return ()


def _table(node: Node, handle: Any) -> tuple[Tensor, Tensor]:
    if handle.raw not in node.program.tables:
        raise NotImplementedError
    return node.program.tables[handle.raw]


@builtin("HASHTABLE_FIND")
def _find(node: Node, handle: Any, wanted: Operand, default: Operand) -> Tensor:
    """`Unique` numbers the table's keys first, so the graph needs no table that must be filled."""
    keys, values = _table(node, handle)
    size, flat = apply("Size", keys), tf.reshape(wanted.raw, [-1])
    numbers = apply_op("Unique", tf.concat([keys, flat], 0)).outputs[1]
    places = tf.unsorted_segment_min(tf.range(size), numbers[:size], apply("Size", numbers))
    choices = tf.concat([values, tf.reshape(default.raw, [-1])[:1]], 0)
    found = tf.gather(choices, tf.minimum(tf.gather(places, numbers[size:]), size))
    return apply("Reshape", found, apply("Shape", wanted.raw))


BUILTIN |= {
    "HASHTABLE": Rule(lambda node: str(node.options.number), "number:i4"),
    "HASHTABLE_SIZE": Rule(lambda node, handle: apply("Shape", _table(node, handle)[0])),
    "VAR_HANDLE": Rule(
        lambda node: f"{node.options.container}\0{node.options.name}", "container:text name:text"
    ),
}
