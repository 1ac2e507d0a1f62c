import numpy as np

from tests.ops.cases.array_shapes import BAD, hidden
from tests.ops.harness import case, complexes, floats, ints, strings

X, ROW = floats(2, 3), floats(3)
UNIT = floats(2, 3, low=0.1, high=0.9)
LARGE, LARGE_ROW = floats(2, 3, low=1.2, high=4), floats(3, low=1.2, high=4)
Z, Z_ROW = complexes(2, 3), complexes(3)
EDGES = np.float32([0, -0.0, 0.5, 1.5, -2.5, np.inf, -np.inf, np.nan])
DIVISORS = np.int32([2, -3, 4])

names = str.split
ANALYTIC = names("Neg Square Exp Expm1 Sin Cos Tan Sinh Cosh Tanh Sigmoid Reciprocal Inv")
ON_UNIT = names("Sqrt Rsqrt Log Log1p Asin Acos Atanh Atan Asinh Erfinv Ndtri")
REAL_ONLY = names("Abs Sign Erf Erfc Lgamma Digamma BesselI0 BesselI1 BesselI0e BesselI1e")
ON_LARGE = ["Acosh", *(f"Bessel{kind}" for kind in names("J0 J1 Y0 Y1 K0 K1 K0e K1e"))]
ARITHMETIC = ["Add", "AddV2", "Sub", "Mul", "MulNoNan", "Div", "RealDiv", "DivNoNan", "Xdivy"]
ORDERED = ["Maximum", "Minimum", "SquaredDifference", "FloorMod"]
ROUNDING = ["FloorDiv", "TruncateDiv", "FloorMod", "Mod", "TruncateMod"]
COMPARISONS = ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]
SLOPES = ["SigmoidGrad", "TanhGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"]
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"


def raw(op_type, arguments="x y"):
    return lambda tf, *xs: getattr(tf.raw_ops, op_type)(
        **dict(zip(arguments.split(), xs, strict=False))
    )


def each(op_types):
    return lambda tf, *inputs: [raw(op_type)(tf, *inputs) for op_type in op_types]


def named(functions, module="math"):
    return lambda tf, *xs: [getattr(getattr(tf, module), name)(*xs) for name in functions.split()]


