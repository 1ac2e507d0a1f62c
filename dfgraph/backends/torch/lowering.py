"""Rewriting a plan graph for GPUs: device kernels for its nodes, and copies at the boundaries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np

# Each of these modules adds its kernels to the table.
from dfgraph.backends.torch import (  # noqa: F401
    arrays,
    elementwise,
    indexing,
    layers,
    optimizers,
    reductions,
    variables,
    windows,
)
from dfgraph.backends.torch.devices import Device, download
from dfgraph.backends.torch.fusions import fuse
from dfgraph.backends.torch.host_ops import stays_on_host
from dfgraph.backends.torch.table import KERNELS, explained
from dfgraph.core import dtypes
from dfgraph.core.errors import OpError
from dfgraph.core.library import Call
from dfgraph.core.registry import Op, OpSignature
from dfgraph.core.traversal import is_back_edge
from dfgraph.ops.array.measuring import Measure
from dfgraph.ops.basic import Const, IdentityN
from dfgraph.ops.flow.frames import Enter, FlowOp, LoopCond, Merge, NextIteration, Switch
from dfgraph.ops.state.storage import IsVariableInitialized, Storage, VariableShape
from dfgraph.runtime.backend import Request
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.node_errors import error_at_node
from dfgraph.runtime.passes.simplify import bypass_identities, drop_unused, evaluated, fold
from dfgraph.runtime.state import allows_rewrites

_MEASURES = (Measure, IsVariableInitialized, VariableShape)


def lower(ir: PlanGraph, request: Request, backend: str) -> None:
    """Claim the nodes that run on GPUs or touch values there, and give them their kernels."""
    with np.errstate(all="ignore"):
        _Lowering(ir, request, backend).run()


class Copy(Op):
    """The spec of a node that copies its first input to, from or between devices."""

    signature = OpSignature("Copy", "", "output:float32", {})
    allocates_outputs = True

    def __init__(self) -> None:
        pass  # It has no attributes, and takes values of any type.


def _is_bulk(values: Iterable[Value]) -> bool:
    """Whether some value is worth a trip to a GPU. Shapes, counters and rates are not."""
    return any(each.dtype.base_dtype in dtypes.FLOAT and each.dims != () for each in values)


class _Lowering:
    def __init__(self, ir: PlanGraph, request: Request, backend: str) -> None:
        self.ir, self.config, self.backend = ir, request.config, backend
        self.named = cast("Mapping[str, Device | None]", request.named)
        self.default = cast("Device | None", request.default)
        self.rewrites = allows_rewrites(self.config)
        self.nodes: list[PlanNode] = []
        self.placed: dict[PlanNode, Device] = {}
        self.at: dict[Value, Device] = {}  # Of tensors and refs. All other values are on the host.
        self.variable_at: dict[Value, Device] = {}  # Of the variable behind a handle.
        self.unread: set[Value] = set()  # Variables, which are read only when they are used.
        self.after_update: set[PlanNode] = set()
        self.copies: dict[tuple[object, ...], Value] = {}
        self.merge_at: dict[PlanNode, Device | None] = {}
        merges = [node for node in ir.nodes if isinstance(node.spec, Merge)]
        self.merge_of = {value: node for node in merges for value in node.inputs}

    def run(self) -> None:
        ir = self.ir
        for device in filter(None, {self.default, *self.named.values()}):
            device.cap_memory(self.config.gpu_options.per_process_gpu_memory_fraction)
        if self.rewrites:
            bypass_identities(ir)
        self.after_update = ir.after_updates()
        for node in ir.nodes:
            try:
                if node.spec.is_identity or isinstance(node.spec, FlowOp | IdentityN):
                    self.route(node)
                elif isinstance(node.spec, Storage):
                    self.store(node)
                elif not self.compute_on_device(node):
                    self.compute_on_host(node)
            except (MemoryError, NotImplementedError, OpError, ValueError) as error:
                raise error_at_node(error, node.source) from None
            self.unread.update(value for value in node.outputs if value.dtype.is_ref)
            self.nodes.append(node)
        ir.fetches = [self.fetched(value) for value in ir.fetches]
        ir.nodes = self.nodes
        drop_unused(ir)
        if self.rewrites:
            fuse(ir, self.placed)

    def choose(self, node: PlanNode, inputs: list[Value]) -> Device | None:
        """Return the device that a node asks for, or if it names none, that of its inputs."""
        nearby = next((self.at[value] for value in inputs if value in self.at), None)
        asked = self.named.get(node.source.device, nearby or self.default)
        return asked if nearby or _is_bulk([*inputs, *node.outputs]) else None

    def settle(self, node: PlanNode, device: Device | None, outputs: Iterable[Value]) -> None:
        if device is not None:
            self.placed[node] = node.device = device
            node.backend = self.backend
            self.at.update(dict.fromkeys(outputs, device))

    def store(self, node: PlanNode) -> None:
        spec, (output,) = node.spec, node.outputs
        assert isinstance(spec, Storage)
        device = self.named.get(node.source.device, self.default)
        if device is not None and _is_bulk([Value(None, spec.dtype, spec.declared_dims)]):
            node.spec = variables.DeviceVariable(spec, device)
            self.settle(node, device, ())
            (self.at if output.dtype.is_ref else self.variable_at)[output] = device

    def route(self, node: PlanNode) -> None:
        """Nodes that compute nothing leave values where they are, unless paths meet."""
        spec, inputs = node.spec, node.inputs
        if isinstance(spec, Merge):
            device = self.meeting_place(node, [x for x in inputs if not _is_back_edge(x)])
            node.inputs = [x if _is_back_edge(x) else self.moved(x, device, node) for x in inputs]
            self.settle(node, device, node.outputs[:1])
            if not self.unread.isdisjoint(inputs):
                self.unread.add(node.outputs[0])
            return
        if isinstance(spec, Switch | LoopCond):
            inputs[-1] = self.moved(inputs[-1], None, node)
        elif isinstance(spec, Enter | NextIteration):
            # What every iteration of a loop needs is copied once, before the loop.
            if merge := self.merge_of.get(node.outputs[0]):
                inputs[0] = self.moved(inputs[0], self.meeting_place(merge, inputs), node)
            elif inputs[0] not in self.unread and (device := self.choose(node, inputs)):
                inputs[0] = self.moved(inputs[0], device, node)
        origins = inputs[:1] * len(node.outputs) if isinstance(spec, Switch) else inputs
        for origin, output in zip(origins, node.outputs, strict=True):
            self.settle(node, self.at.get(origin), [output])
            if origin in self.variable_at:
                self.variable_at[output] = self.variable_at[origin]
            if origin in self.unread:
                self.unread.add(output)

    def meeting_place(self, merge: PlanNode, inputs: list[Value]) -> Device | None:
        if merge not in self.merge_at:
            is_ref = merge.outputs[0].dtype.is_ref
            self.merge_at[merge] = self.at.get(inputs[0]) if is_ref else self.choose(merge, inputs)
        return self.merge_at[merge]

    def compute_on_device(self, node: PlanNode) -> bool:
        """Give a node its device kernel, if it has one and belongs on a GPU."""
        spec, entry = node.spec, KERNELS.get(node.type)
        if entry is None:
            return False
        on_host = entry.on_host(spec)
        devices = {
            self.at.get(value) or self.variable_at.get(value)
            for value, dtype in zip(node.inputs, spec.input_dtypes, strict=True)
            if dtype.is_ref or dtype is dtypes.resource
        }
        if devices and (devices != {None} or spec.mutates):  # An op goes to its variables.
            device = devices.pop() if len(devices) == 1 else None
        elif isinstance(spec, _MEASURES):
            device = next(filter(None, map(self.at.get, node.inputs)), None)
        else:
            data = [value for value, stays in zip(node.inputs, on_host, strict=True) if not stays]
            device = self.choose(node, data)
        if device is None:
            return False
        node.kernel = entry.kernel(spec, device)
        if node.kernel is None:
            self.require_soft_placement(node)
            return False
        if isinstance(spec, _MEASURES):
            self.settle(node, device, ())
        else:
            places = zip(node.inputs, on_host, strict=True)
            node.inputs = [self.moved(x, None if stays else device, node) for x, stays in places]
            self.settle(node, device, node.outputs)
            if self.rewrites and (tensors := evaluated(node)) is not None:
                for value, tensor in zip(node.outputs, tensors, strict=True):
                    value.constant = tensor
        return True

    def compute_on_host(self, node: PlanNode) -> None:
        spec, device = node.spec, self.named.get(node.source.device, self.default)
        if node.type not in KERNELS:
            self.require_soft_placement(node)
        pairs = list(zip(node.inputs, spec.input_dtypes, strict=True))
        refs = [value for value, dtype in pairs if dtype.is_ref]
        node.inputs = [x if dtype.is_ref else self.moved(x, None, node) for x, dtype in pairs]
        if any(value in self.at for value in refs):
            node.kernel, node.backend = variables.through_host(spec.shared_kernel), self.backend
            if refs[0] in self.at:
                self.at.update({x: self.at[refs[0]] for x in node.outputs if x.dtype.is_ref})
        elif device and isinstance(spec, Call):
            node.device = device  # For its functions. Their arguments and results are on the host.
        elif self.rewrites:
            fold(node)

    def require_soft_placement(self, node: PlanNode) -> None:
        """Raise if a node that cannot run on the GPU that it names may not run on the host."""
        spec = node.spec
        if self.config.allow_soft_placement or not self.named.get(node.source.device):
            return
        if stays_on_host(spec):
            return
        types = {dtype.base_dtype for dtype in (*spec.input_dtypes, *spec.output_dtypes)}
        if not types.isdisjoint({*dtypes.INEXACT, dtypes.string}):
            raise ValueError(
                f"Cannot assign a device: {node.source.device} was asked for, but "
                f"{node.type} has no GPU kernel for this node's types and attributes. "
                "Pass ConfigProto(allow_soft_placement=True) to run it on the CPU."
            )

    def moved(self, value: Value, device: Device | None, user: PlanNode) -> Value:
        """Return `value` on `device`, or for None on the host. Users share a copy if they can."""
        if self.at.get(value) == device:
            return value
        control, waits = [], []
        if value in self.unread and not isinstance(user.spec, Merge):
            # The copy reads the variable, so it waits for the updates that its user waits for.
            control = user.control
            waits = [each for each in user.inputs if each.node in self.after_update]
        key = (value, device, *control, *waits)
        if key not in self.copies:
            copy = self.add_copy(user, value, device)
            copy.inputs += waits
            copy.control += control
            if not self.after_update.isdisjoint(copy.predecessors()):
                self.after_update.add(copy)
            self.copies[key] = copy.outputs[0]
        return self.copies[key]

    def fetched(self, value: Value) -> Value:
        """A download waits for the device, so those of fetches come after all other work."""
        if value.node is None or value not in self.at:
            return value
        copy = self.add_copy(value.node, value, None)
        copy.runs_last = True
        return copy.outputs[0]

    def add_copy(self, user: PlanNode, value: Value, device: Device | None) -> PlanNode:
        copy = PlanNode(user.source)
        result = Value(copy, value.dtype.base_dtype, value.dims)
        copy.spec, copy.backend = Copy(), self.backend
        copy.inputs, copy.outputs = [value], [result]
        if device is None:
            copy.kernel = explained(lambda tensor, *_: download(tensor))
        elif value in self.at:
            copy.kernel = explained(lambda tensor, *_: tensor.to(device.target))
        else:
            copy.kernel = explained(lambda array, *_: device.upload(array))
            if value.constant is not None:
                result.constant = explained(device.constant)(value.constant)
                if value.node is not None and isinstance(value.node.spec, Const):
                    value.node.device = value.node.device or device
        if device is not None:
            self.at[result] = device
        self.nodes.append(copy)
        return copy


def _is_back_edge(value: Value) -> bool:
    return value.node is not None and is_back_edge(value.node.type)
