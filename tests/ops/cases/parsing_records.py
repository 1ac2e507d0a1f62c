import gzip
import zlib

import numpy as np

from tests.ops.harness import case, floats, ints, strings

BAD = "InvalidArgumentError"
BYTES = strings(bytes(range(16)), bytes(range(40, 56)))


def feature(values):
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
    return {kind: {"value": values}}


def features(tf, **values):
    return {"feature": {key: tf.train.Feature(**feature(each)) for key, each in values.items()}}


def examples(tf):
    rows = [
        features(tf, n=[1, 2], x=[0.5, 1.5, 2.5, 3.5], s=[b"a\0"], i=[3, 0]),
        features(tf, n=[3, 4], x=[7.0, 8.0], i=[1, 2]),
    ]
    return tf.constant([tf.train.Example(features=row).SerializeToString() for row in rows])


def sequences(tf):
    def message(label, **lists):
        steps = {
            key: tf.train.FeatureList(feature=map(feature, each)) for key, each in lists.items()
        }
        example = tf.train.SequenceExample(
            context=features(tf, n=label), feature_lists={"feature_list": steps}
        )
        return example.SerializeToString()

    return tf.constant(
        [
            message([1], x=[[1.0, 2.0], [3.0, 4.0]], s=[[b"a"], [b"b", b"c"]], t=[[5]]),
            message([2], x=[[5.0, 6.0]]),
        ]
    )


def wanted(tf):
    return {
        "n": tf.FixedLenFeature([2, 1], tf.int64),
        "s": tf.FixedLenFeature([], tf.string, "none"),
        "absent": tf.FixedLenFeature([2], tf.float32, [1, 2]),
        "x": tf.FixedLenSequenceFeature([2], tf.float32, True, -1.0),
        "i": tf.VarLenFeature(tf.int64),
        "nothing": tf.VarLenFeature(tf.string),
    }


def wanted_of_sequences(tf):
    context = {"n": tf.FixedLenFeature([], tf.int64), "m": tf.VarLenFeature(tf.float32)}
    lists = {
        "x": tf.FixedLenSequenceFeature([2], tf.float32),
        "t": tf.FixedLenSequenceFeature([], tf.int64, True),
        "s": tf.VarLenFeature(tf.string),
    }
    return context, lists


def refused(name, key, shape, dtype):
    return case(
        name,
        lambda tf: tf.parse_example(examples(tf), {key: tf.FixedLenFeature(shape, dtype)}),
        raises=BAD,
    )


def version_2(tf, serialized):
    return tf.raw_ops.ParseExampleV2(
        serialized=serialized,
        names=[],
        sparse_keys=["s"],
        dense_keys=["n"],
        ragged_keys=["x"],
        dense_defaults=[np.int64([])],
        num_sparse=1,
        sparse_types=[tf.string],
        ragged_value_types=[tf.float32],
        ragged_split_types=[tf.int32],
        dense_shapes=[[2]],
    )


def sequences_version_2(tf):
    return tf.raw_ops.ParseSequenceExampleV2(
        serialized=sequences(tf),
        debug_name=[],
        context_sparse_keys=[],
        context_dense_keys=[],
        context_ragged_keys=["n"],
        feature_list_sparse_keys=[],
        feature_list_dense_keys=["t"],
        feature_list_ragged_keys=["s"],
        feature_list_dense_missing_assumed_empty=[True],
        context_dense_defaults=[],
        context_ragged_value_types=[tf.int64],
        context_ragged_split_types=[tf.int64],
        Nfeature_list_dense=1,
        feature_list_dense_types=[tf.int64],
        feature_list_dense_shapes=[[]],
        feature_list_ragged_value_types=[tf.string],
        feature_list_ragged_split_types=[tf.int32],
    )


def csv(name, *lines, raises=None, **options):
    def build(tf, x):
        return tf.decode_csv(x, [[-1.0], tf.constant([], tf.int32), "?"], **options)

    return case(name, build, strings(*lines), raises=raises)


def sparse_round_trip(tf, values):
    x = tf.SparseTensor([[0, 1], [0, 2], [2, 0]], values, [3, 4])
    rows, whole = tf.serialize_many_sparse(x), tf.serialize_sparse(x)
    return [
        tf.deserialize_many_sparse(each, values.dtype) for each in (rows, tf.stack([whole] * 2))
    ]


