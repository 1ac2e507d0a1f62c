"""Ops that pass their inputs on. assertions.py adds the checks of values, and ONNX cannot print."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, translates


@translates(
    *("Identity", "Snapshot", "StopGradient", "PreventGradient", "EnsureShape"),
    *("PlaceholderWithDefault", "CheckNumerics", "CheckNumericsV2", "Print"),
    *("DeepCopy", "GuaranteeConst"),
    takes_complex=True,
)
def identity(out: OnnxBuilder, node: Node, x: Wire, *_: Wire) -> Wire:
    return x


@translates("IdentityN", takes_complex=True)
def identities(out: OnnxBuilder, node: Node, *inputs: Wire) -> Sequence[Wire]:
    return inputs
