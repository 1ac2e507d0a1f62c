"""The table of device kernels, by op type."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch

from dfgraph.backends.torch.devices import TYPES, Device
from dfgraph.backends.torch.precision import precise
from dfgraph.core import dtypes, errors
from dfgraph.core import tensor as symbolic
from dfgraph.core.graph import Graph
from dfgraph.core.registry import Kernel, Op
from dfgraph.ops.array.arguments import require_sizes
from dfgraph.ops.basic import placeholder
from dfgraph_proto.limits import limits

Builder = Callable[[Any, Device], Kernel | None]
"""Given a spec and a device, returns a kernel on tensors, or None if the attributes have none."""


class Entry(NamedTuple):
    build: Builder
    host: Sequence[str]
    any_type: bool
    checked: bool

    def on_host(self, spec: Op) -> list[bool]:
        """Say for each input whether the kernel takes it as it is on the host."""
        attrs = spec.attrs
        return [
            arg.name in self.host or dtype is dtypes.resource
            for arg in spec.signature.inputs
            for dtype in arg.dtypes_in(attrs)
        ]

    def kernel(self, spec: Op, device: Device) -> Kernel | None:
        """Return the kernel for a spec, or None if its types or attributes have none."""
        inputs = zip(spec.input_dtypes, self.on_host(spec), strict=True)
        taken = {dtype.base_dtype for dtype, on_host in inputs if not on_host}
        given = {dtype.base_dtype for dtype in spec.output_dtypes}
        if not (taken | given) <= TYPES.keys() or not (self.any_type or taken <= dtypes.FLOAT):
            return None
        kernel = self.build(spec, device)
        if kernel and (kind := _product_kind(spec.signature.type)):
            kernel = precise(kind, device, kernel)
        return kernel and explained(_checking(spec, kernel) if self.checked else kernel)


def _product_kind(op_type: str) -> str | None:
    """Say which of PyTorch's options for precision governs an op type."""
    if "MatMul" in op_type or op_type == "Einsum":
        return "matmul"
    return "conv" if op_type.startswith(("Conv", "DepthwiseConv")) else None


KERNELS: dict[str, Entry] = {}


def kernel(
    *op_types: str, host: str = "", any_type: bool = False, checked: bool = False
) -> Callable[[Builder], Builder]:
    """Register a `Builder` for some op types.

    `host` names the inputs that stay arrays, such as axes and shapes. With `any_type` the others
    may be integers and booleans too. `checked` has the op's own shape rule look at the inputs
    first, for where PyTorch would accept what TensorFlow does not.
    """

    def register(build: Builder) -> Builder:
        KERNELS.update(dict.fromkeys(op_types, Entry(build, host.split(), any_type, checked)))
        return build

    return register


def plain(op_types: str, function: Kernel, **options: Any) -> None:
    """Register a function that needs no attributes as the kernel of some op types."""
    kernel(*op_types.split(), **options)(lambda spec, device: function)


def explained(kernel: Kernel) -> Kernel:
    """Return a kernel that raises our errors. PyTorch has `RuntimeError` for everything."""

    def run(*inputs: Any) -> Any:
        try:
            return kernel(*inputs)
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None
        except NotImplementedError:
            raise
        except RuntimeError as error:
            if str(error).startswith(("CUDA", "cuDNN")):
                raise errors.InternalError.of(str(error)) from None
            raise ValueError(str(error)) from None

    return run


@cache
def _unknown_source() -> symbolic.Operation:
    with Graph().as_default():
        return placeholder(dtypes.float32).op


def _checking(spec: Op, kernel: Kernel) -> Kernel:
    source = _unknown_source()

    @lru_cache(64)
    def check(*shapes: Sequence[int]) -> None:
        inputs = zip(spec.input_dtypes, shapes, strict=True)
        spec.infer_shape(*[symbolic.Tensor(source, 0, t, tuple(shape)) for t, shape in inputs])

    def run(*inputs: Any) -> Any:
        check(*[each.shape for each in inputs])
        return kernel(*inputs)

    return run


def allowed(sizes: Sequence[int], like: torch.Tensor) -> Sequence[int]:
    """Return the shape of a result whose size a graph decides, if it is within the limits."""
    require_sizes(sizes, "dimensions")
    limits.check("tensor_bytes", math.prod(sizes) * like.element_size(), "the result")
    return sizes
