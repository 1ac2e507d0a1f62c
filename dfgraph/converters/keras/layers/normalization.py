"""Normalization by stored statistics, or by those of each example."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, axes_of, layer, move_axis, rank_of, sizes, spread
from dfgraph.core.tensor import Tensor

_SCALES = "gamma?scale beta?center"
_STATISTICS = (
    "moving_mean moving_variance moving_stddev?renorm renorm_mean?renorm renorm_stddev?renorm"
)


def _standardized(x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    centered = x - tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.square(centered), axes, keepdims=True)
    return tf.multiply(centered, tf.rsqrt(variance + epsilon))


def _scaled(call: Call, y: Tensor, axes: list[int]) -> Tensor:
    y = y * spread(call.weight("gamma"), y, axes) if call.has("gamma") else y
    return y + spread(call.weight("beta"), y, axes) if call.has("beta") else y


@layer("BatchNormalization", f"{_SCALES} {_STATISTICS}", keeps_mask=True)
def batch_normalization(call: Call, x: Tensor) -> Tensor:
    axes, epsilon = axes_of(x, call.get("axis", -1)), call.get("epsilon", 1e-3)
    is_training = call.conversion.is_training and call.get("trainable", True)
    if call.get("mode") == 1:  # Keras 1 had modes: by example, and always by batch.
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        deviation = tf.sqrt(tf.reduce_mean(tf.square(centered), -1, keepdims=True) + epsilon)
        return _scaled(call, centered / (deviation + epsilon), axes)
    if call.get("mode") == 2 or is_training:
        others = [axis for axis in range(rank_of(x)) if axis not in axes]
        return _scaled(call, _standardized(x, others, epsilon), axes)
    mean, variance = call.weight("moving_mean"), call.weight("moving_variance")
    if x.rank == 4 and axes in ([1], [3]) and mean.rank == 1 and x.dtype == tf.float32:
        gamma = call.weight("gamma") if call.has("gamma") else tf.ones(sizes(mean))
        beta = call.weight("beta") if call.has("beta") else tf.zeros(sizes(mean))
        y, *_ = tf.raw_ops.FusedBatchNormV3(
            x=move_axis(x, axes[0], -1),
            scale=gamma,
            offset=beta,
            mean=mean,
            variance=variance,
            epsilon=epsilon,
            is_training=False,
        )
        return move_axis(y, -1, axes[0])
    y = (x - spread(mean, x, axes)) * spread(tf.rsqrt(variance + epsilon), x, axes)
    return _scaled(call, y, axes)


@layer("LayerNormalization", _SCALES, keeps_mask=True)
def layer_normalization(call: Call, x: Tensor) -> Tensor:
    axes, epsilon = axes_of(x, call["axis"]), call.get("epsilon", 1e-3)
    if call.get("rms_scaling"):
        _, variance = tf.nn.moments(x, axes, keepdims=True)
        return _scaled(call, x * tf.rsqrt(variance + epsilon), axes)
    return _scaled(call, _standardized(x, axes, epsilon), axes)


@layer("RMSNormalization", "scale")
def rms_normalization(call: Call, x: Tensor) -> Tensor:
    axes = axes_of(x, call["axis"])
    y = x * tf.rsqrt(tf.reduce_mean(tf.square(x), axes, keepdims=True) + call.get("epsilon", 1e-6))
    return tf.multiply(y, spread(call.weight("scale"), x, axes))


@layer("GroupNormalization", _SCALES, keeps_mask=True)
def group_normalization(call: Call, x: Tensor) -> Tensor:
    (axis,), shape = axes_of(x, call["axis"]), sizes(x)
    if call.mask(x) is not None and call.version < 3:
        raise NotImplementedError
    groups = shape[axis] if call["groups"] == -1 else call["groups"]
    grouped = tf.reshape(x, [*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]])
    within = [each for each in range(1, len(shape) + 1) if each != axis]
    return _scaled(call, tf.reshape(_standardized(grouped, within, call["epsilon"]), shape), [axis])


@layer("UnitNormalization", keeps_mask=True)
def unit_normalization(call: Call, x: Tensor) -> Tensor:
    return tf.nn.l2_normalize(x, call.get("axis", -1), 1e-12 if call.version < 3 else 1e-24)


@layer("Normalization", "mean variance count")
def normalization(call: Call, x: Tensor, mask: Tensor | None = None) -> Tensor:
    def statistic(name: str) -> Tensor:
        value = call.weight(name) if call.has(name) else tf.constant(call[name], x.dtype)
        is_one = value.shape.num_elements() == 1
        return tf.reshape(value, []) if is_one else spread(value, x, axes_of(x, call["axis"]))

    mean, deviation = statistic("mean"), tf.maximum(tf.sqrt(statistic("variance")), 1e-7)
    y = x * deviation + mean if call.get("invert") else (x - mean) / deviation
    return call.masked(y, call.mask(x) if call.version >= 3 else None)
