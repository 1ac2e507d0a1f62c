"""Products of matrices."""

from __future__ import annotations

from string import ascii_lowercase

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    formula,
    require,
    translates,
)


def _swapped(out: OnnxBuilder, x: Wire, rank: int) -> Wire:
    return out.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


@translates("MatMul", "SparseMatMul")
def matmul(out: OnnxBuilder, node: Node, a: Wire, b: Wire) -> Wire:
    a = _swapped(out, a, 2) if node.spec.transpose_a else a
    b = _swapped(out, b, 2) if node.spec.transpose_b else b
    return out.add("MatMul", out.cast(a, node.dtype), out.cast(b, node.dtype))


@translates("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    x = _swapped(out, x, x.rank) if node.spec.adj_x else x
    y = _swapped(out, y, y.rank) if node.spec.adj_y else y
    return out.add("MatMul", out.cast(x, node.dtype), out.cast(y, node.dtype))


@formula("Einsum")
def einsum(node: Node, *inputs: Term) -> Term:
    given, wanted = node.spec.equation.replace(" ", "").split("->")
    letters = sorted(set(filter(str.isalpha, given)))
    require(len(letters) <= len(ascii_lowercase), "its equation has more than 26 letters")
    require(all(wanted.count(each) < 2 for each in letters), "its result repeats a letter")
    if given.count("...") > 1:  # ONNX wants each ellipsis to stand for equally many axes.
        inputs = _with_equal_ellipses(given.split(","), inputs)
    if node.dtype.is_integer:
        given, inputs = _with_ones(given.split(","), wanted, inputs)
    renamed = dict(zip(map(ord, letters), ascii_lowercase, strict=False))
    return inputs[0].Einsum(*inputs[1:], equation=f"{given}->{wanted}".translate(renamed))


def _with_equal_ellipses(labels: list[str], inputs: tuple[Term, ...]) -> tuple[Term, ...]:
    spare = [x.rank - len(each) for x, each in zip(inputs, labels, strict=True)]
    return tuple(
        x.unsqueeze(*range(each.index("."), each.index(".") + max(spare) - own))
        for x, each, own in zip(inputs, labels, spare, strict=True)
    )


def axis_letters(labels: str, rank: int) -> str:
    """Return the letter of each axis in a term of an einsum, and a dot for those of `...`."""
    return labels.replace("...", "." * (rank - len(labels) + 3))


def _with_ones(
    labels: list[str], wanted: str, inputs: tuple[Term, ...]
) -> tuple[str, tuple[Term, ...]]:
    """Turn each plain sum into a product with ones. Only that is exact for large integers."""
    ones = {}
    for x, own in zip(inputs, labels, strict=True):
        for axis, letter in enumerate(axis_letters(own, x.rank)):
            if letter not in f".{wanted}" and sum(letter in each for each in labels) == 1:
                ones[letter] = x.constant(1).expand(x.length(axis))
    return ",".join([*labels, *ones]), (*inputs, *ones.values())


@formula("Cross")
def cross(node: Node, a: Term, b: Term) -> Term:
    def turned(x: Term) -> Term:
        return x.Gather([1, 2, 0], axis=-1)

    return turned(a * turned(b) - turned(a) * b)
