import numpy as np

from tests.converters.tflite.cases.arrays import MOSTLY_ZERO
from tests.converters.tflite.cases.values import QUANTIZED, given, result, whole
from tests.converters.tflite.writing import fed, made, op, options, sparse, stored
from tests.ops.harness import floats, ints

STRIDES = {"strideH": 2, "strideW": 1}
DILATED = {"strideH": 1, "strideW": 1, "dilationHFactor": 2, "padding": 1}
VOLUME = {"strideD": 2, "strideH": 1, "strideW": 3, "fusedActivationFunction": 1}


def weights_for(x, kind, shape, axis=0):
    """Return weights and a bias. `kind` is float32, int8, uint8 or per-channel."""
    count = shape[axis]
    if kind == "float32":
        return floats(*shape), floats(count)
    scale = floats(count, low=0.002, high=0.006) if kind == "per-channel" else np.float32(0.004)
    if kind == "uint8":
        weights = stored(whole(kind, *shape), scale, 131)
    else:
        weights = stored(whole("int8", *shape), scale, 0, axis * np.ndim(scale))
    if x.scale is None:
        return weights, floats(count)
    dtype = "int64" if x.dtype == "int16" else "int32"
    return weights, stored(ints(count, low=-4000, high=4000, dtype=dtype), scale * x.scale)


def weighted(dtype, kind):
    image, rows = given(dtype, 2, 5, 4, 4), given(dtype, 2, 3, 8)

    def layer(name, how, x, shape, axis=0, **fields):
        inputs = x, *weights_for(x, kind, shape, axis)
        return op(name, *inputs, out=result(dtype), how=options(how, **fields))

    def dense(**fields):
        return layer("FULLY_CONNECTED", "FullyConnected", rows, (4, 8), **fields)

    def depthwise(**fields):
        return layer("DEPTHWISE_CONV_2D", "DepthwiseConv2D", image, (1, 2, 3, 8), 3, **fields)

    outputs = [
        layer("CONV_2D", "Conv2D", image, (3, 3, 2, 4), **STRIDES, fusedActivationFunction=3),
        layer("CONV_2D", "Conv2D", image, (2, 2, 2, 4), **DILATED),
        dense(fusedActivationFunction=1),
        dense(keepNumDims=True, asymmetricQuantizeInputs=True),
    ]
    if (dtype, kind) != ("float32", "int8"):  # TFLite has these only for each channel.
        filters, bias = weights_for(image, kind, (2, 3, 2, 4))
        inputs, how = ([2, 10, 4, 2], filters, image, bias), options("TransposeConv", **STRIDES)
        outputs += [
            depthwise(**STRIDES, depthMultiplier=2, fusedActivationFunction=2),
            depthwise(**DILATED, depthMultiplier=2),
            op("TRANSPOSE_CONV", *inputs, out=result(dtype), how=how),
        ]
    return outputs


def pooled(kind, x, **fields):
    return op(kind, x, how=options("Pool2D", filterHeight=3, filterWidth=2, **STRIDES, **fields))


def windows(dtype):
    x = given(dtype, 1, 5, 4, 3)
    corners = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
    return [
        pooled("AVERAGE_POOL_2D", x),
        pooled("MAX_POOL_2D", x, padding=1, fusedActivationFunction=2),
        *[op("RESIZE_BILINEAR", x, [7, 3], how=options("ResizeBilinear", **y)) for y in corners],
        *[
            op("RESIZE_NEAREST_NEIGHBOR", x, [7, 3], how=options("ResizeNearestNeighbor", **each))
            for each in corners
        ],
    ]


def product(x, y, out, **fields):
    return op("BATCH_MATMUL", x, y, out=out, how=options("BatchMatMul", **fields))


IMAGE, ROWS, CUBE = fed(floats(1, 5, 4, 4)), fed(floats(2, 8)), fed(floats(1, 4, 3, 3, 2))
CASES = {
    **{
        f"{dtype} layers with {kind} weights": weighted(dtype, kind)
        for dtype, kinds in [
            ("float32", ["float32", "int8", "per-channel"]),
            ("int8", ["int8", "per-channel"]),
            ("uint8", ["uint8"]),
            ("int16", ["per-channel"]),
        ]
        for kind in kinds
    },
    **{f"{dtype} windows": windows(dtype) for dtype in ("float32", *QUANTIZED)},
    # With a coarse scale, a product that is rounded twice often ends a step away.
    "roundings": [
        op(
            "FULLY_CONNECTED",
            fed(ints(20, 2, low=0, high=20, dtype=dtype), 0.5),
            stored(ints(3, 2, low=0, dtype="uint8" if dtype == "uint8" else "int8"), scale),
            None,
            out=made(dtype, 0.6),
            how=options("FullyConnected"),
        )
        for dtype in QUANTIZED
        for scale in ([0.37] if dtype == "uint8" else [0.37, [0.37, 0.11, 0.29]])
    ],
    "float16 weights": op(
        "CONV_2D",
        IMAGE,
        *[op("DEQUANTIZE", floats(*x, dtype="float16"), out=made()) for x in ([2, 3, 2, 4], [2])],
        how=options("Conv2D", **STRIDES, fusedActivationFunction=1),
    ),
    "groups": op("CONV_2D", IMAGE, floats(6, 2, 2, 2), floats(6), how=options("Conv2D", **STRIDES)),
    "other dense weights": [
        op("FULLY_CONNECTED", ROWS, weights, None, how=options("FullyConnected"))
        for weights in (
            fed(floats(3, 8)),
            op("DENSIFY", sparse(MOSTLY_ZERO, 4)),
        )
    ],
    "int4 weights": op(
        "FULLY_CONNECTED",
        *[given("int8", 2, 8), stored(whole("int8", 12), 0.05, shape=(3, 8), type=17), None],
        out=result("int8"),
        how=options("FullyConnected"),
    ),
    "batches of products": [
        product(given("float32", 2, 4, 3), fed(floats(5, 4)), made(), adjX=True, adjY=True),
        product(given("float32", 2, 3, 4), stored(whole("int8", 4, 5), 0.01), made()),
        product(given("int8", 2, 3, 4), given("int8", 2, 4, 5), result("int8")),
        product(given("int16", 2, 3, 4), given("int16", 2, 4, 5), result("int16")),
    ],
    "volumes": [
        op("CONV_3D", CUBE, floats(2, 2, 1, 2, 3), floats(3), how=options("Conv3D", **VOLUME)),
        op(
            "CONV_3D_TRANSPOSE",
            *[[1, 8, 3, 9, 3], floats(2, 2, 1, 3, 2), CUBE, floats(3)],
            out=made(),
            how=options("Conv3D", **VOLUME),
        ),
    ],
    "norms of windows": [
        pooled("L2_POOL_2D", IMAGE),
        op(
            "LOCAL_RESPONSE_NORMALIZATION",
            IMAGE,
            how=options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.7),
        ),
    ],
}
