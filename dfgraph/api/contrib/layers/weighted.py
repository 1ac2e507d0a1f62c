"""Dense and convolutional layers: weights, then biases or a normalizer, then an activation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import dfgraph as tf
from dfgraph.api import layers, nn
from dfgraph.api.contrib.framework.scopes import add_arg_scope
from dfgraph.api.contrib.framework.variables import model_variable
from dfgraph.api.contrib.layers import utils
from dfgraph.api.contrib.layers.initializers import xavier_initializer
from dfgraph.api.contrib.layers.utils import Activation, Keys, VariableKeys
from dfgraph.api.layers.arguments import Sizes, known_size
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.layers.core import ZEROS
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.scopes import Regularizer, Reuse

Normalizer = Callable[..., Tensor] | None
XAVIER = xavier_initializer()


class _Common(NamedTuple):
    """The arguments that all of these layers take."""

    activation_fn: Activation
    normalizer_fn: Normalizer
    normalizer_params: Mapping[str, Any] | None
    biases_initializer: Any
    biases_regularizer: Regularizer | None
    reuse: Reuse
    variables_collections: VariableKeys
    outputs_collections: Keys
    trainable: bool
    scope: Scope

    def apply(
        self, kind: Callable[..., Layer], default_name: str, inputs: TensorLike, **settings: Any
    ) -> Tensor:
        """Call a layer of `tf.layers` that has `settings`, under contrib's names."""
        getter = utils.as_model_variables(self.variables_collections)
        with tf.variable_scope(
            self.scope, default_name, [inputs], custom_getter=getter, reuse=self.reuse
        ) as own:
            layer = kind(
                use_bias=self.normalizer_fn is None and self.biases_initializer is not None,
                bias_initializer=self.biases_initializer,
                bias_regularizer=self.biases_regularizer,
                trainable=self.trainable,
                _scope=own,
                **settings,
            )
            outputs = layer(tf.convert_to_tensor(inputs))
            if self.normalizer_fn:
                outputs = self.normalizer_fn(outputs, **self.normalizer_params or {})
            return utils.finish(outputs, self.activation_fn, self.outputs_collections)


