"""Elementwise steps, and reductions of the last axis, run as one program on a few rows at a time.

One compiled loop interprets every program, so a new graph never waits for the compiler. Each value
has a register that holds those rows, padded to whole vectors, and stays in the first-level cache.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from dfgraph.backends.numba import spin_pool
from dfgraph.backends.numba.functions import exp, maximum, minimum, tanh
from dfgraph.backends.numba.native import (
    FLOAT,
    NOTHING,
    OFFSET,
    Shape,
    compiled,
    flat,
    inlined,
    output,
    runs_of,
)
from dfgraph.backends.numba.vectors import (
    WIDTH,
    first_lanes,
    largest_lane,
    load,
    splat,
    splat_from,
    sqrt,
    store,
    sum_of_lanes,
    where,
)
from dfgraph.core import workers
from dfgraph.core.registry import Kernel
from dfgraph_proto.tensors import Array

MOST_INPUTS = 8
_REGISTER_ELEMENTS = 512
_ITEM_ELEMENTS = 1 << 13
_WIDTHS = range(WIDTH // 2, 1 << 14)  # Of rows that fill their vectors, and fit the cache.


class Code(IntEnum):
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    IS_GREATER = auto()  # 1 or 0.
    SQRT = auto()
    EXP = auto()
    TANH = auto()
    ROW_SUM = auto()  # This and those after it reduce a row, and fill it with the result.
    ROW_MEAN = auto()
    ROW_MAX = auto()


class Program(NamedTuple):
    """An instruction names two values by position: the inputs, the numbers, then the results."""

    numbers: Sequence[float]
    instructions: Sequence[tuple[Code, int, int]]


@inlined
def _elementwise(code: int, x: Any, y: Any) -> Any:
    if code == Code.ADD:
        return x + y
    if code == Code.SUBTRACT:
        return x - y
    if code == Code.MULTIPLY:
        return x * y
    if code == Code.DIVIDE:
        return x / y
    if code == Code.MAXIMUM:
        return maximum(x, y)
    if code == Code.MINIMUM:
        return minimum(x, y)
    if code == Code.IS_GREATER:
        return where(x > y, 1.0, 0.0)
    if code == Code.SQRT:
        return sqrt(x)
    return exp(x) if code == Code.EXP else tanh(x)


@inlined
def _apply(code: int, registers: Array, result: int, left: int, right: int, size: int) -> None:
    for at in range(0, size, WIDTH):
        x, y = load(registers, left + at, WIDTH), load(registers, right + at, WIDTH)
        store(registers, result + at, WIDTH, _elementwise(code, x, y))


@inlined
def _reduced(code: int, registers: Array, row: int, width: int) -> Any:
    neutral = -math.inf if code == Code.ROW_MAX else 0.0
    lanes = splat(neutral)
    for at in range(0, width, WIDTH):
        x = where(first_lanes(width - at), load(registers, row + at, WIDTH), neutral)
        lanes = maximum(lanes, x) if code == Code.ROW_MAX else lanes + x
    if code == Code.ROW_MAX:
        return splat(largest_lane(lanes))
    return splat(sum_of_lanes(lanes) / (width if code == Code.ROW_MEAN else 1))


@inlined
def _fill(registers: Array, start: int, size: int, x: Any) -> None:
    for at in range(start, start + size, WIDTH):
        store(registers, at, WIDTH, x)


@inlined
def _read_row(
    x: Array, source: int, is_vector: int, registers: Array, target: int, width: int
) -> None:
    for at in range(0, width, WIDTH):
        value = load(x, source + at, width - at) if is_vector else splat_from(x, source)
        store(registers, target + at, WIDTH, value)


@inlined
def _execute(line: Array, registers: Array, size: int, width: int) -> None:
    """Carry out one instruction, on registers of `size` elements."""
    code, result, left, right = line[0], line[1] * size, line[2] * size, line[3] * size
    if code == Code.ADD:  # The commonest get loops of their own, without the choice.
        _apply(Code.ADD, registers, result, left, right, size)
    elif code == Code.SUBTRACT:
        _apply(Code.SUBTRACT, registers, result, left, right, size)
    elif code == Code.MULTIPLY:
        _apply(Code.MULTIPLY, registers, result, left, right, size)
    elif code < Code.ROW_SUM:
        _apply(code, registers, result, left, right, size)
    else:
        padded = runs_of(WIDTH, width) * WIDTH
        for at in range(0, size, padded):
            _fill(registers, result + at, padded, _reduced(code, registers, left + at, width))


@compiled
def _run_rows(
    item: int, thread: int, inputs: Any, program: Any, scratch: Array, out: Array, sizes: Shape
) -> None:
    (strides, numbers, lines), (width, padded, block_rows, item_rows) = program, sizes
    registers, size = scratch[thread], block_rows * padded
    first, stop = item * item_rows, min((item + 1) * item_rows, len(out) // width)
    for index, number in enumerate(numbers):
        _fill(registers, (len(strides) + index) * size, size, splat(number))
    for top in range(first, stop, block_rows):
        for index in range(len(strides)):
            down, across = strides[index, 0], strides[index, 1]
            for row in range(block_rows if down or top == first else 0):
                source = min(top + row, stop - 1) * down  # A short block repeats its last row.
                _read_row(
                    inputs[index], source, across, registers, index * size + row * padded, width
                )
        for line in range(len(lines)):
            _execute(lines[line], registers, size, width)
        for row in range(min(block_rows, stop - top)):
            for at in range(0, width, WIDTH):
                value = load(registers, lines[-1, 1] * size + row * padded + at, WIDTH)
                store(out, (top + row) * width + at, width - at, value)


@compiled
def _run(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_run_rows, arguments))


def _with_registers(inputs: int, instructions: Sequence[tuple[Code, int, int]]) -> Array:
    """Return rows of code, result and operands, where a result takes a register that is done."""
    last_read = {value: line for line, (_, *read) in enumerate(instructions) for value in read}
    registers, free, program = list(range(inputs)), list[int](), []
    for line, (code, left, right) in enumerate(instructions):
        free += [registers[v] for v in {left, right} if v >= inputs and last_read[v] == line]
        registers.append(free.pop() if free else max(registers) + 1)
        program.append((code, registers[-1], registers[left], registers[right]))
    return np.array(program, OFFSET)


def _result_shape(shapes: Sequence[Shape], program: Program) -> Shape | None:
    """Return the shape that all inputs broadcast to, if the result has it and rows are whole."""
    try:
        whole, values = np.broadcast_shapes(*shapes), [*shapes, *[()] * len(program.numbers)]
    except ValueError:
        return None
    for code, left, right in program.instructions:
        if code < Code.ROW_SUM:
            values.append(np.broadcast_shapes(values[left], values[right]))
        elif values[left] == whole:
            values.append((*whole[:-1], 1))
        else:
            return None
    return whole if whole and values[-1] == whole else None


def program_kernel(program: Program, shapes: Sequence[Shape]) -> Kernel | None:
    """Return a kernel for inputs of these shapes, if each is whole, a row, a column or a scalar."""
    shape = _result_shape(shapes, program)
    if shape is None or shape[-1] not in _WIDTHS:
        return None
    rows, width = math.prod(shape[:-1]), shape[-1]
    extents = [(math.prod(each[:-1]), math.prod(each[-1:])) for each in shapes]
    if any(height not in (1, rows) for height, _ in extents):
        return None
    strides = np.array([(length * (height > 1), length > 1) for height, length in extents], OFFSET)
    numbers, padded = np.array(program.numbers, FLOAT), runs_of(WIDTH, width) * WIDTH
    lines = _with_registers(len(shapes) + len(numbers), program.instructions)
    block_rows = max(_REGISTER_ELEMENTS // padded, 1)
    item_rows = block_rows * max(_ITEM_ELEMENTS // (block_rows * padded), 1)
    own_size = (int(lines[:, 1].max()) + 1) * block_rows * padded
    sizes, count = (width, padded, block_rows, item_rows), runs_of(item_rows, rows)
    unused = (NOTHING,) * (MOST_INPUTS - len(shapes))

    def kernel(*inputs: Array) -> Array:
        scratch = output((workers.thread_count(), own_size)).reshape(-1, own_size)
        arrays, out = (*map(flat, inputs), *unused), output(shape)
        _run(spin_pool.task_slot(), count, arrays, (strides, numbers, lines), scratch, out, sizes)
        return out.reshape(shape)

    return kernel
