"""Matrix products, shared among the workers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.core import workers
from dfgraph.ops.kit import Array

ALL = slice(None)

Epilogue = Callable[[Array, slice], None]
"""Changes some rows of a product in place, while they are in cache. It is told which they are."""

PRODUCTS_PER_PASS = 8  # BLAS multiplies about this many pairs while NumPy passes one element.
_FEW_ROWS = 3
_MIN_SHARE_ROWS = 48
_BLOCK_ELEMENTS = 1 << 16
_MIN_BLOCK_ROWS = 256  # Fewer do not repay BLAS for packing the right-hand matrix again.


def product(a: Array, b: Array, epilogue: Epilogue | None = None) -> Array:
    """Return `a @ b` for two matrices."""
    rows, columns = len(a), b.shape[1]
    shares = workers.threads_for(max(rows // PRODUCTS_PER_PASS, 2) * b.size // 4)
    out: Array
    if 1 < rows <= _FEW_ROWS and b.size < workers.MIN_WORK * 4:
        out = (a[:, None] @ b)[:, 0]  # Row by row, BLAS does not first pack `b`.
    elif shares > 1 and rows < min(columns, shares * _MIN_SHARE_ROWS):
        out = np.empty((rows, columns), a.dtype)
        parts = workers.cut(columns, shares)
        workers.parallel_for(lambda some: np.matmul(a, b[:, some], out[:, some]), parts)
    elif shares > 1 or (epilogue and rows > _MIN_BLOCK_ROWS):
        return _by_rows(a, b, epilogue, shares)
    else:
        out = a @ b
    if epilogue:
        epilogue(out, ALL)
    return out


def _by_rows(a: Array, b: Array, epilogue: Epilogue | None, shares: int) -> Array:
    out = np.empty((len(a), b.shape[1]), a.dtype)

    def compute(rows: slice) -> None:
        block = np.matmul(a[rows], b, out[rows])
        if epilogue:
            epilogue(block, rows)

    blocks = min(out.size // _BLOCK_ELEMENTS, len(a) // _MIN_BLOCK_ROWS) if epilogue else 1
    workers.parallel_for(compute, workers.cut(len(a), shares * max(blocks // shares, 1)))
    return out


def batch_product(x: Array, y: Array) -> Array:
    """Return `x @ y` for stacks of matrices, which broadcast."""
    if y.ndim == 2 and x.size:  # One large product is faster than many small ones.
        return product(x.reshape(-1, len(y)), y).reshape(*x.shape[:-1], y.shape[1])
    shares = workers.threads_for(x.size * y.shape[-1] // PRODUCTS_PER_PASS // 4)
    if shares == 1 or x.shape[:-2] != y.shape[:-2]:
        return x @ y
    out = np.empty((*x.shape[:-1], y.shape[-1]), x.dtype)
    leading = next((axis for axis, size in enumerate(x.shape[:-2]) if size > 1), 0)
    parts = [(ALL,) * leading + (some,) for some in workers.cut(x.shape[leading], shares)]
    workers.parallel_for(lambda part: np.matmul(x[part], y[part], out[part]), parts)
    return out
