"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.core.dtypes import COMPLEX
from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.arguments import require_sizes
from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.gathering import gather
from dfgraph.ops.array.joining import concat, stack
from dfgraph.ops.array.padding import pad
from dfgraph.ops.array.sequences import roll
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_ints,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    partial_ints,
    since_v2,
)
from dfgraph.ops.math.arithmetic import maximum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import real
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import reduce_prod
from dfgraph_proto.limits import limits

_PARTS = frozenset({dtypes.float32, dtypes.float64})
_SUFFIXES = {1: "", 2: "2D", 3: "3D"}


class Fourier(Op):
    """A transform of the last `rank` axes."""

    rank: ClassVar[int]
    allocates_outputs = True

    @property
    def axes(self) -> range:
        return range(-self.rank, 0)

    def sizes(self, x: Tensor) -> Tensor:
        return measuring.shape(x)[-self.rank :]

    def count(self, x: Tensor) -> Tensor:
        """Return the number of points in one transform of `x`, in its own type."""
        return cast(reduce_prod(self.sizes(x)), x.dtype)

    def sibling(self, stem: str) -> str:
        return stem + _SUFFIXES[self.rank]

    def resized(self, x: Tensor, sizes: Tensor) -> Tensor:
        """Crop the transformed axes to these sizes, or pad them with zeros."""
        shape = concat([measuring.shape(x)[: -self.rank], sizes], 0)
        start = zeros_like(shape)
        padded = pad(x, stack([start, maximum(shape - measuring.shape(x), 0)], 1))
        return apply("Slice", padded, start, shape)


class Forward(Fourier):
    function: ClassVar[str] = "fftn"

    def infer_shape(self, input: Tensor) -> Dims:
        return dims.at_least_rank(input.dims, self.rank, "the input")

    def kernel(self) -> Kernel:
        transform = getattr(np.fft, self.function)
        return lambda input: transform(input, axes=self.axes) if input.size else input.copy()

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(self.sibling("IFFT"), g) * self.count(g)]


class Inverse(Forward):
    function = "ifftn"

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> list[Tensor]:
        return [apply(self.sibling("FFT"), g) / self.count(g)]


class FromReal(Fourier):
    """Real signals have symmetric spectra, so half of the last axis is left out."""

    Treal: DType = since_v2(one_of(_PARTS, dtypes.float32))
    Tcomplex: DType = since_v2(one_of(COMPLEX, dtypes.complex64))

    function: ClassVar[str] = "rfftn"

    def last_size(self, length: int) -> int:
        return length // 2 + 1

    def _shape(self, shape: Dims, lengths: Ranked) -> Dims:
        require_sizes(lengths, "fft_length")
        dims.at_least_rank(shape, self.rank, "the input")
        last = lengths[-1] and self.last_size(lengths[-1])
        return shape and (*shape[: -self.rank], *lengths[:-1], last)

    def infer_shape(self, input: Tensor, fft_length: Tensor) -> Dims:
        dims.merge(fft_length.dims, (self.rank,))
        return self._shape(input.dims, partial_ints(fft_length) or (None,) * self.rank)

    def kernel(self) -> Kernel:
        transform, dtype = getattr(np.fft, self.function), self.output_dtypes[0].numpy

        def run(input: Array, fft_length: Array) -> Any:
            dims.merge(fft_length.shape, (self.rank,))
            lengths = tuple(fft_length.tolist())
            shape: Any = self._shape(input.shape, lengths)
            limits.check("tensor_bytes", math.prod(shape) * dtype.itemsize, "the result")
            if not input.size or 0 in lengths:
                return np.zeros(shape, dtype)
            return transform(input, lengths, self.axes).astype(dtype, copy=False)

        return run

    def grad(self, g: Tensor, out: Tensor, input: Tensor, fft_length: Tensor) -> list[Tensor]:
        signal = real(apply(self.sibling("IFFT"), self.resized(g, fft_length)))
        return [self.resized(signal * self.count(signal), self.sizes(input))]


class ToReal(FromReal):
    function = "irfftn"

    def last_size(self, length: int) -> int:
        return length

    def grad(self, g: Tensor, out: Tensor, input: Tensor, fft_length: Tensor) -> list[Tensor]:
        spectrum = apply(self.sibling("RFFT"), g, fft_length, Tcomplex=self.Tcomplex)
        # Each frequency stands for its mirror image too, unless it is its own.
        bins = ranges.range(measuring.shape(spectrum)[-1])
        copies = 2 - cast(equal(2 * bins % fft_length[-1], 0), g.dtype)
        scaled = spectrum * cast(copies / self.count(g), self.Tcomplex)
        return [self.resized(scaled, self.sizes(input))]


def _register(stem: str, base: type[Fourier], inputs: str, outputs: str, **fields: Any) -> None:
    for rank, suffix in _SUFFIXES.items():
        op(stem + suffix, inputs, outputs)(type(stem + suffix, (base,), {"rank": rank, **fields}))


