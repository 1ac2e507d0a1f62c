import numpy as np

from tests.ops.harness import case, complexes, floats, ints, strings

INDICES = np.int64([[0, 1], [0, 3], [2, 0], [2, 1], [3, 4]])
OTHER = np.int64([[0, 1], [1, 1], [3, 4]])
SHUFFLED = INDICES[[3, 0, 4, 2, 1]]
BAD = "InvalidArgumentError"


def sparse(name, build, *more, values=None, indices=INDICES, **options):
    """A case whose builder takes a [4, 5] sparse matrix, then a tensor for each of `more`."""

    def with_matrix(tf, values, *rest):
        return build(tf, tf.SparseTensor(indices, values, [4, 5]), *rest)

    return case(name, with_matrix, floats(5) if values is None else values, *more, **options)


def pair(name, build, **options):
    return sparse(
        name, lambda tf, a, b: build(tf, a, tf.SparseTensor(OTHER, b, [4, 5])), floats(3), **options
    )


def product(adjoint_a, adjoint_b, make=floats):
    shape = (4 if adjoint_a else 5, 3)[:: -1 if adjoint_b else 1]
    return sparse(
        f"matmul_{adjoint_a}_{adjoint_b}_{make.__name__}",
        lambda tf, a, b: tf.sparse.matmul(a, b, adjoint_a, adjoint_b),
        make(*shape),
        values=make(5),
    )


def segments(kind, count):
    def build(tf, data):
        return getattr(tf.sparse, f"segment_{kind}")(data, [3, 0, 3, 1], [0, 0, 0, 2], None, count)

    return case(f"segment_{kind}_{count}", build, floats(4, 2, 3))


def raw(name, op_type, **arguments):
    return case(name, lambda tf: getattr(tf.raw_ops, op_type)(**arguments))


def segment_gradient(kind, version, height):
    op_type = f"SparseSegment{kind}Grad{version}"
    return raw(
        op_type, op_type, grad=floats(3, 2), indices=[3, 0, 3], segment_ids=[0, 0, 2], **{height: 5}
    )


def densified(name, shape, values, default, **partitions):
    return raw(
        name,
        "RaggedTensorToTensor",
        shape=np.int64(shape),
        values=values,
        default_value=default,
        row_partition_tensors=list(map(np.int64, partitions.values())),
        row_partition_types=list(partitions),
    )


def distances(tf, a, b):
    guess, truth = tf.SparseTensor(INDICES, a, [5, 5]), tf.SparseTensor(OTHER, b, [4, 5])
    return [tf.edit_distance(guess, truth, normalize) for normalize in (True, False)]


def set_operations(tf, a, dense):
    operations = tf.sets.union, tf.sets.intersection, tf.sets.difference
    b = tf.sparse.from_dense(dense)
    pairs = (a, b), (dense, a), (dense, dense[:, :1] + 1)
    return [tf.sets.size(a), *(operation(*each) for operation in operations for each in pairs)]


