"""Wires with Python's operators, so that a row reads as its formula.

A method with a capital letter adds the ONNX op of that name: `(x * 2).Gather(rows, axis=1)`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.graph import Wire, stored_dtype
from dfgraph.backends.onnx.table import Node, translates
from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType

_Function = TypeVar("_Function", bound=Callable[..., Any])

_FOLDED_ELEMENTS = 1 << 14  # A larger result is left for the runtime to compute.
# Arithmetic on sizes and ranges is done at once where they are constant.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Clip": np.clip,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": lambda x, y: x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y,
    "Equal": np.equal,
    "Floor": np.floor,
    "Gather": lambda x, indices, axis=0: x.take(indices, axis),
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mod": lambda x, y, fmod=0: np.fmod(x, y) if fmod else np.mod(x, y),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Range": np.arange,
    "Sign": np.sign,
    "Sub": np.subtract,
    "Where": np.where,
}


def _operator(op_type: str) -> Callable[[Term, Any], Term]:
    return lambda self, other: self.add(op_type, self, other)


def _reflected(op_type: str) -> Callable[[Term, Any], Term]:
    return lambda self, other: self.add(op_type, other, self)


@dataclass(frozen=True, eq=False)
class Term:
    out: OnnxBuilder
    wire: Wire

    __array_ufunc__ = None  # An array on the left leaves the operation to the term.

    def __getattr__(self, op_type: str) -> Callable[..., Term]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return partial(self.add, op_type, self)

    def add(self, op_type: str, *operands: Any, **attrs: Any) -> Term:
        """Add a node, of which this term need not be an input."""
        result = self.out.add(op_type, *map(_unwrapped, operands), **attrs)
        if node := result.made_by(op_type):
            arrays = [each.constant for each in node.inputs if each]
            if op_type in _IN_NUMPY and all(each is not None for each in arrays):
                with np.errstate(all="ignore"):
                    value = _IN_NUMPY[op_type](*arrays, **node.attrs)
                if np.size(value) <= _FOLDED_ELEMENTS:
                    return self.constant(value, result.dtype)
        return Term(self.out, result)

    def many(self, op_type: str, gives: Sequence[Any], *operands: Any, **attrs: Any) -> list[Term]:
        """Add a node that takes this term first, and has an output for each of `gives`."""
        wires = self.out.add_many(op_type, gives, self.wire, *map(_unwrapped, operands), **attrs)
        return [Term(self.out, each) for each in wires]

    __add__, __radd__ = _operator("Add"), _reflected("Add")
    __sub__, __rsub__ = _operator("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _operator("Mul"), _reflected("Mul")
    # The quotient of integers is rounded towards zero.
    __truediv__, __rtruediv__ = _operator("Div"), _reflected("Div")
    __mod__, __matmul__ = _operator("Mod"), _operator("MatMul")
    __and__, __or__ = _operator("And"), _operator("Or")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")

    def __neg__(self) -> Term:
        return self.Neg()

    def __invert__(self) -> Term:
        return self.Not()

    @property
    def dtype(self) -> DType:
        return self.wire.dtype

    @property
    def dims(self) -> Dims:
        return self.wire.dims

    @property
    def rank(self) -> int:
        return self.wire.rank

    @property
    def value(self) -> Any:
        """The array of a constant, or else None."""
        return self.wire.constant

    def known(self, what: str) -> Any:
        return self.wire.known(what)

    def axis(self) -> int:
        """Return the one number in a constant that names an axis."""
        return int(np.ravel(self.known("the axis"))[0])

    def constant(self, value: Any, dtype: DType | None = None) -> Term:
        """Return a constant, by default of this term's type."""
        return Term(self.out, self.out.constant(value, dtype or self.dtype))

    def shaped(self, dims: Dims) -> Term:
        shaped(self.wire, dims)
        return self

    def to(self, dtype: DType) -> Term:
        return Term(self.out, self.out.cast(self.wire, dtype))

    def int64(self) -> Term:
        return self.to(dtypes.int64)

    def shape(self, start: int = 0, end: int | None = None) -> Term:
        return Term(self.out, self.out.shape(self.wire, start, end))

    def length(self, axis: int) -> Term:
        """Return the size of an axis as a scalar."""
        return self.shape(axis, axis + 1 or None).reshape()

    def count(self, start: int = 0, end: int | None = None) -> Term:
        """Return the product of the sizes of some axes."""
        if (sizes := self.shape(start, end)).value is not None:
            return sizes.constant(sizes.value.prod())
        return sizes.ReduceProd(keepdims=0).shaped(())

    def Gather(self, indices: Any, axis: int = 0) -> Term:
        if self.dtype is not dtypes.string or axis == -1 or len(self.dims or ()) == 1:
            return self.add("Gather", self, indices, axis=axis)
        # ONNX Runtime would copy only the first string of each row.
        return self.reshape(-1).Gather(self.positions().Gather(indices, axis), -1)

    def positions(self) -> Term:
        """Return a tensor of this shape that holds the position of each element in the flat one."""
        return self.count().counting().reshape(self.shape())

    def at(self, index: Any, axis: int = 0) -> Term:
        """Return what is at one index of an axis, without that axis."""
        index = index if isinstance(index, Term) else np.int64(index)
        result = self.Gather(index, axis=axis)
        return result.shaped(self.dims and (*self.dims[:axis], *self.dims[axis:][1:]))

    def cut(self, axis: int, start: Any, stop: Any = 2**62) -> Term:
        return self.Slice(self.vector(start), self.vector(stop), [axis])

    def vector(self, *parts: Any) -> Term:
        """Return numbers, scalars and vectors joined as one vector of int64."""
        terms = [
            x.int64() if isinstance(x, Term) else self.constant(x, dtypes.int64) for x in parts
        ]
        terms = [x.reshape(-1) if not x.dims else x for x in terms if x.dims != (0,)]
        if len(terms) < 2:
            return terms[0] if terms else self.constant([], dtypes.int64)
        sizes: list[Any] = [each.dims and each.dims[0] for each in terms]
        return join(terms, 0).shaped((None if None in sizes else sum(sizes),))

    def reshape(self, *sizes: Any) -> Term:
        """Give it the shape `vector(*sizes)`."""
        if not any(isinstance(each, Term) for each in sizes):
            result = Term(self.out, self.out.reshape(self.wire, sizes))
            return result.shaped((1,)) if (self.dims, sizes) == ((), (-1,)) else result
        shape = self.vector(*sizes)
        result = Term(self.out, self.out.reshape(self.wire, shape.wire))
        rank = shape.dims and shape.dims[0]
        return result.shaped((None,) * rank) if isinstance(rank, int) else result

    def expand(self, *sizes: Any) -> Term:
        return self.Expand(self.vector(*sizes))

    def unsqueeze(self, *axes: int) -> Term:
        return Term(self.out, self.out.unsqueeze(self.wire, *axes))

    def transpose(self, *perm: int) -> Term:
        return Term(self.out, self.out.transpose(self.wire, perm))

    def counting(self) -> Term:
        """Return 0, 1, 2 and so on, up to this scalar."""
        return self.constant(0).Range(self, 1).shaped((None,))

    def sum(self, *axes: int, keep: bool = False) -> Term:
        return self.ReduceSum(axes or None, keepdims=keep)

    def round_away(self) -> Term:
        """Round to the nearest whole number, and halves away from zero."""
        size = self.Abs()
        whole = size.Floor()
        return self.Sign() * (whole + (size - whole >= 0.5).to(self.dtype))


