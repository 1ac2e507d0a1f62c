"""Helpers that programs take from TensorFlow's inner modules, and that have no public name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.api.layers.arguments import choose
from dfgraph.core.default_graph import control_dependencies, name_scope
from dfgraph.core.shapes import ShapeLike, TensorShape
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops.basic import identity

__all__ = [
    "as_shape",
    "constant_value",
    "matrix",
    "scalar",
    "smart_cond",
    "unknown_shape",
    "vector",
    "with_dependencies",
]


def as_shape(shape: ShapeLike) -> TensorShape:
    """Return anything that describes a shape as a `TensorShape`."""
    return TensorShape(shape)


def unknown_shape(ndims: int | None = None) -> TensorShape:
    """Return a shape whose sizes are unknown, and without `ndims` its rank too."""
    return TensorShape(None if ndims is None else [None] * ndims)


def scalar() -> TensorShape:
    """Return the shape of a scalar."""
    return TensorShape([])


def vector(length: int | None) -> TensorShape:
    """Return the shape of a vector."""
    return TensorShape([length])


def matrix(rows: int | None, cols: int | None) -> TensorShape:
    """Return the shape of a matrix."""
    return TensorShape([rows, cols])


def smart_cond(
    pred: TensorLike,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    name: str | None = None,
) -> Any:
    """Like `tf.cond`, but a predicate that is known now builds its branch alone."""
    with name_scope(name, "smart_cond"):
        return choose(pred, true_fn, false_fn)


def with_dependencies(
    dependencies: Any, output_tensor: TensorLike, name: str | None = None
) -> Tensor:
    """Return `output_tensor`, once `dependencies` have run."""
    with control_dependencies(dependencies):
        return identity(output_tensor, name or "control_dependency")
