import numpy as np

from tests.ops.cases.array_shapes import BAD, X, hidden
from tests.ops.harness import case, floats, ints, strings

WORDS = strings("a", "bc", "")
IMAGE = floats(2, 2, 4, 8)
BORDER = [[1, 0], [2, 1], [0, 3]]
MODES = ("CONSTANT", "reflect", "SYMMETRIC")


def folded(tf, x):
    return [
        tf.raw_ops.MirrorPadGrad(input=x, paddings=[[1, 2], [2, 0]], mode=mode)
        for mode in ("REFLECT", "SYMMETRIC")
    ]


CASES = [
    case("concat", lambda tf, x: [tf.concat([x, x[:, :1]], -2), tf.concat([x], 0)], X),
    case("concat_strings", lambda tf, s: tf.concat([s, ["d"]], 0), WORDS),
    case("concat_v1", lambda tf, x: tf.raw_ops.Concat(concat_dim=1, values=[x, x]), X),
    case("concat_mismatch", lambda tf, x: tf.concat([x, x[:1]], 1), X, raises="ValueError"),
    case("concat_offset", lambda tf: tf.raw_ops.ConcatOffset(concat_dim=1, shape=[[2, 3], [2, 5]])),
    case("stack", lambda tf, x: [tf.stack([x, -x], axis) for axis in (0, 2, -1)], X),
    case("stack_scalars", lambda tf, s, i: [tf.stack([s[1], "z"]), tf.stack([1, i])], WORDS, 2),
    case("stack_mismatch", lambda tf, x: tf.stack([x, hidden(tf, x[0])]), X, raises=BAD),
    case("unstack", lambda tf, x, s: [tf.unstack(x, axis=-2), tf.unstack(s)], X, WORDS),
    case("unstack_unknown", lambda tf, x: tf.unstack(hidden(tf, x)), X, raises="ValueError"),
    case("split", lambda tf, x: [tf.split(x, 2, -1), tf.split(x, [1, -1, 0], 1)], X),
    case("split_fed", lambda tf, x, sizes: tf.split(x, sizes, 2), X, [3, 1]),
    case("split_uneven", lambda tf, x: tf.split(x, 2, 1), X, raises="ValueError"),
    case("split_short", lambda tf, x, sizes: tf.split(x, sizes, 2), X, [1, 1], raises=BAD),
    case(
        "tile", lambda tf, x, s: [tf.tile(x, [2, 1, 2]), tf.tile(s, [2]), tf.tile(s, [0])], X, WORDS
    ),
    case("pad", lambda tf, x: [tf.pad(x, BORDER, mode) for mode in MODES], X),
    case("pad_value", lambda tf, x: tf.pad(x, BORDER, constant_values=1.5), X),
    case("pad_strings", lambda tf, s: tf.pad(s, [[1, 2]], constant_values="-"), WORDS),
    case("pad_negative", lambda tf, s, p: tf.pad(s, p), floats(3), [[-1, 0]], raises=BAD),
    case("mirror_wide", lambda tf, x: tf.pad(x, [[3, 0]], "REFLECT"), floats(3), raises=BAD),
    case("mirror_pad_grad", folded, floats(6, 5)),
    case("reverse", lambda tf, x: [tf.reverse(x, [0, -1]), tf.reverse_v2(x, [1])], X),
    case("reverse_flags", lambda tf, x: tf.raw_ops.Reverse(tensor=x, dims=[True, False, True]), X),
    case("depth_to_space", lambda tf, x: tf.depth_to_space(x, 2), IMAGE),
    case(
        "depth_to_space_uneven", lambda tf, x: tf.depth_to_space(x, 3), IMAGE, raises="ValueError"
    ),
    case("space_to_depth", lambda tf, x: tf.space_to_depth(x, 2), IMAGE),
    case("space_to_batch", lambda tf, x: tf.space_to_batch(x, [[1, 0], [0, 2]], 3), IMAGE),
    case("space_to_batch_nd", lambda tf, x: tf.space_to_batch_nd(x, [2], [[0, 1]]), X),
    case(
        "batch_to_space",
        lambda tf, x: tf.batch_to_space(x, [[1, 0], [0, 2]], 2),
        floats(8, 2, 3, 1),
    ),
    case(
        "batch_to_space_nd", lambda tf, x: tf.batch_to_space_nd(x, [1, 2], np.eye(2, dtype=int)), X
    ),
    case("diag", lambda tf, x, i: [tf.diag(x), tf.diag(i)], floats(2, 2), ints(3)),
    case("diag_part", lambda tf, x: tf.diag_part(x), floats(2, 3, 2, 3)),
]
