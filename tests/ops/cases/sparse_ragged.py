"""Counts, crosses and variants of ragged and sparse rows."""

import numpy as np

from tests.ops.harness import case, floats, strings

SPLITS, IDS = np.int64([0, 2, 2, 5]), np.int64([3, 3, 0, 9, 1])
ROWS = np.int64([0, 0, 2, 2, 2])
PLACES = np.stack([ROWS, [0, 1, 0, 1, 2]], 1)
WORDS = strings("a", "bc", "", "d", "e")


def counts(tf, weights):
    raw, shared = tf.raw_ops, {"values": IDS, "size": np.int64(4)}
    return [
        [
            raw.RaggedBincount(splits=SPLITS, **shared, **options),
            raw.SparseBincount(indices=PLACES, dense_shape=[3, 3], **shared, **options),
            raw.SparseBincount(indices=np.arange(5)[:, None], dense_shape=[5], **shared, **options),
        ]
        for options in (
            {"weights": weights},
            {"weights": weights[:0]},
            {"weights": weights[:0], "binary_output": True},
        )
    ]


def ragged_cross(tf, words):
    return [
        tf.raw_ops.RaggedCross(
            ragged_values=[words],
            ragged_row_splits=[SPLITS],
            sparse_indices=[PLACES],
            sparse_values=[IDS],
            sparse_shape=[np.int64([3, 3])],
            dense_inputs=[words[:3, None]],
            input_order="SDR",
            hashed_output=hashed,
            num_buckets=buckets,
            hash_key=7,
            out_values_type=tf.int64 if hashed else tf.string,
            out_row_splits_type=tf.int64,
        )
        for hashed, buckets in ((False, 0), (True, 0), (True, 11))
    ]


def salted_cross(tf, words):
    return [
        tf.raw_ops.SparseCrossHashed(
            indices=[PLACES, PLACES],
            values=[words, IDS],
            shapes=[np.int64([3, 3])] * 2,
            dense_inputs=[words[:3, None], *([] if is_strong else [IDS[:3, None]])],
            num_buckets=buckets,
            strong_hash=is_strong,
            salt=[5, 6],
        )
        for is_strong, buckets in ((False, 0), (True, 1000))
    ]


def fill_empty_rows(tf, x):
    filled = tf.raw_ops.RaggedFillEmptyRows(
        value_rowids=ROWS, values=x, nrows=4, default_value=x[0]
    )
    return filled, tf.raw_ops.RaggedFillEmptyRowsGrad(
        reverse_index_map=filled[3], grad_values=filled[1]
    )


def repacked(name, nested_splits, is_batched, rank, rearrange=lambda tf, packed: packed, **options):
    def build(tf, x):
        packed = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=nested_splits, rt_dense_values=x, batched_input=is_batched
        )
        return tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=rearrange(tf, packed),
            input_ragged_rank=-1,
            output_ragged_rank=rank,
            Tvalues=x.dtype,
        )

    return case(name, build, floats(5, 2), grad=False, **options)


def through_a_list(tf, packed):
    raw, types = tf.raw_ops, {"element_shape": -1, "element_dtype": tf.variant}
    items = raw.TensorListFromTensor(tensor=packed, element_shape=-1)
    last = raw.TensorListGetItem(input_handle=items, index=2, **types)
    items = raw.TensorListSetItem(input_handle=items, index=0, item=last)
    return raw.TensorListStack(input_handle=items, **types)


NESTED = [np.int64([0, 1, 1, 3, 3]), SPLITS]
CASES = [
    case("counts", counts, floats(5), grad=False),
    case("ragged_cross", ragged_cross, WORDS),
    case("salted_cross", salted_cross, WORDS),
    case("fill_empty_rows", lambda tf, x: fill_empty_rows(tf, x)[0], floats(5)),
    case("fill_empty_rows_grad", lambda tf, x: fill_empty_rows(tf, x)[1], floats(5), grad=False),
    repacked("whole", NESTED, False, 2),
    repacked("rows", NESTED, True, 2),
    repacked("matrix_of_rows", NESTED, True, 3, lambda tf, packed: tf.reshape(packed, [2, 2])),
    repacked("listed_rows", [SPLITS], True, 1, through_a_list),
    repacked("wrong_rank", NESTED, True, 1, raises="InvalidArgumentError"),
]
