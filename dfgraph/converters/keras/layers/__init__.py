"""The built-in layers, a module for each family."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import LAYERS, Call
from dfgraph.converters.keras.layers import (  # noqa: F401
    activations,
    applications,
    attention,
    categories,
    convolution,
    core,
    merging,
    normalization,
    operations,
    pooling,
    preprocessing,
    recurrent,
    reshaping,
    spectrograms,
)
from dfgraph.converters.keras.wiring import mapped
from dfgraph.core.tensor import Tensor


def build(call: Call, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Add the nodes of one call, or raise `NotImplementedError`."""
    row = LAYERS.get(call.layer.kind)
    if row is None:
        raise NotImplementedError

    def as_floats(x: Tensor) -> Tensor:
        is_right = x.dtype.base_dtype in (call.dtype, tf.string)
        return x if is_right else call.masked(tf.cast(x, call.dtype), call.mask(x))

    if row.takes_floats:
        args = [mapped(as_floats, args[0], Tensor), *args[1:]] if args else args
    # Keras 3 spells out the masks that it has passed along, and their absence.
    if call.layer.kind not in ("Operation", "TFOpLambda", "SlicingOpLambda"):
        kwargs = {key: value for key, value in kwargs.items() if value is not None}
    if not row.keeps_mask:
        return row.build(call, *args, **kwargs)
    mask = kwargs.pop("mask", None)
    y = row.build(call, *args, **kwargs)
    y = tf.identity(y) if y is args[0] else y
    return call.masked(y, call.mask(args[0]) if mask is None else mask)
