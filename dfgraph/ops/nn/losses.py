"""Cross-entropies and the L2 loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.basic import stop_gradient
from dfgraph.ops.checking import checked_shape
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.math.elementwise import unbroadcast
from dfgraph.ops.naming import named
from dfgraph.ops.nn.precision import Widening
from dfgraph.ops.nn.softmax import LogSoftmax, Softmax, order_with_last, shifted, softmax_gradient


@op("L2Loss", inputs="t:T", outputs="output:T")
class L2Loss(Widening):
    def infer_shape(self, t: Tensor) -> Dims:
        return ()

    def compute(self, t: Array) -> Any:
        return np.square(t).sum() / 2

    def grad(self, g: Tensor, out: Tensor, t: Tensor) -> list[Tensor]:
        return [t * g]


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Return half the sum of the squares of `t`."""
    return apply(L2Loss, t, name=name)


def _softmax_parts(logits: Array) -> tuple[Array, Array, Array]:
    """Return the shifted logits, the log of the sum of their exponentials, and the softmax."""
    scores = shifted(logits)
    probabilities = np.exp(scores)
    sums = probabilities.sum(-1, keepdims=True)
    probabilities /= sums
    return scores, np.log(sums), probabilities


def _logits_gradient(g: Sequence[Tensor | None], backprop: Tensor, logits: Tensor) -> Tensor:
    of_loss, of_backprop = g
    terms = [] if of_loss is None else [apply("ExpandDims", of_loss, -1) * backprop]
    if of_backprop is not None:
        terms.append(softmax_gradient(of_backprop, apply(Softmax, logits)))
    return sum(terms[1:], terms[0])


@op("SoftmaxCrossEntropyWithLogits", inputs="features:T labels:T", outputs="loss:T backprop:T")
class SoftmaxCrossEntropyWithLogits(Widening):
    takes_raw_grads = True  # `backprop` seldom has a gradient, and zeros would cost a softmax.

    def infer_shape(self, features: Tensor, labels: Tensor) -> list[Dims]:
        combine = dims.merge if dims.compatible(features.dims, labels.dims) else dims.broadcast
        shape = dims.with_rank(combine(features.dims, labels.dims), 2, "logits and labels")
        return [shape[:1], shape]

    def compute(self, logits: Array, labels: Array) -> tuple[Array, Array]:
        if logits.shape != labels.shape:
            dims.broadcast(logits.shape, labels.shape)
            logits, labels = np.broadcast_arrays(logits, labels)
        dims.with_rank(logits.shape, 2, "logits and labels")
        scores, log_sums, backprop = _softmax_parts(logits)
        backprop -= labels
        return (labels * (log_sums - scores)).sum(-1), backprop

    def grad(
        self, g: Sequence[Tensor | None], out: list[Tensor], logits: Tensor, labels: Tensor
    ) -> list[Tensor | None]:
        of_loss, of_backprop = g
        terms = [] if of_backprop is None else [of_backprop]
        if of_loss is not None:
            terms.append(apply("ExpandDims", of_loss, -1) * apply(LogSoftmax, logits))
        grads = [_logits_gradient(g, out[1], logits), -sum(terms[1:], terms[0])]
        return unbroadcast(grads, [logits, labels])


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    inputs="features:T labels:Tlabels",
    outputs="loss:T backprop:T",
)
class SparseSoftmaxCrossEntropyWithLogits(Widening):
    Tlabels: DType = one_of({dtypes.int32, dtypes.int64}, dtypes.int64)

    takes_raw_grads = True

    def infer_shape(self, features: Tensor, labels: Tensor) -> list[Dims]:
        shape = _sparse_dims(features.dims, labels.dims)
        return [shape[:1], shape]

    def compute(self, logits: Array, labels: Array) -> tuple[Array, Array]:
        _sparse_dims(logits.shape, labels.shape)
        classes = logits.shape[1]
        if (wrong := labels[(labels < 0) | (labels >= classes)]).size:
            raise ValueError(f"label {wrong[0]} is outside the valid range [0, {classes})")
        scores, log_sums, backprop = _softmax_parts(logits)
        chosen = np.arange(len(labels)), labels
        backprop[chosen] -= 1
        return log_sums[:, 0] - scores[chosen], backprop

    def grad(
        self, g: Sequence[Tensor | None], out: list[Tensor], logits: Tensor, labels: Tensor
    ) -> list[Tensor]:
        return [_logits_gradient(g, out[1], logits)]


def _sparse_dims(logits: Dims, labels: Dims) -> dims.Ranked:
    batch, classes = dims.with_rank(logits, 2, "logits")
    (count,) = dims.with_rank(labels, 1, "labels")
    if classes == 0:
        raise ValueError("logits must have at least one class")
    return dims.merge_dim(batch, count, "the batch sizes of logits and labels"), classes


