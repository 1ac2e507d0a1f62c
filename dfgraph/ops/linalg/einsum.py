"""Einstein summation. A product of two operands runs as one batched matrix product."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.core.dtypes import NUMERIC
from dfgraph.ops.array.arguments import filled
from dfgraph.ops.array.filling import ones_like
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_alike,
    dims,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.elementwise import HALVES, in_float32, sum_to_shape_of
from dfgraph.ops.naming import numbered

_ELLIPSIS = "..."
_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"


def _parse(equation: str) -> tuple[list[str], str]:
    """Return the term of each input, and that of the output, which the equation may imply."""
    text = "".join(equation.split())
    if not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", text):
        raise ValueError(f"{equation!r} is not an einsum equation")
    left, arrow, output = text.partition("->")
    if not arrow:
        once = sorted(label for label in _letters(left) if left.count(label) == 1)
        output = _leading(left) + "".join(once)
    if missing := set(_letters(output)) - set(left):
        raise ValueError(f"the output's label {min(missing)!r} is in no input of {equation!r}")
    return left.split(","), output


def _letters(term: str) -> str:
    """Return a term's labels, each once."""
    return "".join(dict.fromkeys(filter(str.isalpha, term)))


def _leading(term: str) -> str:
    return _ELLIPSIS if _ELLIPSIS in term else ""


def _among(labels: str, others: str) -> str:
    return "".join(label for label in labels if label in others)


@lru_cache(maxsize=1024)
def _spelled_out(equation: str, ranks: tuple[int, ...]) -> tuple[list[str], str, str]:
    """Return the terms with a label for each axis under an ellipsis, and those new labels."""
    terms, output = _parse(equation)
    counts = [
        rank - len(term.replace(_ELLIPSIS, "")) for term, rank in zip(terms, ranks, strict=True)
    ]
    for term, rank, count in zip(terms, ranks, counts, strict=True):
        if count < 0 or (count and _ELLIPSIS not in term):
            raise ValueError(f"{term!r} does not describe a tensor of rank {rank}")
    spare = "".join(label for label in string.ascii_letters if label not in equation)[: max(counts)]
    if spare and _ELLIPSIS not in output:
        raise ValueError(f"the output of {equation!r} needs an ellipsis, as the inputs use theirs")
    terms = [
        term.replace(_ELLIPSIS, spare[len(spare) - count :])
        for term, count in zip(terms, counts, strict=True)
    ]
    return terms, output.replace(_ELLIPSIS, spare), spare


def _rearranged(x: Array, term: str, wanted: str) -> Array:
    """Transpose, take diagonals and sum, to go from one term to another."""
    return x if term == wanted else np.asarray(np.einsum(f"{term}->{wanted}", x), x.dtype)


def _contracted(a: Array, b: Array, left: str, right: str, output: str) -> Array:
    shared = _among(_letters(left), right)
    batch = _among(shared, output)
    inner = "".join(label for label in shared if label not in output)
    rows, columns = (
        "".join(label for label in _among(_letters(term), output) if label not in shared)
        for term in (left, right)
    )
    a, b = (
        _rearranged(a, left, batch + rows + inner),
        _rearranged(b, right, batch + inner + columns),
    )
    a_batch, b_batch = a.shape[: len(batch)], b.shape[: len(batch)]
    row_sizes = a.shape[len(batch) : len(batch + rows)]
    column_sizes = b.shape[len(batch + inner) :]
    depth = math.prod(a.shape[len(batch + rows) :])
    a = a.reshape(*a_batch, math.prod(row_sizes), depth)
    b = b.reshape(*b_batch, depth, math.prod(column_sizes))
    product = a * b if depth == 1 else a @ b
    whole = product.reshape(product.shape[:-2] + row_sizes + column_sizes)
    return _rearranged(whole, batch + rows + columns, output)


