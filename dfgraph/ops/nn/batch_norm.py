"""Fused batch normalisation and its gradient, in all three versions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.core.channel_affine import ChannelAffine, Channels
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.math.casts import cast
from dfgraph.ops.nn.channels import FORMATS_2D, FORMATS_3D, channel_axis, channel_sums, per_channel
from dfgraph.ops.nn.precision import UP_TO_FLOAT32, Widening

_FORMATS = FORMATS_2D + FORMATS_3D
_SMALLEST_EPSILON = 1.001e-5  # `tf.nn` raises a smaller one to this, the least that cuDNN takes.


def _fit(x: Dims, vectors: Sequence[Dims], data_format: str) -> tuple[Dims, Dims]:
    """Return the shape of `x`, and that of a vector with an element for each channel."""
    shape, axis = list(dims.with_rank(x, len(data_format), "x")), channel_axis(data_format)
    for vector in vectors:
        (size,) = dims.with_rank(vector, 1, "each per-channel input")
        what = "the number of channels and the size of each per-channel input"
        shape[axis] = dims.merge_dim(shape[axis], size, what)
    return tuple(shape), (shape[axis],)


class BatchNorm(Widening):
    T: DType = one_of({dtypes.float32})
    epsilon: float = 0.0001
    data_format: str = one_of(FORMATS_2D, "NHWC")
    is_training: bool = True

    @property
    def axis(self) -> int:
        return channel_axis(self.data_format)

    def fit(self, x: Dims, vectors: Sequence[Dims]) -> tuple[Dims, Dims]:
        return _fit(x, vectors, self.data_format)

    def spread(self, vector: Array, x: Array) -> Array:
        return per_channel(vector, x, self.axis)


@op(
    "FusedBatchNorm",
    inputs="x:T scale:T offset:T mean:T variance:T",
    outputs="y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T",
)
class FusedBatchNorm(BatchNorm):
    exponential_avg_factor: float = since_v2(1.0)

    def _vectors_used(self) -> int:
        return 2 if self.is_training and self.exponential_avg_factor == 1 else 4

    def infer_shape(self, x: Tensor, *vectors: Tensor) -> list[Dims]:
        shape, vector = self.fit(x.dims, [each.dims for each in vectors[: self._vectors_used()]])
        return [shape, *[vector] * 4, None][: len(self.output_dtypes)]

    def compute(self, x: Array, *vectors: Array) -> list[Array]:
        self.fit(x.shape, [each.shape for each in vectors[: self._vectors_used()]])
        scale, offset, mean, variance = vectors
        if self.is_training:
            count = x.size // max(len(scale), 1)
            used_mean = channel_sums(x, self.axis) / count
            y = x - self.spread(used_mean, x)
            used_variance = channel_sums(np.square(y), self.axis) / count
            mean = self._averaged(mean, used_mean)
            variance = self._averaged(variance, used_variance * (count / max(count - 1, 1)))
        else:
            used_mean, used_variance, mean, variance = map(np.copy, (mean, variance) * 2)
            y = x - self.spread(mean, x)
        y *= self.spread(scale / np.sqrt(used_variance + self.epsilon), x)
        y += self.spread(offset, x)
        outputs = [y, mean, variance, used_mean, used_variance, np.zeros((), np.float32)]
        return outputs[: len(self.output_dtypes)]

    def channel_affine(self, channels: Channels, x: Any, *vectors: Any) -> ChannelAffine | None:
        fits = channels.rank == len(self.data_format) and channels.match(self.axis, vectors)
        if self.is_training or not fits:
            return None
        scale, offset, mean, variance = vectors
        return ChannelAffine(mean, np.sqrt(variance + self.epsilon), scale, offset)

    def _averaged(self, old: Array, new: Array) -> Array:
        factor = self.exponential_avg_factor
        return new.copy() if factor == 1 else (1 - factor) * old + factor * new

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        x, scale, _, *given = inputs
        # In inference, TensorFlow leaves the outputs that hold the statistics unwritten.
        statistics = out[3:5] if self.is_training else given
        attrs = self.attrs
        del attrs["exponential_avg_factor"]
        op_type = self.signature.type.replace("Norm", "NormGrad")
        return apply_op(op_type, g[0], x, scale, *statistics, *out[5:], **attrs).outputs[:3]


_MIXED_INPUTS = "x:T scale:U offset:U mean:U variance:U"
_MIXED_OUTPUTS = "y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U"


@op("FusedBatchNormV2", inputs=_MIXED_INPUTS, outputs=_MIXED_OUTPUTS)
class FusedBatchNormV2(FusedBatchNorm):
    T: DType = one_of(UP_TO_FLOAT32)
    U: DType = one_of({dtypes.bfloat16, dtypes.float32})

    def kernel(self) -> Kernel:
        if self.U not in (dtypes.float32, self.T):
            raise NotImplementedError(f"{self.U.name} statistics of {self.T.name} are unsupported")
        return super().kernel()


@op("FusedBatchNormV3", inputs=_MIXED_INPUTS, outputs=f"{_MIXED_OUTPUTS} reserve_space_3:U")
class FusedBatchNormV3(FusedBatchNormV2):
    data_format: str = one_of(_FORMATS, "NHWC")


@op(
    "FusedBatchNormGrad",
    inputs="y_backprop:T x:T scale:T reserve_space_1:T reserve_space_2:T",
    outputs="x_backprop:T scale_backprop:T offset_backprop:T reserve_space_3:T reserve_space_4:T",
)
class FusedBatchNormGrad(BatchNorm):
    def infer_shape(self, g: Tensor, x: Tensor, *vectors: Tensor) -> list[Dims]:
        shape, vector = self.fit(dims.merge(g.dims, x.dims), [each.dims for each in vectors[:3]])
        return [shape, vector, vector, (0,), (0,)]

    def compute(self, g: Array, x: Array, *vectors: Array) -> list[Array]:
        self.fit(dims.merge(g.shape, x.shape), [each.shape for each in vectors[:3]])
        scale, mean, variance = vectors[:3]
        inverse = 1 / np.sqrt(variance + self.epsilon)
        centered = x - self.spread(mean, x)
        of_offset = channel_sums(g, self.axis)
        # The variance of an empty batch is NaN, which must not reach the weights.
        of_scale = channel_sums(g * centered, self.axis) * (inverse if x.size else 1)
        if self.is_training:  # The mean and variance then depend on `x` too.
            count = x.size // max(len(scale), 1)
            centered *= self.spread(of_scale * inverse / count, x)
            centered += self.spread(of_offset / count, x)
            g = np.subtract(g, centered, centered)
        of_x = np.multiply(g, self.spread(scale * inverse, x), centered)
        return [of_x, of_scale, of_offset, np.zeros(0, np.float32), np.zeros(0, np.float32)]

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        rank = len(self.data_format)
        axes = [axis for axis in range(rank) if axis != self.axis % rank]
        shape = [1 if axis in axes else -1 for axis in range(rank)]

        def average(x: Tensor) -> Tensor:
            return apply("Mean", x, axes, keep_dims=True)

        dy, x, of_dx = (cast(each, dtypes.float32) for each in (*inputs[:2], g[0]))
        vectors = [apply("Reshape", each, shape) for each in (*inputs[2:5], *g[1:3])]
        scale, mean, variance, of_dscale, of_doffset = vectors
        if self.is_training:
            mean = average(x)
            variance = average(apply("SquaredDifference", x, mean))
        inverse = apply("Rsqrt", variance + self.epsilon)
        normal = (x - mean) * inverse

        def projected(v: Tensor) -> Any:
            """Remove from `v` what the batch's own statistics cancel."""
            return v - average(v) - normal * average(v * normal) if self.is_training else v

        of_dy = scale * inverse * projected(of_dx) + of_dscale * normal + of_doffset
        of_x = of_dscale * inverse * projected(dy)
        along = of_dx * projected(dy)
        if self.is_training:
            through_statistics = (
                normal * average(along)
                + projected(of_dx) * average(dy * normal)
                + projected(dy) * average(of_dx * normal)
            )
            of_x -= scale * inverse * inverse * through_statistics
        return [cast(of_dy, self.T), cast(of_x, self.T), apply("Sum", along * inverse, axes)]