_EITHER_PRECISION = {
    "Tcomplex": one_of(COMPLEX, dtypes.complex64),
    "__annotations__": {"Tcomplex": "DType"},
}
_register("FFT", Forward, "input:Tcomplex", "output:Tcomplex", **_EITHER_PRECISION)
_register("IFFT", Inverse, "input:Tcomplex", "output:Tcomplex", **_EITHER_PRECISION)
_register("RFFT", FromReal, "input:Treal fft_length:int32", "output:Tcomplex")
_register("IRFFT", ToReal, "input:Tcomplex fft_length:int32", "output:Treal")
# The 0.x names, which have no gradient.
_register("BatchFFT", Forward, "input:complex64", "output:complex64", grad=Op.grad)
_register("BatchIFFT", Inverse, "input:complex64", "output:complex64", grad=Op.grad)


def _from_real(rank: int, signal: TensorLike, fft_length: TensorLike, name: str) -> Tensor:
    with name_scope(name, name, [signal, fft_length]) as scope:
        x = convert_to_tensor(signal, preferred_dtype=dtypes.float32)
        lengths = measuring.shape(x)[-rank:] if fft_length is None else fft_length
        whole = dtypes.complex128 if x.dtype.base_dtype is dtypes.float64 else dtypes.complex64
        x = _padded(x, convert_to_tensor(lengths, dtypes.int32), rank)
        return apply(f"RFFT{_SUFFIXES[rank]}", x, lengths, Tcomplex=whole, name=scope)


def _to_real(rank: int, spectrum: TensorLike, fft_length: TensorLike, name: str) -> Tensor:
    with name_scope(name, name, [spectrum, fft_length]) as scope:
        x = convert_to_tensor(spectrum, preferred_dtype=dtypes.complex64)
        if fft_length is None:
            sizes = measuring.shape(x)
            fft_length = concat([sizes[-rank:-1], maximum(2 * sizes[-1:] - 2, 0)], 0)
        lengths = convert_to_tensor(fft_length, dtypes.int32)
        x = _padded(x, concat([lengths[:-1], lengths[-1:] // 2 + 1], 0), rank)
        return apply(f"IRFFT{_SUFFIXES[rank]}", x, lengths, Treal=x.dtype.real_dtype, name=scope)


def _padded(x: Tensor, sizes: Tensor, rank: int) -> Tensor:
    """Pad the last axes to at least these sizes, as TensorFlow's kernels need."""
    shape = measuring.shape(x)
    lacking = maximum(sizes - shape[-rank:], 0)
    if constant_ints(lacking) == (0,) * rank:
        return x
    after = concat([zeros_like(shape[:-rank]), lacking], 0)
    padded = pad(x, stack([zeros_like(after), after], 1))
    padded.set_shape(x.dims and x.dims[:-rank] + (None,) * rank)
    return padded


def fft(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the Fourier transform over the last axis."""
    return apply("FFT", input, name=name)


def ifft(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse Fourier transform over the last axis."""
    return apply("IFFT", input, name=name)


def rfft(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return half the spectrum of real values over the last axis, cropped or padded first."""
    return _from_real(1, input_tensor, fft_length, name or "rfft")


def irfft(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return the real values that have this `rfft`."""
    return _to_real(1, input_tensor, fft_length, name or "irfft")


def fft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the Fourier transform over the last two axes."""
    return apply("FFT2D", input, name=name)


def ifft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse Fourier transform over the last two axes."""
    return apply("IFFT2D", input, name=name)


def rfft2d(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return half the spectrum of real values over the last two axes, cropped or padded first."""
    return _from_real(2, input_tensor, fft_length, name or "rfft2d")


def irfft2d(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return the real values that have this `rfft2d`."""
    return _to_real(2, input_tensor, fft_length, name or "irfft2d")


def fft3d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the Fourier transform over the last three axes."""
    return apply("FFT3D", input, name=name)


def ifft3d(input: TensorLike, name: str | None = None) -> Tensor:
    """Return the inverse Fourier transform over the last three axes."""
    return apply("IFFT3D", input, name=name)


def rfft3d(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return half the spectrum of real values over the last three axes, cropped or padded first."""
    return _from_real(3, input_tensor, fft_length, name or "rfft3d")


def irfft3d(
    input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None
) -> Tensor:
    """Return the real values that have this `rfft3d`."""
    return _to_real(3, input_tensor, fft_length, name or "irfft3d")


def _shifted(x: TensorLike, axes: TensorLike, direction: int, name: str) -> Tensor:
    with name_scope(name, name, [x, axes]) as scope:
        axes = ranges.range(measuring.rank(x)) if axes is None else axes
        halves = gather(measuring.shape(x), axes % measuring.rank(x)) // 2
        return roll(x, direction * halves, axes, scope)


def fftshift(x: TensorLike, axes: TensorLike = None, name: str | None = None) -> Tensor:
    """Move the zero frequency to the middle of some axes, or of all."""
    return _shifted(x, axes, 1, name or "fftshift")


def ifftshift(x: TensorLike, axes: TensorLike = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(x, axes, -1, name or "ifftshift")
