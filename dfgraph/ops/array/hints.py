"""Ops that only advise TensorFlow's runtime. A value never changes here, so they do nothing."""

from __future__ import annotations

from dfgraph.ops.basic import Forwarding
from dfgraph.ops.kit import Tensor, TensorLike, apply, op


@op("DeepCopy", inputs="x:T", outputs="y:T")
class DeepCopy(Forwarding):
    pass


@op("GuaranteeConst", inputs="input:T", outputs="output:T")
class GuaranteeConst(Forwarding):
    pass


def guarantee_const(input: TensorLike, name: str | None = None) -> Tensor:
    """Return `input`, with a promise that it is the same in every run."""
    return apply(GuaranteeConst, input, name=name)
