"""`tf.debugging`: checks of values, ranks and types."""

from dfgraph.ops.debugging import (
    Assert,
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_integer,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    assert_proper_iterable,
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_same_float_dtype,
    assert_scalar,
    assert_type,
    check_numerics,
    is_non_decreasing,
    is_numeric_tensor,
    is_strictly_increasing,
)
from dfgraph.ops.debugging import verify_tensor_all_finite as assert_all_finite
from dfgraph.ops.debugging.properties import assert_shapes
from dfgraph.ops.math import is_finite, is_inf, is_nan
from dfgraph.runtime.session import default_config

__all__ = [
    "Assert",
    "assert_all_finite",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_proper_iterable",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_same_float_dtype",
    "assert_scalar",
    "assert_shapes",
    "assert_type",
    "check_numerics",
    "get_log_device_placement",
    "is_finite",
    "is_inf",
    "is_nan",
    "is_non_decreasing",
    "is_numeric_tensor",
    "is_strictly_increasing",
    "set_log_device_placement",
]


def get_log_device_placement() -> bool:
    """Return whether sessions that are given no config log the device of each node."""
    return bool(default_config.log_device_placement)


def set_log_device_placement(enabled: bool) -> None:
    """Have sessions that are given no config log the device of each node."""
    default_config.log_device_placement = enabled
