"""Where each step runs."""

from __future__ import annotations

from typing import NamedTuple

from dfgraph.core.devices import DeviceSpec
from dfgraph.runtime.blame import blame
from dfgraph.runtime.draft import Draft
from dfgraph_proto import ConfigProto

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str


def list_devices(config: ConfigProto) -> list[DeviceAttributes]:
    count = max(1, config.device_count.get("CPU", 1))
    return [DeviceAttributes(f"{CPU[:-1]}{index}", "CPU") for index in range(count)]


def place(draft: Draft, config: ConfigProto) -> None:
    """Check that every step may run on the CPU, and log that it does if the config asks."""
    if not config.allow_soft_placement:
        for device, step in {step.source.device: step for step in draft.steps}.items():
            try:
                _check_exists(device, max(1, config.device_count.get("CPU", 1)))
            except ValueError as error:
                raise blame(error, step.source) from None
    if config.log_device_placement:
        for step in draft.steps:
            print(f"{step.source.name}: ({step.source.type}): {CPU}")


def _check_exists(device: str, cpus: int) -> None:
    spec = DeviceSpec.from_string(device)
    is_local = spec.job in (None, "localhost") and not spec.replica and not spec.task
    if not (is_local and spec.device_type in (None, "CPU") and (spec.device_index or 0) < cpus):
        raise ValueError(
            f"Cannot assign a device: {device} was asked for, but there is only {CPU}. "
            "Pass ConfigProto(allow_soft_placement=True) to run on the CPU."
        )
