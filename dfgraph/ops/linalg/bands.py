"""The diagonals of matrices. Number 0 is the main one, and higher numbers lie above it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.arguments import filled, int_vector, one_int, zero_of
from dfgraph.ops.array.filling import ones, zeros_like
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.reshaping import broadcast_to
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    constant_ints,
    convert_to_tensor,
    dims,
    dtypes,
    index_type,
    name_scope,
    one_of,
    op,
    since_v2,
)
from dfgraph.ops.linalg.matrices import batch_of, matrix_dims, old_names
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import reduce_sum
from dfgraph.ops.naming import named

_ALIGNMENTS = ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT")


class Band(NamedTuple):
    """The diagonals from `low` to `high`. Packed, they are rows, the highest first."""

    low: int = 0
    high: int = 0

    @classmethod
    def of(cls, k: Sequence[int]) -> Band:
        if len(k) not in (1, 2) or k[0] > k[-1]:
            raise ValueError(f"k must be one diagonal or a rising pair, got {list(k)}")
        return cls(k[0], k[-1])

    @property
    def stacked(self) -> tuple[int, ...]:
        """The axis that counts the diagonals, which a single one goes without."""
        return () if self.low == self.high else (self.high - self.low + 1,)

    def packed_dims(self, shape: Dims) -> Dims:
        """Return the shape of the diagonals of matrices that have this one."""
        batch, rows, columns = matrix_dims(shape)
        if rows is None or columns is None:
            return batch_of(batch, *self.stacked, None)
        if any(k and not -rows < k < columns for k in self):
            raise ValueError(f"diagonals {list(self)} lie outside a {rows} by {columns} matrix")
        longest = min(rows + min(self.high, 0), columns - max(self.low, 0))
        return batch_of(batch, *self.stacked, longest)

    def unpacked_dims(self, packed: Dims, rows: Dim, columns: Dim) -> Dims:
        """Return the shape of matrices with these diagonals. A size of -1 is the least possible."""
        if dims.at_least_rank(packed, 1 + len(self.stacked), "the diagonals") is None or not packed:
            return None
        batch, longest = packed[: -1 - len(self.stacked)], packed[-1]
        if longest is None or rows is None or columns is None:
            return (*batch, None, None)
        least = longest - min(self.high, 0), longest + max(self.low, 0)
        if rows == columns == -1:
            rows = columns = max(least)
        shape = (*batch, least[0] if rows == -1 else rows, least[1] if columns == -1 else columns)
        dims.merge(self.packed_dims(shape), packed)
        return shape

    def places(self, shape: Sequence[int], align: str) -> tuple[Array, Array, Array]:
        """Return which packed places are in use, and the row and column that each stands for."""
        rows, columns = shape[-2:]
        k = np.arange(self.high, self.low - 1, -1).reshape(*self.stacked, 1)
        lengths = np.minimum(rows + np.minimum(k, 0), columns - np.maximum(k, 0))
        to_right = np.where(k > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
        steps = np.arange(lengths.max()) - to_right * (lengths.max() - lengths)
        used = (steps >= 0) & (steps < lengths)
        return used, (steps - np.minimum(k, 0))[used], (steps + np.maximum(k, 0))[used]


def _known_band(k: Tensor | None) -> Band | None:
    numbers = (0,) if k is None else constant_ints(k)
    return None if numbers is None else Band.of(numbers)


def _band(k: Array | None) -> Band:
    return Band() if k is None else Band.of(int_vector(k, "k"))


class Diagonals(Op):
    """The first versions of these ops have no `k` or padding, and the second no `align`."""

    T: DType

    @property
    def alignment(self) -> str:
        return str(self.attrs.get("align", "LEFT_LEFT"))

    def written(self, matrices: Array, packed: Array, band: Band) -> Array:
        dims.merge(band.packed_dims(matrices.shape), packed.shape)
        used, rows, columns = band.places(matrices.shape, self.alignment)
        matrices[..., rows, columns] = packed[..., used]
        return matrices


@op("MatrixDiag", inputs="diagonal:T", outputs="output:T")
class MatrixDiag(Diagonals):
    def infer_shape(self, diagonal: Tensor, k: Tensor | None = None, *rest: Tensor) -> Dims:
        band, sizes = _known_band(k), [constant_int(each) for each in rest[:2]] or [-1, -1]
        return band and band.unpacked_dims(diagonal.dims, *sizes)

    def kernel(self) -> Kernel:
        def spread(diagonal: Array, k: Array | None = None, *rest: Array) -> Array:
            sizes = [one_int(each, "a size") for each in rest[:2]] or [-1, -1]
            shape: Any = _band(k).unpacked_dims(diagonal.shape, *sizes)
            blank = filled(shape, rest[2] if rest else zero_of(self.T))
            return self.written(blank, diagonal, _band(k))

        return spread

    def grad(
        self, g: Tensor, out: Tensor, diagonal: Tensor, k: Any = 0, *_: Tensor
    ) -> list[Tensor]:
        return [matrix_diag_part(g, k=k, align=self.alignment)]


_DIAG_INPUTS = "diagonal:T k:int32 num_rows:int32 num_cols:int32 padding_value:T"


@op("MatrixDiagV2", inputs=_DIAG_INPUTS, outputs="output:T")
class MatrixDiagV2(MatrixDiag):
    pass


@op("MatrixDiagV3", inputs=_DIAG_INPUTS, outputs="output:T")
class MatrixDiagV3(MatrixDiag):
    align: str = one_of(_ALIGNMENTS, "RIGHT_LEFT")


@op("MatrixDiagPart", inputs="input:T", outputs="diagonal:T")
class MatrixDiagPart(Diagonals):
    def infer_shape(self, input: Tensor, k: Tensor | None = None, *_: Tensor) -> Dims:
        band = _known_band(k)
        return band and band.packed_dims(input.dims)

    def kernel(self) -> Kernel:
        def extract(input: Array, k: Array | None = None, padding: Array | None = None) -> Array:
            shape: Any = _band(k).packed_dims(input.shape)
            packed = filled(shape, zero_of(self.T) if padding is None else padding)
            used, rows, columns = _band(k).places(input.shape, self.alignment)
            packed[..., used] = input[..., rows, columns]
            return packed

        return extract

    def grad(self, g: Tensor, out: Tensor, input: Tensor, k: Any = 0, *_: Tensor) -> list[Tensor]:
        return [matrix_set_diag(zeros_like(input), g, k=k, align=self.alignment)]


@op("MatrixDiagPartV2", inputs="input:T k:int32 padding_value:T", outputs="diagonal:T")
class MatrixDiagPartV2(MatrixDiagPart):
    pass


@op("MatrixDiagPartV3", inputs="input:T k:int32 padding_value:T", outputs="diagonal:T")
class MatrixDiagPartV3(MatrixDiagPart):
    align: str = one_of(_ALIGNMENTS, "RIGHT_LEFT")


@op("MatrixSetDiag", inputs="input:T diagonal:T", outputs="output:T")
class MatrixSetDiag(Diagonals):
    def infer_shape(self, input: Tensor, diagonal: Tensor, k: Tensor | None = None) -> Dims:
        band = _known_band(k)
        dims.merge(band and band.packed_dims(input.dims), diagonal.dims)
        return input.dims

    def kernel(self) -> Kernel:
        return lambda input, diagonal, k=None: self.written(input.copy(), diagonal, _band(k))

    def grad(self, g: Tensor, out: Tensor, _: Tensor, diagonal: Tensor, k: Any = 0) -> list[Tensor]:
        return [
            matrix_set_diag(g, zeros_like(diagonal), k=k, align=self.alignment),
            matrix_diag_part(g, k=k, align=self.alignment),
        ]


@op("MatrixSetDiagV2", inputs="input:T diagonal:T k:int32", outputs="output:T")
class MatrixSetDiagV2(MatrixSetDiag):
    pass


@op("MatrixSetDiagV3", inputs="input:T diagonal:T k:int32", outputs="output:T")
class MatrixSetDiagV3(MatrixSetDiag):
    align: str = one_of(_ALIGNMENTS, "RIGHT_LEFT")


def _is_default(*pairs: tuple[TensorLike, int]) -> bool:
    """Whether the first version of an op will do, which every TensorFlow can run."""
    return all(type(value) is int and value == default for value, default in pairs)


def matrix_diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: TensorLike = 0,
    num_rows: TensorLike = -1,
    num_cols: TensorLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return matrices that hold `padding_value` except on diagonal `k`, or a range of them."""
    if _is_default((k, 0), (num_rows, -1), (num_cols, -1), (padding_value, 0)):
        return apply(MatrixDiag, diagonal, name=name)
    inputs = (diagonal, k, num_rows, num_cols, padding_value)
    return apply(MatrixDiagV3, *inputs, align=align, name=name)


