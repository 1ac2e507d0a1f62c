"""`LinearOperator`: a batch of matrices that need not be written out."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import dfgraph as tf
from dfgraph.api import linalg
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.shapes import Dimension, TensorShape
from dfgraph.core.tensor import Tensor, TensorLike

Hint = bool | None
"""What the caller promises of a matrix. None promises nothing."""


class LinearOperator:
    """A subclass writes `_to_dense`, or else `_shape` and `_matmul`.

    All else is computed from the dense matrix, unless the subclass knows a shorter way.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        graph_parents: list[Tensor] | None = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str | None = None,
    ) -> None:
        if is_positive_definite and is_non_singular is False:
            raise ValueError("A positive definite matrix is always non-singular.")
        self.is_non_singular = is_positive_definite or is_non_singular
        if (self.is_non_singular or is_self_adjoint) and is_square is False:
            raise ValueError("A non-singular or self-adjoint matrix is always square.")
        self._is_square = self.is_non_singular or is_self_adjoint or is_square
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self.dtype: DType = tf.as_dtype(dtype).base_dtype
        self.graph_parents = graph_parents or []
        self.name = name or type(self).__name__

    @cached_property
    def shape(self) -> TensorShape:
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.ndims

    @property
    def range_dimension(self) -> Dimension:
        return Dimension(self.shape[-2])

    @property
    def domain_dimension(self) -> Dimension:
        return Dimension(self.shape[-1])

    @property
    def is_square(self) -> Hint:
        rows, columns = self.range_dimension.value, self.domain_dimension.value
        return self._is_square if None in (rows, columns) else rows == columns

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        """Return the shape of the batch, followed by the numbers of rows and columns."""
        with self._scope(name):
            if self.shape.is_fully_defined():
                return tf.constant(self.shape.as_list())
            return self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor(name)[:-2]

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        return tf.size(self.shape_tensor(name))

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-2]

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-1]

    def to_dense(self, name: str = "to_dense") -> Tensor:
        """Return the matrices, written out."""
        with self._scope(name):
            return self._to_dense()

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Any:
        """Return the product with matrices, or with an operator, which gives an operator."""
        if isinstance(x, LinearOperator):
            left, right = self.H if adjoint else self, x.H if adjoint_arg else x
            return linalg.LinearOperatorComposition([left, right])
        with self._scope(name):
            return self._matmul(self._operand(x, not adjoint, adjoint_arg), adjoint, False)

    def matvec(self, x: TensorLike, adjoint: bool = False, name: str = "matvec") -> Tensor:
        """Return the product with vectors."""
        column = tf.convert_to_tensor(x, self.dtype)[..., None]
        return tf.squeeze(self.matmul(column, adjoint, name=name), -1)

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Any:
        """Return the matrices whose product with this is `rhs`."""
        self._require_inverse()
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg)
        with self._scope(name):
            return self._solve(self._operand(rhs, adjoint, adjoint_arg), adjoint, False)

    def solvevec(self, rhs: TensorLike, adjoint: bool = False, name: str = "solve") -> Tensor:
        """Return the vectors whose product with this is `rhs`."""
        column = tf.convert_to_tensor(rhs, self.dtype)[..., None]
        return tf.squeeze(self.solve(column, adjoint, name=name), -1)

    def determinant(self, name: str = "det") -> Tensor:
        self._require_square()
        with self._scope(name):
            return self._determinant()

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        self._require_square()
        with self._scope(name):
            return self._log_abs_determinant()

    def diag_part(self, name: str = "diag_part") -> Tensor:
        with self._scope(name):
            return self._diag_part()

    def trace(self, name: str = "trace") -> Tensor:
        with self._scope(name):
            return tf.reduce_sum(self._diag_part(), -1)

    def add_to_tensor(self, x: TensorLike, name: str = "add_to_tensor") -> Tensor:
        with self._scope(name):
            return tf.add(self._to_dense(), x)

    def adjoint(self, name: str = "adjoint") -> LinearOperator:
        """Return the operator of the conjugate transpose."""
        return self if self.is_self_adjoint else linalg.LinearOperatorAdjoint(self)

    H = property(adjoint)

    def inverse(self, name: str = "inverse") -> LinearOperator:
        """Return the operator that undoes this one."""
        return linalg.LinearOperatorInversion(self)

    def cholesky(self, name: str = "cholesky") -> LinearOperator:
        """Return the lower triangular operator whose product with its adjoint is this one."""
        if not (self.is_self_adjoint and self.is_positive_definite):
            raise ValueError("cholesky needs is_self_adjoint and is_positive_definite.")
        with self._scope(name):
            factor = linalg.cholesky(self._to_dense())
        return linalg.LinearOperatorLowerTriangular(factor, is_non_singular=True)

    def assert_non_singular(self, name: str = "assert_non_singular") -> Any:
        """Return an operation that fails if a matrix is singular, within rounding."""
        with self._scope(name):
            return tf.Assert(tf.reduce_all(self._is_invertible()), ["Singular operator."])

    def assert_positive_definite(self, name: str = "assert_positive_definite") -> Any:
        """Return an operation that fails unless the real part of `x^H A x` is always positive."""
        with self._scope(name):
            dense = self._to_dense()
            values = tf.real(linalg.eigvalsh(dense + linalg.adjoint(dense)))
            return tf.assert_positive(values, message="The operator is not positive definite.")

    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> Any:
        """Return an operation that fails unless each matrix is its own conjugate transpose."""
        with self._scope(name):
            dense = self._to_dense()
            return tf.assert_equal(dense, linalg.adjoint(dense), message="Not self-adjoint.")

    def _scope(self, name: str) -> Any:
        return tf.name_scope(f"{self.name}/{name}", values=self.graph_parents)

    def _operand(self, x: TensorLike, fits_columns: bool, adjoint: bool) -> Tensor:
        tensor = tf.convert_to_tensor(x, dtype_hint=self.dtype)
        if tensor.dtype.base_dtype is not self.dtype:
            raise TypeError(f"Expected {self.dtype.name}, the operator's type, got {tensor!r}.")
        tensor = linalg.adjoint(tensor) if adjoint else tensor
        size = self.domain_dimension if fits_columns else self.range_dimension
        size.assert_is_compatible_with(tensor.shape[-2])
        return tensor

    def _require_square(self) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"{self.name} is not square: its shape is {self.shape}.")

    def _require_inverse(self) -> None:
        self._require_square()
        if self.is_non_singular is False:
            raise NotImplementedError(f"{self.name} is singular, so it has no inverse.")

    def _shape(self) -> TensorShape:
        return self._to_dense().shape

    def _shape_tensor(self) -> Tensor:
        return tf.shape(self._to_dense())

    def _to_dense(self) -> Tensor:
        if type(self)._matmul is LinearOperator._matmul:
            raise NotImplementedError(f"{type(self).__name__} must write _to_dense or _matmul.")
        shape = self.shape_tensor()
        dense = self._matmul(tf.eye(shape[-1], batch_shape=shape[:-2], dtype=self.dtype))
        dense.set_shape(self.shape)
        return dense

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        """`matmul` has already applied `adjoint_arg`, which subclasses are used to taking."""
        return tf.matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        matrix, rhs = same_batch(self._to_dense(), rhs)
        return linalg.solve(matrix, rhs, adjoint)

    def _determinant(self) -> Tensor:
        return linalg.det(self._to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return linalg.slogdet(self._to_dense())[1]

    def _diag_part(self) -> Tensor:
        return linalg.diag_part(self._to_dense())

    def _is_invertible(self) -> Tensor:
        return tf.equal(linalg.matrix_rank(self._to_dense()), self.domain_dimension_tensor())


def same_batch(*matrices: Tensor) -> list[Tensor]:
    """Broadcast the batches of matrices, which TensorFlow's solvers do not do themselves."""
    batches = [each.shape[:-2] for each in matrices]
    if all(each.is_fully_defined() and each == batches[0] for each in batches):
        return list(matrices)
    zeros = sum(tf.zeros_like(each[..., :1, :1]) for each in matrices)
    return [each + zeros for each in matrices]
