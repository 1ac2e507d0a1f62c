"""Rewriting a plan graph for GPUs: device kernels for its nodes, and copies at the boundaries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from dfgraph.backends.torch import variables
from dfgraph.backends.torch.devices import Device, download
from dfgraph.backends.torch.fusions import fuse
from dfgraph.backends.torch.table import KERNELS, explained
from dfgraph.core import dims, dtypes
from dfgraph.core.errors import OpError
from dfgraph.core.registry import Context, Kernel, Op, Signature
from dfgraph.ops.array.measuring import Measure
from dfgraph.ops.basic import Const, IdentityN, Placeholder
from dfgraph.ops.flow.frames import Enter, FlowOp, LoopCond, Merge, NextIteration, Switch
from dfgraph.ops.state.storage import IsVariableInitialized, Storage, VariableShape
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.node_errors import error_at_node
from dfgraph.runtime.passes.simplify import bypass_identities, drop_unused, fold_constants
from dfgraph.runtime.placement import place
from dfgraph.runtime.state import NodeContext, allows_rewrites
from dfgraph_proto import ConfigProto

_COPY = Signature("Copy", "", "output:float32", {})
_FOLDED_ELEMENTS = 1 << 18
_MEASURES = (Measure, IsVariableInitialized, VariableShape)
_CALL_FAMILIES = ("dfgraph.core.library", "dfgraph.ops.functional")
# Programs put these under `tf.device("/gpu:0")` as a matter of course, so they need no soft
# placement to run on the host. Random numbers are drawn there to keep their seeded streams.
_HOST_FAMILIES = _CALL_FAMILIES + tuple(
    f"dfgraph.ops.{family}"
    for family in ("array.ranges", "debugging", "flow", "lists", "random", "saving")
)


def lower(
    ir: PlanGraph, config: ConfigProto, named: Mapping[str, Device | None], default: Device | None
) -> dict[PlanNode, Device]:
    """Move nodes to GPUs, and return the GPU of each that has one.

    `named` gives the GPU, or None for the CPU, of each name that has a device type in it.
    """
    for device in filter(None, {default, *named.values()}):
        device.cap_memory(config.gpu_options.per_process_gpu_memory_fraction)
    with np.errstate(all="ignore"):
        return _Lowering(ir, config, named, default).run()


class Placed(Op):
    """The spec of a node that this pass has settled. It hides the op from the CPU's rewrites."""

    stateful = True

    def __init__(
        self, signature: Signature, mutates: bool, bind: Callable[[Context], Kernel] | None = None
    ) -> None:
        vars(self).update(
            signature=signature, mutates=mutates, allocates_outputs=signature is _COPY
        )
        self._bind = bind

    def bind(self, context: Context) -> Kernel:
        assert self._bind is not None, "a node with a kernel of its own is never bound"
        return self._bind(context)


@dataclass(frozen=True)
class _BodyPlacer:
    """Places the functions that a node calls. Their arguments and results are on the host."""

    config: bytes
    device: Device

    def __call__(self, body: PlanGraph) -> None:
        config = ConfigProto.FromString(self.config)
        config.allow_soft_placement = True
        place(body, config, self.device)

    def bind(self, spec: Op, context: Context) -> Kernel:
        assert isinstance(context, NodeContext)
        return spec.bind(NodeContext(context.session, context.node, self))


def _is_bulk(values: Iterable[Value]) -> bool:
    """Whether some value is worth a trip to a GPU. Shapes, counters and rates are not."""
    return any(each.dtype.base_dtype in dtypes.FLOAT and each.dims != () for each in values)


