"""Pooling by a ratio that is no whole number: the windows have two sizes, in a random order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.array.arguments import filled, int_vector
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    dims,
    dtypes,
    one_of,
    op,
)
from dfgraph.ops.math.division import truncated_quotient
from dfgraph.ops.random.philox import blocks_for
from dfgraph.ops.random.seeds import Reserve, Stream

_POOLED = "output:T row_pooling_sequence:int64 col_pooling_sequence:int64"
_EDGES = "row_pooling_sequence:int64 col_pooling_sequence:int64"


class Fractional(Op):
    """An op on the windows between two lists of edges. If `overlapping`, they include both."""

    overlapping: bool = False
    T: DType = one_of({dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64})

    allocates_outputs = True

    def _spans(self, edges: Array, size: int) -> tuple[Array, Array]:
        """Return a row of positions per window, padded with its last, and which are no repeat."""
        dims.with_rank(edges.shape, 1, "a pooling sequence")
        if len(edges) < 2 or edges[0] < 0 or edges[-1] > size or (np.diff(edges) < 1).any():
            raise ValueError(f"a pooling sequence must rise within [0, {size}], got {edges}")
        first, last = edges[:-1, None], np.minimum(edges[1:, None] - 1 + self.overlapping, size - 1)
        positions = first + np.arange((last - first).max() + 1)
        return np.minimum(positions, last), positions <= last

    def windows(self, shape: tuple[int, ...], rows: Array, columns: Array) -> tuple[Array, Array]:
        """Return the pixel numbers in each window, along a last axis, and which are no repeat."""
        dims.with_rank(shape, 4, "the images")
        (ys, new_ys), (xs, new_xs) = self._spans(rows, shape[1]), self._spans(columns, shape[2])
        pixels = ys[:, None, :, None] * shape[2] + xs[:, None, :]
        is_new = new_ys[:, None, :, None] & new_xs[:, None, :]
        return pixels.reshape(len(ys), len(xs), -1), is_new.reshape(len(ys), len(xs), -1, 1)


def _by_pixel(images: Array) -> Array:
    batch, height, width, channels = images.shape
    return images.reshape(batch, height * width, channels)


class FractionalPool(Fractional):
    pooling_ratio: tuple[float, ...]
    pseudo_random: bool = False
    deterministic: bool = False
    seed: int = 0
    seed2: int = 0

    stateful = True

    def reduce(self, windows: Array, is_new: Array) -> Any:
        raise NotImplementedError

    def _pooled_dims(self, shape: Dims) -> dims.Ranked:
        ratios = np.array(self.pooling_ratio, np.float32)
        if len(ratios) != 4 or ratios.min() < 1:
            raise ValueError(f"pooling_ratio must be 4 numbers of at least 1, got {ratios}")
        pairs = zip(dims.with_rank(shape, 4, "the images"), ratios, strict=True)
        return tuple([size and math.floor(np.float32(size) / ratio) for size, ratio in pairs])

    def infer_shape(self, value: Tensor) -> list[Dims]:
        shape = self._pooled_dims(value.dims)
        return [shape, *((dims.total([size, 1]),) for size in shape[1:3])]

    def _edges(self, size: int, count: int, reserve: Reserve) -> Array:
        short, spare = divmod(size, count)
        if not self.pseudo_random:
            lengths = short + (reserve(blocks_for(count)).permutation(count) < spare)
            return np.append(0, lengths.cumsum())
        step = size / count
        room = min((short + 2) / step - 1, (size + 1 - short) / step - (count - 1))
        shift = reserve(1).uniform(1, dtypes.float64) * room
        inner = np.ceil(step * (np.arange(1, count) + shift)) - 1
        return np.concatenate([[0], inner, [size]]).astype(np.int64)

    def bind(self, context: Context) -> Kernel:
        if self.pooling_ratio[0] != 1 or self.pooling_ratio[3] != 1:
            raise NotImplementedError("pooling_ratio must be 1 for the batch and the channels")
        if (self.seed or self.seed2) and not self.deterministic:
            raise ValueError("a seed needs deterministic=True")

        def new_seeds() -> Any:
            given = [self.seed, self.seed2]
            return (
                given if any(given) else np.random.default_rng().integers(1 << 62, size=2).tolist()
            )

        def pool(value: Array) -> tuple[Array, Array, Array]:
            counts: Any = self._pooled_dims(value.shape)[1:3]
            if 0 in counts:
                raise ValueError(f"pooling_ratio is too large for {dims.show(value.shape)}")
            stream = Stream(*(context.state(new_seeds) if self.deterministic else new_seeds()))
            rows, columns = (
                self._edges(size, count, stream.reserve)
                for size, count in zip(value.shape[1:3], counts, strict=True)
            )
            pixels, is_new = self.windows(value.shape, rows, columns)
            return self.reduce(_by_pixel(value)[:, pixels], is_new), rows, columns

        return pool


@op("FractionalMaxPool", inputs="value:T", outputs=_POOLED)
class FractionalMaxPool(FractionalPool):
    def reduce(self, windows: Array, is_new: Array) -> Any:
        return windows.max(3)

    def grad(self, g: list[Tensor], out: list[Tensor], value: Tensor) -> list[Tensor]:
        inputs = value, out[0], g[0], *out[1:]
        return [apply(FractionalMaxPoolGrad, *inputs, overlapping=self.overlapping)]


@op("FractionalAvgPool", inputs="value:T", outputs=_POOLED)
class FractionalAvgPool(FractionalPool):
    def reduce(self, windows: Array, is_new: Array) -> Any:
        totals, counts = windows.sum(3, windows.dtype, where=is_new), is_new.sum(2, windows.dtype)
        return truncated_quotient(totals, counts) if self.T.is_integer else totals / counts

    def grad(self, g: list[Tensor], out: list[Tensor], value: Tensor) -> list[Tensor]:
        inputs = apply("Shape", value, out_type=dtypes.int64), g[0], *out[1:]
        return [apply(FractionalAvgPoolGrad, *inputs, overlapping=self.overlapping)]


@op(
    "FractionalMaxPoolGrad",
    inputs=f"orig_input:T orig_output:T out_backprop:T {_EDGES}",
    outputs="output:T",
)
class FractionalMaxPoolGrad(Fractional):
    def infer_shape(self, orig_input: Tensor, *_: Tensor) -> Dims:
        return dims.with_rank(orig_input.dims, 4, "the images")

    def kernel(self) -> Kernel:
        def hand_back(x: Array, pooled: Array, g: Array, rows: Array, columns: Array) -> Array:
            pixels, _ = self.windows(x.shape, rows, columns)
            peaks = _by_pixel(x)[:, pixels].argmax(3)
            dims.merge(g.shape, peaks.shape)
            image, row, column, channel = np.ix_(*map(range, g.shape))
            result = np.zeros(x.shape, x.dtype)
            np.add.at(_by_pixel(result), (image, pixels[row, column, peaks], channel), g)
            return result

        return hand_back


@op(
    "FractionalAvgPoolGrad",
    inputs=f"orig_input_tensor_shape:int64 out_backprop:T {_EDGES}",
    outputs="output:T",
)
class FractionalAvgPoolGrad(Fractional):
    def infer_shape(self, shape: Tensor, *_: Tensor) -> Dims:
        return dims.with_rank(constant_dims(shape), 4, "the images")

    def kernel(self) -> Kernel:
        def hand_back(shape: Array, g: Array, rows: Array, columns: Array) -> Array:
            result = filled(int_vector(shape, "the shape"), np.zeros(()))
            pixels, is_new = self.windows(result.shape, rows, columns)
            dims.merge(g.shape, (len(result), *pixels.shape[:2], result.shape[3]))
            shares = (g / is_new.sum(2))[:, :, :, None] * is_new
            images = np.arange(len(g))[:, None, None, None]
            np.add.at(_by_pixel(result), (images, pixels), shares)
            return result.astype(g.dtype)

        return hand_back


def fractional_max_pool(
    value: TensorLike,
    pooling_ratio: Sequence[float],
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
) -> list[Tensor]:
    """Return the largest value of each window, and the windows' edges along rows and columns."""
    return apply_op(
        FractionalMaxPool,
        value,
        pooling_ratio=pooling_ratio,
        pseudo_random=pseudo_random,
        overlapping=overlapping,
        deterministic=deterministic,
        seed=seed,
        seed2=seed2,
        name=name,
    ).outputs


def fractional_avg_pool(
    value: TensorLike,
    pooling_ratio: Sequence[float],
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
) -> list[Tensor]:
    """Return the mean of each window, and the windows' edges along rows and columns."""
    return apply_op(
        FractionalAvgPool,
        value,
        pooling_ratio=pooling_ratio,
        pseudo_random=pseudo_random,
        overlapping=overlapping,
        deterministic=deterministic,
        seed=seed,
        seed2=seed2,
        name=name,
    ).outputs
