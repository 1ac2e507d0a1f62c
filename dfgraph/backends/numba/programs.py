"""Joining nodes into programs for `rows`: each op type is a formula in its instructions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from dfgraph.backends.numba import rows
from dfgraph.backends.numba.native import Shape, by_shapes
from dfgraph.backends.numba.rows import Code
from dfgraph.core import dtypes
from dfgraph.core.registry import Kernel
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.passes.chains import Chain, chains_among, has_input_of
from dfgraph.runtime.passes.fusing import Fuser
from dfgraph.runtime.passes.patterns import scalar_of
from dfgraph.runtime.regions import Region

_LEAST_ELEMENTS = 1 << 14
_LEAST_PASSES = 2
_MOST_NODES = 64  # Each number has a register, and all should stay in cache.


class _Term:
    """A value of a program. Arithmetic on it adds an instruction to the `script`."""

    def __init__(self, script: list[tuple[_Term, Code, _Operand, _Operand]]) -> None:
        self.script = script

    def then(self, code: Code, other: _Operand | None = None, flip: bool = False) -> _Term:
        result, other = _Term(self.script), self if other is None else other
        self.script.append((result, code, other, self) if flip else (result, code, self, other))
        return result

    def __add__(self, other: _Operand) -> _Term:
        return self.then(Code.ADD, other)

    def __sub__(self, other: _Operand) -> _Term:
        return self.then(Code.SUBTRACT, other)

    def __mul__(self, other: _Operand) -> _Term:
        return self.then(Code.MULTIPLY, other)

    def __truediv__(self, other: _Operand) -> _Term:
        return self.then(Code.DIVIDE, other)

    def __rtruediv__(self, other: float) -> _Term:
        return self.then(Code.DIVIDE, other, flip=True)


_Operand = _Term | float
_Formula = Callable[..., _Term]
"""A node's result, given a term for each of its float inputs."""


def _square(x: _Term) -> _Term:
    return x * x


def _softmax(x: _Term) -> _Term:
    powers = (x - x.then(Code.ROW_MAX)).then(Code.EXP)
    return powers / powers.then(Code.ROW_SUM)


_FORMULAS: dict[str, _Formula] = {
    "Add": lambda x, y: x + y,
    "AddV2": lambda x, y: x + y,
    "Exp": lambda x: x.then(Code.EXP),
    "Maximum": lambda x, y: x.then(Code.MAXIMUM, y),
    "Minimum": lambda x, y: x.then(Code.MINIMUM, y),
    "Mul": lambda x, y: x * y,
    "Neg": lambda x: x * -1.0,
    "RealDiv": lambda x, y: x / y,
    "Relu": lambda x: x.then(Code.MAXIMUM, 0.0, flip=True),
    "Relu6": lambda x: x.then(Code.MAXIMUM, 0.0, flip=True).then(Code.MINIMUM, 6.0),
    "ReluGrad": lambda g, x: g * x.then(Code.IS_GREATER, 0.0),
    "Rsqrt": lambda x: 1.0 / x.then(Code.SQRT),
    "Sigmoid": lambda x: 1.0 / ((x * -1.0).then(Code.EXP) + 1.0),
    "Softmax": _softmax,
    "Sqrt": lambda x: x.then(Code.SQRT),
    "Square": _square,
    "SquaredDifference": lambda x, y: _square(x - y),
    "Sub": lambda x, y: x - y,
    "Tanh": lambda x: x.then(Code.TANH),
}
_POWERS: dict[float, _Formula] = {2: lambda x, _: x * x, 3: lambda x, _: x * x * x}
_REDUCTIONS = {"Max": Code.ROW_MAX, "Mean": Code.ROW_MEAN, "Sum": Code.ROW_SUM}


def _formula(node: PlanNode) -> _Formula | None:
    kind = node.type
    if node.is_constant or not node.outputs or node.outputs[0].dtype is not dtypes.float32:
        return None
    if kind == "Pow":
        return _POWERS.get(scalar_of(node.inputs[1]) or 0)
    if kind in _REDUCTIONS:
        shape, axes = node.inputs[0].dims, node.inputs[1].constant
        is_last = shape and axes is not None and axes.ravel().tolist() in ([-1], [len(shape) - 1])
        keeps_dims = node.spec.attrs["keep_dims"]
        return (lambda x: x.then(_REDUCTIONS[kind])) if is_last and keeps_dims else None
    return _FORMULAS.get(kind)


def row_chains(ir: PlanGraph) -> list[list[PlanNode]]:
    """Return the groups of nodes that have a formula, give one result, and are worth a program."""
    members = [node for node in ir.nodes if not node.backend and _formula(node)]
    return list(filter(_repays, chains_among(members, Fuser(ir))))


def _repays(nodes: Sequence[PlanNode]) -> bool:
    is_large = any(has_input_of(_LEAST_ELEMENTS, node) for node in nodes)
    passes = sum(node.spec.cost_per_element or 1 for node in nodes)
    return is_large and passes >= _LEAST_PASSES and len(nodes) <= _MOST_NODES


def compile_chain(region: Region) -> Kernel | None:
    """Return the kernel for one of `row_chains`, unless it has too many inputs."""
    chain = Chain(region.nodes)
    formulas = {node: formula for node in region.nodes if (formula := _formula(node))}
    floats = [value for value in region.inputs if value.dtype.base_dtype is dtypes.float32]
    arrays = [value for value in floats if scalar_of(value) is None]
    if len(arrays) > rows.MOST_INPUTS:
        return None
    program = _program(floats, arrays, formulas)
    positions = [region.inputs.index(value) for value in arrays]
    # A reduction was chosen by its static rank, which a feed may belie.
    ranks = {len(node.inputs[0].dims or ()) for node in formulas if node.type in _REDUCTIONS}

    def specialise(*shapes: Shape) -> Kernel | None:
        if max(map(math.prod, shapes)) < _LEAST_ELEMENTS or ranks - {max(map(len, shapes))}:
            return None
        run = rows.program_kernel(program, [shapes[at] for at in positions])
        return run and (lambda *inputs: run(*[inputs[at] for at in positions]))

    kernel = by_shapes(specialise, chain.kernel)
    # A chain that is only waited for has no output.
    return (lambda *inputs: [kernel(*inputs)]) if region.outputs else None


def _program(
    floats: Sequence[Value], arrays: Sequence[Value], formulas: dict[PlanNode, _Formula]
) -> rows.Program:
    script: list[tuple[_Term, Code, _Operand, _Operand]] = []
    terms = {value: _Term(script) for value in floats}
    for node, formula in formulas.items():
        terms[node.outputs[0]] = formula(*[terms[x] for x in node.inputs if x in terms])
    numbers: dict[_Operand, float] = {
        terms[value]: number for value in floats if (number := scalar_of(value)) is not None
    }
    numbers |= {x: x for _, _, *operands in script for x in operands if isinstance(x, float)}
    values = [*map(terms.get, arrays), *numbers, *(result for result, *_ in script)]
    instructions = [(code, values.index(x), values.index(y)) for _, code, x, y in script]
    return rows.Program(list(numbers.values()), instructions)
