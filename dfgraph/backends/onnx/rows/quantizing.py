"""Converting to and from quantized types, and rounding floats as that would."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
)
from dfgraph.backends.onnx.rows.ranges import DOUBLE, FLOAT, Range, along, saturated, scale_to

_ONE = 1 << 16  # In the fixed point that TensorFlow requantizes in.


@formula("QuantizeV2")
def quantize(node: Node, x: Term, *ends: Term) -> list[Term]:
    spec, (low, high) = node.spec, along(node.spec.axis, x, *ends)
    least = low.Abs().Max(high.Abs()).Max(1) * spec.ensure_minimum_range
    low = low.Min(0)
    span = Range(low, high := high.Max(low + least).Max(0), spec.T)
    if spec.mode == "MIN_FIRST":
        codes = span.quantize(x)
    elif spec.mode == "MIN_COMBINED":
        codes = (x.Max(low).Min(high) - low) * span.scale.to(FLOAT)
        codes = saturated((codes + spec.T.min).round_away() if spec.T.min else codes + 0.5, spec.T)
    else:
        first, last = spec.T.min + spec.narrow_range, spec.T.max
        scale = scale_to(first, low).Min(scale_to(last, high))
        low, high = first / scale, last / scale
        codes = x.Max(low).Min(high) * scale
        codes = saturated(
            codes.Round() if spec.round_mode == "HALF_TO_EVEN" else codes.round_away(), spec.T
        )
    return [codes, *[each if spec.axis == -1 else each.reshape(-1) for each in (low, high)]]


@formula("Dequantize")
def dequantize(node: Node, codes: Term, *ends: Term) -> Term:
    spec, (low, high) = node.spec, along(node.spec.axis, codes, *ends)
    first, last = int(spec.T.min), int(spec.T.max)
    if spec.mode == "MIN_FIRST":
        return Range(low, high, spec.T).dequantize(codes)
    if spec.mode == "MIN_COMBINED":
        return (codes.to(FLOAT) - first) * ((high - low) / (last - first)) + low
    return codes.to(FLOAT) * (
        (high / last).Max(low / (first + int(spec.narrow_range))) if first else high / last
    )


@formula("RequantizationRange")
def used_range(node: Node, codes: Term, low: Term, high: Term) -> list[Term]:
    span = Range.of(low, high, node.spec.Tinput)
    return [span.value(codes.ReduceMin(keepdims=0)).Min(0), span.value(codes.ReduceMax(keepdims=0))]


@formula("Requantize", "QuantizeDownAndShrinkRange")
def requantize(node: Node, codes: Term, low: Term, high: Term, *wanted: Term) -> list[Term]:
    old = Range.of(low, high, node.spec.Tinput)
    bottom, top = wanted or used_range(node, codes, low, high)
    new = Range.of(bottom, top, node.spec.out_type)
    if (old.dtype, new.dtype) != (dtypes.qint32, dtypes.quint8):
        return [new.quantize(old.dequantize(codes)), new.low, new.high]
    middle = (old.low + old.high) / 2 * new.scale.to(FLOAT)
    offset = (middle * _ONE).int64() - (255 * _ONE * new.low.to(DOUBLE) / new.width).int64()
    product = codes.int64() * (255 * _ONE * old.width / new.width).int64()
    fixed = (product - product % 2**32) / 2**32 + (offset + _ONE // 2)
    return [saturated(new.width.Equal(0).Where(0, fixed / _ONE), new.dtype), new.low, new.high]


@formula("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(node: Node, x: Term, *ends: Term) -> Term:
    spec = node.spec
    low, high = ends or (x.constant(spec.min), x.constant(spec.max))
    first, last = int(spec.narrow_range), (1 << int(spec.num_bits)) - 1
    is_unset = low.Equal(0) & high.Equal(0)
    width = is_unset.Where(1, high - low)
    step, scale = width / (last - first), (last - first) / width
    zero = (first - low / step).Clip(first, last).round_away()
    start, stop = (first - zero) * step, (last - zero) * step
    kept = x.Clip(start, stop.Max(start)) if start.dims == () else x.Min(stop).Max(start)
    codes = ((kept - start) * scale - (0.5 - start * scale).Floor() + 0.5).Floor()
    return codes * is_unset.Where(0, step)


@formula("QuantizeAndDequantize", *[f"QuantizeAndDequantizeV{version}" for version in (2, 3, 4)])
def round_trip(node: Node, x: Term, *given: Term) -> Term:
    spec, x = node.spec, x if x.dtype is DOUBLE else x.to(FLOAT)
    bits = given[2].reshape().known("num_bits") if len(given) > 2 else spec.num_bits
    axis, count = getattr(spec, "axis", -1), 1 << bits - spec.signed_input
    if spec.range_given:
        ends = given[:2] or (x.constant(spec.input_min), x.constant(spec.input_max))
        low, high = along(axis, x, *[each.to(x.dtype) for each in ends])
    else:
        axes = None if axis == -1 else [each for each in range(x.rank) if each != axis]
        low, high = (x, x) if axes == [] else (x.ReduceMin(axes), x.ReduceMax(axes))
    first = getattr(spec, "narrow_range", False) - count if spec.signed_input else 0
    from_low, from_high = scale_to(first, low), scale_to(count - 1, high)
    step = (from_low < from_high).Where(low / first, high / (count - 1))
    codes = (x.Max(first * step).Min((count - 1) * step) if spec.range_given else x) * from_low.Min(
        from_high
    )
    return (
        (codes + 0.5).Floor() if getattr(spec, "round_mode", "") == "HALF_UP" else codes.Round()
    ) * step