@op("Einsum", inputs="inputs:N*T", outputs="output:T")
class Einsum(Op):
    equation: str
    N: int
    T: DType = one_of(NUMERIC)

    def infer_shape(self, *inputs: Tensor) -> Dims:
        terms, _ = _parse(self.equation)
        if len(terms) != self.N or self.N > 2:
            raise ValueError(f"{self.equation!r} must have a term for each of one or two inputs")
        shapes = []
        for term, each in zip(terms, inputs, strict=True):
            if each.dims is None and _ELLIPSIS in term:
                return None
            shapes.append((None,) * len(term) if each.dims is None else each.dims)
        return self._shape(shapes)

    def _shape(self, shapes: Sequence[Ranked]) -> Ranked:
        terms, output, broadcast = _spelled_out(self.equation, tuple(map(len, shapes)))
        sizes: dict[str, Any] = {}
        for term, shape in zip(terms, shapes, strict=True):
            for label, size in zip(term, shape, strict=True):
                known = sizes.setdefault(label, size)
                if label in broadcast and 1 in (known, size):
                    sizes[label] = size if known == 1 else known
                elif known != size:
                    sizes[label] = dims.merge_dim(known, size, f"the sizes of {label!r}")
        return tuple([sizes[label] for label in output])

    def kernel(self) -> Kernel:
        def evaluate(*inputs: Array) -> Array:
            shape: Any = self._shape([x.shape for x in inputs])
            terms, output, _ = _spelled_out(self.equation, tuple([x.ndim for x in inputs]))
            distinct = _letters(output)
            combine: Kernel = _rearranged if self.N == 1 else _contracted
            result: Array = combine(*inputs, *terms, distinct)
            if distinct == output:
                return result
            # A label that the output repeats puts the result on a diagonal.
            spread = filled(shape, np.zeros((), result.dtype))
            _rearranged(spread, output, distinct)[...] = result
            return spread

        return in_float32(evaluate, self.T) if self.T in HALVES else evaluate

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        terms, output = _parse(self.equation)
        operands = list(zip(terms, inputs, strict=True))
        return [
            _gradient(
                term, x, [(output, g), *[(t, conj(y)) for t, y in operands[:n] + operands[n + 1 :]]]
            )
            for n, (term, x) in enumerate(operands)
        ]


def _summed(operands: Sequence[tuple[str, Tensor]], output: str, name: str | None = None) -> Tensor:
    terms, tensors = zip(*operands, strict=True)
    return apply(Einsum, list(tensors), equation=f"{','.join(terms)}->{output}", name=name)


def _gradient(term: str, x: Tensor, others: Sequence[tuple[str, Tensor]]) -> Tensor:
    """Return the gradient of one operand, given that of the output and any other operand."""
    rest = "".join(each for each, _ in others)
    reached = _leading(rest) + _among(_letters(term), rest)
    if reached == term and _ELLIPSIS not in rest:
        return _summed(others, term)
    # With the ellipsis in front, broadcasting is undone as for any elementwise op.
    plain = _leading(term) + _letters(term)
    template = _summed([(term, x)], plain)
    operands = [(reached, _summed(others, reached)), (plain, ones_like(template))]
    whole = _summed(operands, _leading(rest + term) + _letters(term))
    return _summed([(plain, sum_to_shape_of(whole, template))], term)


def _result_name(equation: str, inputs: Sequence[Tensor]) -> str | None:
    """Return the name of the last of the ops into which TensorFlow 1.15 expands an equation."""
    shapes = [x.dims for x in inputs if x.dims is not None]
    if len(shapes) < len(inputs):
        return None
    terms, output, spare = _spelled_out(equation, tuple(map(len, shapes)))
    labelled = zip("".join(terms), chain(*shapes), strict=True)
    unknown = {label for label, size in labelled if size is None}

    def in_order(labels: set[str]) -> str:
        return "".join(sorted(labels, key=lambda label: (label not in spare, label)))

    def reshaped(batch: str, rows: str, columns: str) -> list[str]:
        is_matrix = len(rows) == len(columns) == 1 and unknown.isdisjoint(batch + rows + columns)
        return [] if is_matrix else ["Reshape"]

    left, steps = terms[0], []
    for right in terms[1:]:
        shared = set(left) & set(right)
        batch, inner = in_order(shared & set(output)), in_order(shared - set(output))
        rows, columns = in_order(set(left) - shared), in_order(set(right) - shared)
        steps += ["transpose"] * (
            (left != batch + rows + inner) + (right != batch + inner + columns)
        )
        if inner:
            steps += reshaped(batch, rows, inner) + reshaped(batch, inner, columns)
            steps += ["MatMul", *reshaped(batch, rows, columns)]
        else:
            steps.append("Mul")
        left = batch + rows + columns
    steps += ["Sum"] * (len(left) > len(output)) + ["transpose"] * (_among(left, output) != output)
    return numbered(steps[-1], steps.count(steps[-1]) - 1) if steps else None


def einsum(equation: str, *inputs: TensorLike, name: str | None = None) -> Tensor:
    """Return a sum of products in Einstein's notation. Operands are multiplied left to right."""
    terms, output = _parse(equation)
    if len(terms) != len(inputs):
        raise ValueError(f"{equation!r} takes {len(terms)} inputs, got {len(inputs)}")
    with name_scope(name, "einsum", inputs):
        operands = list(zip(terms, convert_alike(*inputs, names=()), strict=True))
        name = _result_name(equation, [x for _, x in operands])
        while len(operands) > 2:
            pair, later = operands[0][0] + operands[1][0], "".join(t for t, _ in operands[2:])
            kept = _leading(pair) + _among(_letters(pair), later + output)
            operands[:2] = [(kept, _summed(operands[:2], kept))]
        return _summed(operands, output, name)
