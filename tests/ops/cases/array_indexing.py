import numpy as np

from tests.ops.cases.array_shapes import BAD, X, hidden
from tests.ops.harness import case, floats, ints, strings

WORDS = strings("a", "bc", "")
KEYS = [1, -1, np.s_[::-1], np.s_[:, 1:9, -2], np.s_[..., None, 3:0:-2], np.s_[None, 0, ..., 1:1]]


def slice_grad(tf, dy):
    return tf.raw_ops.StridedSliceGrad(
        shape=[2, 5], begin=[1, 4], end=[2, 0], strides=[1, -2], dy=dy, shrink_axis_mask=1
    )


def batched(tf, x, i):
    return [tf.gather(x, i, batch_dims=1), tf.gather(x, i, axis=2, batch_dims=1)]


def stitched(op_type):
    return lambda tf, x: getattr(tf.raw_ops, op_type)(indices=[[2, 0], 1], data=[x, x[0] * 2])


def slice_update(tf, x, value):
    bounds = {"begin": [0, 1], "end": [0, 4], "strides": [1, 2], "end_mask": 1}
    return tf.raw_ops.TensorStridedSliceUpdate(input=x, value=value, **bounds)


def non_aliasing_add(tf, x, rows):
    return tf.raw_ops.ScatterNdNonAliasingAdd(input=x, indices=[[2], [2]], updates=rows)


CASES = [
    case("slice_update", slice_update, floats(3, 4), floats(3, 2)),
    case("slice_update_broadcast", slice_update, floats(3, 4), floats(2)),
    case("non_aliasing_add", non_aliasing_add, floats(3, 4), floats(2, 4)),
    case("hints", lambda tf, x: tf.raw_ops.DeepCopy(x=tf.guarantee_const(x)), floats(2)),
    case("getitem", lambda tf, x: [x[key] for key in KEYS], X),
    case("getitem_tensors", lambda tf, x, i: [x[i], x[:, i:], x[..., ::i]], X, np.int32(1)),
    case("getitem_int64", lambda tf, x, i: x[i], X, np.int64(-1)),
    case("getitem_string", lambda tf, s: [s[1], s[::2]], WORDS),
    case("getitem_mask", lambda tf, x, m: x[m], X, [False, True]),
    case("getitem_float", lambda tf, x: x[1.0], X, raises="TypeError"),
    case("getitem_outside", lambda tf, x: x[2], X, raises="ValueError"),
    case("getitem_outside_in_run", lambda tf, x: hidden(tf, x)[2], X, raises=BAD),
    case("strided_slice", lambda tf, x: tf.strided_slice(x, [0, 1], [1, 3], end_mask=1), X),
    case("strided_slice_grad", slice_grad, floats(2)),
    case("slice", lambda tf, x, b: tf.slice(x, b, [1, -1, 2]), X, np.int32([1, 1, 2])),
    case("slice_outside", lambda tf, x, b: tf.slice(x, b, [2]), ints(3), np.int32([2]), raises=BAD),
    case("gather", lambda tf, x, i: [tf.gather(x, i, axis=a) for a in (0, 1, -1)], X, [[1, 0, 1]]),
    case("gather_string", lambda tf, s: [tf.gather(s, 1), tf.gather_nd(s, [1])], WORDS),
    case("gather_v1", lambda tf, x: tf.raw_ops.Gather(params=x, indices=[1, 1]), X),
    case("gather_batches", batched, X, [[2, 0], [1, 1]]),
    case("gather_negative", lambda tf, x, i: tf.gather(x, i), X, -1, raises=BAD),
    case("gather_nd", lambda tf, x, i: tf.gather_nd(x, i), X, [[1, 2], [0, 0]]),
    case("gather_nd_batches", lambda tf, x, i: tf.gather_nd(x, i, batch_dims=1), X, [[[2]], [[0]]]),
    case("gather_nd_outside", lambda tf, x, i: tf.gather_nd(x, i), X, [[0, 3]], raises=BAD),
    case("scatter_nd", lambda tf, x: tf.scatter_nd([[2], [0], [2]], x, [4, 2]), floats(3, 2)),
    case("stitch", lambda tf, x: tf.dynamic_stitch([[1, 0], [1]], [x, -x[:1]]), X, grad=False),
    case("stitch_scalar_index", stitched("DynamicStitch"), X),
    case("stitch_parallel", stitched("ParallelDynamicStitch"), X),
    case("partition", lambda tf, x: tf.dynamic_partition(x, [[0, 2, 0], [2, 2, 0]], 3), X),
    case("where_true", lambda tf, i: [tf.where(i > 0), tf.where(i)], ints(2, 3)),
    case("where", lambda tf, x: [tf.where([True, False], x, -x), tf.where_v2(x > 0, x, 1.0)], X),
    case("where_half_given", lambda tf, x: tf.where(x > 0, x), X, raises="ValueError"),
    case("boolean_mask", lambda tf, x, m: tf.boolean_mask(x, m, axis=1), X, ints(3, 4) > 0),
]
