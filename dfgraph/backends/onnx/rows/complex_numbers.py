"""Complex numbers, which ONNX Runtime lacks. Their wires have a last axis for the two parts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.backends.onnx.rows import (  # noqa: F401  (their rows are extended here)
    gathering,
    matrices,
    measuring,
    normalization,
    padding,
    products,
    reductions,
    reshaping,
    slicing,
)
from dfgraph.backends.onnx.rows.elementwise import atan2
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    formula,
    stack,
)
from dfgraph.backends.onnx.rows.terms import on_wires
from dfgraph.backends.onnx.table import ROWS, Row

# Each of these does the same to the real and to the imaginary parts.
_BY_PARTS = """Add AddN AddV2 BatchToSpaceND BiasAdd BroadcastTo Concat ConcatV2 Cumsum Diag
    DiagPart ExpandDims Fill Gather GatherNd GatherV2 Mean MirrorPad Neg Pack Pad PadV2 Reshape
    ReverseV2 Roll Select SelectV2 Slice SpaceToBatchND Split SplitV Squeeze StridedSlice Sub Sum
    Tile Transpose Unpack ZerosLike"""


_REAL_ROWS = dict(ROWS)


def _extends(*op_types: str) -> Callable[[Callable[..., Any]], None]:
    """Make a formula what the rows of some op types do with complex values."""

    def register(function: Callable[..., Any]) -> None:
        def row(out: OnnxBuilder, node: Node, *inputs: Wire) -> Any:
            if any(each.dtype.is_complex for each in (*node.inputs, *node.outputs)):
                return on_wires(function, out, node, *inputs)
            return _REAL_ROWS[node.type].function(out, node, *inputs)

        ROWS.update(dict.fromkeys(op_types, Row(row, takes_complex=True)))

    return register


def _parts(z: Term) -> tuple[Term, Term]:
    return z.at(0, -1), z.at(1, -1)


def _complex(real: Term, imag: Term) -> Term:
    if real.dims is None or None in real.dims or real.dims != imag.dims:
        real, imag = real.Expand(imag.shape()), imag.Expand(real.shape())
    return stack([real, imag], -1)


def _real_row(node: Node, *inputs: Term) -> list[Term]:
    out = inputs[0].out
    given = _REAL_ROWS[node.type].function(out, node, *[each.wire for each in inputs])
    return [Term(out, each) for each in ([given] if isinstance(given, Wire) else given) if each]


@_extends(*_BY_PARTS.split())
def by_parts(node: Node, *inputs: Term) -> list[Term]:
    pairs = zip(inputs, node.inputs, strict=True)
    sides = zip(
        *[_parts(x) if value.dtype.is_complex else (x, x) for x, value in pairs], strict=True
    )
    real, imag = (_real_row(node, *each) for each in sides)
    return [stack(each, -1) for each in zip(real, imag, strict=True)]


@_extends("Mul", "Square", "MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def product(node: Node, x: Term, y: Term | None = None) -> Term:
    (a, b), (c, d) = _parts(x), _parts(y or x)
    b = -b if getattr(node.spec, "adj_x", False) else b
    d = -d if getattr(node.spec, "adj_y", False) else d

    def times(p: Term, q: Term) -> Term:
        return _real_row(node, p, q)[0] if y else p * q

    return stack([times(a, c) - times(b, d), times(a, d) + times(b, c)], -1)


@_extends("Div", "RealDiv")
def quotient(node: Node, x: Term, y: Term) -> Term:
    (a, b), (c, d) = _parts(x.to(dtypes.float64)), _parts(y.to(dtypes.float64))
    return stack([a * c + b * d, b * c - a * d], -1) / (c * c + d * d).unsqueeze(-1)


@_extends("Exp")
def exp(node: Node, z: Term) -> Term:
    real, imag = _parts(z)
    return stack([imag.Cos(), imag.Sin()], -1) * real.Exp().unsqueeze(-1)


@_extends("Cast")
def cast(node: Node, x: Term) -> Term:
    if not node.inputs[0].dtype.is_complex:
        return x.to(node.dtype).unsqueeze(-1).Pad([0, 1], None, [-1])
    return x if node.outputs[0].dtype.is_complex else x.at(0, -1)


@formula("ConjugateTranspose", takes_complex=True)
def conjugate_transpose(node: Node, x: Term, perm: Term) -> Term:
    axes = [axis % perm.wire.size(0) for axis in perm.known("the permutation")]
    if not node.inputs[0].dtype.is_complex:
        return x.transpose(*axes)
    return x.transpose(*axes, len(axes)) * x.constant([1, -1])


def _size(z: Term) -> Term:
    real, imag = _parts(z.to(dtypes.float64))
    return (real * real + imag * imag).Sqrt()


_FUNCTIONS: dict[str, Callable[..., Term]] = {
    "Angle": lambda z: atan2(*_parts(z)[::-1]),
    "Complex": _complex,
    "ComplexAbs": _size,
    "Conj": lambda z: z * z.constant([1, -1]),
    "Imag": lambda z: z.at(1, -1),
    "Real": lambda z: z.at(0, -1),
}
formula(*_FUNCTIONS, takes_complex=True)(lambda node, *inputs: _FUNCTIONS[node.type](*inputs))
