"""Gaussians over vectors."""

from __future__ import annotations

import math

import dfgraph as tf
from dfgraph.api.distributions.base import RegisterKL, Reparameterized
from dfgraph.core.tensor import Tensor, TensorLike


class _Gaussian(Reparameterized):
    """Standard normal draws, times a matrix, by default triangular, plus `loc`."""

    _event_rank = 1

    def __init__(
        self, loc: TensorLike, diagonal: Tensor, validate: bool, allow_nan: bool, name: str
    ) -> None:
        loc = tf.zeros_like(diagonal) if loc is None else loc
        self.loc = tf.convert_to_tensor(loc, diagonal.dtype.base_dtype)
        self._diagonal = diagonal
        super().__init__([self.loc, diagonal], validate, allow_nan, name)

    def _matrix(self) -> Tensor:
        raise NotImplementedError

    def _scaled(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(self._matrix() * x[..., None, :], -1)

    def _inverse(self) -> Tensor:
        identity = tf.matrix_diag(tf.ones_like(self._diagonal))
        return tf.matrix_triangular_solve(self._matrix(), identity)

    def _unscaled(self, x: Tensor) -> Tensor:
        return tf.reduce_sum(self._inverse() * x[..., None, :], -1)

    def _log_determinant(self) -> Tensor:
        return tf.reduce_sum(tf.log(tf.abs(self._diagonal)), -1)

    def _size(self) -> Tensor:
        return tf.cast(self.event_shape_tensor()[0], self.dtype)

    def _sample(self, shape: Tensor, seed: int | None) -> Tensor:
        return self._scaled(tf.random_normal(shape, dtype=self.dtype, seed=seed)) + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        distance = tf.reduce_sum(tf.square(self._unscaled(x - self.loc)), -1)
        return -(distance + self._size() * math.log(math.tau)) / 2 - self._log_determinant()

    def _entropy(self) -> Tensor:
        return self._size() * (1 + math.log(math.tau)) / 2 + self._log_determinant()

    def _mean(self) -> Tensor:
        return self.loc

    def _mode(self) -> Tensor:
        return self.loc

    def _variance(self) -> Tensor:
        return tf.reduce_sum(tf.square(self._matrix()), -1)

    def _covariance(self) -> Tensor:
        matrix = self._matrix() + tf.zeros_like(self.loc)[..., None]
        return tf.matmul(matrix, matrix, transpose_b=True)


class MultivariateNormalDiag(_Gaussian):
    """One whose standard deviations are `scale_diag` plus `scale_identity_multiplier`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_diag: TensorLike = None,
        scale_identity_multiplier: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        if loc is None and scale_diag is None:
            raise ValueError("Give loc or scale_diag, for the size of the vectors.")
        if scale_diag is not None:
            diagonal = tf.convert_to_tensor(scale_diag)
        else:
            diagonal = (tf.ones_like if scale_identity_multiplier is None else tf.zeros_like)(loc)
        if scale_identity_multiplier is not None:
            diagonal += tf.convert_to_tensor(scale_identity_multiplier, diagonal.dtype)[..., None]
        self.scale = tf.linalg.LinearOperatorDiag(diagonal)
        super().__init__(loc, diagonal, validate_args, allow_nan_stats, name)

    def _matrix(self) -> Tensor:
        return tf.matrix_diag(self._diagonal)

    def _scaled(self, x: Tensor) -> Tensor:
        return x * self._diagonal

    def _unscaled(self, x: Tensor) -> Tensor:
        return x / self._diagonal

    def _variance(self) -> Tensor:
        return tf.square(self._diagonal)


class MultivariateNormalDiagPlusLowRank(_Gaussian):
    """One whose scale is a diagonal matrix plus `factor @ diag(scale_perturb_diag) @ factor.T`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_diag: TensorLike = None,
        scale_identity_multiplier: TensorLike = None,
        scale_perturb_factor: TensorLike = None,
        scale_perturb_diag: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagPlusLowRank",
    ) -> None:
        self.scale: tf.linalg.LinearOperator
        self.scale = MultivariateNormalDiag(loc, scale_diag, scale_identity_multiplier).scale
        if scale_perturb_factor is not None:
            self.scale = tf.linalg.LinearOperatorLowRankUpdate(
                self.scale, scale_perturb_factor, scale_perturb_diag
            )
        super().__init__(loc, self.scale.diag_part(), validate_args, allow_nan_stats, name)

    def _matrix(self) -> Tensor:
        return self.scale.to_dense()

    def _inverse(self) -> Tensor:
        return tf.matrix_inverse(self._matrix())

    def _log_determinant(self) -> Tensor:
        return tf.linalg.slogdet(self._matrix())[1]


class MultivariateNormalTriL(_Gaussian):
    """One whose covariance has the Cholesky factor `scale_tril`."""

    def __init__(
        self,
        loc: TensorLike = None,
        scale_tril: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        scale_tril = tf.matrix_diag(tf.ones_like(loc)) if scale_tril is None else scale_tril
        self.scale = tf.linalg.LinearOperatorLowerTriangular(scale_tril)
        super().__init__(loc, self.scale.diag_part(), validate_args, allow_nan_stats, name)

    def _matrix(self) -> Tensor:
        return self.scale.to_dense()


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """One that is given its covariance."""

    def __init__(
        self,
        loc: TensorLike = None,
        covariance_matrix: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        factor = None if covariance_matrix is None else tf.cholesky(covariance_matrix)
        super().__init__(loc, factor, validate_args, allow_nan_stats, name)


@RegisterKL(_Gaussian, _Gaussian)
def _between_gaussians(a: _Gaussian, b: _Gaussian) -> Tensor:
    if isinstance(a, MultivariateNormalDiag) and isinstance(b, MultivariateNormalDiag):
        spread = tf.reduce_sum(tf.square(b._unscaled(a._diagonal)), -1)
    else:
        precision = tf.matrix_inverse(b.covariance())
        spread = tf.reduce_sum(precision * a.covariance(), [-2, -1])
    distance = tf.reduce_sum(tf.square(b._unscaled(a.loc - b.loc)), -1)
    return (spread + distance - a._size()) / 2 + b._log_determinant() - a._log_determinant()
