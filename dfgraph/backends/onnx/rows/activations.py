"""ReLU and its relatives, and softmax."""

from __future__ import annotations

from collections.abc import Callable

from dfgraph.backends.onnx.rows.elementwise import expm1, log1p
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    formula,
    same_in_onnx,
    translates,
)

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

# ONNX Runtime has these ops for float32 alone.
_IN_FLOAT64: dict[str, Callable[[Term], Term]] = {
    "Elu": lambda x: (x < 0).Where(expm1(x), x),
    "Selu": lambda x: SELU_SCALE * (x < 0).Where(SELU_ALPHA * expm1(x), x),
    "Softplus": lambda x: x.Max(0) + log1p((-x.Abs()).Exp()),
    "Softsign": lambda x: x / (1 + x.Abs()),
}

same_in_onnx({"LogSoftmax": "LogSoftmax", "Softmax": "Softmax"})


@formula(*_IN_FLOAT64)
def smooth(node: Node, x: Term) -> Term:
    return _IN_FLOAT64[node.type](x) if x.dtype is dtypes.float64 else x.add(node.type, x)


@translates("Relu")
def relu(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Relu", x) if x.dtype.is_floating else out.add("Max", x, 0)


@translates("Relu6")
def relu6(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Clip", x, 0, 6)


@formula("LeakyRelu")
def leaky_relu(node: Node, x: Term) -> Term:
    alpha = node.spec.alpha
    return (x > 0).Where(x, x * alpha) if x.dtype is dtypes.float64 else x.LeakyRelu(alpha=alpha)
