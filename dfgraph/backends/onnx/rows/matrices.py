"""The diagonals of matrices, and linear systems."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.checks import unless
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    join,
    repeat,
    require,
)
from dfgraph.ops.linalg.bands import Band


def _versions(name: str) -> list[str]:
    return [name, f"Batch{name}", f"{name}V2", f"{name}V3"]


def _band(k: Term | None) -> Band:
    return Band.of(np.ravel(k.known("k")).tolist()) if k else Band()


def _layout(node: Node, k: Term, rows: Term, columns: Term, longest: Term) -> tuple[Term, Term]:
    """Return how long the diagonals `k` are, and where each starts in its packed row."""
    lengths, align = (rows + k.Min(0)).Min(columns - k.Max(0)), node.spec.alignment
    to_right = (k > 0).Where(k.constant(align.startswith("RIGHT")), int(align.endswith("RIGHT")))
    return lengths, to_right * (longest - lengths)


def _picked(x: Term, count: int, places: Term, used: Term, others: Any) -> Term:
    """Gather from the last `count` axes, flattened, and take `others` where a place is unused."""
    flat = x.reshape(x.shape(0, -count), x.count(-count))
    return used.Where(flat.Gather(used.Where(places, 0), axis=-1), others)


def _written(node: Node, packed: Term, band: Band, rows: Term, columns: Term, others: Any) -> Term:
    row, column, longest = rows.counting().unsqueeze(1), columns.counting(), packed.length(-1)
    k = column - row
    places = (
        (band.high - k) * longest + row.Min(column) + _layout(node, k, rows, columns, longest)[1]
    )
    return _picked(
        packed, 1 + len(band.stacked), places, (k >= band.low) & (k <= band.high), others
    )


@formula(*_versions("MatrixDiag"))
def matrix_diag(node: Node, packed: Term, k: Term | None = None, *given: Term) -> Term:
    band, longest = _band(k), packed.length(-1)
    rows, columns = [each.int64().reshape() for each in given[:2]] or [longest.constant(-1)] * 2
    least = longest - min(band.high, 0), longest + max(band.low, 0)
    side = ((rows < 0) & (columns < 0)).Where(least[0].Max(least[1]), 0)
    rows, columns = rows.Max(least[0]).Max(side), columns.Max(least[1]).Max(side)
    return _written(node, packed, band, rows, columns, given[2] if given else 0)


@formula(*_versions("MatrixSetDiag"))
def set_diag(node: Node, x: Term, packed: Term, k: Term | None = None) -> Term:
    return _written(node, packed, _band(k), x.length(-2), x.length(-1), x)


@formula(*_versions("MatrixDiagPart"))
def diag_part(node: Node, x: Term, given: Term | None = None, padding: Term | None = None) -> Term:
    band, rows, columns = _band(given), x.length(-2), x.length(-1)
    k = rows.constant(np.arange(band.high, band.low - 1, -1).reshape(*band.stacked, 1))
    longest = (rows + min(band.high, 0)).Min(columns - max(band.low, 0))
    lengths, starts = _layout(node, k, rows, columns, longest)
    steps = longest.counting() - starts
    places = (steps - k.Min(0)) * columns + steps + k.Max(0)
    return _picked(x, 2, places, (steps >= 0) & (steps < lengths), padding or 0)


@formula("MatrixBandPart", "BatchMatrixBandPart")
def band_part(node: Node, x: Term, lower: Term, upper: Term) -> Term:
    lower, upper = lower.int64().reshape(), upper.int64().reshape()
    if (lower < 0).value is None or lower.value >= 0:
        x = x.Trilu((lower < 0).Where(-x.length(-2), -lower), upper=1)
    if (upper < 0).value is None or upper.value >= 0:
        x = x.Trilu((upper < 0).Where(x.length(-1), upper), upper=0)
    return x


def _is_diagonal(size: Term) -> Term:
    return size.counting().unsqueeze(1).Equal(size.counting())


def _swapped(x: Term) -> Term:
    return x.transpose(*range(x.rank - 2), x.rank - 1, x.rank - 2)


def _eliminated(a: Term, b: Term) -> list[Term]:
    """Solve `a @ x = b` by Gauss-Jordan. Also return the determinant's sign and logarithm."""
    size, rows = a.length(-1), a.length(-1).counting().unsqueeze(1)

    def step(i: Term, both: Term, sign: Term, log: Term) -> list[Term]:
        column = both.Gather(i.unsqueeze(0), axis=-1)
        best = (rows >= i).Where(column.Abs(), -1).ArgMax(axis=-2)
        row = rows.Equal(best).Where(both, 0).sum(-2, keep=True)
        both = rows.Equal(best).Where(both.Gather(i.unsqueeze(0), axis=-2), both)
        pivot, column = (each.Gather(i.unsqueeze(0), axis=-1) for each in (row, both))
        both = rows.Equal(i).Where(row / pivot, both - column * (row / pivot))
        turned = sign * best.Equal(i).Where(pivot, -pivot).Sign()
        return [
            both,
            sign.Equal(0).Where(0, turned),
            sign.Equal(0).Where(log, log + pivot.Abs().Log()),
        ]

    a, b = a.to(dtypes.float64), b.to(dtypes.float64)
    system = join([x.expand(y.shape(0, -2), 1, 1) for x, y in ((a, b), (b, a))], -1)
    ones = a.constant(1).expand(a.shape(0, -2), 1, 1)
    both, sign, log = repeat(size, step, system, ones, ones * 0)
    return [both.cut(-1, size), sign.Squeeze([-2, -1]), log.Squeeze([-2, -1])]


