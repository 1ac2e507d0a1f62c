"""The merged ops that TensorFlow's optimisers leave in a graph, as their parts."""

from __future__ import annotations

from typing import Any

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Wire,
    require,
    shaped,
    translates,
)
from dfgraph.backends.onnx.table import ROWS

_OPERAND_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}
_GELUS = {"GeluExact": "none", "GeluApproximate": "tanh"}


def _part(out: OnnxBuilder, node: Node, op_type: str, *inputs: Wire, **attrs: Any) -> Wire:
    given = ROWS[op_type].function(
        out, node._replace(type=op_type, spec=node.spec.part(op_type, **attrs)), *inputs
    )
    result = given if isinstance(given, Wire) else given[0]
    assert result is not None
    return result


@translates("_FusedMatMul", "_FusedConv2D", "_FusedDepthwiseConv2dNative")
def fused(out: OnnxBuilder, node: Node, a: Wire, b: Wire, *args: Wire) -> Wire:
    result = _part(out, node, node.type.removeprefix("_Fused"), a, b)
    attrs = {
        "FusedBatchNorm": {"is_training": False},
        "LeakyRelu": {"alpha": node.spec.leakyrelu_alpha},
    }
    for name in node.spec.fused_ops:
        result, count = shaped(result, node.outputs[0].dims), _OPERAND_COUNTS.get(name, 0)
        if name in _GELUS:
            result = out.add("Gelu", result, approximate=_GELUS[name])
        else:
            require(name in ROWS, f"it includes {name}")
            result, args = (
                _part(out, node, name, result, *args[:count], **attrs.get(name, {})),
                args[count:],
            )
    return result


@translates("FusedPadConv2D", "FusedResizeAndPadConv2D")
def padded_convolution(out: OnnxBuilder, node: Node, x: Wire, *inputs: Wire) -> Wire:
    *size, paddings, filter = inputs
    if size:
        x = _part(
            out, node, "ResizeBilinear", x, *size, align_corners=node.spec.resize_align_corners
        )
    return _part(out, node, "Conv2D", _part(out, node, "MirrorPad", x, paddings), filter)
