"""Layers that join several inputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, axes_of, layer, move_axis, rank_of, sizes
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor

_FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": tf.add,
    "Average": tf.add,
    "Maximum": tf.maximum,
    "Minimum": tf.minimum,
    "Multiply": tf.multiply,
    "Subtract": tf.subtract,
}
_MODES = {"sum": "Add", "ave": "Average", "max": "Maximum", "mul": "Multiply"}


def _inputs(call: Call, inputs: Any, masks: Any) -> tuple[list[Tensor], list[Tensor | None]]:
    """Return the inputs, among which Keras allows numbers, and their masks."""
    tensors = [x if isinstance(x, Tensor) else tf.constant(x, call.dtype) for x in as_list(inputs)]
    return tensors, masks or [call.mask(x) for x in tensors]


@layer(" ".join(_FUNCTIONS))
def elementwise(call: Call, inputs: Any, mask: Any = None, kind: str | None = None) -> Tensor:
    kind = kind or call.layer.kind
    tensors, masks = _inputs(call, inputs, mask)
    rank = max(x.rank or 0 for x in tensors)
    for index, x in enumerate(tensors):
        for _ in range(rank - (x.rank or rank)):  # The batch stays first.
            tensors[index] = tf.expand_dims(tensors[index], 1)
    known = [each for each in masks if each is not None]
    if call.version < 3:
        joined = reduce(tf.logical_and, known) if known else None
    else:
        joined = reduce(tf.logical_or, known) if len(known) == len(masks) else None
    if call.version >= 3 and known and kind in ("Multiply", "Maximum", "Minimum"):
        return call.masked(_skipping_masked(kind, tensors, masks), joined)
    y = reduce(_FUNCTIONS[kind], tensors)
    y = y / len(tensors) if kind == "Average" else y
    return call.masked(tf.identity(y) if len(tensors) == 1 else y, joined)


def _skipping_masked(kind: str, tensors: list[Tensor], masks: list[Tensor | None]) -> Tensor:
    """In Keras 3, an input takes no part where it is masked."""
    counts = [tf.constant(True) if each is None else tf.expand_dims(each, -1) for each in masks]
    y, is_set = tensors[0], counts[0]
    for x, is_counted in zip(tensors[1:], counts[1:], strict=True):
        y = tf.where_v2(is_counted, tf.where_v2(is_set, _FUNCTIONS[kind](y, x), x), y)
        is_set |= is_counted
    return tf.where_v2(is_set, y, tf.zeros([], y.dtype)) if kind == "Multiply" else y


@layer("Concatenate", takes_floats=False)
def concatenate(call: Call, inputs: Any, mask: Any = None) -> Tensor:
    tensors, masks = _inputs(call, inputs, mask)
    if len({x.dtype for x in tensors}) > 1:
        tensors = [tf.cast(x, call.dtype) for x in tensors]
    axis = call.get("axis", call.get("concat_axis", -1))
    y = tf.concat(tensors, axis)
    if all(each is None for each in masks):
        return y
    whole = [
        tf.fill(sizes(x)[:-1], True) if each is None else each
        for x, each in zip(tensors, masks, strict=True)
    ]
    (axis,) = axes_of(y, axis)
    if axis < rank_of(y) - 1:
        return call.masked(y, tf.concat(whole, axis))
    return call.masked(y, reduce(tf.logical_and if call.version < 3 else tf.logical_or, whole))


@layer("Dot")
def dot(call: Call, inputs: list[Tensor], mask: Any = None) -> Tensor:
    axes = (as_list(call.get("axes", call.get("dot_axes"))) * 2)[:2]
    pair = [move_axis(x, axis, -1) for x, axis in zip(inputs, axes, strict=True)]
    if call.get("normalize") or call.get("mode") == "cos":
        pair = [tf.nn.l2_normalize(x, -1) for x in pair]
    a, b = ("cdefgh"[: rank_of(pair[0]) - 2], "stuvwx"[: rank_of(pair[1]) - 2])
    y = tf.einsum(f"b{a}k,b{b}k->b{a}{b}", *pair)
    y = y if a or b else tf.expand_dims(y, 1)
    return tf.expand_dims(y, 1) if call.get("mode") == "cos" else y


@layer("Merge")
def merge(call: Call, inputs: list[Tensor]) -> Tensor:
    """Keras 1 had one layer for all of these."""
    mode = call["mode"] if call.get("mode_type", "raw") == "raw" else None
    if mode in _MODES:
        return elementwise(call, inputs, kind=_MODES[mode])
    if mode not in ("concat", "dot", "cos"):
        raise NotImplementedError
    return concatenate(call, inputs) if mode == "concat" else dot(call, inputs)
