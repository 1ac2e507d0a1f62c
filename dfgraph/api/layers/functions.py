"""The layers as functions: each makes a layer and calls it once.

Unlike a class's, a function's `name` is its variable scope exactly, so `reuse` can find it again.
"""

from __future__ import annotations

from typing import Any

from dfgraph.api.layers import convolutional, core, normalization, pooling
from dfgraph.api.layers.arguments import Activation, Sizes
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.layers.core import ZEROS
from dfgraph.api.layers.normalization import ONES
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.scopes import Regularizer, Reuse
from dfgraph.variables.variable import Constraint


def _call(kind: type[Layer], arguments: dict[str, Any]) -> Tensor:
    """Make a layer from a function's arguments, which have its class's names, and call it."""
    settings = dict(arguments)
    given = {name: settings.pop(name) for name in ("inputs", "training") if name in settings}
    if "reuse" in settings:
        settings.update(_reuse=settings.pop("reuse"), _scope=settings["name"])
    output: Tensor = kind(**settings)(**given)
    return output


def dense(
    inputs: TensorLike,
    units: int,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return `activation(inputs @ kernel + bias)` over the last axis."""
    return _call(core.Dense, locals())


def dropout(
    inputs: TensorLike,
    rate: TensorLike = 0.5,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    training: TensorLike = False,
    name: Scope = None,
) -> Tensor:
    """Return `inputs`, in training with a share `rate` zeroed and the rest scaled to make up."""
    return _call(core.Dropout, locals())


def flatten(inputs: TensorLike, name: Scope = None, data_format: str = "channels_last") -> Tensor:
    """Return `inputs` with all axes but the first merged."""
    return _call(core.Flatten, locals())


def batch_normalization(
    inputs: TensorLike,
    axis: Sizes = -1,
    momentum: TensorLike = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Regularizer | None = None,
    gamma_regularizer: Regularizer | None = None,
    beta_constraint: Constraint | None = None,
    gamma_constraint: Constraint | None = None,
    training: TensorLike = False,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Any = None,
) -> Tensor:
    """Return `inputs` normalized. Training must also run the collection `UPDATE_OPS`."""
    return _call(normalization.BatchNormalization, locals())


def conv1d(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Sizes = 1,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a convolution of sequences."""
    return _call(convolutional.Conv1D, locals())


def conv2d(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Sizes = 1,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a convolution of images."""
    return _call(convolutional.Conv2D, locals())


def conv3d(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Sizes = 1,
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a convolution of volumes."""
    return _call(convolutional.Conv3D, locals())


def conv2d_transpose(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return images upsampled by a transposed convolution."""
    return _call(convolutional.Conv2DTranspose, locals())


def conv3d_transpose(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    activation: Activation = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    kernel_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    kernel_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return volumes upsampled by a transposed convolution."""
    return _call(convolutional.Conv3DTranspose, locals())


def separable_conv1d(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Sizes = 1,
    depth_multiplier: int = 1,
    activation: Activation = None,
    use_bias: bool = True,
    depthwise_initializer: Any = None,
    pointwise_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    depthwise_regularizer: Regularizer | None = None,
    pointwise_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    depthwise_constraint: Constraint | None = None,
    pointwise_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a depthwise and then a pointwise convolution of sequences."""
    return _call(convolutional.SeparableConv1D, locals())


def separable_conv2d(
    inputs: TensorLike,
    filters: int,
    kernel_size: Sizes,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Sizes = 1,
    depth_multiplier: int = 1,
    activation: Activation = None,
    use_bias: bool = True,
    depthwise_initializer: Any = None,
    pointwise_initializer: Any = None,
    bias_initializer: Any = ZEROS,
    depthwise_regularizer: Regularizer | None = None,
    pointwise_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
    activity_regularizer: Any = None,
    depthwise_constraint: Constraint | None = None,
    pointwise_constraint: Constraint | None = None,
    bias_constraint: Constraint | None = None,
    trainable: bool = True,
    name: Scope = None,
    reuse: Reuse = None,
) -> Tensor:
    """Return a depthwise and then a pointwise convolution of images."""
    return _call(convolutional.SeparableConv2D, locals())


def max_pooling1d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the largest element of each window of sequences."""
    return _call(pooling.MaxPooling1D, locals())


def max_pooling2d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the largest element of each window of images."""
    return _call(pooling.MaxPooling2D, locals())


def max_pooling3d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the largest element of each window of volumes."""
    return _call(pooling.MaxPooling3D, locals())


def average_pooling1d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the mean of each window of sequences."""
    return _call(pooling.AveragePooling1D, locals())


def average_pooling2d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the mean of each window of images."""
    return _call(pooling.AveragePooling2D, locals())


def average_pooling3d(
    inputs: TensorLike,
    pool_size: Sizes,
    strides: Sizes,
    padding: str = "valid",
    data_format: str = "channels_last",
    name: Scope = None,
) -> Tensor:
    """Return the mean of each window of volumes."""
    return _call(pooling.AveragePooling3D, locals())
