"""Reading the arguments that several layers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dfgraph.core import dims
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import math
from dfgraph.ops.flow.branching import cond
from dfgraph.ops.nn import activations
from dfgraph.ops.nn.softmax import softmax

Activation = Callable[[Tensor], Tensor] | str | None
Sizes = int | Sequence[int]
"""One number for all the spatial axes, or one for each."""

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": activations.elu,
    "exponential": math.exp,
    "linear": lambda x: x,
    "relu": activations.relu,
    "selu": activations.selu,
    "sigmoid": math.sigmoid,
    "softmax": softmax,
    "softplus": activations.softplus,
    "softsign": activations.softsign,
    "tanh": math.tanh,
}


def activation_of(activation: Activation, default: str = "linear") -> Callable[[Tensor], Tensor]:
    """Return an activation function, given it or its name."""
    if callable(activation):
        return activation
    return _ACTIVATIONS[one_choice("activation", activation or default, *_ACTIVATIONS)]


def one_choice(argument: str, value: str, *allowed: str) -> str:
    """Return `value` in lower case, which must be one of `allowed`."""
    if not isinstance(value, str) or value.lower() not in allowed:
        raise ValueError(f"{argument} must be one of {', '.join(allowed)}; got {value!r}.")
    return value.lower()


def per_axis(argument: str, value: Any, rank: int) -> tuple[int, ...]:
    """Return a size for each of `rank` spatial axes."""
    sizes = tuple(value) if hasattr(value, "__len__") else (value,) * rank
    if len(sizes) != rank or any(size is None for size in sizes):
        raise ValueError(f"{argument} must be an integer or {rank} of them, got {value!r}.")
    return tuple(map(int, sizes))


def op_format(data_format: str, rank: int) -> str:
    """Return what ops call the layout "channels_first" or "channels_last"."""
    axes = "DHW"[-rank:]
    return f"NC{axes}" if data_format == "channels_first" else f"N{axes}C"


def known_size(shape: TensorShape, axis: int, layer: str) -> int:
    """Return the size of the input's axis that decides the shape of a layer's variables."""
    sizes = as_dims(shape)
    size = None if sizes is None else sizes[dims.normalize_axis(axis, len(sizes))]
    if size is None:
        raise ValueError(f"Layer {layer!r} needs to know axis {axis} of its input, got {shape}.")
    return size


def static_flag(flag: TensorLike) -> bool | None:
    """Return the value of a boolean or of a constant, or None if only a run can tell."""
    if flag is None or isinstance(flag, int):
        return bool(flag)
    value = constant_value(convert_to_tensor(flag))
    return None if value is None else bool(value)


def choose(flag: TensorLike, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Like `cond`, but a flag that is known now builds its branch alone."""
    known = static_flag(flag)
    if known is None:
        return cond(math.cast(flag, bool), if_true, if_false)
    return if_true() if known else if_false()
