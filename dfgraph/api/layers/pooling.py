"""Layers that keep the largest or the mean of each window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from dfgraph.api.layers.arguments import Sizes, one_choice, op_format, per_axis
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.nn import pooling
from dfgraph.core import dims
from dfgraph.core.tensor import Tensor
from dfgraph.ops.naming import named


class Pooling(Layer):
    """Pooling over `rank` spatial axes."""

    rank: ClassVar[int]
    function: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        pool_size: Sizes,
        strides: Sizes,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = per_axis("pool_size", pool_size, self.rank)
        self.strides = per_axis("strides", strides, self.rank)
        self.padding = one_choice("padding", padding, "valid", "same")
        self.data_format = one_choice("data_format", data_format, "channels_last", "channels_first")

    def call(self, inputs: Tensor) -> Tensor:
        dims.with_rank(inputs.dims, self.rank + 2, f"the input of {self.name!r}")
        layout = op_format(self.data_format, self.rank)
        window = self.pool_size, self.strides, self.padding.upper()
        pooled = type(self).function(inputs, *window, layout)
        return named(pooled, "Squeeze") if self.rank == 1 else pooled


class MaxPooling1D(Pooling):
    """Max pooling of sequences."""

    rank = 1
    function = pooling.max_pool1d


class MaxPooling2D(Pooling):
    """Max pooling of images."""

    rank = 2
    function = pooling.max_pool


class MaxPooling3D(Pooling):
    """Max pooling of volumes."""

    rank = 3
    function = pooling.max_pool3d


class AveragePooling1D(Pooling):
    """Average pooling of sequences."""

    rank = 1
    function = pooling.avg_pool1d


class AveragePooling2D(Pooling):
    """Average pooling of images."""

    rank = 2
    function = pooling.avg_pool


class AveragePooling3D(Pooling):
    """Average pooling of volumes."""

    rank = 3
    function = pooling.avg_pool3d
