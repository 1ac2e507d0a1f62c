"""The tasks of a cluster, and which of them a device name means."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from dfgraph.core.devices import DeviceSpec

LOOPBACK = "127.0.0.1"


class Task(NamedTuple):
    job: str
    number: int

    def __str__(self) -> str:
        return f"/job:{self.job}/replica:0/task:{self.number}"

    @property
    def cpu(self) -> str:
        return f"{self}/device:CPU:0"


class Topology(NamedTuple):
    """A cluster as the task `local` sees it. `addresses` are in Dask's form."""

    local: Task
    addresses: Mapping[Task, str]

    def find(self, device: DeviceSpec) -> Task | None:
        """Return the task of a device. Of several that fit, that is `local` or else the first."""
        for task in (self.local, *sorted(self.addresses)):
            if device.job in (None, task.job) and device.task in (None, task.number):
                return None if device.replica else task
        return None


LONE_TASK = Task("localhost", 0)
"""What the worker that holds the variables is called, in a Dask cluster that has no `Server`."""


def dask_address(target: str) -> str:
    """Return a target, or an entry of a `ClusterSpec`, as Dask writes it. No host is loopback."""
    scheme, _, place = target.rpartition("://")
    host, colon, port = place.rpartition(":")
    if scheme not in ("", "grpc", "tcp", "tls") or not (colon and port.isdecimal()):
        raise ValueError(
            f"Expected an address such as grpc://host:2222 or tcp://host:8786, got {target!r}."
        )
    if int(port) > 65535:
        raise ValueError(f"The port of {target!r} is more than 65535.")
    return f"{'tls' if scheme in ('grpc', 'tls') else 'tcp'}://{host or LOOPBACK}:{port}"
