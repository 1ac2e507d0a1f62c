"""`tf.keras.activations`."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api.keras.configs import Catalog, serialize
from dfgraph.core.tensor import Tensor, TensorLike

__all__ = [
    "deserialize",
    "elu",
    "exponential",
    "get",
    "hard_sigmoid",
    "linear",
    "relu",
    "selu",
    "serialize",
    "sigmoid",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
]

_CATALOG = Catalog("activation function", globals())
deserialize = _CATALOG.deserialize


def get(identifier: Any) -> Any:
    """Return an activation, given it or its name. None is `linear`."""
    return _CATALOG.get("linear" if identifier is None else identifier)


def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """Return `x` where it is positive, and elsewhere `alpha * (exp(x) - 1)`."""
    result = tf.nn.elu(x)
    return result if alpha == 1 else tf.where(result > 0, result, alpha * result)


def exponential(x: TensorLike) -> Tensor:
    return tf.exp(x)


def hard_sigmoid(x: TensorLike) -> Tensor:
    """Return `0.2 * x + 0.5`, kept within 0 and 1."""
    return tf.clip_by_value(0.2 * tf.convert_to_tensor(x) + 0.5, 0.0, 1.0)


def linear(x: TensorLike) -> TensorLike:
    return x


def relu(
    x: TensorLike, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0
) -> Tensor:
    """Return `x` above `threshold`, up to `max_value`, and below it `alpha * (x - threshold)`."""
    x = tf.convert_to_tensor(x)
    result = x * tf.cast(x > threshold, x.dtype) if threshold else tf.nn.relu(x)
    if max_value is not None:
        result = tf.clip_by_value(result, 0.0, max_value)
    return result - alpha * tf.nn.relu(threshold - x) if alpha else result


def selu(x: TensorLike) -> Tensor:
    return tf.nn.selu(x)


def sigmoid(x: TensorLike) -> Tensor:
    return tf.sigmoid(x)


def softmax(x: TensorLike, axis: int = -1) -> Tensor:
    """Return the softmax along an axis of a batch."""
    x = tf.convert_to_tensor(x)
    if x.rank is not None and x.rank < 2:
        raise ValueError(f"Cannot apply softmax to a tensor without a batch axis: {x}")
    return tf.nn.softmax(x, axis)


def softplus(x: TensorLike) -> Tensor:
    return tf.nn.softplus(x)


def softsign(x: TensorLike) -> Tensor:
    return tf.nn.softsign(x)


def tanh(x: TensorLike) -> Tensor:
    return tf.tanh(x)
