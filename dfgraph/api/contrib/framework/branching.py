"""Branches that are decided while the graph is built, where that is possible."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dfgraph as tf
from dfgraph.api.layers.arguments import choose, static_flag
from dfgraph.core.tensor import TensorLike


def smart_cond(
    pred: TensorLike,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    name: str | None = None,
) -> Any:
    """Like `tf.cond`, but a predicate that is known now builds its branch alone."""
    with tf.name_scope(name, "smart_cond"):
        return choose(pred, true_fn, false_fn)


def smart_constant_value(pred: TensorLike) -> bool | None:
    """Return the value of a flag, or None if only a run can tell."""
    if not (tf.is_tensor(pred) or pred in (False, True)):
        raise TypeError(f"`pred` must be a tensor, a variable, a bool, 0 or 1; got {pred!r}.")
    return static_flag(pred)