def operators(tf, x, y):
    return [x + y, 2 - x, x * y, x / y, x // y, x % y, x**2, -x, abs(x), x < y, x >= y]


def partly_known(tf, x, y):
    x = tf.placeholder_with_default(x, [None, 1, None])
    return [x * y, x * x, x * x[:1], tf.tanh(x) - x[0, 0]]


def logic(tf, p, q):
    return [p & q, p | q, p ^ q, ~p, tf.logical_xor(p, q)]


def loosely_equal(tf, x, y):
    return tf.raw_ops.Equal(x=x, y=y, incompatible_shape_error=False)


def casts(tf, x):
    return [tf.cast(x, dtype) for dtype in (tf.int32, tf.bool, tf.float16, tf.complex64)]


def bitcasts(tf, x):
    return [tf.bitcast(x, dtype) for dtype in (tf.uint32, tf.uint8, tf.int64)]


CASES = [
    *(case(name, raw(name), X) for name in ANALYTIC + REAL_ONLY),
    *(case(name, raw(name), UNIT) for name in ON_UNIT),
    *(case(name, raw(name), LARGE) for name in ON_LARGE),
    case("unary_complex", each([*ANALYTIC, "Sqrt", "Rsqrt", "Log", "Log1p"]), Z),
    case(
        "rounding",
        each(["Floor", "Ceil", "Rint", "Round", "IsNan", "IsInf", "IsFinite"]),
        EDGES,
        grad=False,
    ),
    case("half", each(["Exp", "Sigmoid", "Erf"]), X.astype(np.float16), tolerance=2e-3, grad=False),
    *(case(name, raw(name), X, ROW) for name in ARITHMETIC + ORDERED),
    *(case(name, raw(name), LARGE, LARGE_ROW) for name in ("Pow", "Xlogy", "Xlog1py")),
    *(case(name, raw(name, "y dy"), LARGE, X) for name in SLOPES),
    *(case(f"{name}_complex", raw(name, "y dy"), Z, complexes(2, 3, seed=1)) for name in SLOPES),
    case("binary_complex", each([*ARITHMETIC, "Pow", "SquaredDifference"]), Z, Z_ROW),
    case("binary_batch_unknown", partly_known, floats(2, 1, 3), floats(4, 1)),
    case("binary_hidden", lambda tf, x, y: hidden(tf, x) * hidden(tf, y), floats(2, 1), ROW),
    case("binary_mismatch", lambda tf, x, y: x + y, X, floats(2), raises="ValueError"),
    case("binary_mismatch_in_run", lambda tf, x: hidden(tf, x) + x[:2], ROW, raises=BAD),
    case("no_nan", each(["DivNoNan", "MulNoNan"]), EDGES[2:], np.float32(0), grad=False),
    case("integer_division", each([*ROUNDING, "Div"]), ints(4, 3), DIVISORS),
    case("float_division", each(ROUNDING), X * 5, ROW, grad=False),
    case("division_by_zero", lambda tf, i: i // (i - i), DIVISORS, raises=BAD),
    case("divide", lambda tf, i: [tf.divide(i, 2), tf.div(i, 2), tf.truediv(i, i)], DIVISORS),
    case("operators", operators, ints(2, 3), DIVISORS),
    case("join_strings", lambda tf, s: s + s, strings("a", "bc")),
    case("comparisons", each(COMPARISONS), ints(4, 3, low=2, high=5), DIVISORS),
    case("equal_incompatible", loosely_equal, ints(2), ints(3)),
    case("approximate_equal", raw("ApproximateEqual"), ROW, ROW + np.float32([0, 1e-6, 1e-3])),
    case("logic", logic, [True, True, False, False], [True, False, True, False]),
    case("atan2", lambda tf, y, x: tf.atan2(y, x), X, ROW),
    case("nextafter", named("nextafter"), X, ROW),
    case("add_n", lambda tf, x, y: [tf.add_n([x, y, x]), tf.accumulate_n([x, y])], X, UNIT),
    case("accumulate", lambda tf, x: tf.raw_ops.AccumulateNV2(inputs=[x, x], shape=[2, 3]), X),
    case("clip", lambda tf, x, y: tf.clip_by_value(x, y - 1, 3.5), X, ROW),
    case("clip_op", raw("ClipByValue", "t clip_value_min clip_value_max"), X, -UNIT, UNIT),
    case("scalar_mul", lambda tf, x: tf.scalar_mul(3, x), X),
    case("polyval", lambda tf, x, c: tf.math.polyval([c, 2.0, c], x), X, ROW),
    case("composites", named("log_sigmoid reciprocal_no_nan lbeta"), LARGE),
    case("igamma", named("igamma igammac"), LARGE, LARGE_ROW),
    case("igamma_slope", raw("IgammaGradA", "a x"), LARGE, LARGE_ROW, grad=False),
    case("gamma_sample_slope", raw("RandomGammaGrad", "alpha sample"), LARGE, UNIT, grad=False),
    case("polygamma", lambda tf, x: tf.polygamma(tf.cast([0, 1, 3], x.dtype), x), LARGE),
    case("zeta", lambda tf, q: tf.zeta(tf.cast([2, 3, 5], q.dtype), q), LARGE),
    case("betainc", lambda tf, x: tf.betainc(*(tf.ones_like(x) * n for n in (2, 3)), x), UNIT),
    case("complex", lambda tf, x, y: tf.complex(x, y), X, ROW),
    case("complex_parts", named("real imag angle abs conj"), Z),
    case("cast", casts, X * 3, grad=False),
    case("cast_wider", lambda tf, x: tf.cast(x, tf.complex128), X),
    case("saturate_cast", lambda tf, x: tf.saturate_cast(x, tf.uint8), X * 200, grad=False),
    case("bitcast", bitcasts, ints(3, 2)),
    case("bitcast_mismatch", lambda tf, i: tf.bitcast(i, tf.int64), ints(3), raises="ValueError"),
    case("bitwise", named(BITWISE, "bitwise"), ints(2, 3), np.int32([1, 40, -2])),
    case("bit_counts", each(["Invert", "PopulationCount"]), ints(5, dtype=np.int8)),
]
