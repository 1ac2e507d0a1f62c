"""Which devices there are, and which of them each node asks for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from dfgraph.core.devices import DeviceSpec
from dfgraph.runtime.backend import Request, Stage, all_backends, attached
from dfgraph.runtime.ir import Device, PlanGraph
from dfgraph.runtime.node_errors import error_at_node
from dfgraph_proto import ConfigProto

_TASK = "/job:localhost/replica:0/task:0"
CPU = f"{_TASK}/device:CPU:0"


@dataclass(slots=True)
class Settings:
    """How this process uses GPUs. Change it before making a session."""

    default_device: str = ""
    """Where nodes that name no device run if they can, such as "/gpu:0"."""
    allow_tf32: bool = False
    """Whether float32 products and convolutions may round their inputs to 10 bits."""
    emulated_gpus: int = 0
    """If not 0, there are this many GPUs, and each is PyTorch's CPU device."""


settings = Settings()


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str
    physical_device_desc: str = ""


def visible_gpus(config: ConfigProto) -> list[Device]:
    allowed = config.device_count.get("GPU")
    if allowed == 0:  # Looking for GPUs would import their engine.
        return []
    return [gpu for backend in all_backends() for gpu in backend.gpus(config)][:allowed]


def _cpu_count(config: ConfigProto) -> int:
    return int(max(1, config.device_count.get("CPU", 1)))


def _name_of(gpu: Device | None) -> str:
    return CPU if gpu is None else f"{_TASK}/device:GPU:{gpu.index}"


def list_devices(config: ConfigProto) -> list[DeviceAttributes]:
    cpus = [DeviceAttributes(f"{CPU[:-1]}{index}", "CPU") for index in range(_cpu_count(config))]
    return cpus + [
        DeviceAttributes(_name_of(gpu), "GPU", gpu.describe()) for gpu in visible_gpus(config)
    ]


def find_device(name: str, config: ConfigProto) -> Device | None:
    """Return the GPU of this name, or None for a CPU. Raises `ValueError` if there is neither."""
    spec = DeviceSpec.from_string(name)
    index, wants_gpu = spec.device_index or 0, spec.device_type == "GPU"
    gpus = visible_gpus(config) if wants_gpu else []
    if spec.job in (None, "localhost") and not spec.replica and not spec.task:
        if index < len(gpus):
            return gpus[index]
        if spec.device_type in (None, "CPU") and index < _cpu_count(config):
            return None
    known = " and ".join([CPU, *map(_name_of, gpus)])
    problem = f"Cannot assign a device: {name} was asked for, but there is only {known}."
    if wants_gpu and not gpus and config.device_count.get("GPU") != 0:
        problem = " ".join([problem, *filter(None, (x.why_no_gpus() for x in all_backends()))])
    raise ValueError(problem)


def _nearest_device(name: str, config: ConfigProto) -> Device | None:
    """Return the GPU that soft placement gives for a name, or None for the CPU."""
    spec = DeviceSpec.from_string(name)
    gpus = visible_gpus(config) if spec.device_type == "GPU" else []
    return gpus[(spec.device_index or 0) % len(gpus)] if gpus else None


def place(ir: PlanGraph, config: ConfigProto, default: Device | None = None) -> None:
    """Check the devices that the nodes name, and let back ends claim those for their GPUs.

    `default` is the GPU for nodes that name no device, if it is not that of the `settings`.
    """
    if default is None and settings.default_device:
        default = _nearest_device(settings.default_device, config)
    named: dict[str, Device | None] = {}
    for name, node in {node.source.device: node for node in ir.nodes}.items():
        try:
            if not config.allow_soft_placement:
                find_device(name, config)
            if DeviceSpec.from_string(name).device_type is not None:
                named[name] = _nearest_device(name, config)
        except ValueError as error:
            if not config.allow_soft_placement:
                advice = "Pass ConfigProto(allow_soft_placement=True) to run on the CPU."
                raise error_at_node(ValueError(f"{error} {advice}"), node.source) from None
    operations = {node: node.source for node in ir.nodes} if config.log_device_placement else {}
    for backend in attached(ir, Request(config, named, default), Stage.PLACEMENT):
        backend.claim(ir)
    for node, operation in operations.items():
        print(f"{operation.name}: ({operation.type}): {_name_of(node.device)}")


def place_body(body: PlanGraph, config: ConfigProto, device: Device) -> None:
    """Put what can run there on the GPU of a function's caller. Its ends stay on the host."""
    soft = ConfigProto(allow_soft_placement=True)
    soft.MergeFrom(config)
    place(body, soft, device)
