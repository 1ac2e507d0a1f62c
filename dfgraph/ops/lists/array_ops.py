"""The TensorArray ops, in their three generations.

An array is a handle and a "flow", a float scalar that every op takes and every write gives. The
flow orders the ops, and is the path along which gradients travel.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Contents,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    apply,
    dims,
    no_gradient,
    op,
)
from dfgraph.ops.lists import elements
from dfgraph.ops.lists.list_base import element_dims
from dfgraph.ops.lists.slots import Slots

_OpClass = TypeVar("_OpClass", bound="type[Op]")
_FLOW = np.float32(0)
_HANDLE_DIMS = (2,)  # In TensorFlow a handle is two strings.


class ArrayOp(Op):
    stateful = True

    def sibling(self, verb: str) -> str:
        """Return the type of another op of this one's generation."""
        version = self.signature.type[-2:]
        return f"TensorArray{verb}{version if version in ('V2', 'V3') else ''}"

    def gradient_handle(self, out: Tensor, handle: Tensor, flow: Tensor) -> Tensor:
        """Return the handle of the array that holds the gradient of this one."""
        # Each call of tf.gradients has an array of its own, named after the call's scope.
        scope = out.graph.get_name_scope().rpartition(f"/{out.op.name}_grad")[0]
        call = re.match(r"(.*/)?gradients[^/]*", scope)
        if call is None:
            raise ValueError(
                f"Through a TensorArray, the name of tf.gradients must begin with 'gradients', "
                f"but its scope is {scope!r}."
            )
        return apply(self.sibling("Grad"), handle, flow, source=call[0])


def _generations(verb: str, inputs: str, outputs: str = "") -> Callable[[_OpClass], _OpClass]:
    """Register a class as a V3 op, and subclasses as the older two, whose handles are strings."""

    def register(cls: _OpClass) -> _OpClass:
        for version, handle in (("", "&string"), ("V2", "string")):
            name = f"TensorArray{verb}{version}"
            op(name, f"handle:{handle} {inputs}", outputs)(type(name, (cls,), {}))
        return op(f"TensorArray{verb}V3", f"handle:resource {inputs}", outputs)(cls)

    return register


@op("TensorArrayV2", inputs="size:int32", outputs="handle:string")
class TensorArrayV2(ArrayOp):
    dtype: DType
    element_shape: Dims = None
    dynamic_size: bool = False
    clear_after_read: bool = True
    tensor_array_name: str = ""

    grad = no_gradient

    def infer_shape(self, size: Tensor) -> Any:
        dims.with_rank(size.dims, 0, "the size")
        return _HANDLE_DIMS

    def create(self, size: Array, alike: bool = False) -> Slots:
        count = elements.scalar_index(size, "the size")
        grows, clears = self.dynamic_size, self.clear_after_read
        return Slots(self.dtype, count, self.element_shape, grows, clears, alike)

    def kernel(self) -> Kernel:
        return self.create


@op("TensorArray", inputs="size:int32", outputs="handle:&string")
class TensorArrayV1(TensorArrayV2):
    pass


@op("TensorArrayV3", inputs="size:int32", outputs="handle:resource flow:float32")
class TensorArrayV3(TensorArrayV2):
    identical_element_shapes: bool = False

    def infer_shape(self, size: Tensor) -> list[Dims]:
        return [super().infer_shape(size), ()]

    def infer_contents(self, size: Tensor) -> list[Contents]:
        return [((self.dtype, self.element_shape),), None]

    def kernel(self) -> Kernel:
        return lambda size: (self.create(size, self.identical_element_shapes), _FLOW)


@op("TensorArrayGradV2", inputs="handle:string flow_in:float32", outputs="grad_handle:string")
class TensorArrayGradV2(ArrayOp):
    source: str

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Any:
        return _HANDLE_DIMS

    def kernel(self) -> Kernel:
        return lambda slots, flow: slots.gradient(self.source)


