"""The layers that the models of `keras.applications` bring along."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer
from dfgraph.core.tensor import Tensor


@layer("CustomScaleLayer")
def scaled_residual(call: Call, inputs: list[Tensor]) -> Tensor:
    return tf.add(inputs[0], inputs[1] * call["scale"])


@layer("LayerScale", "gamma")
def layer_scale(call: Call, x: Tensor) -> Tensor:
    return tf.multiply(x, call.weight("gamma"))


@layer("StochasticDepth")
def stochastic_depth(call: Call, x: Tensor) -> Tensor:
    if call.conversion.is_training:
        raise NotImplementedError
    return tf.identity(x)