CASES = [
    sparse("reorder", lambda tf, x: tf.sparse_reorder(x), indices=SHUFFLED),
    sparse("reshape", lambda tf, x: tf.sparse_reshape(x, [2, -1, 2])),
    sparse("reshape_badly", lambda tf, x, s: tf.sparse_reshape(x, s), [3, -1], raises=BAD),
    sparse("transpose", lambda tf, x: tf.sparse_transpose(x)),
    sparse("expand_dims", lambda tf, x: [tf.sparse.expand_dims(x, axis) for axis in (0, 1, -1)]),
    sparse("fill", lambda tf, x, y: tf.sparse_fill_empty_rows(x, y), floats(), indices=SHUFFLED),
    sparse(
        "fill_strings", lambda tf, x: tf.sparse_fill_empty_rows(x, "\0"), values=strings(*"abcde")
    ),
    sparse("retain", lambda tf, x: tf.sparse_retain(x, [True, False, False, True, True])),
    sparse("reset_shape", lambda tf, x: [tf.sparse_reset_shape(x, s) for s in (None, [6, 6])]),
    sparse("indicator", lambda tf, x: tf.sparse_to_indicator(x, 4), values=ints(5, low=0, high=4)),
    sparse(
        "merge",
        lambda tf, x: tf.sparse_merge(tf.SparseTensor(INDICES, [5, 2, 0, 1, 3], [4, 5]), x, 6),
    ),
    case("eye", lambda tf: tf.sparse.eye(2, 3)),
    pair(
        "concat", lambda tf, a, b: [tf.sparse_concat(axis, [a, b]) for axis in (0, -1)], grad=False
    ),
    sparse(
        "concat_expanding",
        lambda tf, a: tf.sparse_concat(1, [a, tf.sparse.eye(6)], expand_nonconcat_dim=True),
        grad=False,
    ),
    sparse("slice", lambda tf, x: tf.sparse_slice(x, [0, 1], [3, 9])),
    sparse("split", lambda tf, x: tf.sparse_split(sp_input=x, num_split=3, axis=1), grad=False),
    pair("add", lambda tf, a, b: tf.sparse_add(a, b)),
    pair("add_threshold", lambda tf, a, b: tf.sparse_add(a, b, 9.0)),
    sparse("add_dense", lambda tf, a, b: tf.sparse_add(b, a), floats(4, 5)),
    pair(
        "extremes", lambda tf, a, b: [tf.sparse_maximum(a, b), tf.sparse_minimum(a, b)], grad=False
    ),
    sparse("multiply", lambda tf, a, b, c: [a * b, a * c], floats(4, 1), floats()),
    sparse("divide", lambda tf, a, b: a / b, floats(5, low=1)),
    sparse("divide_integers", lambda tf, a: a / 2, values=ints(5)),
    case(
        "cwise_add_floats",
        lambda tf, values, dense: tf.raw_ops.SparseDenseCwiseAdd(
            sp_indices=INDICES, sp_values=values, sp_shape=[4, 5], dense=dense
        ),
        floats(5),
        floats(1, 5),
    ),
    raw(
        "cwise_add",
        "SparseDenseCwiseAdd",
        sp_indices=INDICES,
        sp_values=ints(5),
        sp_shape=[4, 5],
        dense=ints(1, 5),
    ),
    *[
        product(a, b, make)
        for a in (False, True)
        for b in (False, True)
        for make in (floats, complexes)
    ],
    sparse(
        "matmul_outside",
        lambda tf, a, b: tf.sparse.matmul(a, b),
        floats(5, 2),
        indices=INDICES + 1,
        raises=BAD,
    ),
    sparse("sum", lambda tf, x: [tf.sparse_reduce_sum(x, axis) for axis in (None, 0, [-1])]),
    sparse("sum_keeping", lambda tf, x: tf.sparse_reduce_sum(x, 1, True)),
    sparse("max", lambda tf, x: tf.sparse_reduce_max(x, 1), grad=False),
    sparse(
        "reduce_to_sparse",
        lambda tf, x: [tf.sparse_reduce_sum_sparse(x, 0), tf.sparse_reduce_max_sparse(x, 1, True)],
        grad=False,
    ),
    sparse("softmax", lambda tf, x: tf.sparse_softmax(x)),
    *[segments(kind, count) for kind in ("sum", "mean", "sqrt_n") for count in (None, 4)],
    case(
        "segments_unsorted",
        lambda tf, x: tf.sparse_segment_sum(x, [0, 1], [1, 0]),
        floats(2),
        raises=BAD,
    ),
    *[
        segment_gradient(kind, *form)
        for kind in ("Sum", "Mean", "SqrtN")
        for form in (("", "output_dim0"), ("V2", "dense_output_dim0"))
    ],
    raw("fill_grad", "SparseFillEmptyRowsGrad", reverse_index_map=[3, 0], grad_values=floats(4)),
    raw(
        "slice_grad",
        "SparseSliceGrad",
        backprop_val_grad=floats(2),
        input_indices=INDICES,
        input_start=[2, 0],
        output_indices=[[0, 1], [1, 4]],
    ),
    raw(
        "add_grad",
        "SparseAddGrad",
        backprop_val_grad=floats(5),
        a_indices=INDICES,
        b_indices=OTHER,
        sum_indices=INDICES,
    ),
    case("edit_distance", distances, strings(*"abcde"), strings(*"bxe")),
    sparse("sets", set_operations, ints(4, 3, low=0, high=4), values=np.int32([1, 1, 3, 2, 0])),
    densified("ragged_splits", -1, strings(*"abc"), "", ROW_SPLITS=[0, 2, 2, 3]),
    densified("ragged_cropped", [4, 1, 2], ints(3, 2), 7, ROW_SPLITS=[0, 2, 2, 3]),
    densified(
        "ragged_nested",
        [-1, -1, 2],
        ints(4),
        0,
        FIRST_DIM_SIZE=3,
        VALUE_ROWIDS=[0, 0, 1],
        ROW_SPLITS=[0, 3, 3, 4],
    ),
    raw(
        "ragged_to_sparse",
        "RaggedTensorToSparse",
        rt_nested_splits=[[0, 2, 3], [0, 1, 1, 3]],
        rt_dense_values=ints(3, 2),
    ),
    raw("ragged_range", "RaggedRange", starts=[0, 5, 3], limits=[5, 0, 3], deltas=[2, -2, 1]),
    raw("ragged_range_floats", "RaggedRange", starts=0.5, limits=[2.0, 0.0], deltas=0.5),
    raw(
        "ragged_gather",
        "RaggedGather",
        params_nested_splits=[[0, 2, 3], [0, 1, 1, 3]],
        params_dense_values=ints(3, 2),
        indices=[[1, 0], [0, 0]],
        OUTPUT_RAGGED_RANK=3,
    ),
]
