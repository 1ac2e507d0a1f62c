"""Ops whose arithmetic is compiled. Each class goes before an op's own, which checks the inputs."""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np

from dfgraph.backends.numba import gemm, sliding, spin_pool, winograd
from dfgraph.backends.numba.gemm import Epilogue, MatrixLayout
from dfgraph.backends.numba.native import FLOAT, OFFSET, Shape, by_shapes, compiled, flat, runs_of
from dfgraph.backends.numba.vectors import WIDTH, load, sqrt, store
from dfgraph.core.registry import Kernel, Op
from dfgraph.ops.math.products import BatchProduct
from dfgraph.ops.nn import im2col
from dfgraph.ops.nn.conv import Convolution
from dfgraph.ops.nn.pool import LargestGrad, MaxPool
from dfgraph.ops.nn.windows import Ints, Windows
from dfgraph.ops.state.rule import Rule
from dfgraph.runtime.passes.convolutions import suits_training
from dfgraph_proto.tensors import Array

_UPDATED_BY_ITEM = 1 << 13


class _BatchProduct(BatchProduct):
    def kernel(self) -> Kernel:
        def specialise(x: Shape, y: Shape) -> Kernel | None:
            shape, stack = cast(Shape, self._shape(x, y)), len(y) - 2
            if x[:-2] != y[:-2] and (stack or self.adj_x):  # Only a lone matrix is broadcast.
                return None
            size = math.prod(y[:-2]), math.prod(shape[stack:-1]), x[-1 - self.adj_x], shape[-1]

            def multiply(a: Array, b: Array) -> Array:
                a = a.swapaxes(-1, -2) if self.adj_x else a
                b = b.swapaxes(-1, -2) if self.adj_y else b
                operands = *MatrixLayout.of(a, stack), *MatrixLayout.of(b, stack)
                return gemm.product(*operands, Epilogue()).reshape(shape)

            return multiply if gemm.repays(*size) else None

        return by_shapes(specialise, super().kernel())


class _ConvolutionGradient(Convolution):
    def to_input(self, depth: int, filter: Array, g: Array, windows: Windows) -> Array:
        back, flipped = windows.reversed, im2col.turned(filter)
        shape = (len(g), *windows.sizes, depth)
        size = (1, math.prod(shape[:-1]), filter.size // depth, depth)
        if back is None or filter.shape[2] != depth or not gemm.repays(*size):
            return super().to_input(depth, filter, g, windows)
        if suits_training(g, flipped, back):
            return winograd.convolve(g, winograd.pack(flipped), back, depth, Epilogue())
        starts, pixels, taps = MatrixLayout.of_patches(g.shape, back)
        left = MatrixLayout(starts, pixels, flat(taps.reshape(-1, g.shape[-1])[::-1], OFFSET))
        right = MatrixLayout.plain(filter.shape, 0, 3, order=(0, 1, 3, 2))
        return gemm.product(back.pad(g), left, filter, right, Epilogue()).reshape(shape)

    def to_filter(self, x: Array, shape: Ints, g: Array, windows: Windows) -> Array:
        size = (1, math.prod(shape[:-1]), g.size // shape[-1], shape[-1])
        if shape[2] != x.shape[-1] or not gemm.repays(*size):
            return super().to_filter(x, shape, g, windows)
        # A small filter is too little to divide among threads, so each image gets its own.
        apart = int(math.prod(shape) * 8 < g[0].size)
        left = MatrixLayout.of_patches(x.shape, windows, apart).transposed()
        right = MatrixLayout.plain(g.shape, apart, 3 - apart)
        sums = gemm.product(windows.pad(x), left, g, right, Epilogue()).reshape(-1, *shape)
        return np.asarray(sums.sum(0) if apart else sums[0])


class _MaxPool(MaxPool):
    def pooled(self, x: Array, windows: Windows) -> Array:
        return sliding.max_pool(x, windows)


class _MaxPoolGrad(LargestGrad):
    def spread(self, x: Array, g: Array, windows: Windows) -> Array:
        return sliding.max_pool_gradient(x, g, windows)


@compiled
def _adam_item(
    item: int, _: int, var: Array, m: Array, v: Array, grad: Array, factors: Any
) -> None:
    step_size, m_rate, v_rate, epsilon = factors
    stop = min((item + 1) * _UPDATED_BY_ITEM, len(var))
    for at in range(item * _UPDATED_BY_ITEM, stop, WIDTH):
        count = stop - at
        g, mean, square = load(grad, at, count), load(m, at, count), load(v, at, count)
        mean += (g - mean) * m_rate
        square += (g * g - square) * v_rate
        store(m, at, count, mean)
        store(v, at, count, square)
        store(var, at, count, load(var, at, count) - mean / (sqrt(square) + epsilon) * step_size)


@compiled
def _adam(slot: Array, count: int, *arguments: Any) -> None:
    spin_pool.share(slot, count, spin_pool.addresses(_adam_item, arguments))


class _Adam(Rule):
    use_nesterov: bool

    def update_whole(self, arrays: list[Array], factors: Any) -> None:
        if self.use_nesterov or any(each.dtype != FLOAT for each in arrays):
            return super().update_whole(arrays, factors)
        var, m, v, grad = arrays
        count = runs_of(_UPDATED_BY_ITEM, len(var))
        return _adam(
            spin_pool.task_slot(), count, var, m, v, flat(grad), tuple(map(float, factors))
        )


_VARIANTS: dict[str, type[Op]] = {
    "ApplyAdam": _Adam,
    "BatchMatMul": _BatchProduct,
    "BatchMatMulV2": _BatchProduct,
    "Conv2DBackpropFilter": _ConvolutionGradient,
    "Conv2DBackpropInput": _ConvolutionGradient,
    "MaxPool": _MaxPool,
    "MaxPoolGrad": _MaxPoolGrad,
    "ResourceApplyAdam": _Adam,
}


def compiled_kernel(spec: Op) -> Kernel | None:
    """Return the compiled kernel of a float32 spec, if its op type has one."""
    variant = _VARIANTS.get(spec.signature.type)
    return None if variant is None else spec.kernel_with(variant)
