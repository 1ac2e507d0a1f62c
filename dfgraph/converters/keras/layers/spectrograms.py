"""Layers that turn sound into spectrograms."""

from __future__ import annotations

import math

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, move_axis, rank_of, sizes
from dfgraph.converters.keras.layers.convolution import convolve
from dfgraph.core.tensor import Tensor


@layer("MelSpectrogram")
def mel_spectrogram(call: Call, x: Tensor) -> Tensor:
    length, rate = call["fft_length"], call["sampling_rate"]
    width, rank = call.get("sequence_length", length), rank_of(x)
    window = {"hann": tf.signal.hann_window, "hamming": tf.signal.hamming_window}[call["window"]]
    weights = tf.pad(window(width), [[(length - width) // 2, (length - width + 1) // 2]])
    x = tf.pad(x, [*[[0, 0]] * (rank - 1), [length // 2] * 2], "REFLECT")
    frames = tf.signal.frame(x, length, call["sequence_stride"])
    power = tf.abs(tf.signal.rfft(frames * weights, [length])) ** call["mag_exp"]
    edges = call["min_freq"], call.get("max_freq", rate / 2)
    mels = tf.signal.linear_to_mel_weight_matrix(
        call["num_mel_bins"], length // 2 + 1, rate, *edges
    )
    y = tf.tensordot(power, mels, 1)
    if call["power_to_db"]:
        least = call["min_power"]
        y = tf.log(tf.maximum(y, least) / max(abs(call["ref_power"]), least)) * (10 / math.log(10))
        y = tf.maximum(y, tf.reduce_max(y) - call["top_db"])
    return move_axis(y, -1, -2)


@layer("STFTSpectrogram", "real_kernel?is_real imag_kernel?is_imag")
def stft_spectrogram(call: Call, x: Tensor) -> Tensor:
    """The transform is a convolution of each channel, whose kernels are weights."""
    x = x if call.is_channels_first else move_axis(x, 2, 1)
    _, channels, length = sizes(x)
    signals, step = (
        tf.reshape(x, [-1, length, 1]),
        call.get("frame_step", call["frame_length"] // 2),
    )
    parts = [
        convolve(signals, call.weight(each), call["padding"], [step]) for each in call.layer.weights
    ]
    y = _spectrum(call["mode"], parts)
    _, frames, bins = sizes(y)
    y = tf.reshape(y, [-1, channels, frames, bins])
    if call["expand_dims"]:
        return y if call.is_channels_first else move_axis(y, 1, -1)
    return call.own_layout(tf.reshape(move_axis(y, 1, 2), [-1, frames, channels * bins]))


def _spectrum(mode: str, parts: list[Tensor]) -> Tensor:
    if mode in ("real", "imag", "stft"):
        return tf.concat(parts, -1)
    real, imag = parts
    if mode == "angle":
        return tf.atan2(imag, real)
    power = tf.square(real) + tf.square(imag)
    if mode == "psd":
        return tf.add(power, tf.pad(power[..., 1:-1], [[0, 0], [0, 0], [1, 1]]))
    magnitude = tf.sqrt(tf.maximum(power, 1e-7))
    return magnitude if mode == "magnitude" else tf.log(magnitude)
