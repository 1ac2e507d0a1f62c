"""Spectrograms and mel-frequency cepstral coefficients, computed in float64."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    no_gradient,
    op,
)
from dfgraph_proto.limits import limits

SMALLEST_ENERGY = 1e-12


@op("AudioSpectrogram", inputs="input:float32", outputs="spectrogram:float32")
class AudioSpectrogram(Op):
    window_size: int
    stride: int
    magnitude_squared: bool = False

    allocates_outputs = True
    grad = no_gradient

    @property
    def _fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length()

    def _result_dims(self, audio: Dims) -> Any:
        size, stride = self.window_size, self.stride
        if size < 2 or stride < 1:
            raise ValueError(f"need window_size >= 2 and stride >= 1, got {size} and {stride}")
        count, channels = dims.with_rank(audio, 2, "input")
        frames = None if count is None else max((count - size) // stride + 1, 0)
        return channels, frames, self._fft_size // 2 + 1

    def infer_shape(self, input: Tensor) -> Any:
        return self._result_dims(input.dims)

    def kernel(self) -> Kernel:
        size = self.window_size
        limits.check("tensor_bytes", 8 * size, "the window")
        hann = np.hanning(size + 1)[:-1]

        def transform(audio: Array) -> Array:
            shape = self._result_dims(audio.shape)
            limits.check("tensor_bytes", 16 * (dims.product(shape) or 0), "the spectrogram")
            if not all(shape):
                return np.empty(shape, np.float32)
            frames = sliding_window_view(audio.T, size, 1)[:, :: self.stride]
            spectrum = np.fft.rfft(frames * hann, self._fft_size)
            power: Array = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, "C")
            return power if self.magnitude_squared else np.sqrt(power, power)

        return transform


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


@lru_cache(maxsize=16)
def mel_filterbank(bins: int, rate: int, lower: float, upper: float, bands: int) -> Array:
    """Return the share that each triangular band takes of each frequency bin."""
    if bins < 2 or rate < 1:
        raise ValueError(f"need at least 2 bins and a positive sample rate, got {bins} and {rate}")
    limits.check("tensor_bytes", 8 * bins * bands, "the filterbank")
    hertz_per_bin = 0.5 * rate / (bins - 1)
    spacing = (_mel(upper) - _mel(lower)) / (bands + 1)
    places = (_mel(np.arange(bins)[:, None] * hertz_per_bin) - _mel(lower)) / spacing
    weights: Array = np.maximum(1 - abs(places - np.arange(1, bands + 1)), 0)
    weights[: int(1.5 + lower / hertz_per_bin)] = 0
    return weights


@op("Mfcc", inputs="spectrogram:float32 sample_rate:int32", outputs="output:float32")
class Mfcc(Op):
    upper_frequency_limit: float = 4000.0
    lower_frequency_limit: float = 20.0
    filterbank_channel_count: int = 40
    dct_coefficient_count: int = 13

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, spectrogram: Tensor, sample_rate: Tensor) -> Dims:
        dims.with_rank(sample_rate.dims, 0, "sample_rate")
        return (*dims.with_rank(spectrogram.dims, 3, "spectrogram")[:2], self.dct_coefficient_count)

    def cosines(self) -> Array:
        """Return the matrix of the cosine transform."""
        bands, count = self.filterbank_channel_count, self.dct_coefficient_count
        angles = np.outer(np.arange(bands) + 0.5, np.arange(count)) * np.pi / bands
        result: Array = np.sqrt(2 / bands) * np.cos(angles)
        return result

    def kernel(self) -> Kernel:
        lower, upper = self.lower_frequency_limit, self.upper_frequency_limit
        bands, count = self.filterbank_channel_count, self.dct_coefficient_count
        if not 0 <= lower < upper:
            raise ValueError(f"the frequency limits must rise from 0 up, got {lower} and {upper}")
        if not 1 <= count <= bands:
            raise ValueError(f"dct_coefficient_count must be from 1 to {bands}, got {count}")
        limits.check("tensor_bytes", 8 * bands * count, "the cosine transform")
        cosines = self.cosines()

        def transform(power: Array, sample_rate: Array) -> Array:
            dims.with_rank(power.shape, 3, "spectrogram")
            filterbank = mel_filterbank(power.shape[2], sample_rate.item(), lower, upper, bands)
            heard = filterbank.any(1)  # A NaN outside the frequency limits must not count.
            energies = np.sqrt(power[..., heard], dtype=np.float64) @ filterbank[heard]
            result: Array = np.log(np.maximum(energies, SMALLEST_ENERGY)) @ cosines
            return result.astype(np.float32)

        return transform


def audio_spectrogram(
    input: TensorLike,
    window_size: int,
    stride: int,
    magnitude_squared: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the [channels, frames, bins] magnitudes of [samples, channels] audio."""
    attrs = {"window_size": window_size, "stride": stride, "magnitude_squared": magnitude_squared}
    return apply(AudioSpectrogram, input, name=name, **attrs)


def mfcc(
    spectrogram: TensorLike,
    sample_rate: TensorLike,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    """Return the cepstral coefficients of each frame of a spectrogram of squared magnitudes."""
    return apply(
        Mfcc,
        spectrogram,
        sample_rate,
        upper_frequency_limit=upper_frequency_limit,
        lower_frequency_limit=lower_frequency_limit,
        filterbank_channel_count=filterbank_channel_count,
        dct_coefficient_count=dct_coefficient_count,
        name=name,
    )