def matrix_diag_part(
    input: TensorLike,
    name: str | None = "diag_part",
    k: TensorLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return diagonal `k` of each matrix, or a range of them padded to one length."""
    if _is_default((k, 0)):
        return apply(MatrixDiagPart, input, name=name)
    return apply(MatrixDiagPartV3, input, k, padding_value, align=align, name=name)


def matrix_set_diag(
    input: TensorLike,
    diagonal: TensorLike,
    name: str | None = "set_diag",
    k: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return each matrix with diagonal `k`, or a range of them, replaced."""
    if _is_default((k, 0)):
        return apply(MatrixSetDiag, input, diagonal, name=name)
    return apply(MatrixSetDiagV3, input, diagonal, k, align=align, name=name)


@op("MatrixBandPart", inputs="input:T num_lower:Tindex num_upper:Tindex", outputs="band:T")
class MatrixBandPart(Op):
    T: DType
    Tindex: DType = since_v2(index_type(dtypes.int64))

    allocates_outputs = True

    def infer_shape(self, input: Tensor, *_: Tensor) -> Dims:
        return dims.at_least_rank(input.dims, 2, "a matrix")

    def kernel(self) -> Kernel:
        zero = zero_of(self.T)

        def keep(input: Array, num_lower: Array, num_upper: Array) -> Array:
            dims.at_least_rank(input.shape, 2, "a matrix")
            rows, columns = input.shape[-2:]
            lower, upper = one_int(num_lower, "num_lower"), one_int(num_upper, "num_upper")
            if not input.size:  # An empty batch may name matrices too large for the mask.
                return input.copy()
            if lower > rows or upper > columns:
                raise ValueError(f"a band of {lower} and {upper} exceeds {rows} by {columns}")
            kept = np.tri(rows, columns, columns if upper < 0 else upper, bool)
            if lower >= 0:
                kept &= ~np.tri(rows, columns, -lower - 1, bool)
            return np.where(kept, input, zero)

        return keep

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *counts: Tensor) -> list[Tensor]:
        return [apply(MatrixBandPart, g, *counts)]


def matrix_band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None
) -> Tensor:
    """Keep so many diagonals below and above the main one, or all if negative. Zero the rest."""
    return apply(MatrixBandPart, input, num_lower, num_upper, name=name)


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    batch_shape: TensorLike = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Return an identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        columns = num_rows if num_columns is None else num_columns
        matrix = cast(equal(ranges.range(num_rows)[:, None], ranges.range(columns)), dtype)
        if batch_shape is not None:
            batch = convert_to_tensor(batch_shape, preferred_dtype=dtypes.int32)
            sizes = concat([batch, measuring.shape(matrix, None, batch.dtype)], 0)
            matrix = broadcast_to(matrix, sizes)
        is_square = columns is num_rows or (isinstance(columns, int) and columns == num_rows)
        return named(matrix, "diag" if is_square else "set_diag")


def eye_like(matrices: Tensor) -> Tensor:
    """Return an identity matrix for each of some square ones."""
    return matrix_diag(ones(measuring.shape(matrices)[:-1], matrices.dtype))


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """Return the sum of each matrix's main diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return reduce_sum(matrix_diag_part(x), -1, name=scope)


old_names(MatrixDiag, MatrixDiagPart, MatrixSetDiag, MatrixBandPart)