_GRAD_INPUTS = "y_backprop:T x:T scale:float32 reserve_space_1:U reserve_space_2:U"
_GRAD_OUTPUTS = "x_backprop:T scale_backprop:U offset_backprop:U"


@op(
    "FusedBatchNormGradV2",
    inputs=_GRAD_INPUTS,
    outputs=f"{_GRAD_OUTPUTS} reserve_space_3:U reserve_space_4:U",
)
class FusedBatchNormGradV2(FusedBatchNormGrad):
    T: DType = one_of(UP_TO_FLOAT32)
    U: DType = one_of({dtypes.float32})


@op(
    "FusedBatchNormGradV3",
    inputs=f"{_GRAD_INPUTS} reserve_space_3:U",
    outputs=f"{_GRAD_OUTPUTS} reserve_space_4:U reserve_space_5:U",
)
class FusedBatchNormGradV3(FusedBatchNormGradV2):
    data_format: str = one_of(_FORMATS, "NHWC")


class GlobalNormalization(Widening):
    """The oldest form, which the first Inception graphs hold."""

    variance_epsilon: float
    scale_after_normalization: bool

    def gradients(
        self, g: Any, inverse: Any, gamma: Any, of_beta: Any, of_factor: Any
    ) -> list[Any]:
        """Return the five gradients from the sums by channel, as tensors or as arrays."""
        factor = inverse * gamma if self.scale_after_normalization else inverse
        of_variance = -0.5 * of_factor * factor * inverse * inverse
        of_gamma = of_factor * inverse * float(self.scale_after_normalization)
        return [g * factor, -of_beta * factor, of_variance, of_beta, of_gamma]


