"""The merged ops that TensorFlow's optimisers leave in a graph. Each runs as its parts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dfgraph.core import registry
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    constant_ints,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.nn.precision import widened
from dfgraph.ops.nn.windows import PADDINGS

# What may follow the product, and how many of `args` each takes.
_OPERAND_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4} | dict.fromkeys(
    ("Relu", "Relu6", "Elu", "LeakyRelu", "Sigmoid", "Tanh"), 0
)


def _exact_gelu(x: Array) -> Any:
    from scipy.special import ndtr

    return x * ndtr(x).astype(x.dtype, copy=False)


def _approximate_gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


# Activations that are no op of their own.
_ACTIVATIONS = {"GeluExact": _exact_gelu, "GeluApproximate": _approximate_gelu}


class Composed(Op):
    T: DType = one_of(dtypes.FLOAT)

    def part(self, op_type: str, **attrs: Any) -> Any:
        """Return the spec of one part, with those of this op's attributes that it also has."""
        kind = registry.lookup(op_type)
        shared = {
            key: value for key, value in self.attrs.items() if key in kind.signature.attributes
        }
        return kind.of(**shared | attrs)


class Fused(Composed):
    """A product of the first two inputs, followed by `fused_ops`."""

    fused_ops: tuple[str, ...] = ()
    epsilon: float = 0.0001
    leakyrelu_alpha: float = 0.2

    @property
    def product(self) -> Any:
        return self.part(self.signature.type.removeprefix("_Fused"))

    def infer_shape(self, a: Tensor, b: Tensor, *args: Tensor) -> Any:
        return self.product.infer_shape(a, b)

    def _stages(self) -> Iterator[tuple[Kernel, int]]:
        for name in self.fused_ops:
            kernel: Kernel
            if name in _ACTIVATIONS:
                kernel = widened(self, self.T, _ACTIVATIONS[name])
            elif name not in _OPERAND_COUNTS:
                raise NotImplementedError(f"fused op {name!r} is not supported")
            elif name == "FusedBatchNorm":
                kernel = _first_output(self.part(name, is_training=False).shared_kernel)
            else:
                attrs = {"alpha": self.leakyrelu_alpha} if name == "LeakyRelu" else {}
                kernel = self.part(name, **attrs).shared_kernel
            yield kernel, _OPERAND_COUNTS.get(name, 0)

    def kernel(self) -> Kernel:
        product, stages = self.product.shared_kernel, list(self._stages())
        needed, given = sum(count for _, count in stages), len(self.input_dtypes) - 2
        if needed != given:
            raise ValueError(f"{list(self.fused_ops)} take {needed} args, got {given}")

        def run(a: Array, b: Array, *args: Array) -> Any:
            result = product(a, b)
            for stage, count in stages:
                result, args = stage(result, *args[:count]), args[count:]
            return result

        return run


def _first_output(kernel: Kernel) -> Kernel:
    return lambda *inputs: kernel(*inputs)[0]


@op("_FusedMatMul", inputs="a:T b:T args:num_args*T", outputs="product:T")
class FusedMatMul(Fused):
    transpose_a: bool = False
    transpose_b: bool = False


@op("_FusedConv2D", inputs="input:T filter:T args:num_args*T", outputs="output:T")
class FusedConv2D(Fused):
    strides: tuple[int, ...]
    padding: str
    explicit_paddings: tuple[int, ...] = ()
    data_format: str = "NHWC"
    filter_format: str = one_of({"HWIO"}, "HWIO")
    dilations: tuple[int, ...] = (1, 1, 1, 1)


@op("_FusedDepthwiseConv2dNative", inputs="input:T filter:T args:num_args*T", outputs="output:T")
class FusedDepthwiseConv2dNative(Fused):
    strides: tuple[int, ...]
    padding: str
    data_format: str = "NHWC"
    dilations: tuple[int, ...] = (1, 1, 1, 1)


class PaddedConvolution(Composed):
    mode: str = one_of(("REFLECT", "SYMMETRIC"))
    strides: tuple[int, ...]
    padding: str = one_of(PADDINGS)

    def convolved_dims(self, image: Dims, paddings: Tensor, filter: Tensor) -> Any:
        pads, sizes = constant_ints(paddings), dims.with_rank(image, 4, "input")
        dims.merge(paddings.dims, (4, 2))
        amounts = [None] * 4 if pads is None else np.reshape(pads, (4, 2)).sum(1).tolist()
        padded = tuple(map(dims.total, zip(sizes, amounts, strict=True)))
        return self.part("Conv2D").convolved_dims(padded, filter.dims)

    def kernel(self) -> Kernel:
        pad, convolve = self.part("MirrorPad").shared_kernel, self.part("Conv2D").shared_kernel
        return lambda x, paddings, filter: convolve(pad(x, paddings), filter)


@op("FusedPadConv2D", inputs="input:T paddings:int32 filter:T", outputs="output:T")
class FusedPadConv2D(PaddedConvolution):
    def infer_shape(self, input: Tensor, paddings: Tensor, filter: Tensor) -> Any:
        return self.convolved_dims(input.dims, paddings, filter)


@op(
    "FusedResizeAndPadConv2D",
    inputs="input:T size:int32 paddings:int32 filter:T",
    outputs="output:T",
)
class FusedResizeAndPadConv2D(PaddedConvolution):
    resize_align_corners: bool = False

    @property
    def resize(self) -> Any:
        return self.part("ResizeBilinear", align_corners=self.resize_align_corners)

    def infer_shape(self, input: Tensor, size: Tensor, paddings: Tensor, filter: Tensor) -> Any:
        return self.convolved_dims(self.resize.infer_shape(input, size), paddings, filter)

    def kernel(self) -> Kernel:
        resize, convolve = self.resize.shared_kernel, super().kernel()
        return lambda x, size, *rest: convolve(resize(x, size).astype(x.dtype, copy=False), *rest)
