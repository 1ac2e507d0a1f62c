"""Device names such as `/job:worker/task:1/device:GPU:0`."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any


@dataclass(unsafe_hash=True)
class DeviceSpec:
    """A device name in parts. A part that is None is left to the placer."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        if self.device_type in ("cpu", "gpu"):
            self.device_type = self.device_type.upper()

    @staticmethod
    def from_string(spec: str) -> DeviceSpec:
        """Parse a name in its long form or with the short `/cpu:0` and `/gpu:0`."""
        parts: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            match part.split(":"):
                case ["job", job]:
                    parts["job"] = job
                case ["replica" | "task" as key, number] if number.isdecimal():
                    parts[key] = int(number)
                case ["device", kind, *index] | ["cpu" | "CPU" | "gpu" | "GPU" as kind, *index] if (
                    index in ([], ["*"]) or (len(index) == 1 and index[0].isdecimal())
                ):
                    if "device_type" in parts:
                        raise ValueError(f"The device name {spec!r} has more than one device type")
                    parts["device_type"] = kind
                    parts["device_index"] = None if index in ([], ["*"]) else int(index[0])
                case _:
                    raise ValueError(f"Unknown attribute {part!r} in device name {spec!r}")
        return DeviceSpec(**parts)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Take every part from a name, and return this."""
        vars(self).update(vars(DeviceSpec.from_string(spec)))
        return self

    def merge_from(self, dev: DeviceSpec) -> None:
        """Take every part that `dev` gives."""
        vars(self).update(vars(self.make_merged_spec(dev)))

    def replace(self, **parts: Any) -> DeviceSpec:
        """Return a copy with other values for some parts."""
        return replace(self, **parts)

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """Return this name with every part that `dev` gives taken from `dev`."""
        pairs = ((getattr(self, part.name), getattr(dev, part.name)) for part in fields(self))
        merged: list[Any] = [outer if inner is None else inner for outer, inner in pairs]
        return DeviceSpec(*merged)

    def to_string(self) -> str:
        parts = {"job": self.job, "replica": self.replica, "task": self.task}
        name = "".join(f"/{key}:{value}" for key, value in parts.items() if value is not None)
        if self.device_type is not None:
            index = "*" if self.device_index is None else self.device_index
            name += f"/device:{self.device_type}:{index}"
        return name


@lru_cache(maxsize=256)
def merge_devices(outer: str, inner: str) -> str:
    """Return the device of an op made in scope `inner` within scope `outer`."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
