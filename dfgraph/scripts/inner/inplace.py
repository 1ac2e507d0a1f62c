"""`inplace_ops`. All of them return a new tensor, and leave `x` as it is."""

from __future__ import annotations

from functools import partial

import dfgraph as tf
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor, TensorLike


def _changed(op_type: str, x: TensorLike, i: TensorLike, v: TensorLike) -> Tensor:
    """`i` is one row, a vector of rows, or None for the whole of `x`."""
    x = tf.convert_to_tensor(x)
    v = tf.convert_to_tensor(v, x.dtype.base_dtype)
    if i is None:
        return apply(op_type, x[None], [0], v[None])[0]
    rows = tf.to_int32(i)
    return apply(op_type, x, rows[None], v[None]) if rows.rank == 0 else apply(op_type, x, rows, v)


inplace_update = alias_inplace_update = partial(_changed, "InplaceUpdate")
inplace_add = alias_inplace_add = partial(_changed, "InplaceAdd")
inplace_sub = alias_inplace_sub = partial(_changed, "InplaceSub")
