"""Random numbers, with TensorFlow's distributions but not its sequences."""

from __future__ import annotations

from functools import reduce

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
)
from dfgraph.backends.onnx.rows.reductions import top
from dfgraph.core.dtypes import DType

_TRIES = 8  # All of so many normal values are beyond two deviations once in 50 billion times.


def _drawn(kind: str, shape: Term, dtype: DType = dtypes.float64) -> Term:
    like = shape.constant(0, dtypes.float64 if dtype is dtypes.float64 else dtypes.float32)
    return like.add(f"Random{kind}Like", like.expand(shape))


@formula("RandomUniform", "RandomStandardNormal")
def draw(node: Node, shape: Term) -> Term:
    if node.type == "RandomStandardNormal":
        return _drawn("Normal", shape, node.dtype)
    values = _drawn("Uniform", shape, node.dtype)
    # Rounding to 16 bits could give 1.
    return (
        values
        if values.dtype is node.dtype
        else values.Min(1 - 2**-8 if node.dtype is dtypes.bfloat16 else 1 - 2**-11)
    )


@formula("TruncatedNormal")
def truncated_normal(node: Node, shape: Term) -> Term:
    tries = [_drawn("Normal", shape, node.dtype) for _ in range(_TRIES)]
    return reduce(lambda x, y: (x.Abs() < 2).Where(x, y), tries).Clip(-2, 2)


@formula("RandomUniformInt")
def uniform_int(node: Node, shape: Term, low: Term, high: Term) -> Term:
    width = high.to(dtypes.float64) - low.to(dtypes.float64)
    return (_drawn("Uniform", shape) * width).int64() + low.int64()


@formula("RandomShuffle")
def shuffle(node: Node, x: Term) -> Term:
    return x.Gather(top(_drawn("Uniform", x.shape(0, 1)), x.length(0))[1]) if x.rank else x


@formula("Multinomial")
def multinomial(node: Node, logits: Term, count: Term) -> Term:
    return logits.to(dtypes.float32).Multinomial(
        gives=dtypes.int32, sample_size=count.known("num_samples")
    )
