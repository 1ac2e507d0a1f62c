"""WAV files of 16-bit samples."""

from __future__ import annotations

import io
import wave
from typing import NamedTuple

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    no_gradient,
    op,
)
from dfgraph_proto.limits import limits
from dfgraph_writer.audio import wav_file

_FULL_SCALE = 1 << 15


class Wav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def _read(data: bytes) -> tuple[Array, int]:
    """Return the (samples, channels) integers of a file, and its sample rate."""
    # A recorder that streams cannot state the length of the whole, so TensorFlow ignores it.
    unbounded = data[:4] + b"\xff" * 4 + data[8:]
    try:
        with wave.open(io.BytesIO(unbounded)) as file:
            channels, width, rate, count, *_ = file.getparams()
            frames = file.readframes(min(count, len(data)))
    except (EOFError, RuntimeError, wave.Error) as error:
        raise ValueError(
            f"the WAV file cannot be read: {str(error) or 'it is cut short'}"
        ) from None
    if width != 2:
        raise ValueError(f"only 16-bit WAV files can be read, got {8 * width} bits")
    if len(frames) != count * channels * width:
        raise ValueError(f"the WAV file is too short for its {count} samples")
    return np.frombuffer(frames, np.int16).reshape(count, channels), rate


@op("DecodeWav", inputs="contents:string", outputs="audio:float32 sample_rate:int32")
class DecodeWav(Op):
    desired_channels: int = -1
    desired_samples: int = -1

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, contents: Tensor) -> list[Dims]:
        dims.with_rank(contents.dims, 0, "contents")
        wanted = (self.desired_samples, self.desired_channels)
        if min(wanted) < -1:
            raise ValueError(f"the desired samples and channels must be -1 or more, got {wanted}")
        return [tuple([None if size == -1 else size for size in wanted]), ()]

    def kernel(self) -> Kernel:
        def decode(contents: Array) -> tuple[Array, np.int32]:
            samples, rate = _read(contents.item())
            count = len(samples) if self.desired_samples == -1 else self.desired_samples
            channels = samples.shape[1] if self.desired_channels == -1 else self.desired_channels
            padding = max(count, 1) * channels - samples.size
            limits.check("expanded_bytes", 4 * padding, "the padding of the audio")
            audio = np.zeros((count, channels), np.float32)
            audio[: len(samples)] = samples[:count].take(np.arange(channels), 1, mode="clip")
            audio /= _FULL_SCALE
            return audio, np.int32(rate)

        return decode


@op("EncodeWav", inputs="audio:float32 sample_rate:int32", outputs="contents:string")
class EncodeWav(Op):
    grad = no_gradient

    def infer_shape(self, audio: Tensor, sample_rate: Tensor) -> Dims:
        dims.with_rank(audio.dims, 2, "audio")
        return dims.with_rank(sample_rate.dims, 0, "sample_rate")

    def kernel(self) -> Kernel:
        def encode(audio: Array, sample_rate: Array) -> bytes:
            dims.with_rank(audio.shape, 2, "audio")
            return wav_file(audio, sample_rate.item())

        return encode


def decode_wav(
    contents: TensorLike,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
) -> Wav:
    """Return the `audio` of a 16-bit file, as [samples, channels] floats, and its `sample_rate`."""
    attrs = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return Wav(*apply_op(DecodeWav, contents, name=name, **attrs).outputs)


def encode_wav(audio: TensorLike, sample_rate: TensorLike, name: str | None = None) -> Tensor:
    """Return [samples, channels] floats in [-1, 1] as a 16-bit file."""
    return apply(EncodeWav, audio, sample_rate, name=name)
