"""The devices that PyTorch has, and copies to and from them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DType
from dfgraph_proto.tensors import Array

TYPES: dict[DType, torch.dtype] = {
    dtypes.float16: torch.float16,
    dtypes.bfloat16: torch.bfloat16,
    dtypes.float32: torch.float32,
    dtypes.float64: torch.float64,
    dtypes.int8: torch.int8,
    dtypes.int16: torch.int16,
    dtypes.int32: torch.int32,
    dtypes.int64: torch.int64,
    dtypes.uint8: torch.uint8,
    dtypes.bool: torch.bool,
}
"""The types that a tensor on a device may have."""

_constants: weakref.WeakValueDictionary[tuple[Device, int], Tensor] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Device:
    """`/gpu:<index>`, and the device of PyTorch that it stands for."""

    index: int
    target: torch.device

    def describe(self) -> str:
        is_card = self.target.type == "cuda"
        name = torch.cuda.get_device_name(self.target) if is_card else "PyTorch's CPU device"
        return f"device: {self.index}, name: {name}"

    def has_capability(self, least: tuple[int, int]) -> bool:
        """Whether this is a CUDA card of at least some compute capability."""
        is_card = self.target.type == "cuda"
        return is_card and torch.cuda.get_device_capability(self.target) >= tuple(least)

    def cap_memory(self, fraction: float) -> None:
        """Cap PyTorch's allocator, as `per_process_gpu_memory_fraction` asks."""
        if self.target.type == "cuda" and 0 < fraction <= 1:
            torch.cuda.set_per_process_memory_fraction(fraction, self.target)

    def upload(self, value: Any) -> Tensor:
        """Return a copy of a host value, without waiting for the work that the device has queued.

        CUDA has read memory that is not pinned by the time that the call returns.
        """
        array = np.require(value, requirements=("C", "A", "W"))
        if array.dtype.kind == "V":  # bfloat16, which NumPy and PyTorch share only as bits.
            tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        else:
            tensor = torch.from_numpy(array)
        return tensor.to(self.target, non_blocking=True, copy=True)

    def indices(self, checked: Array) -> Tensor:
        """Upload indices as a vector. Check them first: on CUDA a bad one ends all further work."""
        return self.upload(checked.astype(np.int64, copy=False).reshape(-1))

    def constant(self, array: Array) -> Tensor:
        """Return the one copy of a constant that all plans share, for as long as any has it."""
        tensor = _constants.get((self, id(array)))
        if tensor is None:
            tensor = _constants[self, id(array)] = self.upload(array)
            vars(tensor)["copy_of"] = array  # So that no other array can come to have its id.
        return tensor


def host_constant(tensor: object) -> Array | None:
    """Return the array that a tensor is a copy of, if `Device.constant` made it."""
    return getattr(tensor, "copy_of", None)


def download(tensor: Tensor) -> Array:
    """Return a new array with the value of a tensor. This waits for the device."""
    copy = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
    if copy.dtype is torch.bfloat16:
        return copy.view(torch.int16).numpy().view(dtypes.bfloat16.numpy)
    return copy.numpy()


def visible_devices(visible_device_list: str, emulated: int) -> list[Device]:
    """Return the GPUs of a session: all, or those whose numbers are listed with commas between."""
    count = emulated or (torch.cuda.device_count() if torch.cuda.is_available() else 0)
    cards = [str(number) for number in range(count)]
    if cards and visible_device_list:
        listed = [each.strip() for each in visible_device_list.split(",")]
        if not set(listed) <= set(cards):
            raise ValueError(f"visible_device_list is {listed}, but the GPUs are {cards}.")
        cards = listed
    targets = [torch.device("cpu" if emulated else f"cuda:{card}") for card in cards]
    return [Device(index, target) for index, target in enumerate(targets)]
