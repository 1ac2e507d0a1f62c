"""Convolutions, their gradients, patches and morphology."""

import numpy as np

from tests.ops.harness import case, floats, ints

IMAGES, FILTER = floats(2, 5, 6, 2), floats(3, 2, 2, 3)
VOLUMES, CUBE = floats(1, 4, 5, 4, 2), floats(2, 3, 2, 2, 2)
ROWS, TAPS = floats(2, 7, 2), floats(3, 2, 3)
ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]


def with_gradients(build):
    """Also fetch the gradients, so that the ops which compute them are run too."""

    def both(tf, *inputs):
        out = build(tf, *inputs)
        return [out, tf.gradients(tf.reduce_sum(tf.sin(out)), list(inputs))]

    return both


def differentiated(name, build, *inputs, **options):
    return case(name, with_gradients(build), *inputs, tolerance=1e-4, **options)


def imported(tf, op_type, tensors, producer=27, count=1, **attrs):
    """Import one node on floats, of a type that TensorFlow's functions refuse to build."""
    graph_def = tf.GraphDef(versions={"producer": producer})
    inputs = {f"input_{index}": tensor for index, tensor in enumerate(tensors)}
    for name in inputs:
        graph_def.node.add(name=name, op="Placeholder", attr={"dtype": tf.AttrValue(type=1)})
    attrs = {key: tf.AttrValue(**value) for key, value in {"T": {"type": 1}, **attrs}.items()}
    graph_def.node.add(name="node", op=op_type, input=inputs, attr=attrs)
    return tf.import_graph_def(graph_def, inputs, [f"node:{index}" for index in range(count)])


def fused(op_type, *inputs, fused_ops):
    count = len(inputs) - 2
    attrs = {
        "num_args": {"i": count},
        "fused_ops": {"list": {"s": fused_ops}},
        "leakyrelu_alpha": {"f": 0.3},
    }
    if op_type == "_FusedConv2D":
        attrs["TArgs"] = {"list": {"type": [1] * count}}
        attrs |= {"strides": {"list": {"i": TWOS}}, "padding": {"s": b"SAME"}}
    name = f"{op_type}_{b'_'.join(fused_ops).decode()}"
    return case(name, lambda tf, *x: imported(tf, op_type, x, **attrs), *inputs, grad=False)


PADS = [[0, 0], [1, 2], [2, 0], [0, 0]]
PADDED = {"paddings": PADS, "strides": ONES, "padding": "VALID"}


def first_volume_gradients(tf, x, cube):
    attrs = {"strides": {"list": {"i": [1, 2, 1, 1, 1]}}, "padding": {"s": b"SAME"}}
    g = tf.nn.conv3d(x, cube, [1, 2, 1, 1, 1], "SAME")
    return [
        imported(tf, f"Conv3DBackprop{of}", (x, cube, g), 8, **attrs) for of in ("Input", "Filter")
    ]


