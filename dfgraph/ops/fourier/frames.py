"""Signals as overlapping frames: windows, and the short-time Fourier transform."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.ops.array import measuring, ranges
from dfgraph.ops.array.arguments import replaced
from dfgraph.ops.array.filling import zeros_like
from dfgraph.ops.array.gathering import gather
from dfgraph.ops.array.joining import concat, stack
from dfgraph.ops.array.padding import pad
from dfgraph.ops.array.reshaping import expand_dims, reshape, transpose
from dfgraph.ops.array.selecting import where_v2
from dfgraph.ops.checking import checked
from dfgraph.ops.fourier.transforms import irfft, rfft
from dfgraph.ops.kit import (
    DTypeLike,
    Tensor,
    TensorLike,
    constant_int,
    convert_to_tensor,
    dtypes,
    name_scope,
)
from dfgraph.ops.math.arithmetic import maximum
from dfgraph.ops.math.casts import cast
from dfgraph.ops.math.logic import equal
from dfgraph.ops.math.reductions import reduce_prod, reduce_sum
from dfgraph.ops.math.segments import unsorted_segment_sum
from dfgraph.ops.math.trigonometric import cos
from dfgraph.ops.naming import named


def _raised_cosine(
    length: TensorLike, periodic: TensorLike, dtype: DTypeLike, level: float
) -> Tensor:
    length = convert_to_tensor(length, dtypes.int32, "window_length")
    # As in TensorFlow, a window of odd length is symmetric even if asked to be periodic.
    with name_scope("period"):
        period = length - 1 + cast(periodic, dtypes.int32) * (1 - length % 2)
    angles = 2 * np.pi * cast(ranges.range(length), dtype) / cast(period, dtype)
    window = where_v2(equal(length, 1), 1, level - (1 - level) * cos(angles))
    return named(window, {None: "cond/Merge", 1: "ones"}.get(constant_int(length), "sub_2"))


def hann_window(
    window_length: TensorLike,
    periodic: TensorLike = True,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Return a raised cosine that starts at zero."""
    with name_scope(name, "hann_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.5)


def hamming_window(
    window_length: TensorLike,
    periodic: TensorLike = True,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Return a raised cosine that starts at 0.08."""
    with name_scope(name, "hamming_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.54)


Window = Callable[..., Tensor]
"""Takes a length, and a `dtype` by name."""


def _positions(count: Tensor, length: TensorLike, step: TensorLike) -> Tensor:
    """Return, in a row for each frame, the positions of its samples in the signal."""
    return expand_dims(ranges.range(count), 1) * convert_to_tensor(step) + ranges.range(length)


def _padded_end(x: Tensor, axis: int, amount: TensorLike, value: TensorLike = 0) -> Tensor:
    rank = measuring.rank(x)
    after = cast(equal(ranges.range(rank), axis % rank), dtypes.int32) * amount
    padded = pad(x, stack([zeros_like(after), after], 1), constant_values=value)
    padded.set_shape(x.dims and replaced(x.dims, axis % len(x.dims), None))
    return padded


def frame(
    signal: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Split an axis into frames and their samples. `pad_end` keeps frames that pass the end."""
    with name_scope(name, "frame", [signal, frame_length, frame_step]):
        x = convert_to_tensor(signal, name="signal")
        x = checked(x, frame_length >= 0, "frame_length must not be negative, got", frame_length)
        x = checked(x, frame_step > 0, "frame_step must be positive, got", frame_step)
        samples = measuring.shape(x)[axis]
        if pad_end:
            count = -(-samples // frame_step)
            lacking = maximum((count - 1) * frame_step + frame_length - samples, 0)
            x = _padded_end(x, axis, lacking, pad_value)
        else:
            count = maximum((samples - frame_length) // frame_step + 1, 0)
        return gather(x, _positions(count, frame_length, frame_step), name="Reshape_4", axis=axis)


def overlap_and_add(signal: TensorLike, frame_step: TensorLike, name: str | None = None) -> Tensor:
    """Lay the frames along the last two axes `frame_step` apart, and add where they overlap."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        shape = measuring.shape(signal)
        count, length = shape[-2], shape[-1]
        total = (count - 1) * frame_step + length
        columns = transpose(reshape(signal, [reduce_prod(shape[:-2]), count * length]))
        places = reshape(_positions(count, length, frame_step), [-1])
        summed = transpose(unsorted_segment_sum(columns, places, total))
        return reshape(summed, concat([shape[:-2], [total]], 0), "strided_slice_4")


def _enclosing_power_of_two(length: TensorLike) -> Tensor:
    powers = convert_to_tensor([1 << bit for bit in range(31)])
    return powers[reduce_sum(cast(powers < length, dtypes.int32))]


def stft(
    signals: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the spectrum of each windowed frame. `fft_length` defaults to a power of two."""
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(
            frames, [_enclosing_power_of_two(frame_length) if fft_length is None else fft_length]
        )


def inverse_stft(
    stfts: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Return the signals behind an `stft`, exactly if `window_fn` is `inverse_stft_window_fn`'s."""
    with name_scope(name, "inverse_stft", [stfts]):
        length = _enclosing_power_of_two(frame_length) if fft_length is None else fft_length
        frames = _padded_end(irfft(stfts, [length]), -1, maximum(frame_length - length, 0))
        frames = frames[..., :frame_length]
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: TensorLike, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """Return the window function that undoes another where frames overlap fully."""

    def window(frame_length: TensorLike, dtype: DTypeLike) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_length, frame_step]):
            forward = forward_window_fn(frame_length, dtype=dtype)
            phases = ranges.range(frame_length) % frame_step
            return forward / gather(
                unsorted_segment_sum(forward * forward, phases, frame_step), phases
            )

    return window
