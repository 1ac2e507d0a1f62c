"""Layers that compute on quantized codes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from dfgraph.backends.onnx.rows import convolutions, pooling, reshaping
from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Term,
    Wire,
    dtypes,
    formula,
    join,
    require,
    stack,
    translates,
)
from dfgraph.backends.onnx.rows.ranges import DOUBLE, FLOAT, Range, saturated
from dfgraph.backends.onnx.rows.resizing import bilinear, centers
from dfgraph.backends.onnx.rows.windows import in_format, slide
from dfgraph.ops.nn.pool import AvgPool, MaxPool

_LERP_ONE = 128  # In the fixed point that TensorFlow resizes in.


def _ranges(node: Node, ends: Sequence[Term]) -> list[Range]:
    return [Range.of(ends[2 * i], ends[2 * i + 1], node.spec.input_dtypes[i]) for i in (0, 1)]


def _sum_range(ends: Sequence[Term], spare_bits: int) -> Range:
    bound = reduce(lambda a, b: a.Max(b), [each.Abs() for each in ends]) * (1 << spare_bits)
    return Range.of(-bound, bound, dtypes.qint32)


def _product_ends(of_a: Range, of_b: Range) -> list[Term]:
    step = (of_a.high - of_a.low) / of_a.steps * ((of_b.high - of_b.low) / of_b.steps)
    return [step * dtypes.qint32.min, step * dtypes.qint32.max]


@formula("QuantizedAdd")
def add(node: Node, a: Term, b: Term, *ends: Term) -> list[Term]:
    total = _sum_range(ends, 14)

    def rescaled(codes: Term, span: Range) -> Term:
        exact = total.code(span.value(codes))
        if span.dtype is not dtypes.quint8:
            return exact
        zero, one = (total.code(span.value(codes.constant(each))) for each in (0, 1))
        stepped = zero + codes.to(DOUBLE) * (one - zero)
        is_single = codes.count().Equal(1).wire
        return Term(a.out, *a.out.branch(is_single, lambda: [exact.wire], lambda: [stepped.wire]))

    first, second = map(rescaled, (a, b), _ranges(node, ends))
    return [saturated(first + second, total.dtype), total.low, total.high]


@formula("QuantizedBiasAdd")
def bias_add(node: Node, a: Term, b: Term, *ends: Term) -> list[Term]:
    (of_a, of_b), total = _ranges(node, ends), _sum_range(ends, 17)
    return [
        total.quantize(of_a.dequantize(a)) + total.quantize(of_b.dequantize(b)),
        total.low,
        total.high,
    ]


@formula("QuantizedMul", "QuantizedMatMul")
def product(node: Node, a: Term, b: Term, *ends: Term) -> list[Term]:
    of_a, of_b = _ranges(node, ends)
    a, b = a.to(DOUBLE) - of_a.code(0), b.to(DOUBLE) - of_b.code(0)
    if node.type == "QuantizedMul":
        return [a * b, *_product_ends(of_a, of_b)]
    return [
        a.Gemm(b, transA=node.spec.transpose_a, transB=node.spec.transpose_b),
        *_product_ends(of_a, of_b),
    ]


@formula("QuantizedConv2D")
def convolution(node: Node, x: Term, filter: Term, *ends: Term) -> list[Term]:
    out, (of_x, of_filter) = x.out, _ranges(node, ends)
    plain = node._replace(spec=node.spec.float_op(FLOAT))
    zeros = [of_x.code(0), of_filter.code(0)]

    def in_integers() -> list[Wire]:
        points = [each.to(dtypes.uint8).wire for each in zeros]
        window = [filter.wire.size(0), filter.wire.size(1)]
        image, attrs = slide(out, plain.spec, x.wire, window, fill=points[0])
        sums = out.add(
            "ConvInteger",
            image,
            filter.transpose(3, 2, 0, 1).wire,
            *points,
            gives=dtypes.int32,
            **attrs,
        )
        return [in_format(out, sums, "NHWC")]

    def in_floats() -> list[Wire]:
        a, b = x.to(FLOAT) - zeros[0].to(FLOAT), filter.to(FLOAT) - zeros[1].to(FLOAT)
        return [
            out.cast(
                convolutions.convolution(out, plain, a.wire, b.shaped(filter.dims).wire),
                dtypes.int32,
            )
        ]

    # ONNX's op needs a code for zero, which a range need not have.
    require(of_x.dtype is of_filter.dtype is dtypes.quint8, "its codes are not quint8")
    has_zeros = (zeros[0].Min(zeros[1]) >= 0) & (zeros[0].Max(zeros[1]) <= 255)
    (sums,) = out.branch(has_zeros.wire, in_integers, in_floats)
    return [Term(out, sums), *_product_ends(of_x, of_filter)]


@formula("QuantizedRelu", "QuantizedRelu6")
def relu(node: Node, codes: Term, low: Term, high: Term) -> list[Term]:
    span = Range.of(low, high, node.spec.Tinput)
    ends = [0, 6] if node.type.endswith("6") else [0]
    return [
        codes.Clip(*[saturated(span.code(each), span.dtype) for each in ends]),
        span.low,
        span.high,
    ]


@formula("QuantizedMaxPool", "QuantizedAvgPool")
def pool(node: Node, codes: Term, *ends: Term) -> list[Term]:
    require(codes.dtype.size == 1, "its codes have more than 8 bits")
    is_max = node.type == "QuantizedMaxPool"
    kind, row = (MaxPool, pooling.max_pool) if is_max else (AvgPool, pooling.average_pool)
    pooled = row(codes.out, node._replace(spec=node.spec.plain(kind, FLOAT)), codes.to(FLOAT).wire)
    return [Term(codes.out, pooled), *[each.reshape() for each in ends]]


@translates("QuantizedReshape")
def reshape(out: OnnxBuilder, node: Node, x: Wire, shape: Wire, *ends: Wire) -> list[Wire]:
    return [reshaping.reshape(out, node, x, shape), *[out.reshape(each, []) for each in ends]]


@formula("QuantizedConcat")
def concat(node: Node, axis: Term, *inputs: Term) -> list[Term]:
    count, dtype = node.spec.N, node.spec.T
    spans = [Range.of(inputs[count + i], inputs[2 * count + i], dtype) for i in range(count)]
    low = stack([each.low for each in spans], 0).ReduceMin(keepdims=0).Min(0)
    high = stack([each.high for each in spans], 0).ReduceMax(keepdims=0)
    if dtype.min:
        high = low.Abs().Max(high.Abs())
        low = -high
    joint = Range(low, high, dtype)
    parts = [
        (span.low.Equal(low) & span.high.Equal(high)).Where(
            codes, saturated(joint.code(span.value(codes)), dtype)
        )
        for codes, span in zip(inputs, spans, strict=False)
    ]
    return [join(parts, axis.axis()), low, high]


@formula("QuantizedResizeBilinear")
def resize(node: Node, images: Term, size: Term, low: Term, high: Term) -> list[Term]:
    span = Range.of(low, high, node.spec.T)
    if span.dtype is FLOAT:
        return [bilinear(node, images, size), span.low, span.high]
    require(span.dtype is dtypes.quint8, "its codes have more than 8 bits")
    fixed = images.to(dtypes.int32) * _LERP_ONE
    for axis in (2, 1):
        old = images.length(axis)
        at = centers(node.spec, old, size.at(axis - 1)) - 0.5 * node.spec.half_pixel_centers
        start, stop = (
            fixed.Gather(x.int64().Clip(0, old - 1), axis=axis) for x in (at.Floor(), at.Ceil())
        )
        weight = ((at - at.Floor()) * _LERP_ONE).to(dtypes.int32).unsqueeze(*range(1, 4 - axis))
        fixed = start + (stop - start) / _LERP_ONE * weight
    return [(fixed + _LERP_ONE // 2) / _LERP_ONE, span.low, span.high]


@formula("QuantizedInstanceNorm")
def instance_norm(node: Node, codes: Term, low: Term, high: Term) -> list[Term]:
    spec, x = node.spec, codes.to(FLOAT) * ((high - low).reshape() / 255)
    gaps = x - x.ReduceMean([1, 2])
    y = gaps / ((gaps * gaps).ReduceMean([1, 2]) + spec.variance_epsilon).Sqrt()
    low, high = y.ReduceMin(keepdims=0), y.ReduceMax(keepdims=0)
    if spec.output_range_given:
        low, high = y.constant(spec.given_y_min), y.constant(spec.given_y_max)
    span = Range(low, high.Max(low + spec.min_separation), spec.T)
    return [span.quantize(y), span.low, span.high]


@formula("QuantizedBatchNormWithGlobalNormalization")
def batch_norm(node: Node, *inputs: Term) -> list[Term]:
    spec, bound = node.spec, inputs[1].constant(2**20)
    triples = zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    x, mean, variance, beta, gamma = (
        Range.of(low, high, spec.Tinput).value(codes) for codes, low, high in triples
    )
    span, scale = Range(-bound, bound, spec.out_type), 1 / (variance + spec.variance_epsilon).Sqrt()
    scale = scale * gamma if spec.scale_after_normalization else scale
    scaled = (span.code(x) * span.code(scale) / span.code(1)).int64()
    return [
        saturated(scaled + span.code(beta - mean * scale).int64(), span.dtype),
        span.low,
        span.high,
    ]
