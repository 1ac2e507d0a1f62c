"""Ops that move square blocks of an image into its channels or its batch, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.ops.array.arguments import (
    int_vector,
    known_margins,
    known_vector,
    margins,
    require_sizes,
    unknown_sizes,
    zero_of,
)
from dfgraph.ops.array.padding import padded
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.naming import named


def _times(size: Dim, factor: Dim) -> Dim:
    return dims.product((size, factor))


def _over(size: Dim, divisor: Dim, what: str) -> Dim:
    if size is None or divisor is None:
        return None
    if size % divisor:
        raise ValueError(f"{what} must be divisible by {divisor}, got {size}")
    return size // divisor


class DepthBlocks(Op):
    """An op that trades height and width for channels."""

    block_size: int
    data_format: str = one_of(("NHWC", "NCHW", "NCHW_VECT_C"), "NHWC")

    inverse: ClassVar[str]

    def resized(self, batch: Dim, height: Dim, width: Dim, depth: Dim) -> Ranked:
        """Return the output's shape, as NHWC."""
        raise NotImplementedError

    def cells(self, x: Array) -> Array:
        """Return an NHWC input with its blocks as axes, put in the order of the output."""
        raise NotImplementedError

    def infer_shape(self, input: Tensor) -> Dims:
        if self.block_size < 2:
            raise ValueError(f"block_size must be at least 2, got {self.block_size}")
        if self.data_format == "NCHW_VECT_C":
            return unknown_sizes(5)
        sizes = dims.with_rank(input.dims, 4, "the input")
        if self.data_format == "NHWC":
            return self.resized(*sizes)
        batch, height, width, depth = self.resized(sizes[0], sizes[2], sizes[3], sizes[1])
        return (batch, depth, height, width)

    def kernel(self) -> Kernel:
        if self.data_format == "NCHW_VECT_C":
            raise NotImplementedError("data_format NCHW_VECT_C is not supported")

        def move(x: Array) -> Array:
            sizes: Any = self.resized(*dims.with_rank(x.shape, 4, "the input"))
            return self.cells(x).reshape(sizes)

        if self.data_format == "NHWC":
            return move
        return lambda x: move(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(self.inverse, g, **self.attrs)]