@op("BatchNormWithGlobalNormalization", inputs="t:T m:T v:T beta:T gamma:T", outputs="result:T")
class BatchNormWithGlobalNormalization(GlobalNormalization):
    def infer_shape(self, t: Tensor, *vectors: Tensor) -> Dims:
        return _fit(t.dims, [each.dims for each in vectors], "NHWC")[0]

    def compute(self, x: Array, mean: Array, variance: Array, beta: Array, gamma: Array) -> Array:
        _fit(x.shape, [each.shape for each in (mean, variance, beta, gamma)], "NHWC")
        scale = gamma if self.scale_after_normalization else 1
        y: Array = x - per_channel(mean, x, -1)
        y *= per_channel(scale / np.sqrt(variance + self.variance_epsilon), x, -1)
        y += per_channel(beta, x, -1)
        return y

    def channel_affine(self, channels: Channels, x: Any, *vectors: Any) -> ChannelAffine | None:
        if channels.rank != 4 or not channels.match(-1, vectors):
            return None
        mean, variance, beta, gamma = vectors
        scale = gamma if self.scale_after_normalization else np.ones_like(gamma)
        return ChannelAffine(mean, np.sqrt(variance + self.variance_epsilon), scale, beta)

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
        x, mean, variance, _, gamma = inputs
        inverse = apply("Rsqrt", variance + self.variance_epsilon)
        sums = [apply("Sum", each, [0, 1, 2]) for each in (g, g * (x - mean))]
        return self.gradients(g, inverse, gamma, *sums)


@op(
    "BatchNormWithGlobalNormalizationGrad",
    inputs="t:T m:T v:T gamma:T backprop:T",
    outputs="dx:T dm:T dv:T db:T dg:T",
)
class BatchNormWithGlobalNormalizationGrad(GlobalNormalization):
    def infer_shape(self, t: Tensor, *others: Tensor) -> Any:
        shape, vector = _fit(t.dims, [each.dims for each in others[:3]], "NHWC")
        return [shape, *[vector] * 4]

    def compute(self, x: Array, mean: Array, variance: Array, gamma: Array, g: Array) -> Any:
        _fit(dims.merge(x.shape, g.shape), [each.shape for each in (mean, variance, gamma)], "NHWC")
        sums = [channel_sums(each, -1) for each in (g, g * (x - mean))]
        return self.gradients(g, 1 / np.sqrt(variance + self.variance_epsilon), gamma, *sums)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `x` normalised by channel, with the mean and variance. Training takes the batch's."""
    if (not is_training or exponential_avg_factor != 1) and (mean is None or variance is None):
        raise ValueError("mean and variance are needed for inference and for running averages")
    statistics = [() if each is None else each for each in (mean, variance)]
    attrs: dict[str, Any] = {
        "epsilon": max(epsilon, _SMALLEST_EPSILON),
        "exponential_avg_factor": exponential_avg_factor,
        "data_format": data_format,
        "is_training": is_training,
        "U": dtypes.float32,
    }
    node = apply_op(FusedBatchNormV3, x, scale, offset, *statistics, name=name, **attrs)
    return node.outputs[0], node.outputs[1], node.outputs[2]
