"""Sound as 16-bit WAV."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import Summary
from dfgraph_writer.values import as_numbers


def as_frames(sound: Any) -> NDArray[Any]:
    """Return samples with shape (frames, channels). Of two axes, the longer one is time."""
    samples = as_numbers(sound)
    if samples.ndim not in (1, 2):
        raise ValueError(f"Expected sound of shape (frames, channels), got {samples.shape}.")
    samples = np.atleast_2d(samples)
    return samples.T if len(samples) < samples.shape[1] or not samples.shape[1] else samples


def wav_file(frames: NDArray[Any], sample_rate: int) -> bytes:
    """Return a file of int16 samples, or of others that are clipped to between -1 and 1."""
    import wave

    length, channels = frames.shape
    if not (0 < 2 * channels < 1 << 16 and 0 < 2 * channels * sample_rate < 1 << 32):
        raise ValueError(f"A WAV file cannot hold {channels} channels at {sample_rate} hertz.")
    if frames.dtype != np.int16:
        scaled = np.nan_to_num(frames.astype(np.float64)).clip(-1, 1) * 32768
        frames = np.trunc(scaled + np.copysign(0.5, scaled)).clip(max=32767).astype(np.int16)
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((channels, 2, sample_rate, length, "NONE", ""))
        clip.writeframes(frames.tobytes())
    return file.getvalue()


def wav(frames: NDArray[Any], sample_rate: float) -> Summary.Audio:
    """Return a clip for a summary."""
    if not 0 < sample_rate < 1 << 24:
        raise ValueError(f"sample_rate must be a positive number of hertz, got {sample_rate}.")
    length, channels = frames.shape
    if not 1 <= channels <= 64:
        raise ValueError(f"Expected 1 to 64 channels of sound, got {channels}.")
    return Summary.Audio(
        sample_rate=sample_rate,
        num_channels=channels,
        length_frames=length,
        encoded_audio_string=wav_file(frames, max(1, round(sample_rate))),
        content_type="audio/wav",
    )
