"""Variables that stay on a device between runs, and the ops that read and set them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dfgraph.backends.torch.devices import TYPES, Device, download
from dfgraph.backends.torch.table import kernel, plain
from dfgraph.core.dims import Dims
from dfgraph.core.registry import Context, Kernel, Op
from dfgraph.ops.state.assignment import check_same_shape
from dfgraph.ops.state.storage import Storage
from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph_proto.tensors import Array


class DeviceStorage(VariableStorage):
    """A storage whose value is on a device, on the host or on both. It is copied only on demand.

    To host kernels it is a `VariableStorage` like any other, so every op on variables works on it.
    """

    __slots__ = ("device", "_array", "_tensor")
    _array: Array | None
    _tensor: Tensor | None

    def __init__(self, storage: VariableStorage, device: Device) -> None:
        super().__init__(storage.name, storage.dims, storage.is_resource)
        self.device, self.value = device, storage.value

    @property
    def value(self) -> Array | None:
        with self.lock:
            if self._array is None and self._tensor is not None:
                self._array = download(self._tensor)
            return self._array

    @value.setter
    def value(self, array: Array | None) -> None:
        self._array, self._tensor = array, None

    def writable(self) -> Array:
        array = self.value = super().writable()
        return array

    @property
    def held_dims(self) -> Dims:
        """The shape of the value, or None if there is none yet."""
        with self.lock:
            held = self._array if self._tensor is None else self._tensor
        return None if held is None else tuple(held.shape)

    def tensor(self, to_update: bool = False) -> Tensor:
        with self.lock:
            if self._tensor is None:
                self._tensor = self.device.upload(self.writable() if to_update else self.read())
            return self._tensor

    def set_tensor(self, tensor: Tensor) -> None:
        with self.lock:
            self._array, self._tensor = None, tensor


class DeviceRef:
    """What a ref tensor carries on a device: the generated code calls `read` and gets a tensor."""

    __slots__ = ("storage", "read")

    def __init__(self, storage: DeviceStorage) -> None:
        self.storage, self.read = storage, storage.tensor


def storage_of(variable: Any) -> Any:
    """Return the storage behind a ref. A handle is its storage already."""
    return variable.storage if isinstance(variable, DeviceRef) else variable


class _OnDevice:
    """The `Context` of a variable's op, in which the storage that it makes is put on a device."""

    def __init__(self, context: Context, device: Device) -> None:
        self.node, self._context, self._device = context.node, context, device

    def state(
        self, create: Callable[[], VariableStorage], shared_name: object = None
    ) -> VariableStorage:
        return self._context.state(lambda: DeviceStorage(create(), self._device), shared_name)


class DeviceVariable(Op):
    """The spec of a variable's node once it is placed on a device. No graph holds one."""

    stateful = True

    def __init__(self, spec: Storage, device: Device) -> None:
        vars(self).update(signature=spec.signature, input_dtypes=())
        self._spec, self._device = spec, device

    def bind(self, context: Context) -> Kernel:
        storage = self._spec.bind(_OnDevice(context, self._device))()  # type: ignore[arg-type]
        if not isinstance(storage, DeviceStorage) or storage.device != self._device:
            raise ValueError(
                f"The session already holds the variable {storage.name} on another device."
            )
        variable = storage if storage.is_resource else DeviceRef(storage)
        return lambda: variable


def through_host(host_kernel: Kernel) -> Kernel:
    """Return a host kernel in a form that takes refs on devices, and gives its first one back."""

    def run(*inputs: Any) -> Any:
        result = host_kernel(*map(storage_of, inputs))
        return inputs[0] if result is storage_of(inputs[0]) else result

    return run


def _held_dims(variable: Any) -> Dims:
    storage = storage_of(variable)
    if isinstance(storage, DeviceStorage):
        return storage.held_dims
    return None if storage.value is None else tuple(storage.value.shape)


plain(
    "IsVariableInitialized VarIsInitializedOp",
    lambda variable: np.bool_(_held_dims(variable) is not None),
)


@kernel("VariableShape")
def variable_shape(spec: Any, device: Device) -> Kernel:
    return lambda storage: np.array(storage.tensor().shape, spec.out_type.numpy)


@kernel("ReadVariableOp")
def read_variable(spec: Any, device: Device) -> Kernel:
    expected = TYPES[spec.dtype]

    def read(storage: VariableStorage) -> Tensor:
        # A handle that came through a function's argument may be of a variable anywhere.
        value = (
            storage.tensor()
            if isinstance(storage, DeviceStorage)
            else device.upload(storage.read())
        )
        if value.dtype is not expected:
            raise ValueError(f"the variable holds {value.dtype}, not {spec.dtype.name}")
        return value.to(device.target)

    return read


@kernel("Assign", "AssignVariableOp")
def assign(spec: Any, device: Device) -> Kernel:
    def overwrite(variable: Any, value: Tensor) -> Any:
        storage = storage_of(variable)
        with storage.lock:
            if spec.validate_shape:
                held = storage.held_dims
                check_same_shape(storage.dims if held is None else held, tuple(value.shape))
            storage.set_tensor(value.contiguous())
        return variable

    return overwrite


@kernel("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def accumulate(spec: Any, device: Device) -> Kernel:
    combine = torch.add if spec.combine is np.add else torch.sub

    def update(variable: Any, value: Tensor) -> Any:
        storage = storage_of(variable)
        with storage.lock:
            current = storage.tensor(to_update=True)
            check_same_shape(tuple(current.shape), tuple(value.shape))
            storage.set_tensor(combine(current, value))
        return variable

    return update
