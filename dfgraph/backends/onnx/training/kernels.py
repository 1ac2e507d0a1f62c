"""The kernels of training plans. Each class goes before an op's own, which checks the inputs."""

from __future__ import annotations

from dfgraph.backends.onnx.training import convolution, products
from dfgraph.core import dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.registry import Kernel
from dfgraph.ops.math.products import MatMul
from dfgraph.ops.nn import im2col
from dfgraph.ops.nn.conv import Convolution
from dfgraph.ops.nn.windows import Ints, Windows
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.passes.fusing import Fused
from dfgraph.runtime.passes.layer_kernels import FusedLayer, layer_kernel
from dfgraph_proto.tensors import Array


def kernel_for(node: PlanNode) -> Kernel | None:
    """Return the kernel of a float32 product or convolution, alone or at the head of a layer."""
    layer = node.spec.layer if isinstance(node.spec, Fused) else None
    spec = layer.head if layer else node.spec
    if getattr(spec, "T", None) is not dtypes.float32:
        return None
    if isinstance(spec, MatMul):
        return layer_kernel(layer, products.product) if layer else spec.kernel_with(_Product)
    filter = _filter_of(node, spec.signature.type, layer)
    if convolution.repays(filter) and convolution.is_available():
        return layer_kernel(layer, convolution.convolve) if layer else spec.kernel_with(_Direct)
    return None


def _filter_of(node: PlanNode, op_type: str, layer: FusedLayer | None) -> Dims:
    """Return the shape of the filter with which a node convolves, or which it gives."""
    if op_type == "Conv2D":
        return layer.fixed.shape if layer and layer.fixed else node.inputs[1].dims
    if op_type == "Conv2DBackpropInput" and (shape := node.inputs[1].dims):
        return *shape[:2], *shape[:1:-1]
    return node.outputs[0].dims if op_type == "Conv2DBackpropFilter" else None


class _Product(MatMul):
    product = staticmethod(products.product)


class _Direct(Convolution):
    """Groups of channels, and the input's gradient across strides, stay on NumPy."""

    def forward(self, x: Array, filter: Array, windows: Windows) -> Array:
        if filter.shape[2] != x.shape[-1]:
            return super().forward(x, filter, windows)
        return convolution.convolve(x, filter, windows)

    def to_input(self, depth: int, filter: Array, g: Array, windows: Windows) -> Array:
        if filter.shape[2] != depth or not windows.reversed:
            return super().to_input(depth, filter, g, windows)
        return convolution.convolve(g, im2col.turned(filter), windows.reversed)

    def to_filter(self, x: Array, shape: Ints, g: Array, windows: Windows) -> Array:
        if shape[2] != x.shape[-1]:
            return super().to_filter(x, shape, g, windows)
        return convolution.filter_gradient(x, g, windows)
