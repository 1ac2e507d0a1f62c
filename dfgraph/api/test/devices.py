"""Asking which devices this process has, and making a cluster within it."""

from __future__ import annotations

import socket
from contextlib import ExitStack

from dfgraph.api.train.clusters import Server
from dfgraph.runtime.placement import DeviceAttributes, list_devices, visible_gpus
from dfgraph_proto import ConfigProto


def list_local_devices(session_config: ConfigProto | None = None) -> list[DeviceAttributes]:
    """Return the devices that a session would have, named without their job and task."""
    devices = list_devices(session_config or ConfigProto())
    return [each._replace(name=each.name[each.name.index("/device:") :]) for each in devices]


def gpu_device_name() -> str:
    """Return the name of the first GPU, or "" if there is none."""
    return next((each.name for each in list_local_devices() if each.device_type == "GPU"), "")


def is_gpu_available(
    cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None
) -> bool:
    """Return whether there is a GPU. An emulated one counts, unless CUDA is asked for."""
    gpus = visible_gpus(ConfigProto())
    if not (cuda_only or min_cuda_compute_capability):
        return bool(gpus)
    return any(gpu.has_capability(min_cuda_compute_capability or (0, 0)) for gpu in gpus)


def create_local_cluster(
    num_workers: int,
    num_ps: int,
    protocol: str = "grpc",
    worker_config: ConfigProto | None = None,
    ps_config: ConfigProto | None = None,
) -> tuple[list[Server], list[Server]]:
    """Start the jobs "worker" and "ps" on free loopback ports, and return the servers of each."""
    with ExitStack() as held:  # Until all are chosen, so that they differ.

        def address() -> str:
            listener = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            return f"127.0.0.1:{listener.getsockname()[1]}"

        counts = {"worker": num_workers, "ps": num_ps}
        cluster = {job: [address() for _ in range(count)] for job, count in counts.items() if count}
    return (
        [Server(cluster, "worker", at, protocol, worker_config) for at in range(num_workers)],
        [Server(cluster, "ps", at, protocol, ps_config) for at in range(num_ps)],
    )
