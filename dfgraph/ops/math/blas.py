"""Matrix products, shared among the workers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array

ALL = slice(None)

Finish = Callable[[Array, slice, slice], None]
"""Changes a block of a product in place while it is in cache. Also takes its rows and columns."""

PRODUCTS_PER_PASS = 8  # BLAS multiplies about this many pairs while NumPy passes one element.
_FEW_ROWS = 3
_BLOCK_ELEMENTS = 1 << 16
_MIN_BLOCK_ROWS = 256  # Fewer do not repay BLAS for packing the right-hand matrix again.


def product(a: Array, b: Array, finish: Finish | None = None) -> Array:
    """Return `a @ b` for two matrices."""
    rows, columns = len(a), b.shape[1]
    if 1 < rows <= _FEW_ROWS and b.size < workers.SHARE * 4:
        # Row by row, BLAS does not first copy `b` into its own layout.
        block: Array = (a[:, None] @ b)[:, 0]
        if finish:
            finish(block, ALL, ALL)
        return block
    shares = workers.shares(max(rows // PRODUCTS_PER_PASS, 2) * b.size // 4)
    if shares == 1 and finish is None:
        return a @ b
    out = np.empty((rows, columns), a.dtype)

    def by_rows(some: slice) -> None:
        block = np.matmul(a[some], b, out[some])
        if finish:
            finish(block, some, ALL)

    def by_columns(some: slice) -> None:
        block = np.matmul(a, b[:, some], out[:, some])
        if finish:
            finish(block, ALL, some)

    if rows * 2 < columns and shares > 1:
        workers.each(by_columns, workers.cut(columns, shares))
    else:
        rounds = (
            min(out.size // _BLOCK_ELEMENTS, rows // _MIN_BLOCK_ROWS) // shares if finish else 1
        )
        workers.each(by_rows, workers.cut(rows, shares * max(rounds, 1)))
    return out


def batch_product(x: Array, y: Array) -> Array:
    """Return `x @ y` for stacks of matrices, which broadcast."""
    if y.ndim == 2 and x.size:  # One large product is faster than many small ones.
        return product(x.reshape(-1, len(y)), y).reshape(*x.shape[:-1], y.shape[1])
    shares = workers.shares(x.size * y.shape[-1] // PRODUCTS_PER_PASS // 4)
    if shares == 1 or x.shape[:-2] != y.shape[:-2]:
        return x @ y
    out = np.empty((*x.shape[:-1], y.shape[-1]), x.dtype)
    leading = next((axis for axis, size in enumerate(x.shape[:-2]) if size > 1), 0)
    parts = [(ALL,) * leading + (some,) for some in workers.cut(x.shape[leading], shares)]
    workers.each(lambda part: np.matmul(x[part], y[part], out[part]), parts)
    return out
