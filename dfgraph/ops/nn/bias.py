"""Adding one value to each channel."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.channel_affine import ChannelAffine, Channels
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.nn.channels import FORMATS_2D, channel_axis, channel_sums, per_channel
from dfgraph.ops.nn.precision import Widening


def _biased_dims(value: Dims, bias: Dims, axis: int) -> Dims:
    (depth,) = dims.with_rank(bias, 1, "bias")
    value = dims.at_least_rank(value, 2, "value")
    if value is None:
        return None
    result = list(value)
    result[axis] = dims.merge_dim(value[axis], depth, "the numbers of channels and of biases")
    return tuple(result)


@op("BiasAddV1", inputs="value:T bias:T", outputs="output:T")
class BiasAddV1(Op):
    T: DType = one_of(dtypes.NUMERIC)

    allocates_outputs = True

    @property
    def axis(self) -> int:
        return -1

    def infer_shape(self, value: Tensor, bias: Tensor) -> Dims:
        return _biased_dims(value.dims, bias.dims, self.axis)

    def kernel(self) -> Kernel:
        return self._adder(overwrite=False)

    def kernel_in_place(self, position: int) -> Kernel | None:
        return self._adder(overwrite=True) if position == 0 else None

    def channel_affine(self, channels: Channels, value: Any, bias: Any) -> ChannelAffine | None:
        return ChannelAffine(shift=bias) if channels.match(self.axis, [bias]) else None

    def _adder(self, overwrite: bool) -> Kernel:
        axis = self.axis

        def add(value: Array, bias: Array) -> Any:
            if value.ndim < 2 or bias.shape != (value.shape[axis],):
                _biased_dims(value.shape, bias.shape, axis)
            return np.add(value, per_channel(bias, value, axis), value if overwrite else None)

        return add

    def grad(self, g: Tensor, out: Tensor, value: Tensor, bias: Tensor) -> list[Tensor]:
        return [g, apply(BiasAddGrad, g, **self.attrs)]


@op("BiasAdd", inputs="value:T bias:T", outputs="output:T")
class BiasAdd(BiasAddV1):
    data_format: str = one_of(FORMATS_2D, "NHWC")

    @property
    def axis(self) -> int:
        return channel_axis(self.data_format)


@op("BiasAddGrad", inputs="out_backprop:T", outputs="output:T")
class BiasAddGrad(Widening):
    T: DType = one_of(dtypes.NUMERIC)
    data_format: str = one_of(FORMATS_2D, "NHWC")

    def infer_shape(self, out_backprop: Tensor) -> Dims:
        shape = dims.at_least_rank(out_backprop.dims, 2, "out_backprop")
        return (None if shape is None else shape[channel_axis(self.data_format)],)

    def compute(self, g: Array) -> Array:
        dims.at_least_rank(g.shape, 2, "out_backprop")
        return channel_sums(g, channel_axis(self.data_format))

    def grad(self, g: Tensor, out: Tensor, out_backprop: Tensor) -> list[Tensor]:
        return [apply(BiasAdd, apply("ZerosLike", out_backprop), g, **self.attrs)]


def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Return `value` with the vector `bias` added along its channels."""
    if data_format is not None:
        if not (data_format.startswith("NC") or data_format[:1] + data_format[-1:] == "NC"):
            raise ValueError(f"data_format must look like N...C or NC..., got {data_format!r}")
        data_format = "NCHW" if data_format.startswith("NC") else "NHWC"
    return apply(BiasAdd, value, bias, data_format=data_format, name=name)


def xw_plus_b(
    x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None
) -> Tensor:
    """Return `matmul(x, weights) + biases`."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(apply("MatMul", x, weights), biases, name=scope)


def relu_layer(
    x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None
) -> Tensor:
    """Return `relu(matmul(x, weights) + biases)`."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return apply("Relu", bias_add(apply("MatMul", x, weights), biases), name=scope)