CASES = [
    case("first_volume_gradients", first_volume_gradients, VOLUMES, CUBE, grad=False),
    differentiated("same", lambda tf, x, w: tf.nn.conv2d(x, w, ONES, "SAME"), IMAGES, FILTER),
    differentiated("strided", lambda tf, x, w: tf.nn.conv2d(x, w, 2, "VALID"), IMAGES, FILTER),
    differentiated("explicit", lambda tf, x, w: tf.nn.conv2d(x, w, 1, PADS), IMAGES, FILTER),
    differentiated(
        "pointwise", lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES, floats(1, 1, 2, 9)
    ),
    case("grouped", lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"), IMAGES, floats(2, 2, 1, 4)),
    case(
        "half",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"),
        IMAGES.astype("f2"),
        FILTER.astype("f2"),
        tolerance=2e-2,
        grad=False,
    ),
    case(
        "wrong_depth",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"),
        IMAGES,
        floats(1, 1, 3, 1),
        raises="ValueError",
    ),
    differentiated("atrous", lambda tf, x, w: tf.nn.atrous_conv2d(x, w, 2, "SAME"), IMAGES, FILTER),
    differentiated(
        "transpose",
        lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [2, 9, 12, 3], TWOS),
        IMAGES,
        floats(3, 3, 3, 2),
    ),
    case(
        "atrous_transpose",
        lambda tf, x, w: tf.nn.atrous_conv2d_transpose(x, w, [2, 5, 6, 3], 2, "SAME"),
        IMAGES,
        floats(3, 2, 3, 2),
    ),
    differentiated(
        "atrous_transpose_valid",
        lambda tf, x, w: tf.nn.atrous_conv2d_transpose(x, w, [2, 11, 9, 3], 3, "VALID"),
        IMAGES,
        floats(3, 2, 3, 2),
    ),
    case(
        "atrous_transpose_uneven",
        lambda tf, x, w: tf.nn.atrous_conv2d_transpose(x, w, [2, 5, 6, 3], 3, "SAME"),
        IMAGES,
        floats(3, 2, 3, 2),
    ),
    differentiated("conv1d", lambda tf, x, w: tf.nn.conv1d(x, w, 2, "SAME"), ROWS, TAPS),
    case(
        "conv1d_transpose",
        lambda tf, x, w: tf.nn.conv_transpose(x, w, [2, 14, 4], 2),
        ROWS,
        floats(3, 4, 2),
    ),
    case(
        "convolution_1d",
        lambda tf, x, w: tf.nn.convolution(x, w, "SAME", dilation_rate=[2]),
        ROWS,
        TAPS,
    ),
    case(
        "convolution_2d", lambda tf, x, w: tf.nn.convolution(x, w, "SAME", [2, 1]), IMAGES, FILTER
    ),
    case(
        "convolution_3d",
        lambda tf, x, w: tf.nn.convolution(x, w, "SAME", dilation_rate=[2, 1, 3]),
        VOLUMES,
        CUBE,
    ),
    differentiated(
        "conv3d", lambda tf, x, w: tf.nn.conv3d(x, w, [1, 2, 1, 2, 1], "SAME"), VOLUMES, CUBE
    ),
    differentiated(
        "conv3d_transpose",
        lambda tf, x, w: tf.nn.conv3d_transpose(x, w, [1, 5, 7, 5, 2], 1, "VALID"),
        VOLUMES,
        CUBE,
    ),
    differentiated(
        "depthwise", lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, ONES, "SAME"), IMAGES, FILTER
    ),
    differentiated(
        "depthwise_strided",
        lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, TWOS, "SAME"),
        IMAGES,
        FILTER,
    ),
    differentiated(
        "depthwise_dilated",
        lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, ONES, "SAME", [2, 3]),
        IMAGES,
        FILTER,
    ),
    case(
        "separable",
        lambda tf, *x: tf.nn.separable_conv2d(*x, TWOS, "VALID"),
        IMAGES,
        FILTER,
        floats(1, 1, 6, 2),
    ),
    differentiated(
        "patches",
        lambda tf, x: tf.raw_ops.ExtractImagePatches(
            images=x, ksizes=[1, 2, 3, 1], strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME"
        ),
        IMAGES,
    ),
    case(
        "volume_patches",
        lambda tf, x: tf.raw_ops.ExtractVolumePatches(
            input=x, ksizes=[1, 2, 2, 3, 1], strides=[1, 2, 2, 1, 1], padding="VALID"
        ),
        VOLUMES,
    ),
    differentiated(
        "dilation",
        lambda tf, x, w: tf.nn.dilation2d(x, w, TWOS, [1, 1, 2, 1], "SAME"),
        IMAGES,
        floats(3, 2, 2),
        grad=False,
    ),
    case(
        "dilation_of_ints",
        lambda tf, x, w: tf.nn.dilation2d(x, w, ONES, ONES, "SAME"),
        ints(1, 4, 4, 2),
        ints(3, 3, 2),
    ),
    case(
        "erosion",
        lambda tf, x, w: tf.nn.erosion2d(x, w, ONES, ONES, "VALID"),
        IMAGES,
        floats(3, 2, 2),
    ),
    fused("_FusedConv2D", IMAGES, FILTER, floats(3), fused_ops=[b"BiasAdd", b"LeakyRelu"]),
    fused(
        "_FusedConv2D",
        IMAGES,
        FILTER,
        floats(3),
        floats(3, seed=1),
        floats(3, seed=2),
        np.abs(floats(3, seed=3)),
        fused_ops=[b"FusedBatchNorm", b"Relu6"],
    ),
    fused("_FusedMatMul", floats(2, 4), floats(4, 3), floats(3), fused_ops=[b"BiasAdd", b"Relu"]),
    case(
        "fused_pad",
        lambda tf, x, w: tf.raw_ops.FusedPadConv2D(input=x, filter=w, mode="REFLECT", **PADDED),
        IMAGES[:1],  # TensorFlow repeats the first image of a batch.
        FILTER,
        grad=False,
    ),
    case(
        "fused_resize",
        lambda tf, x, w: tf.raw_ops.FusedResizeAndPadConv2D(
            input=x, size=[7, 4], filter=w, mode="SYMMETRIC", **PADDED
        ),
        IMAGES[:1],
        FILTER,
        grad=False,
    ),
]