def _solution(a: Term, b: Term) -> Term:
    x, sign, _ = _eliminated(a, b)
    return unless(sign.Equal(0), x)


@formula("MatrixInverse", "BatchMatrixInverse", "MatrixSolve", "BatchMatrixSolve")
def solve(node: Node, a: Term, b: Term | None = None) -> Term:
    return _solution(_swapped(a) if node.spec.adjoint else a, b or _is_diagonal(a.length(-1)))


@formula("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def substitute(node: Node, a: Term, b: Term) -> Term:
    """Find one unknown at a time, so that a NaN spoils only those that depend on it."""
    a, b = (_swapped(a) if node.spec.adjoint else a).to(dtypes.float64), b.to(dtypes.float64)
    size, is_lower = a.length(-1), node.spec.lower != node.spec.adjoint
    rows = size.counting().unsqueeze(1)

    def step(index: Term, x: Term) -> list[Term]:
        i = (index if is_lower else size - 1 - index).unsqueeze(0)
        column = a.Gather(i, axis=-1)
        pivot = column.Gather(i, axis=-2)
        found = x.Gather(i, axis=-2) / unless(pivot.Equal(0), pivot)
        rest = (rows > i if is_lower else rows < i).Where(x - column * found, x)
        return [rows.Equal(i).Where(found, rest)]

    return repeat(size, step, b.expand(a.shape(0, -2), 1, 1))[0]


@formula("MatrixSolveLs", "BatchMatrixSolveLs")
def least_squares(node: Node, a: Term, b: Term, penalty: Term) -> Term:
    require(node.spec.fast, "fast is false")
    a, b = a.to(dtypes.float64), b.to(dtypes.float64)

    def solved(gram: Term, b: Term) -> Term:
        return _solution(_is_diagonal(gram.length(-1)).Where(gram + penalty, gram), b)

    (result,) = a.out.branch(
        (a.length(-2) >= a.length(-1)).wire,
        lambda: [solved(_swapped(a) @ a, _swapped(a) @ b).wire],
        lambda: [(_swapped(a) @ solved(a @ _swapped(a), b)).wire],
    )
    return Term(a.out, result)


@formula("MatrixDeterminant", "BatchMatrixDeterminant", "LogMatrixDeterminant")
def determinant(node: Node, a: Term) -> list[Term]:
    _, sign, log = _eliminated(a, a.cut(-1, 0, 1))
    return [sign, log] if node.type.startswith("Log") else [sign * log.Exp()]


@formula("Cholesky", "BatchCholesky")
def cholesky(node: Node, a: Term) -> Term:
    columns = a.length(-1).counting()

    def step(i: Term, rest: Term) -> list[Term]:
        column = rest.at(i, -1)
        column = (columns >= i).Where(column / column.at(i, -1).unsqueeze(-1).Sqrt(), 0)
        tall = column.unsqueeze(-1)
        return [columns.Equal(i).Where(tall, rest - tall * column.unsqueeze(-2))]

    return repeat(a.length(-1), step, a)[0].Trilu(upper=0)


@formula("Diag")
def diag(node: Node, x: Term) -> Term:
    return _is_diagonal(x.count()).Where(x.reshape(-1), 0).reshape(x.shape(), x.shape())


@formula("DiagPart")
def tensor_diag_part(node: Node, x: Term) -> Term:
    count = x.count(x.rank // 2)
    return x.reshape(-1).Gather(count.counting() * (count + 1)).reshape(x.shape(x.rank // 2))