@op("DepthToSpace", inputs="input:T", outputs="output:T")
class DepthToSpace(DepthBlocks):
    inverse = "SpaceToDepth"

    def resized(self, batch: Dim, height: Dim, width: Dim, depth: Dim) -> Ranked:
        side = self.block_size
        return (
            batch,
            _times(height, side),
            _times(width, side),
            _over(depth, side**2, "the depth"),
        )

    def cells(self, x: Array) -> Array:
        batch, height, width, depth = x.shape
        side = self.block_size
        return x.reshape(batch, height, width, side, depth // side).swapaxes(2, 3)


def depth_to_space(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Spread the channels of each pixel over a square of `block_size` pixels a side."""
    return apply(DepthToSpace, input, block_size=block_size, data_format=data_format, name=name)


@op("SpaceToDepth", inputs="input:T", outputs="output:T")
class SpaceToDepth(DepthBlocks):
    inverse = "DepthToSpace"

    def resized(self, batch: Dim, height: Dim, width: Dim, depth: Dim) -> Ranked:
        side = self.block_size
        rows, columns = _over(height, side, "the height"), _over(width, side, "the width")
        return (batch, rows, columns, _times(depth, side**2))

    def cells(self, x: Array) -> Array:
        batch, height, width, depth = x.shape
        side = self.block_size
        return x.reshape(batch, height // side, side, width // side, side * depth).swapaxes(2, 3)


def space_to_depth(
    input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Gather each square of `block_size` pixels a side into the channels of one pixel."""
    return apply(SpaceToDepth, input, block_size=block_size, data_format=data_format, name=name)


class BatchBlocks(Op):
    """An op that trades the axes after the first for batch. Its third input holds margins."""

    Tblock_shape: DType = index_type()

    inverse: ClassVar[str]

    def resized(self, sizes: Ranked, block: Sequence[Dim], extra: Sequence[Dim]) -> Ranked:
        """Return the output's batch and spatial sizes. `extra` is each axis's two margins."""
        raise NotImplementedError

    def output_shape(self, sizes: Ranked, block: Sequence[Dim], extra: Sequence[Dim]) -> Any:
        dims.at_least_rank(sizes, 1 + len(block), "the input")
        if any(side is not None and side < 1 for side in block):
            raise ValueError(f"block_shape must be positive, got {dims.show(tuple(block))}")
        return self.resized(sizes[: 1 + len(block)], block, extra) + sizes[1 + len(block) :]

    def infer_shape(self, input: Tensor, block_shape: Tensor, border: Tensor) -> Any:
        block = known_vector(block_shape, "block_shape")
        extra = known_margins(border, None if block is None else len(block), "paddings or crops")
        if input.dims is None or block is None or extra is None:
            return unknown_sizes(input.rank)
        return self.output_shape(input.dims, block, extra)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *layout: Tensor) -> list[Tensor]:
        return [apply(self.inverse, g, *layout)]


@op(
    "SpaceToBatchND",
    inputs="input:T block_shape:Tblock_shape paddings:Tpaddings",
    outputs="output:T",
)
class SpaceToBatchND(BatchBlocks):
    T: DType
    Tpaddings: DType = index_type()

    inverse = "BatchToSpaceND"

    def resized(self, sizes: Ranked, block: Sequence[Dim], extra: Sequence[Dim]) -> Ranked:
        axes = zip(sizes[1:], extra, block, strict=True)
        spatial = [_over(dims.total((size, n)), side, "a padded size") for size, n, side in axes]
        return (dims.product((sizes[0], *block)), *spatial)

    def kernel(self) -> Kernel:
        zero = zero_of(self.T)

        def to_batch(x: Array, block_shape: Array, paddings: Array) -> Array:
            block = int_vector(block_shape, "block_shape")
            count = len(block)
            pairs = margins(paddings, count, "paddings")
            sizes = self.output_shape(x.shape, block, list(map(sum, pairs)))
            rest = x.shape[1 + count :]
            x = padded(x, [(0, 0), *pairs, *[(0, 0)] * len(rest)], zero)
            split = [n for pair in zip(sizes[1:], block, strict=False) for n in pair]
            cells = x.reshape(len(x), *split, *rest)
            return np.moveaxis(cells, range(2, 2 * count + 1, 2), range(count)).reshape(sizes)

        return to_batch


def space_to_batch_nd(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """Pad the spatial axes, then make each position within a block a batch entry of its own."""
    return apply(SpaceToBatchND, input, block_shape, paddings, name=name)


def _as_images(result: Tensor) -> Tensor:
    if result.dims is None:
        result.set_shape([None] * 4)
    return result


def space_to_batch(
    input: TensorLike,
    paddings: TensorLike,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    """Like `space_to_batch_nd`, for images and square blocks."""
    side = renamed_argument("block_shape", block_shape, "block_size", block_size)
    return _as_images(space_to_batch_nd(input, [side, side], paddings, name))


@op("BatchToSpaceND", inputs="input:T block_shape:Tblock_shape crops:Tcrops", outputs="output:T")
class BatchToSpaceND(BatchBlocks):
    Tcrops: DType = index_type()

    inverse = "SpaceToBatchND"

    def resized(self, sizes: Ranked, block: Sequence[Dim], extra: Sequence[Dim]) -> Ranked:
        axes = zip(sizes[1:], extra, block, strict=True)
        spatial = [dims.total((_times(size, side), _times(n, -1))) for size, n, side in axes]
        require_sizes(spatial, "cropped sizes")
        return (_over(sizes[0], dims.product(block), "the batch size"), *spatial)

    def kernel(self) -> Kernel:
        def to_space(x: Array, block_shape: Array, crops: Array) -> Array:
            block = int_vector(block_shape, "block_shape")
            count = len(block)
            pairs = margins(crops, count, "crops")
            sizes = self.output_shape(x.shape, block, list(map(sum, pairs)))
            cells = x.reshape(*block, sizes[0], *x.shape[1:])
            woven = np.moveaxis(cells, range(count), range(2, 2 * count + 1, 2))
            whole = woven.reshape(self.output_shape(x.shape, block, [0] * count))
            kept = [slice(low, low + n) for (low, _), n in zip(pairs, sizes[1:], strict=False)]
            return whole[:, *kept]

        return to_space


def batch_to_space_nd(
    input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """Weave batch entries into spatial blocks and crop the result: `space_to_batch_nd` undone."""
    return apply(BatchToSpaceND, input, block_shape, crops, name=name)


def batch_to_space(
    input: TensorLike,
    crops: TensorLike,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    """Like `batch_to_space_nd`, for images and square blocks."""
    side = renamed_argument("block_shape", block_shape, "block_size", block_size)
    return _as_images(batch_to_space_nd(input, [side, side], crops, name))


class SquareBlocks(Op):
    """The first version of a `BatchBlocks` op, which is for images and square blocks."""

    T: DType
    block_size: int

    general: ClassVar[type[BatchBlocks]]

    @property
    def spec(self) -> BatchBlocks:
        return self.general.of(T=self.T)

    def infer_shape(self, input: Tensor, border: Tensor) -> Any:
        extra = known_margins(border, 2, "paddings or crops") or ()
        return self.spec.output_shape(dims.with_rank(input.dims, 4), [self.block_size] * 2, extra)

    def kernel(self) -> Kernel:
        move, block = self.spec.shared_kernel, np.array([self.block_size] * 2)
        return lambda input, border: move(input, block, border)

    def grad(self, g: Tensor, out: Tensor, input: Tensor, border: Tensor) -> list[Tensor]:
        return [apply(self.general.inverse, g, [self.block_size] * 2, border)]


@op("SpaceToBatch", inputs="input:T paddings:Tpaddings", outputs="output:T")
class SpaceToBatch(SquareBlocks):
    Tpaddings: DType = index_type()

    general = SpaceToBatchND


@op("BatchToSpace", inputs="input:T crops:Tidx", outputs="output:T")
class BatchToSpace(SquareBlocks):
    Tidx: DType = index_type()

    general = BatchToSpaceND


def required_space_to_batch_paddings(
    input_shape: TensorLike,
    block_shape: TensorLike,
    base_paddings: TensorLike = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the paddings that make blocks fit a spatial shape, and the crops that undo them."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes = convert_to_tensor(input_shape, dtypes.int32, "input_shape")
        base = convert_to_tensor([[0, 0]] if base_paddings is None else base_paddings, dtypes.int32)
        extra = -(sizes + base[:, 0] + base[:, 1]) % block_shape
        crops = extra[:, None] * [0, 1]
        return named(base + crops, "paddings"), named(crops, "crops")
