"""Reading what callers log: Python numbers, NumPy arrays and other frameworks' tensors."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_numbers(value: Any) -> NDArray[Any]:
    """Return `value` as an array of booleans, integers or floats."""
    array = np.asarray(value if type(value) is np.ndarray else _on_host(value))
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "cSUmM" or (array.dtype == object and None in array.ravel().tolist()):
        raise TypeError(f"Expected real numbers, got {value!r:.80}.")
    return array.astype(np.float64)  # Such as bfloat16, fractions and integers past 64 bits.


def _on_host(value: Any) -> Any:
    """NumPy cannot read tensors that track gradients or are on a device, nor PyTorch's bfloat16."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return list(map(_on_host, value))
    if str(getattr(value, "dtype", "")) == "torch.bfloat16":
        value = value.float()
    for method in ("detach", "cpu", "numpy"):
        if hasattr(value, method):
            value = getattr(value, method)()
    return value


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


def as_message(message_class: Any, value: Any) -> Any:
    """Return a new message from its bytes, or from a message of dfgraph's or TensorFlow's."""
    name = message_class.DESCRIPTOR.name
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if is_message(value, name):
        value = value.SerializeToString()
    if not isinstance(value, bytes):
        hint = " Pass what Session.run returns for it." if hasattr(value, "eval") else ""
        raise TypeError(f"Expected {name} or its bytes, got {type(value).__name__}.{hint}")
    return message_class.FromString(value)


def is_message(value: Any, name: str) -> bool:
    """Whether `value` is a message with this name, in any protobuf package."""
    return getattr(getattr(value, "DESCRIPTOR", None), "name", None) == name


def either(name: str, value: Any, other_name: str, other: Any) -> Any:
    """Return the one that was given of two spellings of an argument."""
    if value is not None and other is not None:
        raise ValueError(f"Pass {name} or {other_name}, not both.")
    return other if value is None else value
