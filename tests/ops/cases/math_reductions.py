import numpy as np

from tests.ops.cases.array_shapes import BAD, X, hidden
from tests.ops.harness import case, complexes, floats, ints, strings

ROWS = floats(5, 2)
SORTED, UNSORTED = np.int32([0, 0, 2, 2, 3]), np.int64([2, 0, -1, 2, 0])
WITH_ZEROS = np.float32([[2, 0, 3, -1], [0, 1.5, 0, 2], [1, 2, 3, 4]])
REDUCTIONS = ["sum", "prod", "mean", "max", "min", "logsumexp", "euclidean_norm", "variance", "std"]
SEGMENTS = ["sum", "prod", "max", "min", "mean"]
TIES = ints(2, 40, low=0, high=6)


def reduced(kind):
    def build(tf, x):
        function = getattr(tf.math, f"reduce_{kind}")
        return [function(x), function(x, [0, -1]), function(x, 1, keepdims=True)]

    return build


def scanned(name):
    def build(tf, x):
        flags = [(False, False), (True, False), (False, True), (True, True)]
        return [getattr(tf.math, name)(x, -1, *each) for each in flags]

    return build


def segmented(name, *count):
    return lambda tf, x, ids: getattr(tf.math, name)(x, ids, *count)


def sorted_both_ways(tf, x):
    return [tf.sort(x), tf.sort(x, 0, "DESCENDING"), tf.argsort(x, 1)]


def searched(tf, table, x):
    return [tf.searchsorted(table, x), tf.searchsorted(table, x, "right", tf.int64)]


def bincounts(tf, i, w):
    return [tf.bincount(i), tf.bincount(i, w, minlength=8), tf.bincount(i, maxlength=2)]


def bincount_ops(tf, i, w):
    dense = tf.raw_ops.DenseBincount
    return [
        tf.raw_ops.Bincount(arr=i, size=3, weights=w),
        dense(input=i, size=4, weights=w),
        dense(input=i[0], size=4, weights=w[0, :0], binary_output=True),
    ]


def histograms(tf, x):
    return [f(x, [-1.0, 1.5], 5) for f in (tf.histogram_fixed_width, tf.histogram_fixed_width_bins)]


def confusion(tf, a, b):
    return [tf.confusion_matrix(a, b), tf.confusion_matrix(a, b, 5, tf.int64, weights=a)]


def nth(tf, x):
    return [tf.raw_ops.NthElement(input=x, n=1, reverse=flag) for flag in (False, True)]


def monotonic(tf, i):
    return [tf.math.is_non_decreasing(i), tf.math.is_strictly_increasing(i)]


CASES = [
    *(case(kind, reduced(kind), X) for kind in REDUCTIONS),
    *(case(f"{kind}_integer", reduced(kind), ints(2, 3, 2)) for kind in REDUCTIONS[:5]),
    *(case(f"{kind}_complex", reduced(kind), complexes(2, 2, 2)) for kind in REDUCTIONS[:3]),
    *(case(kind, reduced(kind), ints(2, 3, 2) > -5) for kind in ("all", "any")),
    case("prod_of_zeros", lambda tf, x: tf.reduce_prod(x, 1), WITH_ZEROS),
    case("fed_axes", lambda tf, x, a: tf.reduce_mean(hidden(tf, x), a), X, np.int32([-1, 0])),
    case("empty", lambda tf, x: [tf.reduce_sum(x, 0), tf.reduce_max(x, 0)], X[:0], grad=False),
    case("axis_outside", lambda tf, x: tf.reduce_sum(x, 3), X, raises="ValueError"),
    case("count_nonzero", lambda tf, s: tf.count_nonzero(s), strings("a", "", "b")),
    case("arg_extremes", lambda tf, i: [tf.argmax(i, 1), tf.argmin(i, output_type=tf.int32)], TIES),
    case("cumsum", scanned("cumsum"), X),
    case("cumprod", scanned("cumprod"), X),
    case("cumprod_of_zeros", scanned("cumprod"), WITH_ZEROS[::2]),
    case("cumulative_logsumexp", lambda tf, x: scanned("cumulative_logsumexp")(tf, x)[::2], X),
    *(case(f"segment_{k}", segmented(f"segment_{k}"), ROWS, SORTED) for k in SEGMENTS),
    *(
        case(f"unsorted_{k}", segmented(f"unsorted_segment_{k}", 3), ROWS, UNSORTED % 3)
        for k in ("mean", "sqrt_n")
    ),
    *(
        case(f"unsorted_{k}", segmented(f"unsorted_segment_{k}", 2), ROWS, UNSORTED // 2)
        for k in SEGMENTS[:4]
    ),
    case("unsorted_empty_segment", segmented("unsorted_segment_max", 4), ints(5), UNSORTED),
    case("segment_mean_integer", segmented("segment_mean"), ints(5, 2), SORTED),
    case("segments_not_sorted", segmented("segment_sum"), ROWS, SORTED[::-1], raises=BAD),
    case("segment_outside", segmented("unsorted_segment_sum", 2), ROWS, SORTED, raises=BAD),
    case("top_k", lambda tf, x: tf.math.top_k(x, 2), X),
    case("top_k_of_many", lambda tf, x: tf.math.top_k(x, 3), floats(2, 2, 40)),
    case("top_k_ties", lambda tf, i: tf.math.top_k(i, 3), TIES),
    case("top_k_too_many", lambda tf, x: tf.math.top_k(x, 5), X, raises="ValueError"),
    case("sort", sorted_both_ways, X),
    case("sort_integers", lambda tf, i: tf.sort(i), np.int32([3, -(2**31), 2**31 - 1, 0])),
    case("searchsorted", searched, np.sort(TIES), ints(2, 3, low=-1, high=7)),
    case("nth_element", nth, X),
    case("monotonic", monotonic, SORTED),
    case("bincount", bincounts, SORTED, floats(5), grad=False),
    case("bincount_ops", bincount_ops, ints(2, 5, low=0, high=5), floats(2, 5), grad=False),
    case("bincount_negative", lambda tf, i: tf.bincount(i), np.int32([2, -1]), raises=BAD),
    case("histogram", histograms, X, grad=False),
    case("bucketize", lambda tf, i: tf.raw_ops.Bucketize(input=i, boundaries=[0, 2.5]), SORTED),
    case("confusion_matrix", confusion, SORTED, SORTED[::-1]),
]

TESTED_IN = {"TopK": "ops/test_legacy_math.py"}
# TensorFlow runs these only through XLA.
COUNTED = ["SegmentSumV2", "SegmentProdV2", "SegmentMaxV2", "SegmentMinV2"]
TESTED_IN |= dict.fromkeys(COUNTED, "ops/test_legacy_math.py")
