"""Finding activations and layer normalisation, however their arithmetic is arranged.

An expression is multiplied out into a polynomial, whose terms are compared with the formula's.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning.neutral import uniform_value
from dfgraph.backends.onnx.cleaning.rewriting import (
    Replacement,
    Rules,
    constant_ints,
    operands,
)
from dfgraph.backends.onnx.cleaning.sizes import elements, size_of
from dfgraph.backends.onnx.graph import OnnxNode, Wire
from dfgraph.core import dtypes

RULES = Rules()

Polynomial = dict[tuple[int, ...], Any]
"""For the exponents of the variables in each term, its coefficient: a number or an array."""

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg", "Pow", "Reciprocal")
_DEPTH = 5  # No formula has more operations between its result and its variables.
_TANH_SCALE = math.sqrt(2 / math.pi)
# The op in each kind of GELU: ONNX's name for the kind, and the polynomial of x that the op takes.
_GELUS: dict[str, tuple[str, Polynomial]] = {
    "Erf": ("none", {(1,): math.sqrt(0.5)}),
    "Tanh": ("tanh", {(1,): _TANH_SCALE, (3,): 0.044715 * _TANH_SCALE}),
}


def _nearby(wire: Wire) -> Iterator[Wire]:
    """Yield the wires that some arithmetic makes this one from, the closest first."""
    level = [wire]
    for _ in range(_DEPTH):
        nodes = [node for each in level if (node := each.made_by(*_ARITHMETIC))]
        level = list(dict.fromkeys(x for node in nodes for x in node.inputs if x.constant is None))
        yield from level


def _expand(wire: Wire, variables: Sequence[Wire], depth: int = _DEPTH) -> Polynomial | None:
    one = (0,) * len(variables)
    if wire in variables:
        return {tuple([int(each is wire) for each in variables]): 1.0}
    if wire.constant is not None:
        return {one: wire.constant.astype(np.float64)}
    if not (depth and (node := wire.made_by(*_ARITHMETIC))):
        return None
    a, b = (_expand(each, variables, depth - 1) for each in (node.inputs[0], node.inputs[-1]))
    if not (a and b):
        return None
    if node.type in ("Add", "Sub", "Neg"):
        sign, first = (1 if node.type == "Add" else -1), ({} if node.type == "Neg" else a)
        return {key: first.get(key, 0) + sign * b.get(key, 0) for key in first | b}
    if node.type == "Mul":
        return _times(a, b)
    exponent = node.inputs[1].number if node.type == "Pow" else -1
    base = a if node.type == "Pow" else b
    if exponent == 2:
        return _times(a, a)
    if len(base) > 1 or exponent not in (-1, 3):
        return None
    power = {tuple([int(n * exponent) for n in k]): c**exponent for k, c in base.items()}
    return _times(a, power) if node.type == "Div" else power


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    result: Polynomial = {}
    for first, second in product(a, b):
        key = tuple([m + n for m, n in zip(first, second, strict=True)])
        result[key] = result.get(key, 0) + a[first] * b[second]
    return result


def _equals(found: Polynomial | None, wanted: Polynomial) -> bool:
    if found is None or found.keys() != wanted.keys():
        return False
    pairs = [(found[key], wanted[key]) for key in wanted]
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-6, 0) for a, b in pairs)


@RULES.on("Add", "Mul", "Div")
@np.errstate(all="ignore")
def gelu(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    result = node.outputs[0]
    if out.opset < 20 or result.dtype is not dtypes.float32:
        return None
    for curve in _nearby(result):
        if inner := curve.made_by(*_GELUS):
            kind, argument = _GELUS[inner.type]
            for x, sign in product(_nearby(inner.inputs[0]), (1, -1)):  # Both ops are odd.
                wanted = {key: sign * value for key, value in argument.items()}
                if _equals(_expand(inner.inputs[0], [x]), wanted) and _equals(
                    _expand(result, [x, curve]), {(1, 0): 0.5, (1, 1): 0.5 * sign}
                ):
                    return out.add("Gelu", x, approximate=kind)
    return None


@RULES.on("Mul", "Div")
@np.errstate(all="ignore")
def gelu_with_erfc(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Keras writes GELU with `erfc`, whose row takes pains over a tail that GELU does not need."""
    result = node.outputs[0]
    for curve in _nearby(result):
        plain = (choice := curve.made_by("Where")) and choice.inputs[2].made_by("Sub")
        if not (choice and plain and (erf := plain.inputs[1].made_by("Erf"))):
            continue
        is_erfc = choice.name == plain.name == erf.name  # One row has made them all.
        for x in _nearby(erf.inputs[0]) if is_erfc else ():
            if _equals(_expand(erf.inputs[0], [x]), {(1,): -math.sqrt(0.5)}) and _equals(
                _expand(result, [x, curve]), {(1, 1): 0.5}
            ):
                short = out.add("Mul", out.add("Mul", x, 0.5), choice.inputs[2])
                return (short.node and gelu(out, short.node)) or short
    return None