def sparse_stacks(tf, values, carrier):
    x = tf.SparseTensor([[0, 1], [0, 2], [2, 0]], values, [3, 4])
    other = tf.SparseTensor([[1, 5]], values[:1], [2, 6])
    a, b = (tf.serialize_sparse(each, out_type=carrier) for each in (x, other))
    grid = tf.reshape(tf.stack([a, b, b, a, a, b]), [2, 3, 3])
    packed = a, tf.reshape(a, [1, 3]), grid, tf.serialize_many_sparse(x, out_type=carrier)
    return [tf.raw_ops.DeserializeSparse(serialized_sparse=x, dtype=values.dtype) for x in packed]


def decompressed(name, data, kind, raises=None):
    return case(name, lambda tf, x: tf.decode_compressed(x, kind), strings(data), raises=raises)


CASES = [
    case("batch", lambda tf: tf.parse_example(examples(tf), wanted(tf))),
    case("empty_batch", lambda tf: tf.parse_example(examples(tf)[:0], wanted(tf))),
    case("single", lambda tf: tf.parse_single_example(examples(tf)[0], wanted(tf))),
    case(
        "sparse_feature",
        lambda tf: tf.parse_example(examples(tf), {"f": tf.SparseFeature("i", "n", tf.int64, 5)}),
    ),
    case("version_2", lambda tf: [version_2(tf, x) for x in (examples(tf), examples(tf)[0])]),
    refused("missing", "s", [], "string"),
    refused("wrong_length", "n", [3], "int64"),
    refused("wrong_type", "n", [2], "float32"),
    case("garbage", lambda tf: tf.parse_example([b"\x0a\x7f"], wanted(tf)), raises=BAD),
    case(
        "sequence",
        lambda tf: tf.parse_single_sequence_example(sequences(tf)[0], *wanted_of_sequences(tf)),
    ),
    case(
        "sequences",
        lambda tf: tf.io.parse_sequence_example(sequences(tf), *wanted_of_sequences(tf)),
    ),
    case("sequences_version_2", sequences_version_2),
    csv("csv", "1.5,2,ash", ', 4,"a ""b"", c"', '"3",5,'),
    csv(
        "csv_options",
        'NA;x;2;"a',
        field_delim=";",
        use_quote_delim=False,
        na_value="NA",
        select_cols=[0, 2, 3],
    ),
    csv("csv_required", "1,,a", raises=BAD),
    csv("csv_count", "1,2", raises=BAD),
    csv("csv_quote", '1,2,a"b', raises=BAD),
    csv("csv_number", "1,2.5,a", raises=BAD),
    case(
        "raw",
        lambda tf, x: [
            tf.decode_raw(x, t, little)
            for t in (tf.uint8, tf.int32, tf.int64)
            for little in (True, False)
        ],
        BYTES,
    ),
    case("raw_uneven", lambda tf, x: tf.decode_raw(x, tf.uint8), strings("a", "bc"), raises=BAD),
    case(
        "padded",
        lambda tf, x: tf.raw_ops.DecodePaddedRaw(input_bytes=x, fixed_length=4, out_type=tf.int16),
        strings("abcdef", "xy"),
    ),
    case(
        "serialize",
        lambda tf, *x: [tf.serialize_tensor(each) for each in x],
        floats(2, 3),
        ints(),
        BYTES,
    ),
    case("tensor", lambda tf, x: tf.parse_tensor(tf.serialize_tensor(x), x.dtype), BYTES),
    case(
        "tensor_type",
        lambda tf, x: tf.parse_tensor(tf.serialize_tensor(x), tf.bool),
        ints(2),
        raises=BAD,
    ),
    case("sparse_round_trip", sparse_round_trip, ints(3)),
    case("sparse_strings", lambda tf, x: sparse_stacks(tf, x, tf.string), strings("a", "", "c")),
    case("sparse_variants", lambda tf, x: sparse_stacks(tf, x, tf.variant), ints(3)),
    case(
        "sparse_none",
        lambda tf, x: tf.raw_ops.DeserializeSparse(serialized_sparse=x, dtype=tf.int32),
        np.empty((0, 3), object),
        raises=BAD,
    ),
    case(
        "json_example",
        lambda tf, x: tf.io.decode_json_example(x),
        strings('{"features": {"feature": {"s": {"bytesList": {"value": ["YQ=="]}}}}}', "{}"),
    ),
    case("json_broken", lambda tf, x: tf.io.decode_json_example(x), strings("{]"), raises=BAD),
    decompressed("zlib", zlib.compress(b"abc" * 9), "ZLIB"),
    decompressed("gzip", gzip.compress(b"abc", mtime=0) * 2, "GZIP"),
    decompressed("corrupt", b"not zlib", "ZLIB", "DataLossError"),
]
