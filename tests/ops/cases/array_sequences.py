import numpy as np

from tests.ops.cases.array_shapes import BAD, X, hidden
from tests.ops.harness import case, floats, ints, strings

REPEATED, WORDS = np.int32([4, 1, 4, 7, 1, 4]), strings("b", "a", "b", "")
LENGTHS = np.int32([2, 0, 3])
SCATTERS = ("add", "sub", "max", "min")


def scattered(kind, indices):
    return lambda tf, x, updates: getattr(tf, f"tensor_scatter_nd_{kind}")(x, indices, updates)


def unique_slices(tf, x):
    ops = tf.raw_ops
    return [ops.UniqueV2(x=x, axis=[0]), ops.UniqueWithCountsV2(x=x, axis=[-1])]


def masks(tf, n):
    return [tf.sequence_mask(n), tf.sequence_mask([n, n], 4, tf.int32)]


def repeats(tf, x, n):
    return [tf.repeat(x, 2), tf.repeat(x, n, 1), tf.repeat(x, [3], -1)]


def grids(tf, x, y):
    return [tf.meshgrid(x, y), tf.meshgrid(x, y, x, indexing="ij"), tf.meshgrid(x)]


def block_paddings(tf, n):
    required = tf.required_space_to_batch_paddings
    return [required(n, [2, 3]), required(n, [2, 3], [[1, 1], [0, 2]])]


def square_blocks(tf, x):
    batched = tf.raw_ops.SpaceToBatch(input=x, paddings=[[1, 0], [0, 2]], block_size=2)
    return [batched, tf.raw_ops.BatchToSpace(input=batched, crops=[[0, 1], [1, 1]], block_size=2)]


def rows_changed(op_type):
    def build(tf, rows):
        blank = tf.raw_ops.Empty(shape=[3, 2], dtype=rows.dtype, init=True)
        return getattr(tf.raw_ops, op_type)(x=blank, i=[-1, 3], v=rows)

    return build


CASES = [
    case("square_blocks", square_blocks, X[..., None]),
    *(
        case(name, rows_changed(name), ints(2, 2))
        for name in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    ),
    case("unique", lambda tf, i: [tf.unique(i), tf.unique_with_counts(i, tf.int64)], REPEATED),
    case("unique_strings", lambda tf, s: tf.unique_with_counts(s), WORDS),
    case("unique_nan", lambda tf, x: tf.unique(x), np.float32([np.nan, 1, np.nan, 1]), grad=False),
    case("unique_slices", unique_slices, np.int32([[2, 1, 2], [0, 0, 0], [2, 1, 2]])),
    case("unique_empty", lambda tf, i: tf.unique(i), REPEATED[:0]),
    case("setdiff1d", lambda tf, i: tf.setdiff1d(i, [1, 9]), REPEATED),
    case("setdiff1d_strings", lambda tf, s: tf.setdiff1d(s, ["a"]), WORDS),
    case("roll", lambda tf, x: [tf.roll(x, 5, -1), tf.roll(x, [1, -2, 1], [1, 2, 1])], X),
    case("reverse_sequence", lambda tf, x, n: tf.reverse_sequence(x, n, 2, 1), X, LENGTHS),
    case(
        "reverse_too_long", lambda tf, x, n: tf.reverse_sequence(x, n, 0, 1), X, LENGTHS, raises=BAD
    ),
    case("sequence_mask", masks, LENGTHS),
    case("repeat", repeats, X, LENGTHS),
    case("meshgrid", grids, floats(2), floats(3)),
    case("unravel_index", lambda tf, i: tf.unravel_index(i, [2, 2, 3]), REPEATED),
    case("batch_gather", lambda tf, x, i: tf.batch_gather(x, i), X, ints(2, 2, low=0, high=3)),
    case("block_paddings", block_paddings, np.int32([5, 6])),
    case("random_crop", lambda tf, i: tf.random_crop(i, [2, 3], seed=4), ints(5, 9)),
    case(
        "random_crop_too_large",
        lambda tf, i: tf.random_crop(hidden(tf, i), [4]),
        LENGTHS,
        raises=BAD,
    ),
    case("scatter_update", scattered("update", [[1, 2], [0, 0]]), X, floats(2, 4)),
    *(case(f"scatter_{k}", scattered(k, [[1], [1]]), X, floats(2, 3, 4, seed=1)) for k in SCATTERS),
    case("scatter_outside", scattered("add", [[2]]), floats(2), floats(1), raises=BAD),
]
