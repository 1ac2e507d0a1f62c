"""Biases, normalisation, softmax and losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dfgraph.backends.torch.devices import Device
from dfgraph.backends.torch.table import kernel, plain
from dfgraph.core import dtypes
from dfgraph.core.registry import Kernel
from dfgraph.ops.array.gathering import check_indices
from dfgraph_proto.tensors import Array


def _per_channel(vector: Tensor, x: Tensor, axis: int) -> Tensor:
    return vector if axis == -1 else vector.reshape(len(vector), *[1] * (x.ndim - 2))


def _other_axes(x: Tensor, axis: int) -> list[int]:
    return [each for each in range(x.ndim) if each != axis % x.ndim]


@kernel("BiasAdd", "BiasAddV1", checked=True)
def add_bias(spec: Any, device: Device) -> Kernel:
    return torch.add if spec.axis == -1 else lambda x, bias: x + _per_channel(bias, x, 1)


@kernel("BiasAddGrad", checked=True)
def bias_gradient(spec: Any, device: Device) -> Kernel:
    axis = 1 if spec.data_format == "NCHW" else -1
    return lambda g: g.sum(_other_axes(g, axis))


plain("Softmax", lambda logits: logits.softmax(-1), checked=True)
plain("LogSoftmax", lambda logits: logits.log_softmax(-1), checked=True)


def _cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logits, labels = torch.broadcast_tensors(logits, labels)  # type: ignore[no-untyped-call]
    logs = logits.log_softmax(-1)
    return (labels * logs).sum(-1).neg_(), logs.exp_().sub_(labels)


plain("SoftmaxCrossEntropyWithLogits", _cross_entropy, checked=True)


@kernel("SparseSoftmaxCrossEntropyWithLogits", host="labels", checked=True)
def sparse_cross_entropy(spec: Any, device: Device) -> Kernel:
    def run(logits: Tensor, labels: Array) -> tuple[Tensor, Tensor]:
        check_indices(labels, logits.shape[1], "labels")
        chosen, logs = device.indices(labels)[:, None], logits.log_softmax(-1)
        loss = logs.gather(1, chosen).neg_()
        return loss[:, 0], logs.exp_().scatter_(1, chosen, torch.expm1(-loss))

    return run


@kernel("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", checked=True)
def batch_norm(spec: Any, device: Device) -> Kernel | None:
    axis, factor, outputs = spec.axis, spec.exponential_avg_factor, len(spec.output_dtypes)
    spare = torch.zeros((), dtype=torch.float32, device=device.target)

    def averaged(old: Tensor, new: Tensor) -> Tensor:
        return new if factor == 1 else old.lerp(new, factor)

    def run(x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor) -> Any:
        used_mean, used_variance = mean, variance
        if spec.is_training:
            count = x.numel() // max(len(scale), 1)
            if count:
                axes = _other_axes(x, axis)
                used_variance, used_mean = torch.var_mean(x.float(), axes, correction=0)
            else:
                used_variance = used_mean = torch.full_like(scale, torch.nan)
            mean = averaged(mean, used_mean)
            variance = averaged(variance, used_variance * (count / max(count - 1, 1)))
        statistics = (used_mean, used_variance, scale, offset)
        # cuDNN wants dense vectors, and a slice or a filled tensor is a view.
        dense = [each.contiguous() for each in statistics]
        y = functional.batch_norm(x.movedim(axis, 1), *dense, eps=spec.epsilon)  # type: ignore[misc,arg-type]
        return (y.movedim(1, axis), mean, variance, used_mean, used_variance, spare)[:outputs]

    return run if spec.input_dtypes[1] is dtypes.float32 and spec.epsilon > 0 else None


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", checked=True)
def batch_norm_gradient(spec: Any, device: Device) -> Kernel | None:
    axis, nothing = spec.axis, torch.zeros(0, dtype=torch.float32, device=device.target)

    def run(g: Tensor, x: Tensor, *vectors: Tensor) -> Sequence[Tensor]:
        scale, mean, variance = (_per_channel(each, x, axis) for each in vectors[:3])
        axes, inverse, g = _other_axes(x, axis), (variance + spec.epsilon).rsqrt_(), g.float()
        normal = (x - mean).mul_(inverse)
        of_offset, of_scale = g.sum(axes, True), (g * normal).sum(axes, True)
        if spec.is_training:  # The mean and variance then depend on `x` too.
            count = x.numel() // max(len(scale), 1)
            g = g - normal.mul_(of_scale / count).add_(of_offset / count)
        of_x = (g * (scale * inverse)).to(x.dtype)
        return of_x, of_scale.flatten(), of_offset.flatten(), nothing, nothing

    return run if spec.input_dtypes[3] is dtypes.float32 else None


def _neighbour_sums(x: Tensor, radius: int) -> Tensor:
    if not x.numel():
        return x
    radius = min(radius, x.shape[-1])
    return functional.pad(x, (radius, radius)).unfold(-1, 2 * radius + 1, 1).sum(-1)


@kernel("LRN", "LRNGrad", checked=True)
def response_norm(spec: Any, device: Device) -> Kernel:
    def norm(x: Tensor) -> Tensor:
        return _neighbour_sums(x * x, spec.depth_radius).mul_(spec.alpha).add_(spec.bias)

    def gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
        norms = norm(x)
        pulls = _neighbour_sums(g * y / norms, spec.depth_radius)
        return (g * norms.pow(-spec.beta)).addcmul_(x, pulls, value=-2 * spec.alpha * spec.beta)

    return gradient if spec.signature.type == "LRNGrad" else lambda x: x * norm(x).pow_(-spec.beta)
