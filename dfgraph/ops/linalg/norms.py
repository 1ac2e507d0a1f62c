"""The lengths of vectors and matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dfgraph.ops.array.reshaping import squeeze, transpose
from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    name_scope,
    renamed_argument,
)
from dfgraph.ops.linalg.factorizations import svd
from dfgraph.ops.math.arithmetic import abs
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import conj
from dfgraph.ops.math.exponential import sqrt
from dfgraph.ops.math.reductions import reduce_max, reduce_sum


def norm(
    tensor: TensorLike,
    ord: float | str = "euclidean",
    axis: int | Sequence[int] | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """Return the norm of all elements, of vectors along an axis, or of matrices along two."""
    keepdims = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    axes = None if axis is None else np.ravel(axis).tolist()
    if axes is not None and (len(axes) not in (1, 2) or len(set(axes)) < len(axes)):
        raise ValueError(f"axis must be None, one axis or two different ones, got {axis}")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        result = _matrix_norm(x, ord, axes) if axes and axes[1:] else _vector_norm(x, ord, axes)
        result = cast(result, x.dtype)
        return result if keepdims else squeeze(result, axes)


def _vector_norm(x: Tensor, ord: float | str, axes: list[int] | None) -> Tensor:
    if ord in ("euclidean", 2):
        return sqrt(reduce_sum(x * conj(x), axes, keepdims=True))
    if isinstance(ord, str) or not ord > 0:
        raise ValueError(f"a vector's ord must be 'euclidean' or positive, got {ord!r}")
    if ord == np.inf:
        return reduce_max(abs(x), axes, keepdims=True)
    if ord == 1:
        return reduce_sum(abs(x), axes, keepdims=True)
    return reduce_sum(abs(x) ** ord, axes, keepdims=True) ** (1 / ord)


def _matrix_norm(x: Tensor, ord: float | str, axes: list[int]) -> Tensor:
    if ord in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes)
    if ord in (1, np.inf):
        summed, widest = axes if ord == 1 else reversed(axes)
        return reduce_max(reduce_sum(abs(x), summed, keepdims=True), widest, keepdims=True)
    if ord != 2:
        raise ValueError(f"a matrix's ord must be 'euclidean', 'fro', 1, 2 or inf, got {ord!r}")
    if x.rank is None:
        rank = apply("Rank", x)
        pair = axes % rank
        others = apply("ListDiff", apply("Range", 0, rank, 1), pair)
        order: TensorLike = apply("ConcatV2", [others, pair], 0)
    else:
        last = [dims.normalize_axis(axis, x.rank) for axis in axes]
        order = [axis for axis in range(x.rank) if axis not in last] + last
    largest = svd(transpose(x, order), compute_uv=False)[..., :1, None]
    return transpose(largest, apply("InvertPermutation", order))


def normalize(
    tensor: TensorLike,
    ord: float | str = "euclidean",
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `tensor` divided by its `norm`, and that norm with its axes kept."""
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        length = norm(x, ord, axis, keepdims=True)
        return x / length, length