def _require(logits: TensorLike, labels: TensorLike) -> None:
    if logits is None or labels is None:
        raise ValueError("Both labels and logits must be provided.")


def _as_rows(x: Tensor) -> Tensor:
    """Merge all axes but the last."""
    classes = x.dims[-1] if x.dims else None
    return apply("Reshape", x, [-1, apply("Shape", x)[-1] if classes is None else classes])


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike,
    logits: TensorLike,
    axis: int | None = None,
    name: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """Return the cross-entropy of `softmax(logits)` against the distributions in `labels`."""
    axis = renamed_argument("axis", axis, "dim", dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = convert_to_tensor(labels, name="labels", preferred_dtype=logits.dtype)
        dims.at_least_rank(logits.dims, 1, "logits")
        if labels.dtype.base_dtype is not logits.dtype.base_dtype:
            labels = apply("Cast", labels, DstT=logits.dtype)
        if order := order_with_last(logits, -1 if axis is None else axis):
            logits, labels = apply("Transpose", logits, order), apply("Transpose", labels, order)
        if logits.rank == 2 and labels.rank == 2:
            loss = apply(SoftmaxCrossEntropyWithLogits, logits, labels, name=scope)
            return named(loss, "Reshape_2")
        loss = apply(SoftmaxCrossEntropyWithLogits, _as_rows(logits), _as_rows(labels), name=scope)
        return apply("Reshape", loss, apply("Shape", logits)[:-1])


def softmax_cross_entropy_with_logits(
    logits: TensorLike = None,
    labels: TensorLike = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """Return the `_v2` cross-entropy, with `labels` held fixed. Logits come first, as in 0.x."""
    _require(logits, labels)
    axis = renamed_argument("axis", axis, "dim", None if dim == -1 else dim)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = convert_to_tensor(labels, name="labels", preferred_dtype=logits.dtype)
        labels = stop_gradient(labels, "labels_stop_gradient")
        return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    logits: TensorLike = None, labels: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return the cross-entropy of `softmax(logits)` against the class numbers in `labels`."""
    _require(logits, labels)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        shape = dims.at_least_rank(logits.dims, 1, "logits")
        if shape is not None and not dims.compatible(labels.dims, shape[:-1]):
            raise ValueError(
                f"labels must have the shape of logits {dims.show(shape)} without its last "
                f"dimension, got {dims.show(labels.dims)}"
            )
        if logits.rank == 2:
            return apply(SparseSoftmaxCrossEntropyWithLogits, logits, labels, name=name)
        if not (dims.fully_known(labels.dims) and dims.fully_known(shape)):
            message = "labels must have the shape of logits without its last dimension"
            labels = checked_shape(labels, apply("Shape", logits)[:-1], message)
        flat = apply("Reshape", labels, [-1])
        loss = apply(SparseSoftmaxCrossEntropyWithLogits, _as_rows(logits), flat, name=name)
        return apply("Reshape", loss, apply("Shape", labels))


def _binary_inputs(logits: TensorLike, labels: TensorLike) -> tuple[Tensor, Tensor]:
    _require(logits, labels)
    x = convert_to_tensor(logits, name="logits")
    z = convert_to_tensor(labels, name="labels", preferred_dtype=x.dtype)
    if not dims.compatible(x.dims, z.dims):
        raise ValueError(
            "logits and labels must have the same shape, "
            f"got {dims.show(x.dims)} and {dims.show(z.dims)}"
        )
    return x, z


def sigmoid_cross_entropy_with_logits(
    logits: TensorLike = None,
    labels: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    """Return the cross-entropy of each `sigmoid(logits)` against its label."""
    labels = renamed_argument("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        x, z = _binary_inputs(logits, labels)
        # Each sign has a form that does not subtract two large numbers.
        positive = apply("GreaterEqual", x, 0)
        linear = apply("Select", positive, x, apply("ZerosLike", x)) - x * z
        return apply("Add", linear, apply("Softplus", apply("Select", positive, -x, x)), name=scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    """Return the sigmoid cross-entropy with the positive labels weighted by `pos_weight`."""
    labels = renamed_argument("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        x, z = _binary_inputs(logits, labels)
        of_positives = z * pos_weight * apply("Softplus", -x)
        return apply("Add", of_positives, (1 - z) * apply("Softplus", x), name=scope)


def log_poisson_loss(
    targets: TensorLike,
    log_input: TensorLike,
    compute_full_loss: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return minus the Poisson log-likelihood; the full loss adds Stirling's `log(targets!)`."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        x, z = _binary_inputs(log_input, targets)
        loss: Tensor = apply("Exp", x) - x * z
        if compute_full_loss:
            n = apply("Maximum", z, 1)
            stirling = n * apply("Log", n) - n + 0.5 * apply("Log", 2 * np.pi * n)
            loss += apply("Select", z > 1, stirling, apply("ZerosLike", z))
        return loss
