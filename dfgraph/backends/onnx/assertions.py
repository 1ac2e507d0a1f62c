"""Assertions and `check_numerics`, which ONNX lacks, and images that its ops would get wrong.

Each becomes a receipt: a 0 that is gathered from an index which is out of range if the check
fails. Results wait for the receipts at the very end, so the nodes in between stay as they were.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.facts import is_feature_map
from dfgraph.backends.onnx.graph import Wire
from dfgraph.core import dtypes
from dfgraph.core.callees import with_callees
from dfgraph.core.traversal import reachable
from dfgraph.ops.functional.calls import Branching
from dfgraph.runtime.ir import PlanNode, Value

_CHECKS = ("Assert", "CheckNumerics", "CheckNumericsV2")
_POOLS = ("MaxPool", "MaxPool3D", "MaxPoolV2")
_MEASURES = ("Rank", "Shape", "ShapeN", "Size")


def checked_value(node: PlanNode) -> Value | None:
    """Return what a node checks, if it is a check."""
    if node.type in _CHECKS:
        return node.inputs[0]
    if node.type in (*_POOLS, "ResizeBilinear"):
        return node.inputs[0] if node.inputs[0].dtype.is_floating else None
    # TensorFlow 2 wraps an assertion in conditionals, each with one result that nothing reads.
    has_dummy = [each.dtype for each in node.outputs] in ([dtypes.bool], [dtypes.int32])
    is_wrapper = has_dummy and isinstance(node.spec, Branching)
    if is_wrapper and any(each.type in _CHECKS for each in with_callees([node.source])):
        return node.outputs[0]
    return None


def depend_on_feeds(values: Sequence[Value]) -> bool:
    """Whether the elements of some feed, and not just its shape, decide any of `values`."""

    def sources(value: Value) -> Sequence[Value]:
        return value.node.inputs if value.node and value.node.type not in _MEASURES else ()

    return any(each.node is None for each in reachable(values, sources))


def receipt(out: OnnxBuilder, node: PlanNode, x: Wire) -> Wire:
    """Return a scalar 0, or fail the run in the node's name. `x` is its checked value."""
    out.scope = out.prefix + node.source.name
    if node.type == "Assert":
        fault = out.add("Not", x)
    elif node.type in _CHECKS:
        fault = out.add("IsNaN", _zero_or_nan(out, x))
    elif node.type == "ResizeBilinear":
        fault = out.add("IsNaN", _zero_or_nan(out, channel_means(out, node, x)))
    elif node.type in _POOLS:
        if not is_feature_map(x):  # The row then passes over NaN itself.
            return out.constant(0, dtypes.int64)
        fault = out.add("IsNaN", out.add("ReduceSum", channel_means(out, node, x), keepdims=0))
    else:  # The conditional fails by itself, as long as something needs it.
        fault = _zero_or_nan(out, out.int64(x))
    return shaped(out.add("Gather", [0], out.reshape(out.int64(fault), [])), ())


def channel_means(out: OnnxBuilder, node: PlanNode, images: Wire) -> Wire:
    """Unlike a sum, this takes images in the layout that ONNX Runtime's convolutions leave."""
    images, last = out.cast(images, dtypes.float32), 4 if node.type == "MaxPool3D" else 3
    if node.spec.attrs.get("data_format", "NHWC").endswith("C"):
        images = out.transpose(images, [0, last, *range(1, last)])
    return out.add("GlobalAveragePool", images)


def _zero_or_nan(out: OnnxBuilder, x: Wire) -> Wire:
    return out.add("ReduceSum", out.add("Sub", x, x), keepdims=0)


def after(out: OnnxBuilder, receipts: Sequence[Wire], x: Wire) -> Wire:
    """Return a copy of `x` that needs all the receipts."""
    if not receipts or x.is_sequence or x.held or x.dtype.is_handle:
        return x
    zero = reduce(lambda a, b: out.add("Add", a, b), receipts)
    if x.dtype is dtypes.string:  # ONNX Runtime gathers only the first string of a row.
        return shaped(out.add("Where", out.cast(zero, dtypes.bool), x, x), x.dims)
    return shaped(out.add("Gather", out.unsqueeze(x, 0), zero), x.dims)
