"""Choosing elements by a condition."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.array import measuring
from dfgraph.ops.kit import (
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    one_of,
    op,
)


@op("Where", inputs="input:T", outputs="index:int64")
class Where(Op):
    T: DType = one_of(dtypes.NUMERIC | dtypes.QUANTIZED | {dtypes.bool}, dtypes.bool)

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, input: Tensor) -> Dims:
        return (None, input.rank)

    def kernel(self) -> Kernel:
        return lambda input: np.argwhere(input).astype(np.int64, copy=False)


def _where(
    op_type: str, condition: TensorLike, x: TensorLike, y: TensorLike, name: str | None
) -> Tensor:
    if x is None and y is None:
        with name_scope(name, "Where", [condition]) as scope:
            return apply(Where, convert_to_tensor(condition, name="condition"), name=scope)
    if x is None or y is None:
        raise ValueError("x and y must both be non-None or both be None.")
    return apply(op_type, condition, x, y, name=name)


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """Take elements or rows from `x` where `condition` holds, else `y`; or list where it holds."""
    return _where("Select", condition, x, y, name)


def where_v2(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Tensor:
    """Like `where`, but the three arguments are broadcast against each other."""
    return _where("SelectV2", condition, x, y, name)


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """Keep the parts of `tensor` where `mask`, which lines up with it from `axis` on, is true."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor, mask = (
            convert_to_tensor(tensor, name="tensor"),
            convert_to_tensor(mask, name="mask"),
        )
        if not mask.rank:
            raise ValueError(f"The mask needs a known rank of 1 or more, got shape {mask.shape}.")
        first = axis or 0
        if first < 0 and tensor.rank is not None:
            first = dims.normalize_axis(first, tensor.rank)
        last = first + mask.rank
        if tensor.dims is not None:
            dims.merge(tensor.dims[first:last], mask.dims)
        if mask.rank > 1:
            sizes = measuring.shape(tensor)
            merged = apply("Prod", sizes[first:last], 0, keep_dims=True)
            tensor = apply(
                "Reshape", tensor, apply("ConcatV2", [sizes[:first], merged, sizes[last:]], 0)
            )
            mask = apply("Reshape", mask, [-1])
        return apply("GatherV2", tensor, apply("Squeeze", where(mask), squeeze_dims=[1]), first)
