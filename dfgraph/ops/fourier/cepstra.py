"""Cosine transforms, and the mel scale that speech features use them on."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.joining import concat
from dfgraph.ops.array.ranges import linspace
from dfgraph.ops.checking import checked
from dfgraph.ops.fourier.frames import frame
from dfgraph.ops.fourier.transforms import irfft, rfft
from dfgraph.ops.kit import DTypeLike, Tensor, TensorLike, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.math.arithmetic import maximum, minimum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.complex_numbers import complex, conj, real
from dfgraph.ops.math.exponential import log1p, rsqrt, sqrt
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.trigonometric import cos, sin
from dfgraph.ops.naming import named

_MEL_BREAK_HERTZ = 700.0
_MEL_SCALE = 1127.0
_INVERSE_TYPES = {1: 1, 2: 3, 3: 2}


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cosine transform of type 1, 2 or 3 of the last axis, cropped or padded to `n`."""
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, got {axis}")
    if type not in _INVERSE_TYPES or norm not in (None, "ortho") or (type == 1 and norm):
        raise ValueError(f"there is no cosine transform of type {type} with norm {norm!r}")
    if n is not None and n < 1:
        raise ValueError(f"n must be positive, got {n}")
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, preferred_dtype=dtypes.float32)
        if n is not None:
            x = frame(x[..., :n], n, n, pad_end=True)[..., 0, :]
        if type == 1:
            return real(rfft(concat([x, x[..., -2:0:-1]], -1)))
        with name_scope("length"):
            length = measuring.shape(x)[-1]
        count, steps = cast(length, x.dtype), cast(ranges.range(length), x.dtype)
        angles = steps * (np.pi / 2) / count
        turns = complex(cos(angles), sin(angles))
        first = cast(equal(steps, 0), x.dtype)
        if type == 2:
            result = 2 * real(rfft(x, [2 * length])[..., :length] * conj(turns))
            return result * rsqrt(2 * count * (1 + first)) if norm else named(result, "Real_1")
        x = x * sqrt((1 + first) / (2 * count)) if norm else x
        return (2 * count * irfft(cast(x, turns.dtype) * turns, [2 * length]))[..., :length]


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the inverse of `dct`, which is off by a constant factor unless `norm` is "ortho"."""
    return dct(input, _INVERSE_TYPES.get(type, type), n, axis, norm, name)


def mfccs_from_log_mel_spectrograms(
    log_mel_spectrograms: TensorLike, name: str | None = None
) -> Tensor:
    """Return the mel-frequency cepstral coefficients, scaled as HTK scales them."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        cepstra = dct(log_mel_spectrograms)
        return cepstra * rsqrt(2 * cast(measuring.shape(cepstra)[-1], cepstra.dtype))


def linear_to_mel_weight_matrix(
    num_mel_bins: TensorLike = 20,
    num_spectrogram_bins: TensorLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Return the triangular filters, one a column, that take a spectrogram to the mel scale."""
    nyquist = sample_rate / 2
    highest = np.inf if isinstance(nyquist, Tensor) else nyquist
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= highest:
        raise ValueError(
            f"the edges must rise from 0 to at most half the sample rate {sample_rate}, "
            f"got {lower_edge_hertz} and {upper_edge_hertz}"
        )

    def mels(hertz: TensorLike) -> Tensor:
        hertz = cast(convert_to_tensor(hertz, preferred_dtype=dtype), dtype)
        return _MEL_SCALE * log1p(hertz / _MEL_BREAK_HERTZ)

    with name_scope(
        name, "linear_to_mel_weight_matrix", [num_mel_bins, num_spectrogram_bins]
    ) as scope:
        top = cast(nyquist, dtype)
        top = checked(top, num_mel_bins > 0, "num_mel_bins must be positive, got", num_mel_bins)
        bins = mels(linspace(zeros_like(top), top, num_spectrogram_bins))[:, None]
        edges = linspace(mels(lower_edge_hertz), mels(upper_edge_hertz), num_mel_bins + 2)
        low, middle, high = edges[:-2], edges[1:-1], edges[2:]
        rising, falling = (bins - low) / (middle - low), (high - bins) / (high - middle)
        return maximum(minimum(rising, falling), 0, scope)
