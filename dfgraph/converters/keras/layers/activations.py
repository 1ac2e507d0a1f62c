"""Activation functions, and the layers that are one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, axes_of, layer, node_name, sizes
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor

Activation = Callable[..., Tensor]

_KERAS = ("keras", "tf_keras", "tensorflow", "builtins")


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    if approximate:
        return tf.multiply(0.5 * x, 1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return tf.multiply(0.5 * x, 1 + tf.erf(x * math.sqrt(0.5)))


def softmax(x: Tensor, axis: Any = -1) -> Tensor:
    axes = as_list(-1 if axis is None else axis)
    if len(axes) == 1:
        return tf.nn.softmax(x, axes[0])
    return tf.exp(x - tf.reduce_logsumexp(x, axes, keepdims=True))


def _elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return tf.nn.elu(x) if alpha == 1 else tf.where_v2(x > 0, x, alpha * tf.nn.elu(x))


def _glu(x: Tensor, axis: int = -1) -> Tensor:
    value, gate = tf.split(x, 2, axis)
    return tf.multiply(value, tf.sigmoid(gate))


def _sparsemax(x: Tensor) -> Tensor:
    count = sizes(x)[-1]
    sums = tf.cumsum(tf.nn.top_k(x, count)[0], -1)
    levels = (sums - 1) / tf.cast(tf.range(1, count + 1), x.dtype)
    return tf.nn.relu(x - tf.reduce_max(levels, -1, keepdims=True))


def _kept(x: Tensor, where: Tensor) -> Tensor:
    return tf.where_v2(where, x, tf.zeros([], x.dtype))


ACTIVATIONS: dict[str, Activation] = {
    "celu": lambda x, alpha=1.0: alpha * tf.nn.elu(x / alpha),
    "elu": _elu,
    "exponential": tf.exp,
    "gelu": gelu,
    "gelu_new": lambda x: gelu(x, True),  # As TensorFlow.js calls it.
    "glu": _glu,
    "hard_shrink": lambda x, threshold=0.5: _kept(x, tf.abs(x) > threshold),
    "hard_sigmoid": lambda x: tf.nn.relu6(x + 3) / 6,
    "hard_silu": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "hard_tanh": lambda x: tf.clip_by_value(x, -1, 1),
    "leaky_relu": lambda x, negative_slope=0.2: tf.nn.leaky_relu(x, negative_slope),
    "linear": lambda x: x,
    "log_sigmoid": tf.log_sigmoid,
    "log_softmax": lambda x, axis=-1: tf.nn.log_softmax(x, axis),
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "selu": tf.nn.selu,
    "sigmoid": tf.sigmoid,
    "silu": lambda x: x * tf.sigmoid(x),
    "soft_shrink": lambda x, threshold=0.5: x - tf.clip_by_value(x, -threshold, threshold),
    "softmax": softmax,
    "softplus": tf.nn.softplus,
    "softsign": tf.nn.softsign,
    "sparse_plus": lambda x: tf.square(tf.clip_by_value(x, -1, 1) + 1) / 4 + tf.nn.relu(x - 1),
    "sparse_sigmoid": lambda x: tf.clip_by_value(0.5 * x + 0.5, 0, 1),
    "sparsemax": _sparsemax,
    "squareplus": lambda x, b=4: (x + tf.sqrt(x * x + b)) / 2,
    "tanh": tf.tanh,
    "tanh_shrink": lambda x: x - tf.tanh(x),
}
ACTIVATIONS |= {
    "hard_swish": ACTIVATIONS["hard_silu"],
    "swish": ACTIVATIONS["silu"],
    "softmax_v2": softmax,
    "log_softmax_v2": ACTIVATIONS["log_softmax"],
    "exp": tf.exp,
}


def activation(call: Call, key: str = "activation", default: str = "linear") -> Activation:
    """Return the function that a key of the config names."""
    name = call.get(key, default)
    if key in call.layer.parts:
        return lambda x: call.conversion.run(call.layer.parts[key], x)
    is_custom = isinstance(name, dict) and not str(name.get("module")).startswith(_KERAS)
    name = name["config"] if isinstance(name, dict) else name
    name = str(name).rpartition(">")[2]
    if name in call.conversion.custom_layers:
        return call.conversion.custom_layers[name]
    if name == "hard_sigmoid" and call.version < 3:
        return lambda x: tf.clip_by_value(0.2 * x + 0.5, 0, 1)
    if name in ACTIVATIONS and not is_custom:
        return ACTIVATIONS[name]
    kind = node_name(name).replace("/", "_")[:80]
    return lambda x: call.conversion.model.unknown(kind, [x], [(x.dtype, x.dims)], kind)[0]


@layer("Activation", keeps_mask=True)
def activation_layer(call: Call, x: Tensor) -> Tensor:
    return activation(call)(x)


@layer("ELU", keeps_mask=True)
def elu(call: Call, x: Tensor) -> Tensor:
    return _elu(x, call.get("alpha", 1.0))


@layer("LeakyReLU", keeps_mask=True)
def leaky_relu(call: Call, x: Tensor) -> Tensor:
    return relu(x, call.get("negative_slope", call.get("alpha", 0.3)))


@layer("ReLU", keeps_mask=True)
def relu_layer(call: Call, x: Tensor) -> Tensor:
    return relu(x, call.get("negative_slope", 0), call.get("max_value"), call.get("threshold", 0))


def relu(x: Tensor, slope: float, most: float | None = None, threshold: float = 0) -> Tensor:
    if 0 < slope <= 1 and most is None and not threshold:
        return tf.nn.leaky_relu(x, slope)
    if threshold:
        y = _kept(x, x > threshold)
        y = y if most is None else tf.clip_by_value(y, 0, most)
    elif most == 6:
        y = tf.nn.relu6(x)
    else:
        y = tf.nn.relu(x) if most is None else tf.clip_by_value(x, 0, most)
    return tf.subtract(y, slope * tf.nn.relu(threshold - x)) if slope else y


@layer("ThresholdedReLU", keeps_mask=True)
def thresholded_relu(call: Call, x: Tensor) -> Tensor:
    return _kept(x, x > call.get("theta", 1.0))


@layer("PReLU", "alpha", keeps_mask=True)
def prelu(call: Call, x: Tensor) -> Tensor:
    return tf.subtract(tf.nn.relu(x), call.weight("alpha") * tf.nn.relu(-x))


@layer("ParametricSoftplus", "alpha beta", keeps_mask=True)
def parametric_softplus(call: Call, x: Tensor) -> Tensor:
    return tf.multiply(call.weight("alpha"), tf.nn.softplus(call.weight("beta") * x))


@layer("SReLU", "t_left a_left t_right a_right", keeps_mask=True)
def srelu(call: Call, x: Tensor) -> Tensor:
    left = call.weight("t_left")
    right = left + tf.abs(call.weight("t_right"))
    below = call.weight("a_left") * tf.nn.relu(left - x)
    above = call.weight("a_right") * tf.nn.relu(x - right)
    return tf.add(tf.minimum(tf.maximum(x, left), right), above - below)


@layer("Softmax")
def softmax_layer(call: Call, x: Tensor, mask: Tensor | None = None) -> Tensor:
    mask = call.mask(x) if mask is None else mask
    return call.masked(masked_softmax(call, x, mask, call.get("axis", -1)), mask)


def masked_softmax(call: Call, x: Tensor, mask: Tensor | None, axis: Any = -1) -> Tensor:
    """Where a whole row is masked, Keras 3 gives zeros, and earlier versions an even share."""
    if mask is None:
        return softmax(x, axis)
    mask = tf.cast(mask, tf.bool)
    y = softmax(tf.where_v2(mask, x, tf.constant(-1e9, x.dtype)), axes_of(x, axis))
    return _kept(y, mask) if call.version >= 3 else y
