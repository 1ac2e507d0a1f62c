"""The linear operators that convolve around a circle, or a torus of two or three axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import dfgraph as tf
from dfgraph.api import linalg
from dfgraph.api.linalg.operator import LinearOperator
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike

_TRANSFORMS = {1: (tf.fft, tf.ifft), 2: (tf.fft2d, tf.ifft2d), 3: (tf.fft3d, tf.ifft3d)}


class LinearOperatorCirculant(LinearOperator):
    """Convolution with the kernel whose Fourier transform is `spectrum`.

    With a real `input_output_dtype`, the imaginary part of each result is dropped.
    """

    block_depth: ClassVar[int] = 1

    def __init__(
        self,
        spectrum: TensorLike,
        input_output_dtype: DTypeLike = tf.complex64,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        given = tf.convert_to_tensor(spectrum, name="spectrum")
        given.shape.with_rank_at_least(self.block_depth)
        is_wide = given.dtype.base_dtype in (tf.float64, tf.complex128)
        self.spectrum = tf.cast(given, tf.complex128 if is_wide else tf.complex64)
        super().__init__(input_output_dtype, [self.spectrum], *args, **kwargs)

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        with self._scope(name):
            return tf.cast(_TRANSFORMS[self.block_depth][1](self.spectrum), self.dtype)

    def _shape(self) -> TensorShape:
        shape, depth = self.spectrum.shape, self.block_depth
        return shape[:-depth].concatenate([shape[-depth:].num_elements()] * 2)

    def _shape_tensor(self) -> Tensor:
        shape, depth = tf.shape(self.spectrum), self.block_depth
        return tf.concat([shape[:-depth], [tf.reduce_prod(shape[-depth:])] * 2], 0)

    def _filtered(self, x: Tensor, adjoint: bool, combine: Callable[..., Tensor]) -> Tensor:
        depth, (forward, inverse) = self.block_depth, _TRANSFORMS[self.block_depth]
        columns = linalg.transpose(tf.cast(x, self.spectrum.dtype))
        blocks = tf.reshape(
            columns, tf.concat([tf.shape(columns)[:-1], tf.shape(self.spectrum)[-depth:]], 0)
        )
        spectrum = tf.expand_dims(tf.conj(self.spectrum) if adjoint else self.spectrum, -depth - 1)
        blocks = inverse(combine(forward(blocks), spectrum))
        columns = tf.reshape(
            blocks, tf.concat([tf.shape(blocks)[:-depth], tf.shape(columns)[-1:]], 0)
        )
        result = tf.cast(linalg.transpose(columns), self.dtype)
        result.set_shape(
            tf.broadcast_static_shape(self.batch_shape, x.shape[:-2]).concatenate(x.shape[-2:])
        )
        return result

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(x, adjoint, tf.multiply)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(rhs, adjoint, tf.realdiv)


class LinearOperatorCirculant2D(LinearOperatorCirculant):
    """The same over the last two axes of `spectrum`, for vectors that are flattened images."""

    block_depth = 2


class LinearOperatorCirculant3D(LinearOperatorCirculant):
    """The same over the last three axes of `spectrum`."""

    block_depth = 3
