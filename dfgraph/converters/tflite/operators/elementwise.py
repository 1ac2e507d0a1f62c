"""Arithmetic, activations and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.lookup_tables import hard_swish_table, look_up
from dfgraph.converters.tflite.quantization import (
    Operand,
    cast,
    clip,
    fixed_point,
    multiply,
    rescale,
    store,
)
from dfgraph.converters.tflite.rules import BUILTIN, Node, Rule, builtin
from dfgraph.core.building import apply
from dfgraph.core.tensor import Tensor

# TensorFlow's op does the same to the real numbers.
_SAME = {
    "ABS": "Abs",
    "ATAN2": "Atan2",
    "BITWISE_XOR": "BitwiseXor",
    "CEIL": "Ceil",
    "COMPLEX_ABS": "ComplexAbs",
    "COS": "Cos",
    "ELU": "Elu",
    "EQUAL": "Equal",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "FLOOR_DIV": "FloorDiv",
    "FLOOR_MOD": "FloorMod",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterEqual",
    "IMAG": "Imag",
    "LESS": "Less",
    "LESS_EQUAL": "LessEqual",
    "LOG": "Log",
    "LOGICAL_AND": "LogicalAnd",
    "LOGICAL_NOT": "LogicalNot",
    "LOGICAL_OR": "LogicalOr",
    "LOGISTIC": "Sigmoid",
    "LOG_SOFTMAX": "LogSoftmax",
    "MAXIMUM": "Maximum",
    "MINIMUM": "Minimum",
    "NEG": "Neg",
    "NOT_EQUAL": "NotEqual",
    "POW": "Pow",
    "REAL": "Real",
    "RIGHT_SHIFT": "RightShift",
    "ROUND": "Round",
    "RSQRT": "Rsqrt",
    "SIGN": "Sign",
    "SIN": "Sin",
    "SQRT": "Sqrt",
    "SQUARE": "Square",
    "SQUARED_DIFFERENCE": "SquaredDifference",
    "STABLEHLO_ADD": "AddV2",
    "STABLEHLO_MAXIMUM": "Maximum",
    "STABLEHLO_MINIMUM": "Minimum",
    "STABLEHLO_MULTIPLY": "Mul",
    "STABLEHLO_SHIFT_LEFT": "LeftShift",
    "TANH": "Tanh",
}
_REDUCTIONS = {
    "MEAN": "Mean",
    "REDUCE_ALL": "All",
    "REDUCE_ANY": "Any",
    "REDUCE_MAX": "Max",
    "REDUCE_MIN": "Min",
    "REDUCE_PROD": "Prod",
    "SUM": "Sum",
}
_RELUS: dict[str, tuple[Callable[[Tensor], Tensor], float, float]] = {
    "RELU": (partial(apply, "Relu"), 0, np.inf),
    "RELU6": (partial(apply, "Relu6"), 0, 6),
    "RELU_0_TO_1": (lambda x: clip(x, 0, 1), 0, 1),
    "RELU_N1_TO_1": (lambda x: clip(x, -1, 1), -1, 1),
}


def _same(op_type: str, node: Node, *inputs: Operand) -> Tensor:
    return apply(op_type, *[each.real() for each in inputs])


def _sum(op_type: str, node: Node, x: Operand, y: Operand) -> Tensor:
    if not node.output.is_quantized:
        return apply(op_type, x.real(), y.real())
    # Both are brought to one fine scale first.
    common, fine = 2 * max(x.scale, y.scale), 2.0 ** (20 if x.raw.dtype.size == 1 else 15)
    terms = [rescale(each.steps() * fine, each.scale / common) for each in (x, y)]
    return node.store(rescale(apply(op_type, *terms), common / fine / node.output.scale))


@builtin("MUL", "activation:i1")
def _mul(node: Node, x: Operand, y: Operand) -> Tensor:
    if not node.output.is_quantized:
        return x.real() * y.real()
    factor = x.info.scale * y.info.scale / node.output.scale
    return node.store(rescale(x.steps() * y.steps(), factor))


@builtin("DIV", "activation:i1")
def _div(node: Node, x: Operand, y: Operand) -> Tensor:
    dividend = x.real()
    return apply("TruncateDiv" if dividend.dtype.is_integer else "RealDiv", dividend, y.real())


def _relu(kind: str, node: Node, x: Operand) -> Tensor:
    function, low, high = _RELUS[kind]
    if not node.output.is_quantized:
        return function(x.real())
    return store(rescale(x.steps(), x.info.scale / node.output.scale), node.output, (low, high))


@builtin("LEAKY_RELU", "alpha:f4")
def _leaky_relu(node: Node, x: Operand) -> Tensor:
    alpha = node.options.alpha
    if not node.output.is_quantized:
        return apply("LeakyRelu", x.real(), alpha=alpha)
    return _leak(node, x, 1.0, np.float32(alpha))


@builtin("PRELU")
def _prelu(node: Node, x: Operand, alpha: Operand) -> Tensor:
    if not node.output.is_quantized:
        return apply("Relu", x.real()) + alpha.real() * apply("Minimum", x.real(), 0.0)
    return _leak(node, x, alpha.steps(), alpha.info.scale)


def _leak(
    node: Node, x: Operand, slope: Tensor | float, slope_scale: np.typing.ArrayLike
) -> Tensor:
    steps, scale, target = x.steps(), x.info.scale, node.output.scale
    above = rescale(apply("Maximum", steps, 0.0), scale / target)
    below = rescale(apply("Minimum", steps, 0.0) * slope, np.multiply(scale, slope_scale) / target)
    return node.store(above + below)


@builtin("HARD_SWISH")
def _hard_swish(node: Node, x: Operand) -> Tensor:
    if x.info.is_quantized and x.raw.dtype.size == 1:
        return look_up(hard_swish_table(x.info, node.output), x.raw, int(x.raw.dtype.min))
    real = x.real()
    return real * apply("Relu6", real + 3.0) / 6.0


@builtin("GELU", "approximate:b1")
def _gelu(node: Node, operand: Operand) -> Tensor:
    x = operand.real()
    if node.options.approximate:
        return 0.5 * x * (1.0 + apply("Tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1.0 + apply("Erf", x * math.sqrt(0.5)))


@builtin("SOFTMAX", "beta:f4")
def _softmax(node: Node, x: Operand) -> Tensor:
    beta = node.options.beta
    return apply("Softmax", x.real() if beta == 1 else x.real() * beta)


@builtin("L2_NORMALIZATION", "activation:i1")
def _l2_normalization(node: Node, operand: Operand) -> Tensor:
    x = operand.real()
    return x / apply("Maximum", apply("Sqrt", apply("Sum", x * x, -1, keep_dims=True)), 1e-6)


@builtin("QUANTIZE")
def _quantize(node: Node, x: Operand) -> Tensor:
    if x.raw.dtype.is_floating:
        return x.raw
    return node.store(rescale(x.steps(), x.scale / node.output.scale))


@builtin("DEQUANTIZE")
def _dequantize(node: Node, x: Operand) -> Tensor | Operand:
    if x.array is None or x.info.is_quantized:
        return x.real()
    return Operand(x.array.astype(np.float32), x.info)


@builtin("FAKE_QUANT", "min:f4 max:f4 bits:i4")
def _fake_quant(node: Node, x: Operand) -> Tensor:
    given = node.options
    return apply(
        "FakeQuantWithMinMaxArgs", x.raw, min=given.min, max=given.max, num_bits=given.bits
    )


def _reduce(op_type: str, node: Node, x: Operand, axes: Operand) -> Tensor:
    keep_dims, dims = node.options.keep_dims, x.raw.dims
    if axes.array is None or not (axes.array.size and dims):
        return apply(op_type, x.real(), axes.raw, keep_dims=keep_dims)
    unique = sorted({int(axis) % len(dims) for axis in axes.array.flat})
    count = math.prod(dims[axis] or 0 for axis in unique) if op_type == "Mean" else 1
    if not (node.output.is_quantized and op_type in ("Mean", "Sum") and count):
        return apply(op_type, x.real(), unique, keep_dims=keep_dims)
    fraction, exponent = fixed_point(x.scale / node.output.scale)
    shift = count.bit_length() - 1
    fraction = np.floor(fraction * 2.0 ** (31 + shift) / count) / 2**31
    total = apply("Sum", x.steps(), unique, keep_dims=keep_dims)
    return node.store(multiply(total, fraction, exponent - shift))


def _arg(op_type: str, node: Node, x: Operand, axis: Operand) -> Tensor:
    values = cast(x.raw, tf.int32) if x.raw.dtype.size == 1 else x.raw
    return apply(op_type, values, axis.reshaped(()).raw, output_type=node.output.dtype)


BUILTIN |= {kind: Rule(partial(_same, op_type)) for kind, op_type in _SAME.items()}
BUILTIN |= {kind: Rule(partial(_reduce, op), "keep_dims:b1") for kind, op in _REDUCTIONS.items()}
BUILTIN |= {kind: Rule(partial(_relu, kind)) for kind in _RELUS}
BUILTIN |= {
    "ADD": Rule(partial(_sum, "AddV2"), "activation:i1"),
    "SUB": Rule(partial(_sum, "Sub"), "activation:i1"),
    "ADD_N": Rule(lambda node, *terms: apply("AddN", [each.real() for each in terms])),
    "ARG_MAX": Rule(partial(_arg, "ArgMax")),
    "ARG_MIN": Rule(partial(_arg, "ArgMin")),
    "STABLEHLO_AND": Rule(
        lambda node, x, y: _same(
            "LogicalAnd" if x.raw.dtype == tf.bool else "BitwiseAnd", node, x, y
        )
    ),
    "CAST": Rule(lambda node, x: cast(x.raw, node.output.dtype)),
}
