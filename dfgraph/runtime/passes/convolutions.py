"""Winograd's method for the convolutions of training, whose filters change from run to run."""

from __future__ import annotations

import contextlib

from dfgraph.core import dtypes
from dfgraph.ops.nn import im2col, winograd
from dfgraph.ops.nn.conv import Convolution
from dfgraph.ops.nn.windows import Windows
from dfgraph.runtime.ir import PlanGraph
from dfgraph_proto.tensors import Array

_KINDS = frozenset({"Conv2D", "Conv2DBackpropInput"})


def suits_training(x: Array, filter: Array, windows: Windows) -> bool:
    """Whether Winograd's method suits an input `x` and a filter that is used once."""
    return (
        filter.shape[2] == x.shape[-1]
        and winograd.suits(len(x), filter.shape, windows)
        and winograd.keeps(filter)
        and im2col.is_finite(x)
    )


class ByWinograd(Convolution):
    def forward(self, x: Array, filter: Array, windows: Windows) -> Array:
        if suits_training(x, filter, windows):
            return winograd.convolve(x, winograd.filter_at_points(filter), windows)
        return super().forward(x, filter, windows)

    def to_input(self, depth: int, filter: Array, g: Array, windows: Windows) -> Array:
        back, flipped = windows.reversed, im2col.turned(filter)
        if back and depth == filter.shape[2] and suits_training(g, flipped, back):
            return winograd.convolve(g, winograd.filter_at_points(flipped), back)
        return super().to_input(depth, filter, g, windows)


def transform_convolutions(ir: PlanGraph) -> None:
    """Let the convolutions that are not part of a layer choose Winograd's method."""
    for node in ir.nodes:
        is_convolution = node.spec.signature.type in _KINDS and not (
            node.is_constant or node.backend
        )
        if is_convolution and node.outputs[0].dtype in (dtypes.float32, dtypes.float64):
            with contextlib.suppress(NotImplementedError):  # Its own kernel will say so, by name.
                node.kernel = node.spec.kernel_with(ByWinograd)
