"""Penalties on weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dfgraph as tf
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops.nn.losses import l2_loss

Penalty = Callable[[Any], Tensor | None]


def _scaled(
    measure: Callable[[Any], Tensor], scale: TensorLike, scope: str | None, default_name: str
) -> Penalty:
    if isinstance(scale, int):
        raise ValueError(f"scale cannot be an integer: {scale}. Write {scale}.0.")
    if isinstance(scale, float) and scale < 0:
        raise ValueError(f"scale cannot be negative, got {scale}.")
    if isinstance(scale, float) and scale == 0:
        return lambda _: None

    def penalty(weights: Any, name: str | None = None) -> Tensor:
        with tf.name_scope(scope, default_name, [weights]) as name:
            weights = tf.convert_to_tensor(weights)
            factor = tf.convert_to_tensor(scale, weights.dtype.base_dtype, "scale")
            return tf.multiply(factor, measure(weights), name)

    return penalty


def l1_regularizer(scale: TensorLike, scope: str | None = None) -> Penalty:
    """Return a function that gives `scale` times the sum of magnitudes."""
    return _scaled(lambda weights: tf.reduce_sum(abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: TensorLike, scope: str | None = None) -> Penalty:
    """Return a function that gives `scale` times half the sum of squares."""
    return _scaled(l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(
    scale_l1: TensorLike = 1.0, scale_l2: TensorLike = 1.0, scope: str | None = None
) -> Penalty:
    """Return a function that gives the sum of both penalties."""
    both = [l1_regularizer(scale_l1), l2_regularizer(scale_l2)]
    return sum_regularizer(both, scope or "l1_l2_regularizer")


def sum_regularizer(
    regularizer_list: Iterable[Penalty | None], scope: str | None = None
) -> Penalty:
    """Return a function that gives the sum of several penalties."""
    penalties = [each for each in regularizer_list if each is not None]

    def penalty(weights: Any) -> Tensor | None:
        with tf.name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for each in penalties if (term := each(weights)) is not None]
            return tf.add_n(terms, name) if terms else None

    return penalty


def apply_regularization(regularizer: Penalty, weights_list: Iterable[Any] | None = None) -> Tensor:
    """Return the penalty on some weights, and add it to the collection `REGULARIZATION_LOSSES`."""
    weights = list(weights_list or tf.get_collection(tf.GraphKeys.WEIGHTS))
    if not weights:
        raise ValueError("There are no weights to regularize.")
    with tf.name_scope("get_regularization_penalty", values=weights) as name:
        terms = [tf.constant(0.0) if term is None else term for term in map(regularizer, weights)]
        total = tf.add_n(terms, name)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, total)
    return total
