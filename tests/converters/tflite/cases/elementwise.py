import numpy as np

from tests.converters.tflite.cases.values import QUANTIZED, given, result, spanning, whole
from tests.converters.tflite.writing import fed, made, op, options, stored
from tests.ops.harness import complexes, floats, ints

X, Y = fed(floats(2, 5, low=-7, high=7)), fed(floats(5, seed=1))
POSITIVE = fed(floats(2, 5, low=0.1))
M, N = fed(ints(2, 5)), fed([3, -2, 1, 4, -5])
P, Q = fed([[True, False], [False, False]]), fed([True, False])
COMPARISONS = "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"
RELUS = "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"
UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG SIGN SIN SQUARE TANH"
BINARY = "MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD PRELU"


def fused(kind, x, y, activation, out=None):
    return op(kind, x, y, out=out, how=options(kind.title(), fusedActivationFunction=activation))


def reduced(kind, x, axes, keep, out=None):
    return op(kind, x, axes, out=out, how=options("Reducer", keepDims=keep))


def fraction(dtype):
    """The one way in which TFLite stores a probability."""
    scale, zero = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}[dtype]
    return made(dtype, scale, zero)


def signed_fraction(dtype):
    return made(dtype, 2**-15 if dtype == "int16" else 2**-7, 128 * (dtype == "uint8"))


CASES = {
    "unary": [op(kind, X) for kind in (*UNARY.split(), *RELUS)],
    "positive": [op(kind, POSITIVE) for kind in ("LOG", "RSQRT", "SQRT")],
    "binary": [op(kind, X, Y) for kind in BINARY.split()],
    "powers and angles": [op("POW", POSITIVE, Y), op("ATAN2", X, POSITIVE)],
    "sum of several": op("ADD_N", X, POSITIVE, X),
    "halves": op("ROUND", fed([-1.5, -0.5, 0.5, 1.5, 2.5, 2.6])),
    "integers": [
        *[op(kind, M, N) for kind in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")],
        *[fused(kind, M, N, 0) for kind in ("ADD", "SUB", "MUL", "DIV")],
        *[fused("ADD", M, N, activation) for activation in (1, 2, 3)],
        op("RIGHT_SHIFT", M, [0, 1, 2, 3, 4]),
    ],
    "StableHLO": [
        *[
            op(f"STABLEHLO_{each}", X, POSITIVE)
            for each in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
        ],
        *[op(f"STABLEHLO_{each}", N, [0, 1, 2, 3, 4]) for each in ("AND", "SHIFT_LEFT")],
    ],
    "comparisons": [op(kind, M, N, out=made("bool")) for kind in COMPARISONS],
    "logic": [op("LOGICAL_AND", P, Q), op("LOGICAL_OR", P, Q), op("LOGICAL_NOT", P)],
    "complex": [
        op(kind, fed(complexes(3)), out=made()) for kind in ("REAL", "IMAG", "COMPLEX_ABS")
    ],
    "fused activations": [fused(k, X, Y, i) for i, k in enumerate(["ADD", "SUB", "MUL", "DIV"])],
    "activations with options": [
        *[op("GELU", X, how=options("Gelu", approximate=each)) for each in (False, True)],
        op("LEAKY_RELU", X, how=options("LeakyRelu", alpha=1.3)),
        op("SOFTMAX", X, how=options("Softmax", beta=0.5)),
        op("L2_NORMALIZATION", X, how=options("L2Norm")),
        op("FAKE_QUANT", X, how=options("FakeQuant", min=-2, max=5, numBits=4)),
    ],
    "casts": [op("CAST", X, out=made(each)) for each in ("int32", "bool", "int64", "complex64")],
    "float16": op("MAXIMUM", X, op("DEQUANTIZE", floats(5, dtype="float16"), out=made())),
    "reductions": [
        *[reduced(kind, X, [1, -1], True) for kind in ("MEAN", "SUM", "REDUCE_PROD")],
        *[reduced(kind, X, fed([0]), False) for kind in ("REDUCE_MAX", "REDUCE_MIN")],
        *[reduced(kind, P, 1, False) for kind in ("REDUCE_ANY", "REDUCE_ALL")],
        reduced("MEAN", M, [1], False),
        reduced("SUM", X, np.int32([]), False),
        op("ARG_MAX", X, [1], out=made("int64"), how=options("ArgMax", outputType=4)),
        op("ARG_MIN", X, 0, out=made("int32"), how=options("ArgMin", outputType=2)),
    ],
    "per-channel dequantize": op(
        "DEQUANTIZE", fed(whole("int8", 2, 3, 2), [0.1, 0.2, 0.3], 1, 1), out=made()
    ),
}
for dtype in QUANTIZED:
    x, y = given(dtype, 4, 16, reach=5.0), given(dtype, 16, seed=1)
    CASES |= {
        f"{dtype} arithmetic": [
            fused(kind, x, y, activation, result(dtype, 6.3))
            for kind, activation in [("ADD", 0), ("SUB", 1), ("MUL", 0), ("ADD", 3)]
        ],
        f"{dtype} conversions": [
            op("QUANTIZE", X, out=result(dtype)),
            op("QUANTIZE", x, out=result("int8")),
            op("DEQUANTIZE", x, out=made()),
        ],
        f"{dtype} activations": [
            op("RELU", x, out=result(dtype)),
            op("LEAKY_RELU", x, out=result(dtype), how=options("LeakyRelu", alpha=0.3)),
        ],
        f"{dtype} reductions": [
            reduced("MEAN", given(dtype, 2, 3, 5, 8), [1, 2], True, result(dtype, 1.1)),
            reduced("MEAN", x, [0], False),
            reduced("SUM", x, [0], False, result(dtype, 13)),
            reduced("REDUCE_MAX", x, [1], False),
        ],
        f"{dtype} curves": [
            op("LOGISTIC", x, out=fraction(dtype)),
            op("TANH", x, out=signed_fraction(dtype)),
            op("SOFTMAX", x, out=fraction(dtype), how=options("Softmax", beta=1)),
        ],
    }
    if dtype != "int16":
        slopes = stored(whole(dtype, 16), *spanning(dtype, 0.7))
        CASES[f"{dtype} more activations"] = [
            *[op(kind, x, out=result(dtype)) for kind in ("HARD_SWISH", "RELU6", "RELU_N1_TO_1")],
            op("PRELU", x, slopes, out=result(dtype)),
            op("LESS", x, y, out=made("bool")),
            op("ARG_MAX", x, 1, out=made("int32"), how=options("ArgMax", outputType=2)),
        ]
x, y = given("int8", 4, 16), given("int8", 16, seed=1)
CASES["int8 more curves"] = [
    *[op(kind, x, out=result("int8")) for kind in ("ABS", "ELU", "EXP")],
    op("GELU", x, out=result("int8"), how=options("Gelu")),
    op("SQUARED_DIFFERENCE", x, y, out=result("int8", 9)),
    op("RSQRT", fed(ints(32, low=-120, high=128, dtype="int8"), 0.02, -128), out=result("int8")),
    op("L2_NORMALIZATION", x, out=signed_fraction("int8"), how=options("L2Norm")),
    op("LOG_SOFTMAX", x, out=made("int8", 1 / 16, 127)),
]
