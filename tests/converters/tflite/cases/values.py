"""Repeatable tensors in each arithmetic."""

import numpy as np

from tests.converters.tflite.writing import fed, made
from tests.ops.harness import floats, ints

QUANTIZED = "int8", "uint8", "int16"
_ZEROS = {"int8": -3, "uint8": 120, "int16": 0}


def whole(dtype, *shape, seed=0):
    most = np.iinfo(dtype).max
    return ints(*shape, low=max(np.iinfo(dtype).min, -most), high=most + 1, dtype=dtype, seed=seed)


def spanning(dtype, reach):
    """Return a scale and a zero point for numbers of about this size."""
    return reach / (32767 if dtype == "int16" else 127), _ZEROS[dtype]


def given(dtype, *shape, reach=2.0, seed=0):
    if dtype == "float32":
        return fed(floats(*shape, low=-reach, high=reach, seed=seed))
    return fed(whole(dtype, *shape, seed=seed), *spanning(dtype, reach))


def result(dtype, reach=3.1):
    return made() if dtype == "float32" else made(dtype, *spanning(dtype, reach))