class _Lowering:
    def __init__(
        self,
        ir: PlanGraph,
        config: ConfigProto,
        named: Mapping[str, Device | None],
        default: Device | None,
    ) -> None:
        self.ir, self.config, self.named, self.default = ir, config, named, default
        self.rewrites = allows_rewrites(config)
        self.nodes: list[PlanNode] = []
        self.placed: dict[PlanNode, Device] = {}
        self.at: dict[Value, Device] = {}  # Of tensors and refs. All other values are on the host.
        self.variable_at: dict[Value, Device] = {}  # Of the variable behind a handle.
        self.unread: set[Value] = set()  # Variables, which are read only when they are used.
        self.after_update: set[PlanNode | None] = set()
        self.copies: dict[tuple[object, ...], Value] = {}
        self.merge_at: dict[PlanNode, Device | None] = {}
        merges = [node for node in ir.nodes if isinstance(node.spec, Merge)]
        self.merge_of = {value: node for node in merges for value in node.inputs}

    def run(self) -> dict[PlanNode, Device]:
        ir = self.ir
        if self.rewrites:
            bypass_identities(ir)
        for node in ir.nodes:
            if node.spec.mutates or not self.after_update.isdisjoint(node.predecessors()):
                self.after_update.add(node)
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
        return self.placed

    def choose(self, node: PlanNode, inputs: list[Value]) -> Device | None:
        """Return the device that a node asks for, or if it names none, that of its inputs."""
        nearby = next((self.at[value] for value in inputs if value in self.at), None)
        asked = self.named.get(node.source.device, nearby or self.default)
        return asked if nearby or _is_bulk([*inputs, *node.outputs]) else None

    def settle(self, node: PlanNode, device: Device | None, outputs: Iterable[Value]) -> None:
        if device is not None:
            self.placed[node] = device
            self.at.update(dict.fromkeys(outputs, device))

    def store(self, node: PlanNode) -> None:
        spec, (output,) = node.spec, node.outputs
        assert isinstance(spec, Storage)
        device = self.named.get(node.source.device, self.default)
        if device is not None and _is_bulk([Value(None, spec.dtype, spec.declared_dims)]):
            node.spec = Placed(spec.signature, False, partial(variables.bind, spec, device))
            self.placed[node] = device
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
            # What every turn of a loop needs is copied once, before the loop.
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
        spec, entry = node.spec, KERNELS.get(node.source.type)
        if entry is None:
            return False
        on_host = entry.on_host(spec)
        homes = {
            self.at.get(value) or self.variable_at.get(value)
            for value, dtype in zip(node.inputs, spec.input_dtypes, strict=True)
            if dtype.is_ref or dtype is dtypes.resource
        }
        if homes and (homes != {None} or spec.mutates):  # An op goes to its variables.
            device = homes.pop() if len(homes) == 1 else None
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
            if self.rewrites and not spec.stateful:
                _fold_on_device(node)
        if not any(dtype.is_ref for dtype in spec.input_dtypes):  # The generator must see refs.
            node.spec = Placed(spec.signature, spec.mutates)
        return True

    def compute_on_host(self, node: PlanNode) -> None:
        spec, device = node.spec, self.named.get(node.source.device, self.default)
        if node.source.type not in KERNELS:
            self.require_soft_placement(node)
        pairs = list(zip(node.inputs, spec.input_dtypes, strict=True))
        refs = [value for value, dtype in pairs if dtype.is_ref]
        node.inputs = [x if dtype.is_ref else self.moved(x, None, node) for x, dtype in pairs]
        if any(value in self.at for value in refs):
            node.kernel = variables.through_host(spec.shared_kernel)
            if refs[0] in self.at:
                self.at.update({x: self.at[refs[0]] for x in node.outputs if x.dtype.is_ref})
        elif device and spec.__module__.startswith(_CALL_FAMILIES):
            placer = _BodyPlacer(self.config.SerializeToString(), device)
            node.spec = Placed(spec.signature, spec.mutates, partial(placer.bind, spec))
        elif self.rewrites:
            fold_constants(PlanGraph([node], [], [], []))

    def require_soft_placement(self, node: PlanNode) -> None:
        """Raise if a node that cannot run on the GPU that it names may not run on the host."""
        spec = node.spec
        if self.config.allow_soft_placement or not self.named.get(node.source.device):
            return
        if isinstance(spec, Const | Placeholder) or spec.__module__.startswith(_HOST_FAMILIES):
            return
        types = {dtype.base_dtype for dtype in (*spec.input_dtypes, *spec.output_dtypes)}
        if not types.isdisjoint({*dtypes.INEXACT, dtypes.string}):
            raise ValueError(
                f"Cannot assign a device: {node.source.device} was asked for, but "
                f"{node.source.type} has no GPU kernel for this node's types and attributes. "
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
            copy = self.add_copy(user, value, device, is_last=False)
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
        return self.add_copy(value.node, value, None, is_last=True).outputs[0]

    def add_copy(
        self, user: PlanNode, value: Value, device: Device | None, is_last: bool
    ) -> PlanNode:
        copy = PlanNode(user.source)
        result = Value(copy, value.dtype.base_dtype, value.dims)
        # Nodes that claim to change state are put off for as long as possible.
        copy.spec, copy.inputs, copy.outputs = Placed(_COPY, is_last), [value], [result]
        if device is None:
            copy.kernel = explained(lambda tensor, *_: download(tensor))
        elif value in self.at:
            copy.kernel = explained(lambda tensor, *_: tensor.to(device.target))
        else:
            copy.kernel = explained(lambda array, *_: device.upload(array))
            if value.constant is not None:
                result.constant = explained(device.constant)(value.constant)
                if value.node is not None and isinstance(value.node.spec, Const):
                    self.placed.setdefault(value.node, device)
        if device is not None:
            self.at[result] = device
        self.nodes.append(copy)
        return copy


def _is_back_edge(value: Value) -> bool:
    return value.node is not None and isinstance(value.node.spec, NextIteration)


def _fold_on_device(node: PlanNode) -> None:
    """Compute now, on its device, a node whose inputs are constant and whose result is small."""
    inputs = [value.constant for value in node.inputs]
    if node.kernel is None or any(each is None for each in inputs):
        return
    most = max(_FOLDED_ELEMENTS, sum(dims.product(value.dims) or 0 for value in node.inputs))
    if any((dims.product(value.dims) or most + 1) > most for value in node.outputs):
        return
    try:
        result = node.kernel(*inputs)
    except (IndexError, MemoryError, OpError, ValueError):
        return  # The run reports it, unless the node is in a branch that is not taken.
    results = result if node.spec.signature.returns_list else [result]
    for value, tensor in zip(node.outputs, results, strict=True):
        value.constant = tensor
