from functools import partial

import numpy as np

from tests.ops import harness
from tests.ops.harness import floats

case = partial(harness.case, grad=False)

TESTED_IN = {"QuantizeAndDequantize": "ops/test_media.py"}

X = floats(2, 5, 4, 3, low=-3, high=8)
LOWS, HIGHS = [-1.0, 0.5, -4.0], [2.0, 6.0, -1.0]


def round_trips(mode):
    def build(tf, x):
        results = []
        for dtype in (tf.quint8, tf.qint8, tf.quint16, tf.qint16):
            for ends in ((-2.5, 7.0), (1.0, 1.0)):
                coded = tf.quantize(x, *ends, dtype, mode)
                results += [coded, tf.dequantize(*coded, mode)]
        return results

    return build


def by_channel(tf, x):
    options = [{"mode": "MIN_COMBINED"}, {"mode": "SCALED", "narrow_range": True}]
    coded = [tf.quantize(x, LOWS, HIGHS, tf.qint8, axis=-1, **each) for each in options]
    return coded, [tf.dequantize(*c, axis=3, **o) for c, o in zip(coded, options, strict=True)]


def faked(tf, x):
    return [
        tf.fake_quant_with_min_max_args(x, -1, 5, 4, True),
        tf.fake_quant_with_min_max_vars(x, 0.3, 5.0),
        tf.fake_quant_with_min_max_vars(x, 0.0, 0.0),
        tf.fake_quant_with_min_max_vars_per_channel(x, LOWS, HIGHS, 3),
        tf.fake_quant_with_min_max_args_gradient(-x, x, -1, 5),
        tf.fake_quant_with_min_max_vars_gradient(-x, x, -1.0, 5.0),
        tf.fake_quant_with_min_max_vars_gradient(-x, x, 0.0, 0.0),
        tf.fake_quant_with_min_max_vars_per_channel_gradient(-x, x, LOWS, HIGHS),
    ]


def there_and_back(tf, x):
    raw, ranged = tf.raw_ops, {"input": x, "input_min": LOWS, "input_max": HIGHS, "axis": 3}
    return [
        tf.quantization.quantize_and_dequantize(x, 0.0, 5.0, False, 3, True, "HALF_UP"),
        raw.QuantizeAndDequantizeV3(num_bits=5, narrow_range=True, **ranged),
        raw.QuantizeAndDequantizeV4(**ranged),
        raw.QuantizeAndDequantizeV4Grad(gradients=-x, **ranged),
        raw.QuantizeAndDequantizeV4Grad(gradients=-x, input=x, input_min=-1.0, input_max=2.0),
    ]


def gradients(tf, x):
    ends = [tf.constant(LOWS), tf.constant(HIGHS)]
    ranged = {"input": x, "input_min": ends[0], "input_max": ends[1], "axis": 3}
    return [
        tf.gradients(tf.fake_quant_with_min_max_args(x), x),
        tf.gradients(tf.fake_quant_with_min_max_vars_per_channel(x, *ends), [x, *ends]),
        tf.gradients(tf.raw_ops.QuantizeAndDequantizeV2(**ranged), x),
        tf.gradients(tf.raw_ops.QuantizeAndDequantizeV3(num_bits=4, **ranged), x),
        tf.gradients(tf.fake_quant_with_min_max_vars(x, ends[0][0], ends[1][0]), [x, *ends]),
        tf.gradients(tf.raw_ops.QuantizeAndDequantizeV4(**ranged), [x, *ends]),
    ]


def coded(tf, x, names, low=-3.0, high=8.0):
    """Return quantized `x` and its range, as three keyword arguments."""
    return dict(zip(names.split(), tf.quantize(x, low, high, tf.quint8, "MIN_FIRST"), strict=True))


def elementwise(op_type):
    def build(tf, x):
        first, combine = coded(tf, x, "x min_x max_x"), getattr(tf.raw_ops, op_type)
        others = (x[::-1], x[0, 0, 0], x[0, 0, 0, 0])
        return [combine(**first, **coded(tf, y, "y min_y max_y", -1.0, 9.5)) for y in others]

    return build


def biased(tf, x):
    bias = coded(tf, x[0, 0, 0], "bias min_bias max_bias", -1.0, 9.5)
    return tf.raw_ops.QuantizedBiasAdd(
        **coded(tf, x, "input min_input max_input"), **bias, out_type=tf.qint32
    )


def product(tf, a, b):
    left, right = coded(tf, a, "a min_a max_a"), coded(tf, b, "b min_b max_b", -1.0, 2.0)
    return tf.raw_ops.QuantizedMatMul(**left, **right, transpose_b=True)


def narrowed(tf, a, b):
    wide = dict(zip(("input", "input_min", "input_max"), product(tf, a, b), strict=True))
    ends = {"requested_output_min": -9.0, "requested_output_max": 12.0}
    return [
        tf.raw_ops.RequantizationRange(**wide),
        tf.raw_ops.Requantize(**wide, **ends, out_type=tf.quint8),
        tf.raw_ops.QuantizeDownAndShrinkRange(**wide, out_type=tf.quint8),
        tf.dequantize(*wide.values(), "MIN_FIRST"),
    ]


def convolved(tf, x, weights):
    inputs = coded(tf, x, "input min_input max_input")
    inputs |= coded(tf, weights, "filter min_filter max_filter", -2.0, 2.0)
    return [
        tf.raw_ops.QuantizedConv2D(**inputs, strides=[1, stride, stride, 1], padding=padding)
        for stride, padding in ((1, "VALID"), (2, "SAME"))
    ]


def layers(tf, x):
    raw, features = tf.raw_ops, coded(tf, x, "features min_features max_features")
    pooled = coded(tf, x, "input min_input max_input")
    pooled |= {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
    parts = [tf.quantize(x, *ends, tf.quint8, "MIN_FIRST") for ends in ((-3.0, 8.0), (-1.0, 2.0))]
    return [
        [raw.QuantizedRelu(**features), raw.QuantizedRelu6(**features)],
        [raw.QuantizedMaxPool(**pooled), raw.QuantizedAvgPool(**pooled)],
        raw.QuantizedReshape(**coded(tf, x, "tensor input_min input_max"), shape=[-1, 6]),
        tf.quantized_concat(1, *map(list, zip(*parts, strict=True))),
    ]


def resized(tf, x):
    return [
        tf.raw_ops.QuantizedResizeBilinear(**coded(tf, y, "images min max"), size=[7, 3], **options)
        for y in (x, x[..., :2])
        for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ]


CASES = [
    *[case(mode, round_trips(mode), X[0]) for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")],
    case("by_channel", by_channel, X),
    case(
        "falling_range",
        lambda tf, x: tf.quantize(x, 2.0, 1.0, tf.qint8),
        X,
        raises="InvalidArgumentError",
    ),
    case("fake", faked, X),
    case("there_and_back", there_and_back, X),
    case("gradients", gradients, X),
    case("add", elementwise("QuantizedAdd"), X),
    case("mul", elementwise("QuantizedMul"), X),
    case("bias_add", biased, X),
    case("matmul", product, floats(3, 7), floats(4, 7)),
    case("matmul_past_float32", product, np.full((1, 2001), 8, np.float32), floats(3, 2001, low=1)),
    case("requantize", narrowed, floats(9, 7), floats(8, 7)),
    case("conv", convolved, X, floats(3, 2, 3, 2)),
    case("layers", layers, X),
    case("resize", resized, X),
]