@add_arg_scope
def fully_connected(
    inputs: TensorLike,
    num_outputs: int,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Multiply the last axis by a matrix of weights."""
    common = _Common(
        activation_fn,
        normalizer_fn,
        normalizer_params,
        biases_initializer,
        biases_regularizer,
        reuse,
        variables_collections,
        outputs_collections,
        trainable,
        scope,
    )
    return common.apply(
        layers.Dense,
        "fully_connected",
        inputs,
        units=num_outputs,
        kernel_initializer=weights_initializer,
        kernel_regularizer=weights_regularizer,
    )


@add_arg_scope
def convolution2d(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Sizes = 1,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Convolve over one, two or three spatial axes, as many as the input has."""
    inputs = tf.convert_to_tensor(inputs)
    kinds = {3: layers.Conv1D, 4: layers.Conv2D, 5: layers.Conv3D}
    if inputs.rank not in kinds:
        raise ValueError(f"A convolution's input must have rank 3, 4 or 5, got {inputs.shape}.")
    common = _Common(
        activation_fn,
        normalizer_fn,
        normalizer_params,
        biases_initializer,
        biases_regularizer,
        reuse,
        variables_collections,
        outputs_collections,
        trainable,
        scope,
    )
    return common.apply(
        kinds[inputs.rank],
        "Conv",
        inputs,
        filters=num_outputs,
        kernel_size=kernel_size,
        strides=stride,
        padding=padding,
        data_format=utils.layout_of(data_format),
        dilation_rate=rate,
        kernel_initializer=weights_initializer,
        kernel_regularizer=weights_regularizer,
    )


@add_arg_scope
def conv2d_transpose(
    inputs: TensorLike,
    num_outputs: int,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Enlarge images by the transpose of a convolution."""
    common = _Common(
        activation_fn,
        normalizer_fn,
        normalizer_params,
        biases_initializer,
        biases_regularizer,
        reuse,
        variables_collections,
        outputs_collections,
        trainable,
        scope,
    )
    return common.apply(
        layers.Conv2DTranspose,
        "Conv2d_transpose",
        inputs,
        filters=num_outputs,
        kernel_size=kernel_size,
        strides=stride,
        padding=padding,
        data_format=utils.layout_of(data_format),
        kernel_initializer=weights_initializer,
        kernel_regularizer=weights_regularizer,
    )


class _Depthwise(layers.SeparableConv2D):
    """The first half of a separable convolution."""

    def build(self, input_shape: TensorShape) -> None:
        channels = self._channels(input_shape)
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.kernel = self.add_weight("depthwise_kernel", shape, **self._options("depthwise"))
        self._add_bias(channels * self.depth_multiplier)

    def call(self, inputs: Tensor) -> Tensor:
        steps = [1, *self.strides, 1] if self._format == "NHWC" else [1, 1, *self.strides]
        window = (steps, self._op_padding, self.dilation_rate)
        output = nn.depthwise_conv2d(inputs, self.kernel, *window, data_format=self._format)
        return self._finish(output, self._format)


class _InPlane(layers.Conv2D):
    """One filter for all channels, each of which it convolves apart."""

    def build(self, input_shape: TensorShape) -> None:
        self._copies = self._channels(input_shape)
        self.kernel = self.add_weight(
            "kernel", (*self.kernel_size, 1, 1), **self._options("kernel")
        )
        self._add_bias(self._copies)

    def call(self, inputs: Tensor) -> Tensor:
        kernel = tf.tile(self.kernel, [1, 1, self._copies, 1])
        output = nn.depthwise_conv2d(inputs, kernel, [1, *self.strides, 1], self._op_padding)
        return self._finish(output, self._format)


@add_arg_scope
def conv2d_in_plane(
    inputs: TensorLike,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: str = "SAME",
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Convolve each channel with the same filter."""
    common = _Common(
        activation_fn,
        normalizer_fn,
        normalizer_params,
        biases_initializer,
        biases_regularizer,
        reuse,
        variables_collections,
        outputs_collections,
        trainable,
        scope,
    )
    return common.apply(
        _InPlane,
        "ConvInPlane",
        inputs,
        filters=1,
        kernel_size=kernel_size,
        strides=stride,
        padding=padding,
        kernel_initializer=weights_initializer,
        kernel_regularizer=weights_regularizer,
    )


@add_arg_scope
def separable_conv2d(
    inputs: TensorLike,
    num_outputs: int | None,
    kernel_size: Sizes,
    depth_multiplier: int = 1,
    stride: Sizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Sizes = 1,
    activation_fn: Activation = nn.relu,
    normalizer_fn: Normalizer = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    scope: Scope = None,
) -> Tensor:
    """Convolve each channel by itself, then mix the channels unless `num_outputs` is None."""
    common = _Common(
        activation_fn,
        normalizer_fn,
        normalizer_params,
        biases_initializer,
        biases_regularizer,
        reuse,
        variables_collections,
        outputs_collections,
        trainable,
        scope,
    )
    return common.apply(
        _Depthwise if num_outputs is None else layers.SeparableConv2D,
        "SeparableConv2d",
        inputs,
        filters=num_outputs or 0,
        kernel_size=kernel_size,
        strides=stride,
        padding=padding,
        data_format=utils.layout_of(data_format),
        dilation_rate=rate,
        depth_multiplier=depth_multiplier,
        depthwise_initializer=weights_initializer,
        depthwise_regularizer=weights_regularizer,
        pointwise_initializer=pointwise_initializer or weights_initializer,
        pointwise_regularizer=weights_regularizer,
    )


@add_arg_scope
def bias_add(
    inputs: TensorLike,
    activation_fn: Activation = None,
    initializer: Any = ZEROS,
    regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariableKeys = None,
    outputs_collections: Keys = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Scope = None,
) -> Tensor:
    """Add a bias to each channel."""
    with tf.variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as own:
        x = tf.convert_to_tensor(inputs)
        size = known_size(x.shape, 1 if utils.channels_first(data_format) else -1, own.name)
        biases = utils.layer_variable(
            "biases", [size], x, initializer, regularizer, trainable, variables_collections
        )
        return utils.finish(nn.bias_add(x, biases, data_format), activation_fn, outputs_collections)


def embed_sequence(
    ids: TensorLike,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    scope: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a learned vector for each id. `unique` changes no result, and is not needed."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError("vocab_size and embed_dim are needed, unless the embeddings are reused.")
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
        table = model_variable(
            "embeddings",
            shape=shape,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        return nn.embedding_lookup(table, ids)
