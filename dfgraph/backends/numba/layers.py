"""The compiled kernel of a layer: a convolution or matrix product, with what was joined to it."""

from __future__ import annotations

import math
from collections.abc import Callable

from dfgraph.backends.numba import gemm, winograd
from dfgraph.backends.numba.gemm import Epilogue, MatrixLayout
from dfgraph.backends.numba.native import NOTHING, Shape, by_shapes, flat
from dfgraph.core.registry import Kernel, Op
from dfgraph.ops.math.products import MatMul
from dfgraph.ops.nn.depthwise import Depthwise
from dfgraph.ops.nn.winograd import suits
from dfgraph.runtime.passes.layer_kernels import FusedLayer, usual_fit
from dfgraph.runtime.passes.weights import Weights, allow_winograd, as_stored, in_form
from dfgraph_proto.tensors import Array

Linear = Callable[[Array, Weights, Epilogue], Array]


def layer_kernel(layer: FusedLayer, plain: Kernel) -> Kernel:
    """Return a kernel with the inputs of `plain`, which gets the shapes that do not suit it."""
    fixed, vectors = layer.fixed, (layer.bias, layer.scale, layer.shift)
    bias, scale, shift = (NOTHING if each is None else flat(each) for each in vectors)
    low, high = layer.bounds or (-math.inf, math.inf)

    def specialise(*shapes: Shape) -> Kernel | None:
        image, filter, *addends = (shapes[0], fixed.shape, *shapes[1:]) if fixed else shapes
        found = _linear(layer.head, image, filter, fixed is not None)
        if found is None:
            return None
        shape, linear = found
        # The loops add one vector at most, and then one whole array.
        adds_vector = addends[:1] == [shape[-1:]] and layer.shift is None
        adds_whole = addends[-1:] == [shape]
        if len(addends) > adds_vector + adds_whole:
            return None

        def kernel(x: Array, *others: Array) -> Array:
            weights, added = (fixed, others) if fixed else (others[0], others[1:])
            vector = flat(added[0]) if adds_vector else shift
            whole = flat(added[-1]) if adds_whole else NOTHING
            epilogue = Epilogue(NOTHING, bias, scale, vector, whole, low, high)
            return linear(x, weights, epilogue).reshape(shape)

        return kernel

    return by_shapes(specialise, plain)


def _linear(head: Op, image: Shape, filter: Shape, is_fixed: bool) -> tuple[Shape, Linear] | None:
    """Return the result's shape and what computes it, unless the shapes are unusual or wrong."""
    if isinstance(head, MatMul):
        if len(image) != 2 or len(filter) != 2:
            return None
        left = MatrixLayout.plain(image, 0, 1).transposed(head.transpose_a)
        right = MatrixLayout.plain(filter, 0, 1).transposed(head.transpose_b)
        multiply = _multiplier(left, right)
        return multiply and ((len(left.rows), len(right.columns)), multiply)
    if isinstance(head, Depthwise) or (fit := usual_fit(head, image, filter)) is None:
        return None
    windows, shape = fit
    left = MatrixLayout.of_patches(image, windows)
    multiply = _multiplier(left, MatrixLayout.plain(filter, 0, 3))
    if multiply is None:
        return None
    suits_winograd = suits(image[0], filter, windows, is_fixed)

    def convolve(x: Array, weights: Weights, epilogue: Epilogue) -> Array:
        if suits_winograd and allow_winograd(x, weights):
            packed = in_form(weights, "packed at points", winograd.pack)
            return winograd.convolve(x, packed, windows, shape[-1], epilogue)
        return multiply(windows.pad(x), weights, epilogue)

    return shape, convolve


def _multiplier(left: MatrixLayout, right: MatrixLayout) -> Linear | None:
    _, rows, depth = left.shape
    width = len(right.columns)
    if depth != len(right.rows) or not gemm.repays(1, rows, depth, width):
        return None

    def multiply(x: Array, weights: Weights, epilogue: Epilogue) -> Array:
        return gemm.product(x, left, as_stored(weights), right, epilogue)

    return multiply
