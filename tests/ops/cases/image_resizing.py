import numpy as np

from tests.ops.harness import case, floats, ints

BAD = "InvalidArgumentError"
X = floats(2, 5, 4, 2)
BYTES = ints(1, 7, 6, 1, low=0, high=256, dtype=np.uint8)
SIZES = ([8, 3], [1, 9])
ALIGNMENTS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
FILTERS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()  # noqa: SIM905
BOXES = np.float32([[0.1, 0.15, 0.8, 0.95], [0.9, 0.7, -0.3, 0.2]])
WARPS = np.float32([[0.9, 0.3, -7.2, -0.4, 1.1, 6.3, 0.01, 0.02], [1, 0, 0.7, 0, 2.1, -3, 0, 0]])


def resized(method):
    def build(tf, x):
        resize = getattr(tf.image, f"resize_{method}")
        return [resize(x, size, **options) for size in SIZES for options in ALIGNMENTS]

    return build


def handed_back(tf, g, x):
    raw = tf.raw_ops
    return [
        [
            raw.ResizeBilinearGrad(grads=g, original_image=x, **options),
            raw.ResizeBicubicGrad(grads=g, original_image=x, **options),
            raw.ResizeNearestNeighborGrad(grads=g, size=[5, 4], **options),
        ]
        for options in ALIGNMENTS
    ]


def scaled(tf, x):
    motion = {"size": [3, 7], "scale": [0.6, 1.7], "translation": [0.2, -1.1]}
    return [
        tf.raw_ops.ScaleAndTranslate(images=x, kernel_type=kind, antialias=smooth, **motion)
        for kind in FILTERS
        for smooth in (True, False)
    ]


def scaled_back(tf, g, x):
    motion = {"scale": [1.6, 0.7], "translation": [0.2, 0.0]}
    return tf.raw_ops.ScaleAndTranslateGrad(grads=g, original_image=x, **motion)


def warped(tf, x):
    inputs = {"images": x, "transforms": WARPS, "output_shape": [6, 5]}
    return [
        tf.raw_ops.ImageProjectiveTransformV2(interpolation="BILINEAR", **inputs),
        *[
            tf.raw_ops.ImageProjectiveTransformV3(
                fill_value=3.0, interpolation=interpolation, fill_mode=mode, **inputs
            )
            for interpolation in ("NEAREST", "BILINEAR")
            for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
        ],
    ]


def cropped(tf, x):
    return [
        tf.image.crop_and_resize(x, BOXES, [1, 0], size, method, extrapolation_value=-7)
        for size in ([3, 4], [1, 1])
        for method in ("bilinear", "nearest")
    ]


def cropped_back(tf, g, x):
    raw, inputs = tf.raw_ops, {"grads": g, "boxes": BOXES, "box_ind": [1, 1]}
    return raw.CropAndResizeGradBoxes(image=x, **inputs), [
        raw.CropAndResizeGradImage(image_size=X.shape, T=tf.float32, method=method, **inputs)
        for method in ("bilinear", "nearest")
    ]


def glimpses(tf, x):
    inputs = {"input": x, "size": [3, 2], "offsets": [[0.3, -0.6], [1.2, 0.5]], "noise": "zero"}
    return tf.image.extract_glimpse(x, [3, 2], [[0.0, 0.0]] * 2), [
        version(centered=centered, normalized=normalized, uniform_noise=False, **inputs)
        for version in (tf.raw_ops.ExtractGlimpse, tf.raw_ops.ExtractGlimpseV2)
        for centered in (True, False)
        for normalized in (True, False)
    ]


def by_area(tf, x):
    return [tf.image.resize_area(x, size, align) for size in SIZES for align in (False, True)]


def by_method(tf, x):
    return [
        [tf.image.resize_images(x[0], [3, 6], method) for method in range(4)],
        tf.image.resize_images(x, [10, 10], preserve_aspect_ratio=True),
        tf.image.resize_image_with_pad(x, 4, 7),
    ]


def warp_gradients(tf, x):
    return [tf.gradients(y, x, tf.cos(y)) for y in warped(tf, x)[::5]]


CASES = [
    case("warp_gradients", warp_gradients, X, tolerance=1e-4, grad=False),
    *[case(each, resized(each), X) for each in ("bilinear", "bicubic", "nearest_neighbor")],
    case("bicubic_bytes", resized("bicubic"), BYTES, tolerance=1e-4),
    case("area", by_area, X, grad=False),
    case("area_bytes", by_area, BYTES),
    case("resize_images", by_method, X, grad=False),
    case(
        "resize_to_nothing",
        lambda tf, x, s: tf.image.resize_area(x, s),
        X,
        np.int32([0, 2]),
        raises=BAD,
    ),
    case("resize_grads", handed_back, floats(2, 8, 3, 2), X, grad=False),
    case("scale_and_translate", scaled, X),
    case("scale_and_translate_grad", scaled_back, floats(2, 8, 3, 2), X, grad=False),
    case("projective", warped, X, grad=False),
    case("crop_and_resize", cropped, X),
    case("crop_and_resize_grads", cropped_back, floats(2, 3, 4, 2), X, grad=False),
    case(
        "crop_no_boxes",
        lambda tf, x, b: tf.image.crop_and_resize(x, b, np.int32([]), [2, 2]),
        X,
        BOXES[:0],
        grad=False,
    ),
    case(
        "crop_no_image",
        lambda tf, x: tf.image.crop_and_resize(x, BOXES, [0, 2], [2, 2]),
        X,
        raises="OutOfRangeError",
    ),
    case("glimpse", glimpses, X, grad=False),
]
