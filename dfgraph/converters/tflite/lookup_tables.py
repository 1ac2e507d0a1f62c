"""Functions that TFLite approximates in 16-bit fixed point, tabulated for every input."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.container import TensorInfo
from dfgraph.converters.tflite.quantization import cast, fixed_point
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor
from dfgraph_proto.tensors import Array

_ONE = 2**15 - 1
_INT16 = np.arange(-(2**15), 2**15)


def look_up(table: Array, x: Tensor, lowest: int = -(2**15)) -> Tensor:
    """Return the entries for whole numbers. The first is that of `lowest`."""
    return apply("GatherV2", table, cast(x, tf.int32) - lowest, 0)


def _saturate(x: Array) -> Array:
    return np.clip(x, -_ONE - 1, _ONE)


def _times(x: Array, y: Array | int) -> Array:
    rounded: Array = np.right_shift(x * y + 2**14, 15)
    return rounded


def _halve(x: Array, times: int) -> Array:
    size: Array = (abs(x) + (1 << times >> 1)) >> times
    return np.where(x < 0, -size, size)


def _exp_of_negative(x: Array, integer_bits: int) -> Array:
    """A Taylor series around -1/8 covers a quarter, and each higher bit is one more factor."""
    quarter = 1 << (13 - integer_bits)
    part = x % quarter - quarter
    t = (part << integer_bits) + 2**12
    square = _times(t, t)
    higher = _halve(_times(square, square), 2) + _times(square, t)
    series = t + _halve(_times(higher, round(2**15 / 3)) + square, 1)
    center = round(2**15 * math.exp(-1 / 8))
    y = _saturate(center + _times(series, center))
    for bit in range(min(integer_bits, 5) + 2):
        factor = round(2**15 * math.exp(-(2.0**bit) / 4))
        y = np.where((part - x) & (quarter << bit), _times(y, factor), y)
    return np.select([x == 0, x < -128 * quarter], [_ONE, 0], y)


def _two_over_one_plus(x: Array) -> Array:
    """Three of Newton's iterations. The result has two integer bits."""
    half = (x + _ONE + 1) >> 1
    y = round(2**13 * 48 / 17) + _times(half, round(2**13 * -32 / 17))
    for _ in range(3):
        y = y + 4 * _times(y, 2**13 - _times(half, y))
    return y


@cache
def sigmoid_table() -> Array:
    """From three integer bits to none."""
    y = _saturate(2 * _two_over_one_plus(_exp_of_negative(-abs(_INT16), 3)))
    return np.select([_INT16 > 0, _INT16 < 0], [y, _ONE - y], 2**14).astype(np.int16)


@cache
def tanh_table(integer_bits: int) -> Array:
    """From so many integer bits to none."""
    y = _two_over_one_plus(_exp_of_negative(-abs(_INT16), integer_bits + 1)) - 2**13
    table: Array = np.sign(_INT16) * _saturate(4 * y)
    return table.astype(np.int16)


def hard_swish_table(x: TensorInfo, y: TensorInfo) -> Array:
    """From stored bytes to stored bytes."""

    def short(factor: Array) -> tuple[int, int]:
        fraction, exponent = fixed_point(factor)
        return min(math.floor(fraction * 2**15 + 0.5), _ONE), int(exponent)

    fine, scale = (np.arange(x.dtype.min, x.dtype.max + 1) - x.zero_point) << 7, x.scale / 128
    fraction, exponent = short(scale / np.float32(3 / 2**15))
    gate = _times(_saturate(fine << max(exponent - 1, 0)), fraction)
    gate = _saturate(2 * gate) if exponent > 0 else _halve(gate, -exponent)
    fraction, exponent = short(scale / y.scale)
    product = np.trunc(((gate + 2**15) >> 1) * _times(fine, fraction) / 2**15).astype(np.int64)
    stored = _halve(product, max(-exponent, 0)) + y.zero_point
    table: Array = np.clip(stored, y.dtype.min, y.dtype.max)
    return table.astype(y.dtype.numpy)
