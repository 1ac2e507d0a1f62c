"""Initializers that scale with the size of a layer."""

from __future__ import annotations

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DTypeLike
from dfgraph.variables.initializers import VarianceScaling

# contrib makes up for truncation by a round 1.3 in the variance, the main API by the exact figure.
_ROUND_TO_EXACT = 1.3 * 0.87962566103423978**2


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> VarianceScaling:
    """Return an initializer whose variance is `factor` over FAN_IN, FAN_OUT or FAN_AVG."""
    if uniform:
        return VarianceScaling(factor, mode.lower(), "uniform", seed, dtype)
    return VarianceScaling(factor * _ROUND_TO_EXACT, mode.lower(), "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: DTypeLike = dtypes.float32
) -> VarianceScaling:
    """Return Glorot and Bengio's initializer."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
