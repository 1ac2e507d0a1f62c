"""The switches with which programs ask for TensorFlow 1's behaviour, the only one there is here."""

from __future__ import annotations

from dfgraph.logging import get_logger

__all__ = [
    "disable_control_flow_v2",
    "disable_eager_execution",
    "disable_resource_variables",
    "disable_tensor_equality",
    "disable_v2_behavior",
    "disable_v2_tensorshape",
    "executing_eagerly",
    "get_logger",
    "resource_variables_enabled",
]


def disable_v2_behavior() -> None:
    """Ask for graphs, sessions, ref variables and `Dimension`s, which are always in force."""


disable_control_flow_v2 = disable_v2_behavior
disable_eager_execution = disable_v2_behavior
disable_resource_variables = disable_v2_behavior
disable_tensor_equality = disable_v2_behavior
disable_v2_tensorshape = disable_v2_behavior


def executing_eagerly() -> bool:
    """Return False: operations run only in a session."""
    return False


def resource_variables_enabled() -> bool:
    """Return False: a variable is a resource only if it is made with `use_resource=True`."""
    return False
