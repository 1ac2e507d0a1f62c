"""Clipping by norm, which keeps gradients from exploding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from dfgraph.core.building import apply, convert_to_tensor
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.default_graph import name_scope
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, basic, math

__all__ = ["clip_by_average_norm", "clip_by_global_norm", "clip_by_norm", "global_norm"]


def _values_of(t: TensorLike) -> Tensor:
    return t.values if isinstance(t, IndexedSlices) else convert_to_tensor(t, name="t")


def _with_values(t: TensorLike, values: Tensor) -> Tensor | IndexedSlices:
    if isinstance(t, IndexedSlices):
        return IndexedSlices(values, t.indices, t.dense_shape)
    return values


def clip_by_norm(
    t: TensorLike,
    clip_norm: TensorLike,
    axes: Sequence[int] | int | None = None,
    name: str | None = None,
) -> Any:
    """Scale `t` down, where needed, so that its L2 norm over `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values_of(t)
        squares = math.reduce_sum(values * values, axes, keepdims=True)
        # The root has no gradient at zero, so it never sees one.
        positive = squares > 0
        root = math.sqrt(array.where(positive, squares, array.ones_like(squares)))
        norm = array.where(positive, root, squares)
        clipped = values * clip_norm / math.maximum(norm, clip_norm)
        clipped.shape.assert_is_compatible_with(values.shape)  # `clip_norm` must not enlarge it.
        return _with_values(t, basic.identity(clipped, scope))


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> Tensor:
    """Scale `t` down, if needed, so that its L2 norm over its size is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        limit = clip_norm * math.cast(array.size(t), t.dtype.base_dtype)
        return basic.identity(clip_by_norm(t, limit), scope)


def global_norm(t_list: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """Return the L2 norm of all the elements of several tensors. Nones are skipped."""
    present = [t for t in t_list if t is not None]
    with name_scope(name, "global_norm", present):
        halves = [apply("L2Loss", _values_of(t)) for t in present]
        return math.sqrt(math.reduce_sum(array.stack(halves)) * 2, name="global_norm")


def clip_by_global_norm(
    t_list: Iterable[TensorLike],
    clip_norm: TensorLike,
    use_norm: TensorLike = None,
    name: str | None = None,
) -> tuple[list[Any], Tensor]:
    """Scale tensors alike to a global norm of at most `clip_norm`; also return the norm before."""
    items = list(t_list)
    norm = global_norm(items, name) if use_norm is None else convert_to_tensor(use_norm)
    with name_scope(name, "clip_by_global_norm", [norm]) as scope:
        # `norm - norm` turns an infinite norm into NaN everywhere, so that it is noticed.
        scale = clip_norm / math.maximum(norm, clip_norm) + (norm - norm)
        stem = scope.split("/")[-2]
        names = (f"{stem}/_{index}" for index in range(len(items)))
        return [
            None if t is None else _with_values(t, math.multiply(_values_of(t), scale, each))
            for t, each in zip(items, names, strict=True)
        ], norm
