"""What all the networks share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.api.contrib import layers
from dfgraph.core.tensor import Tensor

Outputs = tuple[Tensor, dict[str, Tensor]]
"""A network's result, and its end points: the outputs of its layers, by name."""
Network = Callable[..., Outputs]


def linear_conv2d(inputs: Tensor, depth: int, scope: str, **options: Any) -> Tensor:
    """Convolve 1x1 with biases, and with no normalizer or activation."""
    return layers.conv2d(
        inputs, depth, 1, activation_fn=None, normalizer_fn=None, scope=scope, **options
    )
