"""Ops that compute nothing: constants, placeholders, identities and groups."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from dfgraph.core import nest
from dfgraph.core.arrays import to_array
from dfgraph.core.building import add_constant, operands_in
from dfgraph.core.graph import get_default_graph, graph_of
from dfgraph.core.shapes import as_dims
from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Literal,
    Op,
    Operation,
    ShapeLike,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
    no_gradient,
    op,
)
from dfgraph_proto import NodeDef
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import encode_shape, encode_tensor

__all__ = [
    "constant",
    "ensure_shape",
    "group",
    "identity",
    "identity_n",
    "no_op",
    "placeholder",
    "placeholder_with_default",
    "stop_gradient",
    "tuple",
]

_LARGEST_KNOWN_VALUE = 1 << 16  # Elements. Shape rules need no more, and weights stay undecoded.
_FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS = 22


@op("Const", outputs="output:dtype")
class Const(Op):
    value: Literal
    dtype: DType

    # No two constants share a spec, so this skips the general and slower set-up.
    def __init__(self, attrs: Mapping[str, Any]) -> None:
        self.value, self.dtype = attrs["value"], attrs["dtype"]
        self.input_dtypes, self.output_dtypes = (), (self.dtype,)

    def infer_shape(self) -> Dims:
        if self.value.dtype is not self.dtype:
            raise ValueError(f"the value is {self.value.dtype.name}, not {self.dtype.name}")
        return self.value.dims

    def known_value(self, *inputs: Tensor) -> Array | None:
        size = dims.product(self.value.dims)
        small = size is not None and size <= _LARGEST_KNOWN_VALUE
        return self.value.array if small and not self.dtype.is_handle else None

    def kernel(self) -> Kernel:
        array = self.value.array
        return lambda: array


def constant(
    value: Any,
    dtype: DTypeLike = None,
    shape: ShapeLike = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """Return a tensor that holds `value`. If `shape` has more elements, the last one repeats."""
    if (operand := next(operands_in(value), None)) is not None:
        raise TypeError(f"A constant cannot hold {operand!r}; use tf.convert_to_tensor.")
    array, found = to_array(value, None if dtype is None else dtypes.as_dtype(dtype).base_dtype)
    wanted = array.shape if shape is None else as_dims(shape)
    if not dims.fully_known(wanted):
        raise ValueError(f"A constant needs a fully known shape, got {dims.show(wanted)}.")
    if verify_shape and wanted != array.shape:
        raise TypeError(f"Expected Tensor's shape: {wanted}, got {array.shape}.")
    size = math.prod(wanted)
    if array.size == size:
        literal = Literal.from_array(array.reshape(wanted), found)
    elif array.size > max(size, 1):
        raise ValueError(f"Too many elements provided. Needed at most {size}, got {array.size}.")
    elif array.size <= 1:
        # Stored as one value, so that a large block of zeros stays small in the file.
        proto = encode_tensor(array, found.as_datatype_enum)
        proto.tensor_shape.CopyFrom(encode_shape(wanted))
        literal = Literal.from_proto(proto)
    else:
        limits.check("tensor_bytes", size * array.itemsize, f"a constant of shape {wanted}")
        filled = np.pad(array.ravel(), (0, size - array.size), "edge")
        literal = Literal.from_array(filled.reshape(wanted), found)
    return add_constant(get_default_graph(), literal, name)


@op("Placeholder", outputs="output:dtype")
class Placeholder(Op):
    dtype: DType
    shape: Dims = None

    stateful = True

    @classmethod
    def from_node_def(cls, node: NodeDef, producer: int) -> Self:
        spec = super().from_node_def(node, producer)
        if spec.shape == () and producer < _FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS:
            return cls.of(dtype=spec.dtype)
        return spec

    def infer_shape(self) -> Dims:
        return self.shape

    def bind(self, context: Context) -> Kernel:
        shape = "" if self.shape is None else f" and shape {dims.show(self.shape)}"
        complaint = (
            f"You must feed a value for placeholder tensor {context.node.name!r} "
            f"with dtype {self.dtype.name}{shape}"
        )

        def unfed() -> NoReturn:
            raise ValueError(complaint)

        return unfed


@op("PlaceholderV2", outputs="output:dtype")
class PlaceholderV2(Placeholder):
    pass


def placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> Tensor:
    """Return a tensor whose value each run must feed."""
    return apply(Placeholder, dtype=dtypes.as_dtype(dtype), shape=shape, name=name)


class Forwarding(Op):
    """An op whose output is its input. The planner emits no code for it."""

    is_identity = True
    takes_raw_grads = True

    def infer_shape(self, input: Tensor) -> Dims:
        return input.dims

    def kernel(self) -> Kernel:
        return lambda input: input

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> Sequence[Tensor]:
        return [g]


@op("Identity", inputs="input:T", outputs="output:T")
class Identity(Forwarding):
    moves_elements_of = (0,)


@op("RefIdentity", inputs="input:&T", outputs="output:&T")
class RefIdentity(Forwarding):
    pass


@op("Snapshot", inputs="input:T", outputs="output:T")
class Snapshot(Forwarding):
    pass


def identity(input: TensorLike, name: str | None = None) -> Tensor:
    """Return a new tensor with the value of `input`."""
    return apply(Identity, input, name=name)


@op("StopGradient", inputs="input:T", outputs="output:T")
class StopGradient(Forwarding):
    moves_elements_of = (0,)
    grad = no_gradient


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    """Return `input` as a value that gradients treat as constant."""
    return apply(StopGradient, input, name=name)


@op("PreventGradient", inputs="input:T", outputs="output:T")
class PreventGradient(Forwarding):
    message: str = ""

    def grad(self, g: Tensor, out: Tensor, input: Tensor) -> NoReturn:
        raise LookupError(f"Gradient explicitly disabled. Reason: {self.message}")


@op("PlaceholderWithDefault", inputs="input:dtype", outputs="output:dtype")
class PlaceholderWithDefault(Forwarding):
    shape: Dims

    stateful = True  # It may be fed, so its default is no static fact.

    def infer_shape(self, input: Tensor) -> Dims:
        dims.merge(input.dims, self.shape)
        return self.shape


def placeholder_with_default(
    input: TensorLike, shape: ShapeLike, name: str | None = None
) -> Tensor:
    """Return a placeholder that has the value of `input` when it is not fed."""
    return apply(PlaceholderWithDefault, input, shape=encode_shape(as_dims(shape)), name=name)


@op("EnsureShape", inputs="input:T", outputs="output:T")
class EnsureShape(Forwarding):
    shape: Dims

    is_identity = False

    def infer_shape(self, input: Tensor) -> Dims:
        return dims.merge(input.dims, self.shape)

    def kernel(self) -> Kernel:
        def ensure(input: Array) -> Array:
            dims.merge(input.shape, self.shape)
            return input

        return ensure


def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    """Return `x` with this static shape, which each run checks."""
    return apply(EnsureShape, x, shape=encode_shape(as_dims(shape)), name=name)


@op("IdentityN", inputs="input:T...", outputs="output:T...")
class IdentityN(Op):
    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [each.dims for each in inputs]

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [each.contents for each in inputs]

    def kernel(self) -> Kernel:
        return lambda *inputs: inputs

    def grad(self, g: list[Tensor], out: list[Tensor], *inputs: Tensor) -> list[Tensor]:
        return g


def identity_n(input: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """Return new tensors with the values of `input`."""
    return list(apply_op(IdentityN, input, name=name).outputs)


@op("NoOp")
class NoOp(Op):
    def kernel(self) -> Kernel:
        return lambda: None


def no_op(name: str | None = None) -> Operation:
    """Return an operation that does nothing."""
    return apply_op(NoOp, name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """Return an operation that finishes when all of `inputs`, which may be nested, have."""
    items = nest.flatten(inputs)
    graph = graph_of(items)
    by_device: dict[str, list[Operation]] = {}
    for operation in map(graph.as_operation, items):
        by_device.setdefault(operation.device, []).append(operation)

    def after(waits: list[Operation], device: str = "", name: str | None = None) -> Operation:
        with graph.device(device), graph.control_dependencies(waits):
            return no_op(name)

    with graph.as_default(), graph.name_scope(name or "group_deps") as scope:
        if len(by_device) == 1:
            device, waits = by_device.popitem()
            return after(waits, device, scope)
        # Each device then sends one signal, however many operations it has.
        return after([after(by_device[each], each) for each in sorted(by_device)], name=scope)


def tuple(
    tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None
) -> list[Any]:
    """Return `tensors` such that none is ready before all are. Nones are kept."""
    items = [
        each if each is None or isinstance(each, Operation) else convert_to_tensor(each)
        for each in tensors
    ]
    waits = [each for each in (*items, *(control_inputs or ())) if each is not None]
    if not waits:
        raise ValueError(f"Must have at least one Tensor: {items}")
    graph = graph_of(waits)

    def gated(item: Any) -> Any:
        if isinstance(item, Tensor):
            return identity(item, "control_dependency")
        return None if item is None else group(item)

    with (
        graph.as_default(),
        graph.name_scope(name or "tuple"),
        graph.control_dependencies([group(waits)]),
    ):
        return list(map(gated, items))