@op("TensorArrayGrad", inputs="handle:string flow_in:float32", outputs="grad_handle:&string")
class TensorArrayGradV1(TensorArrayGradV2):
    pass


_GRAD_OUTPUTS = "grad_handle:resource flow_out:float32"


@op("TensorArrayGradV3", inputs="handle:resource flow_in:float32", outputs=_GRAD_OUTPUTS)
class TensorArrayGradV3(TensorArrayGradV2):
    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return [_HANDLE_DIMS, ()]

    def kernel(self) -> Kernel:
        return lambda slots, flow: (slots.gradient(self.source), flow)


@op(
    "TensorArrayGradWithShape",
    inputs="handle:resource flow_in:float32 shape_to_prepend:int32",
    outputs=_GRAD_OUTPUTS,
)
class TensorArrayGradWithShape(TensorArrayGradV3):
    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None, None]

    def kernel(self) -> Kernel:
        def find(slots: Slots, flow: Array, leading: Array) -> tuple[Slots, Array]:
            return slots.gradient(self.source, tuple(elements.index_list(leading))), flow

        return find


class Writing(ArrayOp):
    T: DType

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return ()


@_generations("Write", "index:int32 value:T flow_in:float32", "flow_out:float32")
class TensorArrayWrite(Writing):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        return dims.with_rank(inputs[1].dims, 0, "the index")

    def kernel(self) -> Kernel:
        dtype, scalar_index = self.T, elements.scalar_index

        def write(slots: Slots, index: Array, value: Array, flow: Array) -> Array:
            slots.check(dtype)
            slots.put(scalar_index(index), value)
            return flow

        return write

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, index: Tensor, value: Tensor, flow: Tensor
    ) -> list[Tensor | None]:
        source = self.gradient_handle(out, handle, g)
        return [None, None, apply(self.sibling("Read"), source, index, g, dtype=self.T), g]


@_generations("Read", "index:int32 flow_in:float32", "value:dtype")
class TensorArrayRead(ArrayOp):
    def infer_shape(self, handle: Tensor, index: Tensor, flow: Tensor) -> Dims:
        dims.with_rank(index.dims, 0, "the index")
        return element_dims(handle)

    def kernel(self) -> Kernel:
        (dtype,), scalar_index = self.output_dtypes, elements.scalar_index

        def read(slots: Slots, index: Array, flow: Array) -> Array:
            slots.check(dtype)
            return slots.take(scalar_index(index))

        return read

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, index: Tensor, flow: Tensor
    ) -> list[Tensor | None]:
        target = self.gradient_handle(out, handle, flow)
        return [None, None, apply(self.sibling("Write"), target, index, g, flow)]


@_generations("Scatter", "indices:int32 value:T flow_in:float32", "flow_out:float32")
class TensorArrayScatter(Writing):
    def scatter(self, slots: Slots, indices: Array, value: Array, flow: Array) -> Array:
        slots.check(self.T)
        places = elements.index_list(indices)
        for index, row in zip(places, elements.rows(value, len(places)), strict=True):
            slots.put(index, row)
        if not places:  # The gradient, an empty gather, needs the shape.
            slots.element_dims = dims.merge(slots.element_dims, value.shape[1:])
        return flow

    def kernel(self) -> Kernel:
        return self.scatter

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        handle, indices, value, _ = inputs
        source = self.gradient_handle(out, handle, g)
        attrs: dict[str, Any] = {
            "dtype": self.T,
            "element_shape": elements.without_leading(value.dims),
        }
        return [None, None, apply(self.sibling("Gather"), source, indices, g, **attrs), g]


@op("TensorArrayUnpack", "handle:&string value:T flow_in:float32", "flow_out:float32")
class TensorArrayUnpack(TensorArrayScatter):
    def kernel(self) -> Kernel:
        def unpack(slots: Slots, value: Array, flow: Array) -> Array:
            slots.filled_at_once = len(value)
            return self.scatter(slots, np.arange(len(value)), value, flow)

        return unpack

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        source = self.gradient_handle(out, inputs[0], g)
        return [None, apply(TensorArrayPack, source, g, dtype=self.T), g]


