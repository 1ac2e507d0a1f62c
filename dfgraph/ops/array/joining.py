"""Ops that join tensors along an axis, take them apart again, or repeat them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from dfgraph.core.composites import IndexedSlices
from dfgraph.core.dims import Ranked
from dfgraph.core.graph import graph_of
from dfgraph.core.shapes import Dimension
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import (
    int_vector,
    known_axis,
    known_vector,
    one_int,
    replaced,
    require_sizes,
    unknown_sizes,
)
from dfgraph.ops.basic import identity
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
    apply_op,
    constant_int,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    no_gradient,
    one_of,
    op,
    renamed_argument,
    since_v2,
)
from dfgraph_proto.limits import limits


def _joined(values: Sequence[Tensor], axis: Tensor) -> Dims:
    if dims.product(axis.dims) not in (None, 1):
        raise ValueError(f"the axis must be one integer, got shape {dims.show(axis.dims)}")
    rank = next((each.rank for each in values if each.dims is not None), None)
    if rank is None:
        return None
    if not rank:
        raise ValueError("scalars cannot be concatenated: use stack")
    shapes = [dims.with_rank(each.dims, rank, "every input") for each in values]
    index = known_axis(axis, rank)
    if index is None:
        return unknown_sizes(rank)
    common = reduce(dims.merge, [replaced(each, index, None) for each in shapes], None)
    return replaced(common or (), index, dims.total(each[index] for each in shapes))


def _concat_grads(g: Tensor, values: Sequence[Tensor], axis: Tensor) -> list[Tensor]:
    sizes = [measuring.shape(each)[axis] for each in values]
    index = axis if axis.dtype is dtypes.int32 else apply("Cast", axis, DstT=dtypes.int32)
    return apply_op(SplitV, g, sizes, index, num_split=len(values)).outputs


def _concat_row_grads(g: IndexedSlices, values: Sequence[Tensor], axis: int) -> list[IndexedSlices]:
    """Keep a gradient sparse, as when an embedding is joined to a row of padding."""
    shapes = list(map(measuring.shape, values))
    if axis:
        pieces = _concat_grads(g.values, values, convert_to_tensor(axis))
        return [IndexedSlices(x, g.indices, shape) for x, shape in zip(pieces, shapes, strict=True)]
    grads, rows = [], g.indices
    for shape in shapes:
        count = apply("Cast", shape[0], DstT=rows.dtype)
        own = apply("Where", (rows >= 0) & (rows < count))
        picked = apply("GatherNd", g.values, own)
        grads.append(IndexedSlices(picked, apply("GatherNd", rows, own), shape))
        rows -= count
    return grads


@op("ConcatV2", inputs="values:N*T axis:Tidx", outputs="output:T")
class ConcatV2(Op):
    Tidx: DType = index_type()

    allocates_outputs = True
    moves_elements_of = slice(-1)
    takes_raw_grads = True

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return _joined(inputs[:-1], inputs[-1])

    def kernel(self) -> Kernel:
        return lambda *inputs: np.concatenate(inputs[:-1], one_int(inputs[-1], "the axis"))

    def grad(self, g: Any, out: Tensor, *inputs: Tensor) -> Sequence[Tensor | IndexedSlices]:
        *values, axis = inputs
        index = constant_int(axis) if out.rank is None else known_axis(axis, out.rank)
        if isinstance(g, IndexedSlices) and index is not None and index >= 0:
            return _concat_row_grads(g, values, index)
        return _concat_grads(convert_to_tensor(g), values, axis)


@op("Concat", inputs="concat_dim:int32 values:N*T", outputs="output:T")
class Concat(Op):
    allocates_outputs = True
    moves_elements_of = slice(1, None)

    def infer_shape(self, axis: Tensor, *values: Tensor) -> Dims:
        return _joined(values, axis)

    def kernel(self) -> Kernel:
        return lambda axis, *values: np.concatenate(values, one_int(axis, "the axis"))

    def grad(self, g: Tensor, out: Tensor, axis: Tensor, *values: Tensor) -> list[Tensor | None]:
        return [None, *_concat_grads(g, values, axis)]


def _is_int(value: Any) -> bool:
    return isinstance(value, int | np.integer | Dimension)


def concat(
    values: Any, axis: Any = None, name: str | None = "concat", concat_dim: Any = None
) -> Tensor:
    """Join `values` along an existing axis. The 0.x order, `concat(axis, values)`, works too."""
    axis = renamed_argument("axis", axis, "concat_dim", concat_dim)
    if not isinstance(values, list | tuple) and (_is_int(values) or isinstance(axis, list | tuple)):
        values, axis = axis, values
    if axis is None:
        raise TypeError("concat needs both `values` and an `axis`.")
    values = values if isinstance(values, list | tuple) else [values]
    if not values:
        raise ValueError("concat needs at least one tensor.")
    if len(values) == 1:
        with name_scope(name, "concat", values):
            return identity(values[0], name or "concat")
    return apply(ConcatV2, values, axis, name=name or "concat")


@op("ConcatOffset", inputs="concat_dim:int32 shape:N*shape_type", outputs="offset:N*shape_type")
class ConcatOffset(Op):
    shape_type: DType = since_v2(index_type())

    grad = no_gradient

    def infer_shape(self, axis: Tensor, *shapes: Tensor) -> list[Dims]:
        return [dims.with_rank(each.dims, 1, "a shape") for each in shapes]

    def kernel(self) -> Kernel:
        def offsets(axis: Array, *shapes: Array) -> list[Array]:
            table = np.stack(shapes)
            dims.with_rank(table.shape[1:], 1, "a shape")
            index = dims.normalize_axis(one_int(axis, "the axis"), table.shape[1])
            if np.delete(table != table[0], index, 1).any():
                raise ValueError(f"shapes may differ only on axis {index}, got {table.tolist()}")
            result = np.zeros_like(table)
            result[1:, index] = table[:-1, index].cumsum()
            return list(result)

        return offsets


@op("Pack", inputs="values:N*T", outputs="output:T")
class Pack(Op):
    T: DType
    axis: int = 0

    allocates_outputs = True
    moves_elements_of = slice(None)

    def infer_shape(self, *values: Tensor) -> Dims:
        if not values:
            raise ValueError("there must be at least one tensor to stack")
        common = reduce(dims.merge, [each.dims for each in values])
        if common is None:
            return None
        axis = dims.normalize_axis(self.axis, len(common) + 1)
        return (*common[:axis], len(values), *common[axis:])

    def known_value(self, *values: Tensor) -> Array | None:
        """Beside a scalar, a size of unknown rank must be one too, as in `[batch_size, 128]`."""
        if self.T.is_integer and {each.dims for each in values} == {(), None}:
            return np.array([constant_int(each) for each in values], object)
        return None

    def kernel(self) -> Kernel:
        axis = self.axis

        def pack(*values: Array) -> Array:
            # `np.array` is several times quicker, but would keep 0-d object arrays as elements.
            if axis == 0 and not values[0].dtype.hasobject:
                return np.array(values)
            return np.stack(values, axis)

        return pack

    def grad(self, g: Tensor, out: Tensor, *values: Tensor) -> list[Tensor]:
        return unstack(g, len(values), self.axis)


def stack(values: TensorLike, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if axis == 0:
        return convert_to_tensor(values, name=name)
    return apply(Pack, values, axis=axis, name=name)


def pack(values: TensorLike, axis: int = 0, name: str | None = "pack") -> Tensor:
    """The 0.x spelling of `stack`."""
    return stack(values, axis, name)


@op("Unpack", inputs="value:T", outputs="output:num*T")
class Unpack(Op):
    num: int
    axis: int = 0

    moves_elements_of = (0,)

    def _axis_in(self, sizes: Ranked) -> int:
        axis = dims.normalize_axis(self.axis, len(sizes))
        dims.merge_dim(self.num, sizes[axis], f"num and the size of axis {axis}")
        return axis

    def infer_shape(self, value: Tensor) -> list[Dims]:
        sizes = value.dims
        return [None if sizes is None else replaced(sizes, self._axis_in(sizes))] * self.num

    def kernel(self) -> Kernel:
        def unpack(value: Array) -> list[Array]:
            skipped: tuple[Any, ...] = (slice(None),) * self._axis_in(value.shape)
            return [value[*skipped, index, ...] for index in range(self.num)]

        return unpack

    def grad(self, g: list[Tensor], out: list[Tensor], value: Tensor) -> list[Tensor]:
        return [stack(g, self.axis)]


def parallel_stack(values: TensorLike, name: str | None = "parallel_stack") -> Tensor:
    """Join tensors of one shape along a new first axis."""
    with name_scope(name, "parallel_stack", [values]):
        return stack(values, name="ParallelConcat")


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """Return the slices of `value` along an axis. Give `num` if its size is not known."""
    if num is None:
        value = convert_to_tensor(value)
        if value.dims is not None:
            num = value.dims[dims.normalize_axis(axis, len(value.dims))]
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}")
    return list(apply_op(Unpack, value, num=num, axis=axis, name=name).outputs)


def unpack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unpack"
) -> list[Tensor]:
    """The 0.x spelling of `unstack`."""
    return unstack(value, num, axis, name)


class Splitting(Op):
    """An op that cuts a tensor into `num_split` pieces along one axis."""

    num_split: int

    def _piece_sizes(self, whole: Dim, sizes: Ranked | None) -> Sequence[Dim]:
        """Return the length of each piece, given `sizes` or None for equal pieces."""
        if self.num_split < 1:
            raise ValueError(f"num_split must be at least 1, got {self.num_split}")
        if sizes is None:
            if whole is not None and whole % self.num_split:
                raise ValueError(f"size {whole} is not evenly divisible by {self.num_split}")
            return [None if whole is None else whole // self.num_split] * self.num_split
        dims.merge_dim(self.num_split, len(sizes), "num_split and the number of sizes")
        given = [size for size in sizes if size != -1]
        require_sizes(given, "sizes other than -1")
        if len(given) < len(sizes) - 1:
            raise ValueError(f"only one size may be -1, got {dims.show(sizes)}")
        used = dims.total(given)
        rest = None if whole is None or used is None else whole - used
        if rest and (rest < 0 or -1 not in sizes):
            raise ValueError(f"the sizes must add up to {whole}, got {dims.show(sizes)}")
        return [rest if size == -1 else size for size in sizes]

    def _piece_shapes(self, value: Tensor, axis: Tensor, sizes: Ranked | None) -> list[Dims]:
        index = None if value.rank is None else known_axis(axis, value.rank)
        if value.dims is None or index is None:
            return [unknown_sizes(value.rank)] * len(self._piece_sizes(None, sizes))
        lengths = self._piece_sizes(value.dims[index], sizes)
        return [replaced(value.dims, index, length) for length in lengths]

    def _keys(self, shape: Ranked, axis: int, sizes: Ranked | None) -> list[tuple[slice, ...]]:
        index = dims.normalize_axis(axis, len(shape))
        skipped = (slice(None),) * index
        edges = pairwise(accumulate(self._piece_sizes(shape[index], sizes), initial=0))
        return [(*skipped, slice(start, stop)) for start, stop in edges]

    def splitter(self) -> Kernel:
        """Return a function from a value, an axis and sizes to the pieces."""
        keys = lru_cache(256)(self._keys)  # A loop splits the same shape in every iteration.
        return lambda value, axis, sizes: [
            value[key] for key in keys(value.shape, one_int(axis, "the axis"), sizes)
        ]


@op("Split", inputs="split_dim:int32 value:T", outputs="output:num_split*T")
class Split(Splitting):
    moves_elements_of = (1,)

    def infer_shape(self, axis: Tensor, value: Tensor) -> list[Dims]:
        return self._piece_shapes(value, axis, None)

    def kernel(self) -> Kernel:
        pieces = self.splitter()
        return lambda axis, value: pieces(value, axis, None)

    def grad(
        self, g: list[Tensor], out: list[Tensor], axis: Tensor, value: Tensor
    ) -> list[Tensor | None]:
        return [None, concat(g, axis)]


@op("SplitV", inputs="value:T size_splits:Tlen split_dim:int32", outputs="output:num_split*T")
class SplitV(Splitting):
    Tlen: DType = one_of(dtypes.SIGNED, dtypes.int64)

    moves_elements_of = (0,)

    def infer_shape(self, value: Tensor, sizes: Tensor, axis: Tensor) -> list[Dims]:
        known = known_vector(sizes, "the sizes") or (None,) * self.num_split
        return self._piece_shapes(value, axis, known)

    def kernel(self) -> Kernel:
        pieces = self.splitter()
        return lambda value, sizes, axis: pieces(value, axis, tuple(int_vector(sizes, "the sizes")))

    def grad(
        self, g: list[Tensor], out: list[Tensor], value: Tensor, sizes: Tensor, axis: Tensor
    ) -> list[Tensor]:
        return [concat(g, axis)]


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike = None,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
    split_dim: TensorLike = None,
    num_split: int | None = None,
) -> list[Tensor]:
    """Cut `value` into a number of equal pieces, or pieces of the given sizes (one may be -1).

    The 0.x order, `split(axis, count, value)`, works too.
    """
    splits = renamed_argument("num_or_size_splits", num_or_size_splits, "num_split", num_split)
    if split_dim is not None:
        axis = split_dim
    elif _is_int(value):  # A scalar cannot be split, so this is the axis.
        value, axis = axis, value
    if _is_int(splits):
        return list(apply_op(Split, axis, value, num_split=splits, name=name).outputs)
    with graph_of([value, splits]).as_default():
        sizes = convert_to_tensor(splits)
    (count,) = dims.with_rank(sizes.dims, 1, "a tensor of sizes")
    if num is None and count is None:
        raise ValueError(f"Cannot infer num from shape {sizes.shape}")
    return list(apply_op(SplitV, value, sizes, axis, num_split=num or count, name=name).outputs)


@op("Tile", inputs="input:T multiples:Tmultiples", outputs="output:T")
class Tile(Op):
    Tmultiples: DType = index_type()

    moves_elements_of = (0,)

    def infer_shape(self, input: Tensor, multiples: Tensor) -> Dims:
        counts = known_vector(multiples, "multiples")
        return unknown_sizes(input.rank) if counts is None else self._tiled(input.dims, counts)

    @staticmethod
    def _tiled(sizes: Dims, counts: Sequence[Dim]) -> Ranked:
        require_sizes(counts, "multiples")
        sizes = dims.with_rank(sizes, len(counts), f"an input with {len(counts)} multiples")
        return tuple(
            [0 if 0 in pair else dims.product(pair) for pair in zip(sizes, counts, strict=True)]
        )

    def kernel(self) -> Kernel:
        def tile(input: Array, multiples: Array) -> Array:
            counts = int_vector(multiples, "multiples")
            self._tiled(input.shape, counts)
            limits.check("tensor_bytes", input.nbytes * math.prod(counts), "the result")
            return np.tile(input, counts)

        return tile

    def grad(self, g: Tensor, out: Tensor, input: Tensor, multiples: Tensor) -> list[Tensor]:
        sizes = measuring.shape(input, out_type=self.Tmultiples)
        interleaved = apply("Reshape", stack([multiples, sizes], 1), [-1])
        copies = apply("Range", 0, measuring.size(interleaved), 2)
        return [apply("Sum", apply("Reshape", g, interleaved), copies)]


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Tensor:
    """Return `input` repeated `multiples[i]` times along each axis `i`."""
    return apply(Tile, input, multiples, name=name)
