"""Losses over very many classes, which compare the true ones with a sample of the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.api.nn.embeddings import embedding_lookup
from dfgraph.ops.array import (
    concat,
    expand_dims,
    ones_like,
    reshape,
    scatter_nd,
    shape,
    stack,
    zeros_like,
)
from dfgraph.ops.basic import stop_gradient
from dfgraph.ops.kit import Tensor, TensorLike, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.math import cast, log, matmul, reduce_sum
from dfgraph.ops.nn.candidates import compute_accidental_hits, log_uniform_candidate_sampler
from dfgraph.ops.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
)


def _sampled_logits(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Sequence[TensorLike] | None,
    remove_accidental_hits: bool,
    partition_strategy: str,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the logits of the true classes and then the sampled ones, and a target for each."""
    labels, inputs = convert_to_tensor(labels), convert_to_tensor(inputs)
    if labels.dtype.is_floating and inputs.dtype.is_integer:  # The order of 0.x.
        labels, inputs = inputs, labels
    labels = cast(labels, dtypes.int64)
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
    sampled, true_counts, sampled_counts = map(stop_gradient, sampled_values)
    sampled, flat = cast(sampled, dtypes.int64), reshape(labels, [-1])
    ids, split = concat([flat, sampled], 0), shape(flat)[0]
    rows = cast(embedding_lookup(weights, ids, partition_strategy), inputs.dtype)
    offsets = cast(embedding_lookup(biases, ids, partition_strategy), inputs.dtype)

    true_rows = reshape(rows[:split], [-1, num_true, shape(rows)[1]])
    of_true = reduce_sum(expand_dims(inputs, 1) * true_rows, 2) + reshape(
        offsets[:split], [-1, num_true]
    )
    of_sampled = matmul(inputs, rows[split:], transpose_b=True) + offsets[split:]
    if remove_accidental_hits:
        hits = compute_accidental_hits(labels, sampled, num_true)
        places = stack([hits.indices, cast(hits.ids, dtypes.int32)], 1)
        is_hit = scatter_nd(places, ones_like(hits.weights), shape(of_sampled)) > 0
        of_sampled += cast(is_hit, inputs.dtype) * max(inputs.dtype.min, dtypes.float32.min)
    # A class that is drawn often must not look likelier for that.
    of_true -= cast(log(true_counts), inputs.dtype)
    of_sampled -= cast(log(sampled_counts), inputs.dtype)
    targets = concat([ones_like(of_true) / num_true, zeros_like(of_sampled)], 1)
    return concat([of_true, of_sampled], 1), targets


def nce_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """Return each example's noise-contrastive loss. `weights` has a row for each class."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    with name_scope(name, "nce_loss", [labels, inputs]):
        logits, targets = _sampled_logits(
            weights, biases, labels, inputs, *sampling, partition_strategy
        )
        losses = sigmoid_cross_entropy_with_logits(logits, targets)
    return reduce_sum(losses, 1, name="Reshape")


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """Return each example's softmax cross-entropy over its true classes and a sample."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    with name_scope(name, "sampled_softmax_loss", [labels, inputs]):
        logits, targets = _sampled_logits(
            weights, biases, labels, inputs, *sampling, partition_strategy, seed
        )
        targets = stop_gradient(targets)
    return softmax_cross_entropy_with_logits_v2(targets, logits)
