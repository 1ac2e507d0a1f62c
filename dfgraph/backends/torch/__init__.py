"""The GPU back end. This module imports PyTorch only to look for GPUs, or to use one.

No kernel changes a tensor that it did not make, not even that of a variable. So tensors are shared
freely between nodes, plans and threads, and what is derived from one can be cached by its identity.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Self

from dfgraph.runtime.backend import Backend, Request, Stage
from dfgraph.runtime.ir import Device, PlanGraph
from dfgraph.runtime.placement import settings
from dfgraph_proto import ConfigProto


class Torch(Backend):
    """Claims nodes one by one, for its values stay on their device across loops and runs."""

    name = "torch"
    stage = Stage.PLACEMENT

    def __init__(self, request: Request) -> None:
        self._request = request

    @classmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        return cls(request) if request.default or any(request.named.values()) else None

    def claim(self, ir: PlanGraph) -> None:
        from dfgraph.backends.torch import lowering

        lowering.lower(ir, self._request, self.name)

    @classmethod
    def gpus(cls, config: ConfigProto) -> Sequence[Device]:
        if not _is_installed():
            return []
        from dfgraph.backends.torch.devices import visible_devices

        return visible_devices(config.gpu_options.visible_device_list, settings.emulated_gpus)

    @classmethod
    def why_no_gpus(cls) -> str:
        if _is_installed():
            return "PyTorch finds no CUDA device."
        return 'GPUs need PyTorch: run `pip install ".[gpu]"` in a clone of dfgraph.'


def _is_installed() -> bool:
    return importlib.util.find_spec("torch") is not None
