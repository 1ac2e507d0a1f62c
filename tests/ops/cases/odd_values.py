"""NaN, infinities, empty tensors and indices out of place, where 1.15 and 2 give one answer."""

from numpy import float32, inf, int64, nan

from tests.ops.harness import Steps, case, floats, strings

BAD = {"raises": "InvalidArgumentError"}


def planted(x, place, value=nan):
    x[place] = value
    return x


def odd(name, build, *inputs, **options):
    return case(name, build, *inputs, grad=False, **options)


def scaled(tf, x):
    motion = {"size": [2, 12], "scale": [1.0, 1.5], "translation": [0.0, 2.0]}
    resize = tf.raw_ops.ScaleAndTranslate
    return [resize(images=x, kernel_type=each, **motion) for each in ("box", "triangle")]


def scattered(tf, updates):
    ends = [tf.Variable([1.0, nan, 3.0]) for _ in range(2)]
    results = [tf.scatter_max(ends[0], [0, 1], updates), tf.scatter_min(ends[1], [0, 1], updates)]
    return Steps([tf.global_variables_initializer(), results])


def scale_gradient(tf, x, scale):
    return tf.gradients(tf.nn.fused_batch_norm(x, scale, [0.0, 0.0])[0], scale)


def average_precision(tf, labels, scores):
    update = tf.metrics.average_precision_at_k(labels, scores, 2)[1]
    return Steps([tf.local_variables_initializer(), update])


def fake_quant(tf, x, ends):
    gradient = tf.quantization.fake_quant_with_min_max_args_gradient
    return gradient(x, x * [1, nan]) > 0, tf.fake_quant_with_min_max_vars(x, ends[0], ends[1])


def ctc_loss(tf, places):
    labels = tf.SparseTensor(places, [0, 1], [1, 2])
    return tf.nn.ctc_loss(labels, floats(4, 1, 3), [4])


def sparse_split(tf, places):
    return tf.sparse_split(sp_input=tf.SparseTensor(places, [1.0], [2, 2]), num_split=2, axis=0)


def dilated(tf, x):
    return tf.nn.dilation2d(x, floats(2, 2, 1), [1] * 4, [1] * 4, "VALID")


def words(tf, texts):
    return tf.raw_ops.StringSplitV2(input=texts, sep="", maxsplit=1)


def quantized(tf, x):
    return tf.cast(
        tf.bitcast(tf.quantize(x, -1.0, 2.0, tf.quint8, "MIN_FIRST")[0], tf.uint8), "int32"
    )


CASES = [
    odd("scale_and_translate", scaled, planted(floats(1, 2, 6, 1), (0, 1, 2))),
    odd("scale_and_translate_outside", scaled, planted(floats(1, 2, 6, 1), (0, 0, 0), inf)),
    odd("scatter_extremes", scattered, float32([nan, 2])),
    odd("empty_batch_norm", scale_gradient, floats(0, 2, 2, 2), floats(2)),
    odd(
        "label_beyond_classes", average_precision, int64([[0, 7], [1, 2]]), float32([[3, 2, 1]] * 2)
    ),
    odd("fake_quant", fake_quant, float32([1, 2]), float32([3, 1])),
    odd("dilation", dilated, planted(floats(1, 3, 3, 1), (0, 0, 0))),
    odd("words_and_rest", words, strings("one", " one\t", "one two three", "")),
    odd("quantize_infinities", quantized, float32([inf, -inf, 1])),
    odd("search", lambda tf, x: tf.searchsorted([1.0, 2.0], x), float32([nan, 2])),
    odd("igamma", lambda tf, x: [tf.igamma(0.0, x), tf.igammac(0.0, x[1])], float32([0, 1])),
    odd(
        "mfcc",
        lambda tf, x: tf.raw_ops.Mfcc(spectrogram=x, sample_rate=16000),
        planted(floats(1, 1, 257, low=1), (0, 0, [0, 200])),
    ),
    odd(
        "triangular",
        lambda tf, a, b: tf.matrix_triangular_solve(a, b),
        floats(2, 3, 3, low=1),
        planted(floats(2, 3, 1), (0, 2)),
    ),
    odd(
        "svd",
        lambda tf, x: tf.is_finite(tf.reduce_sum(tf.svd(x)[0], 1)),
        planted(floats(2, 3, 3), (0, 0, 0), inf),
    ),
    odd("no_matrices", lambda tf, x: tf.linalg.lu(x), floats(0, 3, 3)),
    odd("no_frames", lambda tf, x: tf.signal.overlap_and_add(x, 2), floats(2, 0, 4)),
    odd("labels_out_of_order", ctc_loss, int64([[0, 1], [0, 0]]), **BAD),
    odd("split_outside", sparse_split, int64([[0, 2]]), **BAD),
    odd(
        "endless_range",
        lambda tf, x: tf.raw_ops.RaggedRange(starts=0.0, limits=x, deltas=1.0),
        float32([inf]),
        **BAD,
    ),
]