def _ramp(wire: Wire) -> tuple[Wire, int, int]:
    """Return what a wire is a function of, and that function's slopes below and above zero."""
    if node := wire.made_by("Relu"):
        negation = node.inputs[0].made_by("Neg")
        return (negation.inputs[0], -1, 0) if negation else (node.inputs[0], 0, 1)
    if node := wire.made_by("Abs"):
        return node.inputs[0], -1, 1
    for op_type, slopes in {"Max": (0, 1), "Min": (1, 0)}.items():
        for x, zero in operands(wire, op_type):
            if zero.dims == () and zero.number == 0:
                return x, *slopes
    return wire, 1, 1


@RULES.on("Add", "Sub")
@np.errstate(all="ignore")
def prelu(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    result = node.outputs[0]
    x = next((x for each in node.inputs if (x := _ramp(each)[0]) is not each), None)
    if x is None or x.dims is None or x.dims != result.dims or x.dtype is not dtypes.float32:
        return None
    ramps = [each for each in dict.fromkeys(_nearby(result)) if _ramp(each)[0] is x]
    terms = _expand(result, ramps)
    if not terms or any(sorted(key)[-1:] != [1] or sum(map(abs, key)) > 1 for key in terms):
        return None
    below, above = (
        sum(value * _ramp(ramps[key.index(1)])[side] for key, value in terms.items())
        for side in (1, 2)
    )
    return _with_slopes(out, x, below) if np.all(above == 1) else None


@RULES.on("Where")
def prelu_by_choice(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    condition, x, otherwise = node.inputs
    test = condition.made_by("Greater")
    if not (test and test.inputs[0] is x and test.inputs[1].number == 0):
        return None
    if x.dims is None or x.dims != node.outputs[0].dims or x.dtype is not dtypes.float32:
        return None
    slopes = next((b.constant for a, b in operands(otherwise, "Mul") if a is x), None)
    return None if slopes is None or test.inputs[1].dims else _with_slopes(out, x, slopes)


def _with_slopes(out: OnnxBuilder, x: Wire, slopes: Any) -> Replacement:
    # A size that is unknown may be 1, which the slopes would widen.
    pairs = zip(np.shape(slopes)[::-1], (x.dims or ())[::-1], strict=False)
    is_narrow = all(n in (1, m) for n, m in pairs)
    return out.add("PRelu", x, out.constant(slopes, x.dtype)) if is_narrow else None


@RULES.on("Div", "Mul")
def hard_sigmoid(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """`relu6(x + 3) / 6`, alone or times x, as in MobileNetV3."""
    result = node.outputs[0]
    for clipped in _nearby(result) if result.dtype is dtypes.float32 else ():
        clip = clipped.made_by("Clip")
        if clip and [each and each.number for each in clip.inputs[1:]] == [0, 6]:
            for x, three in operands(clip.inputs[0], "Add"):
                terms = _expand(result, [x, clipped]) if three.dims == () else None
                for power in (0, 1) if three.number == 3 else ():
                    if _equals(terms, {(power, 1): 1 / 6}):
                        gate = out.add("HardSigmoid", x, alpha=1 / 6, beta=0.5)
                        return out.add("Mul", x, gate) if power else gate
    return None


def _averaged(mean: Wire) -> Wire | None:
    """Return the tensor that this is the mean of, along its last axis."""
    node = mean.made_by("ReduceMean")
    if node is None or not (node.attrs.get("keepdims", 1) and (x := node.inputs[0]).dims):
        return None
    return x if constant_ints(node, 1) in ([-1], [x.rank - 1]) else None


def _moments(spread: Wire) -> tuple[Wire, Wire, float] | None:
    """Return x, its mean and epsilon, if this is `sqrt(variance(x) + epsilon)`."""
    root = spread.made_by("Sqrt")
    for variance, epsilon in operands(root.inputs[0], "Add") if root else ():
        if epsilon.dims == () and epsilon.number and (found := _varied(variance)):
            return *found, epsilon.number
    return None


def _varied(variance: Wire) -> tuple[Wire, Wire] | None:
    """Return the tensor that this is the variance of, and its mean."""
    variance = next((x for x, low in operands(variance, "Max") if low.number == 0), variance)
    if squares := _averaged(variance):
        for mean in _nearby(squares):
            x = _averaged(mean)
            if x and _equals(_expand(squares, [x, mean]), {(2, 0): 1, (1, 1): -2, (0, 2): 1}):
                return x, mean
    # Keras 3 takes the mean square less the squared mean, of x or of its gaps from its mean.
    means = [(each, x) for each in _nearby(variance) if (x := _averaged(each))]
    for (first, x), (second, squares) in product(means, repeat=2):
        is_square = _equals(_expand(squares, [x]), {(2,): 1})
        if is_square and _equals(_expand(variance, [first, second]), {(0, 1): 1, (2, 0): -1}):
            gaps = x.made_by("Sub")
            is_centred = gaps and _averaged(gaps.inputs[1]) is gaps.inputs[0]
            return (gaps.inputs[0], gaps.inputs[1]) if gaps and is_centred else (x, first)
    return None


@RULES.on("Add", "Sub", "Mul", "Div")
@np.errstate(all="ignore")
def layer_norm(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    result = node.outputs[0]
    if out.opset < 17 or result.dtype is not dtypes.float32:
        return None
    for spread in _nearby(result):
        if moments := _moments(spread):
            x, mean, epsilon = moments
            terms = _expand(result, [x, mean, spread]) or {}
            scale, shift = terms.get((1, 0, -1), 0.0), terms.pop((0, 0, 0), 0.0)
            if _equals(terms, {(1, 0, -1): scale, (0, 1, -1): -scale}):
                return _normalized(out, x, scale, shift, epsilon)
    return None


def _normalized(out: OnnxBuilder, x: Wire, scale: Any, shift: Any, epsilon: float) -> Wire | None:
    if not (x.dims and (size := x.dims[-1])):
        return None
    for each in map(np.asarray, (scale, shift)):
        if each.ndim > x.rank or each.size != (1, *each.shape)[-1] or each.size not in (1, size):
            return None
    weights = [out.constant(np.broadcast_to(np.ravel(v), size), x.dtype) for v in (scale, shift)]
    return out.add("LayerNormalization", x, *weights, epsilon=epsilon)


@RULES.on("Reshape")
def rows_as_channels(out: OnnxBuilder, node: OnnxNode) -> Replacement:
    """Keras 2 computes a layer norm as a batch norm of shape (1, rows, size, 1), in training."""
    if out.opset < 17 or not (norm := node.inputs[0].made_by("BatchNormalization")):
        return None
    cells, scale, shift, mean, _ = norm.inputs
    folded, flat = cells.made_by("Reshape"), mean.made_by("Reshape")
    if not (folded and flat and (centre := flat.inputs[0].made_by("ReduceMean"))):
        return None
    x, sizes = folded.inputs[0], cells.dims
    if centre.inputs[0] is not cells or (uniform_value(scale), uniform_value(shift)) != (1, 0):
        return None
    if not (x.dims and sizes) or (sizes[0], *sizes[2:]) != (1, x.dims[-1], 1):
        return None
    result = _normalized(out, x, 1.0, 0.0, norm.attrs["epsilon"])
    is_same_shape = elements(node.inputs[1]) == [size_of(x, axis) for axis in range(x.rank)]
    return result if is_same_shape or not result else out.reshape(result, node.inputs[1])
