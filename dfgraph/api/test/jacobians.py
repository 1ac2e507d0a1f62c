"""Checking `tf.gradients` against central differences."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.autodiff import gradients
from dfgraph.core import nest
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.ops.basic import placeholder

Feeds = Mapping[Any, Any]


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Sequence[Operation] | None = None,
    extra_feed_dict: Feeds | None = None,
) -> Any:
    """Return the Jacobian of `y` by `tf.gradients`, and by differences, in the default session.

    Each has a row per element of `x` and a column per element of `y`. A complex element counts as
    two real ones. A list of tensors `x` gives a list of such pairs.
    """
    if isinstance(x, list):
        starts = [None] * len(x) if x_init_value is None else x_init_value
        return [
            compute_gradient(each, shape, y, y_shape, start, delta, init_targets, extra_feed_dict)
            for each, shape, start in zip(x, x_shape, starts, strict=True)
        ]
    for target in init_targets or ():
        target.run()
    x = convert_to_tensor(x)
    start = np.random.random_sample(x_shape) if x_init_value is None else x_init_value
    point = np.array(start, x.dtype.base_dtype.numpy, order="C")
    if list(point.shape) != list(x_shape):
        raise ValueError(f"x_init_value must have shape {x_shape}, got {point.shape}.")
    feeds = {**(extra_feed_dict or {}), x: point}
    return _by_gradients(x, y, y_shape, feeds), _by_differences(x, y, y_shape, feeds, delta)


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Sequence[Operation] | None = None,
    extra_feed_dict: Feeds | None = None,
) -> float:
    """Return the largest difference between the Jacobians of `compute_gradient`."""
    found = nest.flatten(
        compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    )
    gaps = [np.abs(a - b).max(initial=0) for a, b in zip(found[::2], found[1::2], strict=True)]
    return float(np.max(gaps))


def _reals(values: Any) -> Any:
    """Return a flat view of an array's real numbers."""
    flat = np.ravel(values)
    return flat.view(flat.real.dtype)


def _by_gradients(x: Tensor, y: Tensor, y_shape: Sequence[int], feeds: Feeds) -> Any:
    seed = np.zeros(y_shape, y.dtype.base_dtype.numpy).reshape(np.shape(y.eval(feeds)))
    with y.graph.as_default():
        dy = placeholder(y.dtype.base_dtype, seed.shape)
        dx = convert_to_tensor(gradients(y, x, dy, unconnected_gradients="zero")[0])
    entries = _reals(seed)
    jacobian = np.zeros((_reals(feeds[x]).size, entries.size), feeds[x].real.dtype)
    for column in range(entries.size):
        entries[column] = 1
        jacobian[:, column] = _reals(dx.eval({**feeds, dy: seed}))
        entries[column] = 0
    return jacobian


def _by_differences(
    x: Tensor, y: Tensor, y_shape: Sequence[int], feeds: Feeds, delta: float
) -> Any:
    entries = _reals(feeds[x])
    columns = math.prod(y_shape) * (2 if y.dtype.is_complex else 1)
    jacobian = np.zeros((entries.size, columns), entries.dtype)
    for row, middle in enumerate(entries.copy()):
        entries[row] = middle + delta
        above = _reals(y.eval(feeds))
        entries[row] = middle - delta
        jacobian[row] = (above - _reals(y.eval(feeds))) / (2 * delta)
        entries[row] = middle
    return jacobian
