"""Losses, and the gradient ops of activations and biases."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.activations import SELU_ALPHA, SELU_SCALE
from dfgraph.backends.onnx.rows.checks import unwrapped
from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    formula,
    formulas,
)


@formula("SoftmaxCrossEntropyWithLogits")
def cross_entropy(node: Node, logits: Term, labels: Term) -> list[Term]:
    if logits.dims is None or logits.dims[-1] in (None, 1):  # The labels may have more classes.
        logits = logits.Expand(labels.shape())
    return [-(labels * logits.LogSoftmax()).sum(1), logits.Softmax() - labels]


@formula("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(node: Node, logits: Term, labels: Term) -> list[Term]:
    labels = unwrapped(labels).int64().unsqueeze(1)
    loss = -logits.LogSoftmax().GatherElements(labels, axis=1).reshape(-1)
    return [loss, logits.Softmax() - labels.Equal(logits.length(1).counting()).to(node.dtype)]


@formula("BiasAddGrad")
def bias_add_grad(node: Node, g: Term) -> Term:
    channels = 1 if node.spec.data_format.startswith("NC") else g.rank - 1
    return g.sum(*[axis for axis in range(g.rank) if axis != channels])


@formula("LeakyReluGrad")
def leaky_relu_grad(node: Node, g: Term, x: Term) -> Term:
    return (x > 0).Where(g, g * node.spec.alpha)


formulas(
    EluGrad=lambda g, y: (y < 0).Where(g * (y + 1), g),
    InvGrad=lambda y, g: g.Equal(0).Where(0, -g * y * y),
    L2Loss=lambda x: (x * x).sum() / 2,
    ReciprocalGrad=lambda y, g: g.Equal(0).Where(0, -g * y * y),
    Relu6Grad=lambda g, x: g * ((x > 0) & (x < 6)).to(g.dtype),
    ReluGrad=lambda g, x: g * (x > 0).to(g.dtype),
    RsqrtGrad=lambda y, g: g.Equal(0).Where(0, -0.5 * g * y * y * y),
    SeluGrad=lambda g, y: g * (y < 0).Where(y + SELU_SCALE * SELU_ALPHA, SELU_SCALE),
    SigmoidGrad=lambda y, g: g * y * (1 - y),
    SoftplusGrad=lambda g, x: g / (1 + (-x).Exp()),
    SoftsignGrad=lambda g, x: g / ((1 + x.Abs()) * (1 + x.Abs())),
    SqrtGrad=lambda y, g: g.Equal(0).Where(0, 0.5 * g / y),
    TanhGrad=lambda y, g: g * (1 - y * y),
)
