"""Fourier transforms, and features of sound. A complex wire has a last axis of two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
)
from dfgraph.ops.audio.features import SMALLEST_ENERGY, mel_filterbank


def _named(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in ("", "2D", "3D")]


def _transformed(x: Term, axes: Sequence[int], inverse: bool = False, **attrs: Any) -> Term:
    """ONNX Runtime's single precision is too coarse where a length is no power of two."""
    result = x.to(dtypes.float64).unsqueeze(0)
    for axis in axes:
        result = result.DFT(None, np.int64(axis), **attrs)
        if inverse:  # ONNX Runtime's own inverse scales by a float32.
            size = result.length(axis)
            result = result.Gather(-size.counting() % size, axis=axis) / size.to(dtypes.float64)
    return result.at(0)


def _fitted(x: Term, sizes: Term, count: int) -> Term:
    """Crop the axes before the last one to these sizes, or pad them with zeros."""
    axes, zeros, lacking = range(-count - 1, -1), [0] * count, sizes - x.shape(-count - 1, -1)
    if lacking.value is not None and not lacking.value.any():
        return x
    return x.Pad(x.vector(zeros, lacking.Max(0)), None, axes).Slice(zeros, sizes, axes)


@formula(*_named("FFT", "IFFT", "BatchFFT", "BatchIFFT"), takes_complex=True)
def transform(node: Node, x: Term) -> Term:
    return _transformed(x, range(-node.spec.rank - 1, -1), inverse="IFFT" in node.type)


@formula(*_named("RFFT"), takes_complex=True)
def from_real(node: Node, x: Term, lengths: Term) -> Term:
    rank = node.spec.rank
    half = _transformed(_fitted(x.unsqueeze(-1), lengths.int64(), rank), [-2], onesided=1)
    return _transformed(half, range(-rank - 1, -2)) if rank > 1 else half


@formula(*_named("IRFFT"), takes_complex=True)
def to_real(node: Node, x: Term, lengths: Term) -> Term:
    rank, length = node.spec.rank, lengths.int64().at(-1)
    half = _fitted(x, x.vector(*map(lengths.at, range(rank - 1)), length / 2 + 1), rank)
    half, k = _transformed(half, range(-rank - 1, -2), inverse=True), length.counting()
    signs = (2 * k > length).unsqueeze(1).Where(half.constant([1, -1]), 1)
    return _transformed(half.Gather(k.Min(length - k), axis=-2) * signs, [-2], inverse=True).at(
        0, -1
    )


@formula("AudioSpectrogram")
def spectrogram(node: Node, audio: Term) -> Term:
    size, count = node.spec.window_size, audio.length(0)
    starts = count.constant(0).Range(count - (size - 1), node.spec.stride)
    frames = audio.transpose(1, 0).Gather(starts.unsqueeze(1) + np.arange(size), axis=1)
    signal = (frames.to(dtypes.float64) * np.hanning(size + 1)[:-1]).unsqueeze(-1)
    spectrum = _transformed(
        _fitted(signal, count.vector(1 << (size - 1).bit_length()), 1), [-2], onesided=1
    )
    power = (spectrum * spectrum).sum(3)
    return power if node.spec.magnitude_squared else power.Sqrt()


@formula("Mfcc")
def mfcc(node: Node, power: Term, rate: Term) -> Term:
    spec = node.spec
    limits = spec.lower_frequency_limit, spec.upper_frequency_limit
    shares = mel_filterbank(
        power.wire.size(2), rate.known("the sample rate"), *limits, spec.filterbank_channel_count
    )
    heard = np.flatnonzero(shares.any(1))
    energies = power.Gather(heard, axis=2).to(dtypes.float64).Sqrt().MatMul(shares[heard])
    return energies.Max(SMALLEST_ENERGY).Log().MatMul(spec.cosines())
