"""`tf.config.experimental`: listing devices, and hiding GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dfgraph.api.importing import declare_namespace
from dfgraph.runtime.placement import list_devices
from dfgraph.runtime.session import default_config
from dfgraph_proto import ConfigProto

__all__ = [
    "get_memory_growth",
    "get_visible_devices",
    "list_logical_devices",
    "list_physical_devices",
    "set_memory_growth",
    "set_visible_devices",
]


class Device(NamedTuple):
    name: str
    device_type: str

    @property
    def number(self) -> str:
        return self.name.rpartition(":")[2]


def _listed(config: ConfigProto, device_type: str | None) -> list[Device]:
    found = [Device(each.name, each.device_type) for each in list_devices(config)]
    return [each for each in found if device_type in (None, each.device_type)]


def list_physical_devices(device_type: str | None = None) -> list[Device]:
    """Return the devices of this machine, or those of one type, such as "GPU"."""
    return [
        each._replace(name=f"/physical_device:{each.device_type}:{each.number}")
        for each in _listed(ConfigProto(), device_type)
    ]


def list_logical_devices(device_type: str | None = None) -> list[Device]:
    """Return the visible devices, under the names that `tf.device` takes."""
    return _listed(default_config, device_type)


def get_visible_devices(device_type: str | None = None) -> list[Device]:
    """Return the physical devices that have not been hidden."""
    found, shown = (
        list_physical_devices(device_type),
        default_config.gpu_options.visible_device_list,
    )
    if "GPU" not in default_config.device_count:
        return found
    return [each for each in found if each.device_type != "GPU" or each.number in shown.split(",")]


def set_visible_devices(devices: Device | Sequence[Device], device_type: str | None = None) -> None:
    """Hide all other GPUs from new sessions. The CPU is always visible."""
    devices = [devices] if isinstance(devices, Device) else devices
    if unknown := set(devices).difference(list_physical_devices(device_type)):
        raise ValueError(f"These are no physical devices of the type asked for: {unknown}")
    if device_type in (None, "GPU"):
        numbers = [each.number for each in devices if each.device_type == "GPU"]
        default_config.device_count["GPU"] = len(numbers)
        default_config.gpu_options.visible_device_list = ",".join(numbers)


def get_memory_growth(device: Device) -> bool:
    """Return what `set_memory_growth` was last told."""
    return bool(default_config.gpu_options.allow_growth)


def set_memory_growth(device: Device, enable: bool) -> None:
    """Set `gpu_options.allow_growth`. dfgraph takes GPU memory only as it needs it, either way."""
    if device not in list_physical_devices("GPU"):
        raise ValueError(f"Unrecognized GPU: {device!r}")
    default_config.gpu_options.allow_growth = enable


declare_namespace(__name__)
