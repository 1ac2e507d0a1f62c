"""The linear operators that are made of others.

After its own arguments, each takes those of `LinearOperator` from `is_non_singular` on.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import dfgraph as tf
from dfgraph.api import linalg
from dfgraph.api.linalg.operator import Hint, LinearOperator, same_batch
from dfgraph.core.tensor import Tensor, TensorLike


class _Combined(LinearOperator):
    _kept_hints: tuple[str, ...] = ("is_non_singular", "is_self_adjoint", "is_positive_definite")
    """What holds for the whole if it holds for every part."""

    def __init__(self, operators: Iterable[LinearOperator], *args: Any, **kwargs: Any) -> None:
        self.operators = parts = list(operators)
        if not parts:
            raise ValueError("At least one operator is needed.")
        if len(types := {each.dtype for each in parts}) > 1:
            raise TypeError(f"The operators must have one type, got {types}.")
        parents = [tensor for each in parts for tensor in each.graph_parents]
        super().__init__(parts[0].dtype, parents, *args, **kwargs)
        if all(each.is_square for each in parts):
            self._is_square = True
        for hint in self._kept_hints:
            if all(getattr(each, hint) for each in parts):
                setattr(self, hint, True)


class LinearOperatorAdjoint(_Combined):
    """The conjugate transpose of an operator."""

    def __init__(self, operator: LinearOperator, *args: Any, **kwargs: Any) -> None:
        self.operator = operator
        super().__init__([operator], *args, **kwargs)

    def _to_dense(self) -> Tensor:
        return linalg.adjoint(self.operator.to_dense())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self.operator.matmul(x, not adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self.operator.solve(rhs, not adjoint)


class LinearOperatorInversion(_Combined):
    """The inverse of an operator."""

    def __init__(self, operator: LinearOperator, *args: Any, **kwargs: Any) -> None:
        if operator.is_square is False or operator.is_non_singular is False:
            raise ValueError(f"{operator.name} is singular or not square, so it has no inverse.")
        self.operator = operator
        super().__init__([operator], *args, **kwargs)

    def _to_dense(self) -> Tensor:
        return linalg.inv(self.operator.to_dense())

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self.operator.solve(x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self.operator.matmul(rhs, adjoint)

    def _log_abs_determinant(self) -> Tensor:
        return -self.operator.log_abs_determinant()


class LinearOperatorComposition(_Combined):
    """The product of operators, of which the last acts first."""

    _kept_hints = ("is_non_singular",)

    def _to_dense(self) -> Tensor:
        return reduce(tf.matmul, [each.to_dense() for each in self.operators])

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        for each in self.operators if adjoint else reversed(self.operators):
            x = each.matmul(x, adjoint)
        return x


class LinearOperatorBlockDiag(_Combined):
    """Square operators along a diagonal, with zeros elsewhere."""

    def _to_dense(self) -> Tensor:
        def join(a: Tensor, b: Tensor) -> Tensor:
            corner = tf.zeros_like(a[..., :1]) + tf.zeros_like(b[..., :1, :])
            rows = tf.concat([a, corner], -1), tf.concat([linalg.transpose(corner), b], -1)
            return tf.concat(rows, -2)

        return reduce(join, same_batch(*[each.to_dense() for each in self.operators]))


class LinearOperatorKronecker(_Combined):
    """The Kronecker product of operators."""

    def _to_dense(self) -> Tensor:
        def product(a: Tensor, b: Tensor) -> Tensor:
            blocks = a[..., :, None, :, None] * b[..., None, :, None, :]
            sizes = tf.shape(a)[-2:] * tf.shape(b)[-2:]
            dense = tf.reshape(blocks, tf.concat([tf.shape(blocks)[:-4], sizes], 0))
            known = [tf.Dimension(a.shape[axis]) * b.shape[axis] for axis in (-2, -1)]
            dense.set_shape(blocks.shape[:-4].concatenate(known))
            return dense

        return reduce(product, [each.to_dense() for each in self.operators])


class LinearOperatorLowRankUpdate(LinearOperator):
    """`base_operator + u @ diag(diag_update) @ adjoint(v)`. By default `v` is `u`."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: TensorLike,
        diag_update: TensorLike = None,
        v: TensorLike = None,
        is_diag_update_positive: Hint = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        dtype = base_operator.dtype
        self.base_operator, self.u = base_operator, tf.convert_to_tensor(u, dtype, "u")
        self.v = self.u if v is None else tf.convert_to_tensor(v, dtype, "v")
        self.diag_update = None if diag_update is None else tf.convert_to_tensor(diag_update, dtype)
        self.is_diag_update_positive = diag_update is None or is_diag_update_positive
        super().__init__(dtype, [*base_operator.graph_parents, self.u], *args, **kwargs)

    def _scaled_u(self) -> Tensor:
        return self.u if self.diag_update is None else self.u * self.diag_update[..., None, :]

    def _to_dense(self) -> Tensor:
        return self.base_operator.add_to_tensor(tf.matmul(self._scaled_u(), self.v, adjoint_b=True))

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        left, right = (self.v, self._scaled_u()) if adjoint else (self._scaled_u(), self.v)
        return self.base_operator.matmul(x, adjoint) + left @ tf.matmul(right, x, adjoint_a=True)