def _unwrapped(operand: Any) -> Any:
    return operand.wire if isinstance(operand, Term) else operand


def join(terms: Sequence[Term], axis: int) -> Term:
    return terms[0].Concat(*terms[1:], axis=axis) if len(terms) > 1 else terms[0]


def stack(terms: Sequence[Term], axis: int) -> Term:
    return join([each.unsqueeze(axis) for each in terms], axis)


def repeat(count: Term, step: Callable[..., Sequence[Term]], *start: Term) -> list[Term]:
    """Apply `step(index, *values)` so many times. Results beyond the next values are stacked."""
    out = count.out

    def body(*wires: Wire) -> list[Wire | None]:
        return [None, *[each.wire for each in step(*[Term(out, each) for each in wires])]]

    results = out.loop(count.int64().wire, None, [each.wire for each in start], body)
    return [Term(out, each) for each in results]


def on_wires(
    function: Callable[..., Any], out: OnnxBuilder, node: Node, *inputs: Wire
) -> list[Wire]:
    """Call a function of the `Node` and of terms, and cast its results to the outputs' types."""
    given = function(node, *[Term(out, each) for each in inputs])
    pairs = zip([given] if isinstance(given, Term) else given, node.outputs, strict=False)
    return [x.to(stored_dtype(value.dtype)).wire for x, value in pairs]


def formula(*op_types: str, takes_complex: bool = False) -> Callable[[_Function], _Function]:
    """Make a function of the `Node` and a term for each input the row of some op types."""

    def register(function: _Function) -> _Function:
        translates(*op_types, takes_complex=takes_complex)(partial(on_wires, function))
        return function

    return register


def formulas(**functions: Callable[..., Any]) -> None:
    """Add rows, named by op type, that are functions of the inputs alone."""
    formula(*functions)(lambda node, *inputs: functions[node.type](*inputs))
