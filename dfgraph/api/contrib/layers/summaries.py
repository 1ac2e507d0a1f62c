"""Summaries that are named after their tensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import dfgraph as tf
from dfgraph.api import nn, summary
from dfgraph.core.tensor import Tensor

Summarizer = Callable[[Any], Tensor]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor:
    """Add a scalar summary of a scalar, or a histogram of anything else."""
    add = summary.scalar if tensor.shape.ndims == 0 else summary.histogram
    return add(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """Add a histogram of an activation and, for a ReLU, the share of its zeros."""
    if op.op.type in ("Relu", "Softplus", "Relu6"):
        summarize_tensor(nn.zero_fraction(op), f"{op.op.name}/zeros")
    if op.op.type == "Relu6":
        summarize_tensor(nn.zero_fraction(op - 6), f"{op.op.name}/sixes")
    return summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(
    tensors: Iterable[Any], summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """Summarize each tensor."""
    return list(map(summarizer, tensors))


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """Summarize the items of a collection whose names match a pattern."""
    items = tf.get_collection(collection)
    return [summarizer(each) for each in items if re.match(name_filter or "", each.op.name)]


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Tensor]:
    """Summarize the collection `ACTIVATIONS`."""
    return summarize_collection(tf.GraphKeys.ACTIVATIONS, name_filter, summarizer)
