"""`tf.config`: the devices, and the settings of sessions that are given no `ConfigProto`."""

from __future__ import annotations

from dfgraph.api.config import experimental, optimizer, threading
from dfgraph.api.importing import declare_namespace
from dfgraph.runtime.placement import list_devices
from dfgraph.runtime.session import default_config

__all__ = [
    "experimental",
    "experimental_list_devices",
    "get_soft_device_placement",
    "optimizer",
    "set_soft_device_placement",
    "threading",
]


def experimental_list_devices() -> list[str]:
    """Return the full names of the devices."""
    return [each.name for each in list_devices(default_config)]


def get_soft_device_placement() -> bool:
    """Return whether a node whose device is missing runs on another."""
    return bool(default_config.allow_soft_placement)


def set_soft_device_placement(enabled: bool) -> None:
    """Let a node whose device is missing run on another."""
    default_config.allow_soft_placement = enabled


declare_namespace(__name__)
