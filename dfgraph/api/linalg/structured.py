"""The linear operators that tensors define: a whole matrix, a triangle, a diagonal or a vector.

After its own arguments, each takes those of `LinearOperator` from `is_non_singular` on.
"""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.api import linalg
from dfgraph.api.linalg.operator import Hint, LinearOperator, same_batch
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike


def _with_rank(value: TensorLike, least: int, name: str) -> Tensor:
    tensor = tf.convert_to_tensor(value, name=name)
    if tensor.shape.ndims is not None and tensor.shape.ndims < least:
        raise ValueError(f"{name} must have at least {least} dimensions, got {tensor.shape}.")
    return tensor


class LinearOperatorFullMatrix(LinearOperator):
    """Matrices as they are."""

    def __init__(self, matrix: TensorLike, *args: Any, **kwargs: Any) -> None:
        self._matrix = _with_rank(matrix, 2, "matrix")
        if not (self._matrix.dtype.is_floating or self._matrix.dtype.is_complex):
            raise TypeError(f"matrix must be floating point or complex, got {self._matrix!r}.")
        super().__init__(self._matrix.dtype, [self._matrix], *args, **kwargs)

    def _to_dense(self) -> Tensor:
        return self._matrix


class _Triangular(LinearOperator):
    """The diagonal holds the eigenvalues."""

    def _determinant(self) -> Tensor:
        return tf.reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return tf.cast(tf.reduce_sum(tf.log(tf.abs(self._diag_part())), -1), self.dtype)

    def _is_invertible(self) -> Tensor:
        return tf.abs(self._diag_part()) > 0


class LinearOperatorLowerTriangular(_Triangular):
    """The lower triangles of matrices, with zeros above them."""

    def __init__(self, tril: TensorLike, *args: Any, **kwargs: Any) -> None:
        self._tril = _with_rank(tril, 2, "tril")
        super().__init__(self._tril.dtype, [self._tril], *args, **kwargs)

    def _to_dense(self) -> Tensor:
        return linalg.band_part(self._tril, -1, 0)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        matrix, rhs = same_batch(self._to_dense(), rhs)
        return linalg.triangular_solve(matrix, rhs, adjoint=adjoint)


class LinearOperatorDiag(_Triangular):
    """Matrices with the vectors of `diag` on their diagonals."""

    def __init__(self, diag: TensorLike, *args: Any, **kwargs: Any) -> None:
        self.diag = _with_rank(diag, 1, "diag")
        super().__init__(self.diag.dtype, [self.diag], *args, **kwargs)
        self._is_square = True
        self.is_self_adjoint = not self.dtype.is_complex or self.is_self_adjoint

    def _shape_tensor(self) -> Tensor:
        shape = tf.shape(self.diag)
        return tf.concat([shape, shape[-1:]], 0)

    def _to_dense(self) -> Tensor:
        return linalg.diag(self.diag)

    def _diag_part(self) -> Tensor:
        return self.diag

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return x * (tf.conj(self.diag) if adjoint else self.diag)[..., None]

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return rhs / (tf.conj(self.diag) if adjoint else self.diag)[..., None]


def _full_shape(batch_shape: TensorLike, *sizes: TensorLike) -> Tensor:
    batch = [] if batch_shape is None else batch_shape
    return tf.concat([tf.convert_to_tensor(batch, tf.int32), tf.cast(sizes, tf.int32)], 0)


class LinearOperatorIdentity(LinearOperatorDiag):
    """Identity matrices."""

    def __init__(
        self,
        num_rows: TensorLike,
        batch_shape: TensorLike = None,
        dtype: DTypeLike = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str | None = None,
    ) -> None:
        hints = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        if not all(hints):
            raise ValueError("The identity is non-singular, self-adjoint and positive definite.")
        ones = tf.ones(_full_shape(batch_shape, num_rows), dtype or tf.float32)
        super().__init__(ones, *hints, name)


class LinearOperatorScaledIdentity(LinearOperatorDiag):
    """The identity times each number of `multiplier`."""

    def __init__(
        self,
        num_rows: TensorLike,
        multiplier: TensorLike,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str | None = None,
    ) -> None:
        self.multiplier = tf.convert_to_tensor(multiplier, name="multiplier")
        diag = self.multiplier[..., None] * tf.ones([num_rows], self.multiplier.dtype.base_dtype)
        hints = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        super().__init__(diag, *hints, name)


class LinearOperatorZeros(LinearOperator):
    """Matrices of zeros."""

    def __init__(
        self,
        num_rows: TensorLike,
        num_columns: TensorLike = None,
        batch_shape: TensorLike = None,
        dtype: DTypeLike = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: str | None = None,
    ) -> None:
        columns = num_rows if num_columns is None else num_columns
        self._sizes = _full_shape(batch_shape, num_rows, columns)
        hints = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        super().__init__(dtype or tf.float32, [self._sizes], *hints, name)

    def _to_dense(self) -> Tensor:
        return tf.zeros(self._sizes, self.dtype)


class LinearOperatorHouseholder(LinearOperator):
    """The reflection in the hyperplane that is orthogonal to `reflection_axis`."""

    def __init__(self, reflection_axis: TensorLike, *args: Any, **kwargs: Any) -> None:
        self.reflection_axis = axis = _with_rank(reflection_axis, 1, "reflection_axis")
        super().__init__(axis.dtype, [axis], *args, **kwargs)
        self.is_self_adjoint = self.is_non_singular = self._is_square = True

    def _shape(self) -> TensorShape:
        return self.reflection_axis.shape.concatenate(self.reflection_axis.shape[-1:])

    def _shape_tensor(self) -> Tensor:
        shape = tf.shape(self.reflection_axis)
        return tf.concat([shape, shape[-1:]], 0)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        axis = self.reflection_axis[..., None]
        along = tf.matmul(axis, x, adjoint_a=True) / tf.matmul(axis, axis, adjoint_a=True)
        return x - 2 * axis * along

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._matmul(rhs)


class LinearOperatorToeplitz(LinearOperator):
    """Matrices that are constant along each diagonal, given their first column and first row."""

    def __init__(self, col: TensorLike, row: TensorLike, *args: Any, **kwargs: Any) -> None:
        self.col, self.row = _with_rank(col, 1, "col"), _with_rank(row, 1, "row")
        self.col.shape[-1:].assert_is_compatible_with(self.row.shape[-1:])
        super().__init__(self.row.dtype, [self.col, self.row], *args, **kwargs)

    def _to_dense(self) -> Tensor:
        col, row = self.col + tf.zeros_like(self.row), self.row + tf.zeros_like(self.col)
        # The diagonals, from the top right corner to the bottom left.
        diagonals, side = tf.concat([row[..., :0:-1], col], -1), tf.shape(col)[-1]
        places = tf.range(side)
        dense = tf.gather(diagonals, places[:, None] - places + side - 1, axis=-1)
        dense.set_shape(col.shape.concatenate(col.shape[-1:]))
        return dense
