"""Reading what callers log: Python numbers, NumPy arrays and other frameworks' tensors."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_numbers(value: Any) -> NDArray[Any]:
    """Return `value` as an array of booleans, integers or floats."""
    if hasattr(value, "detach"):  # PyTorch converts neither tracked nor device tensors.
        value = value.detach().cpu().double()
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "cSUmM" or (array.dtype == object and None in array.ravel().tolist()):
        raise TypeError(f"Expected real numbers, got {value!r:.80}.")
    return array.astype(np.float64)  # Such as bfloat16, fractions and integers past 64 bits.


def as_float(value: Any) -> float:
    """Return the one number in `value`."""
    array = as_numbers(value)
    if array.size != 1:
        raise ValueError(f"Expected one number, got an array of shape {array.shape}.")
    return float(array.item())


def as_step(step: Any) -> int:
    """Return a global step as an integer. None is step 0."""
    if step is None:
        return 0
    try:
        return operator.index(step)
    except TypeError:
        return int(as_float(step))
