"""ReLU and its relatives, and softmax."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, same_in_onnx, translates

_SAME_NAME = ("Elu", "LogSoftmax", "Selu", "Softmax", "Softplus", "Softsign")
same_in_onnx({name: name for name in _SAME_NAME})


@translates("Relu")
def relu(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Relu", x) if x.dtype.is_floating else out.add("Max", x, 0)


@translates("Relu6")
def relu6(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Clip", x, 0, 6)


@translates("LeakyRelu")
def leaky_relu(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("LeakyRelu", x, alpha=node.spec.alpha)
