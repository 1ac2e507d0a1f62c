"""Ops that turn up in exported models: those of tokenizers, preprocessing and servers."""

import numpy as np

from tests.ops.cases.functional_calls import INT, func, node
from tests.ops.harness import case, floats, ints

# TensorFlow runs these only on a GPU, through XLA or MKL, or in version 1.
TESTED_IN = dict.fromkeys(
    [
        "ApproxTopK",
        "BoostedTreesBucketize",
        "ImageProjectiveTransform",
        "_FusedDepthwiseConv2dNative",
    ],
    "ops/test_served.py",
)
TESTED_IN |= {
    f"CudnnRNN{kind}{version}": "ops/test_cudnn.py"
    for kind in ("", "ParamsToCanonical", "CanonicalToParams")
    for version in ("", "V2")
}
TESTED_IN |= dict.fromkeys(["CudnnRNNV3", "CudnnRNNParamsSize"], "ops/test_cudnn.py")
POINTS = [-1, 0x110000, *map(ord, "\ud800\ue000\u0301\U0001f600\U00010330\U0001e4d0aБ中1 あアก한ع")]


def counts(**attrs):
    def build(tf, values, weights):
        raw, flat = tf.raw_ops, tf.reshape(values, [-1])
        none = tf.zeros([0], weights.dtype)
        if attrs["binary_output"]:
            weights = none
        each = {"values": flat, "weights": tf.reshape(weights, [-1]), **attrs}
        places = tf.where(tf.ones_like(values))
        return [
            *raw.DenseCountSparseOutput(values=values, weights=weights, **attrs),
            *raw.DenseCountSparseOutput(values=flat, weights=none, **attrs),
            *raw.SparseCountSparseOutput(indices=places, dense_shape=[3, 4], **each),
            *raw.RaggedCountSparseOutput(splits=[0, 5, 5, 12], **each),
        ]

    name = "_".join(map(str, ["counts", *attrs, *attrs.values()]))
    return case(name, build, ints(3, 4, low=0, high=6), ints(3, 4, low=1))


def layouts(tf, x):
    volumes = {"src_format": "NCDHW", "dst_format": "NDHWC"}
    return [
        tf.raw_ops.DataFormatDimMap(x=x),
        tf.raw_ops.DataFormatDimMap(x=x, **volumes),
        tf.raw_ops.DataFormatVecPermute(x=x),
        tf.raw_ops.DataFormatVecPermute(x=x[:, 0], dst_format="WCNH"),
        tf.raw_ops.DataFormatVecPermute(x=x[:2, 0], dst_format="WCNH"),
    ]


def batched(tf, x):
    sizes = dict.fromkeys(["num_batch_threads", "batch_timeout_micros"], "i: 1")
    types = {"Tin": INT, "Tcaptured": "list {}", "Tout": INT}
    return node(tf, "BatchFunction", [x], f=func("Twice"), max_batch_size="i: 8", **sizes, **types)


def instance_norm(tf, x):
    codes, low, high = tf.quantize(x, -2.0, 2.0, tf.quint8)
    given = {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 3.0}
    return [
        list(tf.raw_ops.QuantizedInstanceNorm(x=codes, x_min=low, x_max=high, **attrs))
        for attrs in ({}, given)
    ]


def batch_norm(tf, x, moments):
    given = {"variance_epsilon": 0.01, "out_type": tf.qint32}
    for name, value in zip(
        ("t", "m", "v", "beta", "gamma"), [x, *tf.unstack(moments)], strict=True
    ):
        parts = tf.quantize(value, 0.0 if name == "v" else -2.0, 3.0, tf.quint8, "MIN_FIRST")
        given |= zip([name, f"{name}_min", f"{name}_max"], parts, strict=True)
    normalize = tf.raw_ops.QuantizedBatchNormWithGlobalNormalization
    return [list(normalize(scale_after_normalization=on, **given)) for on in (True, False)]


CASES = [
    case("batch_norm", batch_norm, floats(2, 3, 3, 4), floats(4, 4), grad=False),
    case("scripts", lambda tf, x: tf.strings.unicode_script(x), np.int32(POINTS).reshape(2, -1)),
    counts(binary_output=False),
    counts(binary_output=True, minlength=9),
    counts(binary_output=False, maxlength=4),
    case("layouts", layouts, ints(4, 2, low=-4, high=4)),
    case("batched", batched, ints(3)),
    case("instance_norm", instance_norm, floats(2, 3, 3, 2), grad=False),
    case(
        "device_index",
        lambda tf: [tf.raw_ops.DeviceIndex(device_names=x) for x in (["GPU"], ["GPU", "CPU"])],
    ),
]