class Stacking(ArrayOp):
    dtype: DType
    element_shape: Dims = None

    allocates_outputs = True

    def gather(self, slots: Slots, indices: list[int] | range) -> Array:
        slots.check(self.dtype)
        return slots.gather(indices, self.element_shape)


@_generations("Gather", "indices:int32 flow_in:float32", "value:dtype")
class TensorArrayGather(Stacking):
    def infer_shape(self, handle: Tensor, indices: Tensor, flow: Tensor) -> Dims:
        (count,) = dims.with_rank(indices.dims, 1, "the indices")
        return elements.with_leading(count, dims.merge(element_dims(handle), self.element_shape))

    def kernel(self) -> Kernel:
        return lambda slots, indices, flow: self.gather(slots, elements.index_list(indices))

    def grad(
        self, g: Tensor, out: Tensor, handle: Tensor, indices: Tensor, flow: Tensor
    ) -> list[Tensor | None]:
        target = self.gradient_handle(out, handle, flow)
        return [None, None, apply(self.sibling("Scatter"), target, indices, g, flow)]


@op("TensorArrayPack", inputs="handle:&string flow_in:float32", outputs="value:dtype")
class TensorArrayPack(Stacking):
    def infer_shape(self, handle: Tensor, flow: Tensor) -> Dims:
        return elements.with_leading(None, self.element_shape)

    def kernel(self) -> Kernel:
        return lambda slots, flow: self.gather(slots, slots.joinable())

    def grad(self, g: Tensor, out: Tensor, handle: Tensor, flow: Tensor) -> list[Tensor | None]:
        return [None, apply(TensorArrayUnpack, self.gradient_handle(out, handle, flow), g, flow)]


@_generations("Split", "value:T lengths:int64 flow_in:float32", "flow_out:float32")
class TensorArraySplit(Writing):
    def kernel(self) -> Kernel:
        def split(slots: Slots, value: Array, lengths: Array, flow: Array) -> Array:
            slots.check(self.T)
            slots.split(elements.pieces(value, lengths))
            return flow

        return split

    def grad(self, g: Tensor, out: Tensor, handle: Tensor, *_: Tensor) -> list[Tensor | None]:
        source = self.gradient_handle(out, handle, g)
        return [None, apply(self.sibling("Concat"), source, g, dtype=self.T), None, g]


@_generations("Concat", "flow_in:float32", "value:dtype lengths:int64")
class TensorArrayConcat(ArrayOp):
    dtype: DType
    element_shape_except0: Dims = None

    allocates_outputs = True

    def infer_shape(self, handle: Tensor, flow: Tensor) -> list[Dims]:
        return [elements.with_leading(None, self.element_shape_except0), (None,)]

    def kernel(self) -> Kernel:
        def concat(slots: Slots, flow: Array) -> tuple[Array, Array]:
            slots.check(self.dtype)
            return slots.concat(self.element_shape_except0)

        return concat

    def grad(
        self, g: list[Tensor], out: list[Tensor], handle: Tensor, flow: Tensor
    ) -> list[Tensor | None]:
        target = self.gradient_handle(out[0], handle, flow)
        return [None, apply(self.sibling("Split"), target, g[0], out[1], flow)]


@_generations("Size", "flow_in:float32", "size:int32")
class TensorArraySize(ArrayOp):
    grad = no_gradient

    def infer_shape(self, handle: Tensor, flow: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        def size(slots: Slots, flow: Array) -> Any:
            slots.check(slots.dtype)
            return np.int32(slots.count)

        return size


@_generations("Close", "")
class TensorArrayClose(ArrayOp):
    mutates = True

    def kernel(self) -> Kernel:
        return Slots.close
