"""Estimates of the arithmetic in one node, from static shapes.

A multiply-add is two operations, and an elementwise op is one per element. A size that is not known
counts as 1, so that an open batch gives the cost of one example.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from dfgraph.core.tensor import Operation, Tensor
from dfgraph.ops.math.elementwise import Elementwise
from dfgraph.ops.math.reductions import Reduction
from dfgraph.ops.nn.activations import Pointwise

Rule = Callable[[Operation], int]


def flops(operation: Operation) -> int:
    """Return the arithmetic operations in one run of a node. Moving data and indices is free."""
    if rule := _RULES.get(operation.type):
        return rule(operation)
    inputs, spec = operation.inputs, operation.spec
    if not inputs or not (inputs[0].dtype.is_floating or inputs[0].dtype.is_complex):
        return 0
    if isinstance(spec, Reduction):
        return elements(inputs[0])
    return elements(operation.outputs[0]) if isinstance(spec, Elementwise | Pointwise) else 0


def elements(tensor: Tensor, axes: slice = slice(None)) -> int:
    """Return the number of elements along some axes of a tensor."""
    return math.prod(1 if size is None else size for size in (tensor.dims or ())[axes])


def _size(tensor: Tensor, axis: int) -> int:
    return elements(tensor, slice(axis, axis + 1 or None))


def _per_output(count: int) -> Rule:
    return lambda operation: count * elements(operation.outputs[0])


def _product(operation: Operation) -> int:
    attrs = operation.spec.attrs
    a, b = operation.inputs[:2]
    left = _size(a, -2 if attrs.get("transpose_a") or attrs.get("adj_x") else -1)
    right = _size(b, -1 if attrs.get("transpose_b") or attrs.get("adj_y") else -2)
    return 2 * elements(operation.outputs[0]) * max(left, right)


def _einsum(operation: Operation) -> int:
    """Every combination of the indices is one multiply-add."""
    operands = operation.spec.attrs["equation"].partition("->")[0].split(",")
    sizes: dict[str, int] = {}
    for labels, tensor in zip(operands, operation.inputs, strict=False):
        before, _, after = labels.partition("...")
        found = {label: _size(tensor, axis) for axis, label in enumerate(before)}
        found |= {label: _size(tensor, axis) for axis, label in enumerate(after, -len(after))}
        found["..."] = elements(tensor, slice(len(before), -len(after) or None))
        sizes |= {label: max(size, sizes.get(label, 0)) for label, size in found.items()}
    return len(operands) * math.prod(sizes.values())


def _convolution(filter_at: int, result_at: int, shared_axes: int) -> Rule:
    """The positions count inputs, then outputs. The filter's last axes give the result's depth."""

    def rule(operation: Operation) -> int:
        tensors = [*operation.inputs, *operation.outputs]
        return 2 * elements(tensors[result_at]) * elements(tensors[filter_at], slice(-shared_axes))

    return rule


def _pooling(operation: Operation) -> int:
    window: Any = operation.spec.attrs["ksize"]
    return elements(operation.outputs[0]) * int(math.prod(window))


def _recurrent(x_at: int, *weights_at: int) -> Rule:
    def rule(operation: Operation) -> int:
        inputs = operation.inputs
        weights = sum(elements(inputs[each]) for each in weights_at)
        return 2 * elements(inputs[x_at], slice(-1)) * weights

    return rule


_RULES: dict[str, Rule] = {
    op_type: rule
    for op_types, rule in {
        "MatMul SparseMatMul QuantizedMatMul _FusedMatMul": _product,
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": _product,
        "Einsum": _einsum,
        "Conv2D Conv3D _FusedConv2D": _convolution(1, -1, 1),
        "QuantizedConv2D": _convolution(1, -3, 1),
        "FusedPadConv2D FusedResizeAndPadConv2D": _convolution(-2, -1, 1),
        "Conv2DBackpropInput Conv3DBackpropInputV2": _convolution(1, 2, 1),
        "Conv2DBackpropFilter Conv3DBackpropFilterV2": _convolution(-1, 2, 1),
        "DepthwiseConv2dNative": _convolution(1, -1, 2),
        "DepthwiseConv2dNativeBackpropInput": _convolution(1, 2, 2),
        "DepthwiseConv2dNativeBackpropFilter": _convolution(-1, 2, 2),
        "MaxPool MaxPool3D MaxPoolWithArgmax AvgPool AvgPool3D": _pooling,
        "QuantizedMaxPool QuantizedAvgPool": _pooling,
        "BiasAdd BiasAddV1 QuantizedBiasAdd QuantizedAdd QuantizedMul": _per_output(1),
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _per_output(2),
        "BatchNormWithGlobalNormalization": _per_output(2),
        "Softmax LogSoftmax": _per_output(5),
        "AddN": lambda operation: sum(map(elements, operation.inputs[1:])),
        "LSTMBlockCell": _recurrent(0, 3),
        "BlockLSTM BlockLSTMV2": _recurrent(1, 4),
        "GRUBlockCell": _recurrent(0, 2, 3),
    }.items()
    for op_type in op_types.split()
}
