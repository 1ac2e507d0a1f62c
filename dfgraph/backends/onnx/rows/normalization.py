"""Biases and batch normalisation: arithmetic with one value for each channel."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    formula,
    require,
    translates,
)
from dfgraph.backends.onnx.rows.windows import channels_first, in_format


@translates("BiasAdd", "BiasAddV1")
def bias_add(out: OnnxBuilder, node: Node, x: Wire, bias: Wire) -> Wire:
    if getattr(node.spec, "data_format", "").startswith("NC"):
        bias = out.unsqueeze(bias, *range(1, x.rank - 1))
    return out.add("Add", x, bias)


@translates("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    out: OnnxBuilder, node: Node, x: Wire, scale: Wire, offset: Wire, mean: Wire, variance: Wire
) -> list[Wire]:
    spec = node.spec
    x = out.cast(channels_first(out, x, spec.data_format), scale.dtype)
    statistics = [mean, variance]
    if spec.is_training:
        axes = [0, *range(2, len(spec.data_format))]
        centre = out.add("ReduceMean", x, axes)
        gaps = out.add("Sub", x, centre)
        mean = out.reshape(centre, [-1])
        variance = out.add("ReduceMean", out.add("Mul", gaps, gaps), axes, keepdims=0)
        count = Term(out, x).count() / Term(out, scale).count().Max(1)
        unbiased = Term(out, variance) * count.to(x.dtype) / (count - 1).Max(1).to(x.dtype)
        news = [Term(out, mean), unbiased]
        if (rate := spec.exponential_avg_factor) != 1:
            pairs = zip(statistics, news, strict=True)
            news = [Term(out, old) * (1 - rate) + new * rate for old, new in pairs]
        statistics = [each.wire for each in news]
    y = out.add("BatchNormalization", x, scale, offset, mean, variance, epsilon=spec.epsilon)
    return [in_format(out, out.cast(y, node.dtype), spec.data_format), *statistics, mean, variance]


@translates("BatchNormWithGlobalNormalization")
def global_batch_norm(
    out: OnnxBuilder, node: Node, x: Wire, mean: Wire, variance: Wire, beta: Wire, gamma: Wire
) -> Wire:
    spread = out.add("Sqrt", out.add("Add", variance, node.spec.variance_epsilon))
    scale = out.add("Div", gamma if node.spec.scale_after_normalization else 1, spread)
    return out.add("Add", out.add("Mul", out.add("Sub", x, mean), scale), beta)


@formula("LRN")
def local_response_norm(node: Node, x: Term) -> Term:
    spec, size = node.spec, 2 * node.spec.depth_radius + 1
    require(spec.alpha > 0 and spec.beta > 0, "alpha or beta is not positive")
    result = x.transpose(0, 3, 1, 2).LRN(
        size=size, alpha=spec.alpha * size, beta=spec.beta, bias=spec.bias
    )
    return result.transpose(0, 2, 3, 1)
