"""TensorFlow 1.15's count of a node's arithmetic, which papers and programs quote.

It passes over many op types, such as `AddV2` and `BatchMatMulV2`, and over nodes with an unknown
size. `inspection/flops.py` has the fuller count that `dfg info` prints.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from dfgraph.core.tensor import Operation, Tensor
from dfgraph.inspection.flops import flops


class UnknownSizeError(ValueError):
    """The count depends on a size that only a run can tell."""


def float_ops(node: Operation) -> int:
    """Return the operations in one run of a node."""
    return _RULES[node.type](node) if node.type in _RULES else 0


def _size(tensor: Tensor) -> int:
    if (size := tensor.shape.num_elements()) is None:
        raise UnknownSizeError(f"The size of {tensor.name} is unknown.")
    return size


def _first(node: Operation) -> int:
    return _size(node.inputs[0])


def _result(node: Operation) -> int:
    return _size(node.outputs[0])


def _estimated(node: Operation, inputs: slice = slice(2)) -> int:
    """Where the two counts agree, provided that these inputs and the result have known sizes."""
    for tensor in (*node.inputs[inputs], node.outputs[0]):
        _size(tensor)
    return flops(node)


def _channels_last(rule: Callable[[Operation], int]) -> Callable[[Operation], int]:
    return lambda node: rule(node) if node.get_attr("data_format") == b"NHWC" else 0


def _window(node: Operation) -> int:
    return int(math.prod(node.get_attr("ksize")))


def _backward(node: Operation, images: Tensor, filters: Tensor) -> int:
    work = 2 * _size(images) * _size(filters)
    return work // int(images.shape[-1] * math.prod(node.get_attr("strides"))) if work else 0


_RULES: dict[str, Callable[[Operation], int]] = {
    op_type: rule
    for op_types, rule in {
        "AssignAdd AssignSub BiasAdd Log Neg Reciprocal Square": _first,
        "Rsqrt": lambda node: 2 * _first(node),
        "Softmax": lambda node: 5 * _first(node),
        "L2Loss": lambda node: 3 * _first(node) - 1,
        "AddN": lambda node: (len(node.inputs) + len(node.control_inputs) - 1) * _first(node),
        "Add Maximum Minimum Mul Pow RealDiv Sub": _result,
        "Equal Greater GreaterEqual Less LessEqual NotEqual": _result,
        "SquaredDifference": lambda node: 2 * _result(node),
        "RsqrtGrad": lambda node: 4 * _result(node),
        "ArgMax ArgMin BiasAddGrad Sum": lambda node: _first(node) - _result(node),
        "Mean": lambda node: _result(node) and _first(node),
        "BatchMatMul MatMul": lambda node: _estimated(node, slice(1)),
        "Conv2D Conv3D DepthwiseConv2dNative": _estimated,
        "Dilation2D": lambda x: 2 * _result(x) * _size(x.inputs[1]) // int(x.inputs[1].shape[-1]),
        "AvgPool MaxPool": _channels_last(lambda x: _window(x) * _result(x)),
        "AvgPoolGrad": _channels_last(lambda x: 2 * _window(x) * _size(x.inputs[1])),
        "MaxPoolGrad": _channels_last(lambda x: (_window(x) + 1) * _size(x.inputs[1])),
        "Conv2DBackpropInput": _channels_last(lambda x: _backward(x, x.outputs[0], x.inputs[1])),
        "Conv2DBackpropFilter": _channels_last(lambda x: _backward(x, x.inputs[0], x.outputs[0])),
    }.items()
    for op_type in op_types.split()
}
