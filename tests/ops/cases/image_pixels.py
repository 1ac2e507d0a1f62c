import numpy as np

from tests.ops.harness import case, floats, ints

X = floats(2, 5, 4, 3, low=0, high=1)
BYTES = ints(5, 4, 3, low=0, high=256, dtype=np.uint8)
PLAIN = np.float32([[[0, 0, 0], [1, 1, 1], [0.5, 0.5, 0.2], [0.2, 0.7, 0.7], [1, 0, 1]]])
LARGE = floats(2, 25, 26, 2, low=0, high=1)
NOISY = LARGE + floats(2, 25, 26, 2, low=0, high=0.2, seed=1)


def sizeless(tf, x):
    return tf.placeholder_with_default(x, [None] * len(x.shape))


def converted(tf, x):
    types = (tf.uint8, tf.uint16, tf.int8, tf.int32, tf.float32, tf.float64)
    return [tf.image.convert_image_dtype(x, each, saturate=True) for each in types]


def adjusted(tf, x):
    return [
        tf.image.adjust_brightness(x, 0.21),
        tf.image.adjust_contrast(x, 1.7),
        tf.image.adjust_gamma(x, 0.5, 1.2),
        [tf.image.adjust_hue(x, delta) for delta in (-0.71, 0.13)],
        [tf.image.adjust_saturation(x, factor) for factor in (0.37, 3.1)],
        tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)),
    ]


def in_spaces(tf, x):
    image = tf.image
    return [f(x) for f in (image.rgb_to_yiq, image.yiq_to_rgb, image.rgb_to_yuv, image.yuv_to_rgb)]


def turned(tf, x, k):
    image = tf.image
    return [
        [f(x) for f in (image.flip_left_right, image.flip_up_down, image.transpose_image)],
        [image.rot90(x, quarters) for quarters in (0, 1, 2, -1, k, k + 1, k + 2)],
    ]


def framed(tf, x):
    return [
        tf.image.crop_to_bounding_box(x, 1, 2, 3, 2),
        tf.image.pad_to_bounding_box(x, 1, 0, 7, 5),
        tf.image.central_crop(x, 0.5),
        [tf.image.resize_image_with_crop_or_pad(x, *size) for size in ((2, 7), (8, 1))],
    ]


def augmented(tf, x):
    return [
        [tf.image.random_flip_left_right(x, seed) for seed in range(3)],
        [tf.image.random_flip_up_down(x, seed) for seed in range(3)],
        tf.image.random_brightness(x, 0.3, 1),
        tf.image.random_contrast(x, 0.2, 1.8, 2),
        tf.image.random_hue(x, 0.3, 3),
        tf.image.random_saturation(x, 0.5, 1.5, 4),
    ]


def edges(tf, x):
    return tf.image.total_variation(x), tf.image.image_gradients(x), tf.image.sobel_edges(x)


def likeness(tf, a, b):
    return [
        tf.image.psnr(a, b, 1.0),
        tf.image.ssim(a, b, 1.0),
        tf.image.ssim(a[0], b[0], 2.0, filter_size=4),
        tf.image.ssim_multiscale(a, b, 1.0, (0.3, 0.7)),
    ]


def through_hsv(tf, x):
    return tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x)


CASES = [
    case("convert_floats", converted, X[0] * 1.2 - 0.1, grad=False),
    case("convert_bytes", converted, BYTES),
    case("adjust", adjusted, X, grad=False),
    case("adjust_bytes", adjusted, BYTES),
    case("adjust_plain", adjusted, PLAIN, grad=False),
    case("hsv", through_hsv, np.vstack([X.reshape(-1, 3), PLAIN[0]]), grad=False),
    case(
        "rgb_to_hsv",
        lambda tf, x: tf.image.rgb_to_hsv(x),
        np.float32([[0.9, 0.5, 0.2], [0.1, 0.8, 0.4], [0.5, 0.2, 0.9]]),
    ),
    case("hsv_of_two", lambda tf, x: tf.image.rgb_to_hsv(x), floats(2, 2), raises="ValueError"),
    case("color_spaces", in_spaces, X),
    case("standardize", lambda tf, x: tf.image.per_image_standardization(x), X),
    case(
        "standardize_bytes",
        lambda tf, x: [tf.image.per_image_standardization(y) for y in (x, x * 0)],
        BYTES,
    ),
    case("turn", turned, BYTES, np.int32(1)),
    case("turn_batch", turned, X, np.int32(2)),
    case("frame", framed, X),
    case("frame_sizeless", lambda tf, x: framed(tf, sizeless(tf, x)), BYTES),
    case(
        "crop_outside",
        lambda tf, x: tf.image.crop_to_bounding_box(x, 3, 0, 3, 1),
        X,
        raises="ValueError",
    ),
    case(
        "pad_smaller",
        lambda tf, x: tf.image.pad_to_bounding_box(x, 0, 0, 3, 9),
        X,
        raises="ValueError",
    ),
    case("augment", augmented, X[0], grad=False),
    case("augment_batch", augmented, X, grad=False),
    case("edges", edges, X, grad=False),
    case("likeness", likeness, LARGE, NOISY, grad=False),
]
