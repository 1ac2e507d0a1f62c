"""Batch normalization."""

from __future__ import annotations

from typing import Any

from dfgraph.api.layers.arguments import Sizes, choose, known_size, static_flag
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.layers.core import ZEROS, weight_options
from dfgraph.core import dims, dtypes
from dfgraph.core.default_graph import name_scope
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math
from dfgraph.ops.naming import named
from dfgraph.ops.nn.batch_norm import fused_batch_norm
from dfgraph.ops.nn.normalization import batch_normalization, moments
from dfgraph.ops.state import assign_sub
from dfgraph.variables.initializers import Ones
from dfgraph.variables.scopes import Regularizer
from dfgraph.variables.variable import Constraint, Variable

ONES = Ones()

Normalized = tuple[Tensor, Tensor, Tensor]
"""The output, and the mean and variance that the moving averages should follow."""


class BatchNormalization(Layer):
    """Normalizes by the batch's statistics in training, and by their moving averages otherwise.

    The averages move only when the ops in the collection `UPDATE_OPS` are run.
    """

    def __init__(
        self,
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
        renorm: bool = False,
        renorm_clipping: Any = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        if renorm or virtual_batch_size is not None:
            raise NotImplementedError("renorm and virtual_batch_size are unsupported.")
        super().__init__(trainable, name, **kwargs)
        self.axis = [axis] if isinstance(axis, int) else list(axis)
        self.momentum = momentum
        self.epsilon = epsilon
        self.center = center
        self.scale = scale
        self.adjustment = adjustment
        self.fused = fused is not False and adjustment is None
        self._options = {
            "gamma": weight_options(gamma_initializer, gamma_regularizer, gamma_constraint),
            "beta": weight_options(beta_initializer, beta_regularizer, beta_constraint),
            "moving_mean": {"initializer": moving_mean_initializer, "trainable": False},
            "moving_variance": {"initializer": moving_variance_initializer, "trainable": False},
        }

    def build(self, input_shape: TensorShape) -> None:
        sizes = [known_size(input_shape, axis, self.name) for axis in self.axis]
        rank = len(input_shape)
        self.axis = [dims.normalize_axis(axis, rank) for axis in self.axis]
        by_axis = dict(zip(self.axis, sizes, strict=True))
        if len(by_axis) < len(self.axis):
            raise ValueError(f"An axis is repeated in {self.axis}.")
        self._broadcast_shape = [by_axis.get(axis, 1) for axis in range(rank)]
        shape = sizes if len(sizes) == 1 else self._broadcast_shape
        dtype = dtypes.float64 if self.dtype == "float64" else dtypes.float32
        fits = rank == 4 and self.axis in ([1], [3]) and dtype is dtypes.float32
        self.fused = self.fused and fits

        def weight(name: str) -> Variable:
            return self.add_weight(name, shape, dtype, **self._options[name])

        self.gamma = weight("gamma") if self.scale else None
        self.beta = weight("beta") if self.center else None
        self.moving_mean = weight("moving_mean")
        self.moving_variance = weight("moving_variance")

    def call(self, inputs: Tensor, training: TensorLike = False) -> Tensor:
        normalize = self._normalize_fused if self.fused else self._normalize
        normalized: Normalized = choose(
            training, lambda: normalize(inputs, True), lambda: normalize(inputs, False)
        )
        output, mean, variance = normalized
        if not self.fused and static_flag(training) is None:
            output = named(output, "batchnorm/add_1")
        if self.trainable and static_flag(training) is not False:
            rate = math.cast(1.0 - self.momentum, mean.dtype) * math.cast(training, mean.dtype)
            for average, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
                with name_scope("AssignMovingAvg") as scope:
                    self.add_update(
                        assign_sub(average, (average - value) * rate, name=scope), inputs
                    )
        output.set_shape(inputs.dims)
        return output

    def _normalize_fused(self, x: Tensor, training: bool) -> Normalized:
        shape = self.moving_mean.shape
        gamma = array.ones(shape) if self.gamma is None else self.gamma
        beta = array.zeros(shape) if self.beta is None else self.beta
        layout = "NCHW" if self.axis == [1] else "NHWC"
        if training:
            return fused_batch_norm(x, gamma, beta, epsilon=self.epsilon, data_format=layout)
        mean, variance = self.moving_mean.as_tensor(), self.moving_variance.as_tensor()
        output, _, _ = fused_batch_norm(x, gamma, beta, mean, variance, self.epsilon, layout, False)
        return output, mean, variance

    def _normalize(self, x: Tensor, training: bool) -> Normalized:
        wide = math.cast(x, self.moving_mean.dtype.base_dtype)
        rank = len(self._broadcast_shape)
        if training:
            others = [axis for axis in range(rank) if axis not in self.axis]
            mean, variance = moments(wide, others, keepdims=len(self.axis) > 1)
        else:
            mean, variance = self.moving_mean.as_tensor(), self.moving_variance.as_tensor()

        def aligned(values: TensorLike) -> TensorLike:
            if values is None or self.axis == [rank - 1]:
                return values
            return array.reshape(values, self._broadcast_shape)

        offset, scale = aligned(self.beta), aligned(self.gamma)
        if training and self.adjustment is not None:  # It acts before gamma and beta.
            factor, shift = self.adjustment(array.shape(x))
            scale = 1.0 if scale is None else scale
            offset, scale = shift * scale + (0.0 if offset is None else offset), factor * scale
        output = batch_normalization(
            wide, aligned(mean), aligned(variance), offset, scale, self.epsilon
        )
        return math.cast(output, x.dtype.base_dtype), mean, variance
