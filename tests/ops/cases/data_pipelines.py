"""Datasets and their iterators."""

import numpy as np

from tests.ops.harness import Steps, case, ints, strings

SCALARS = {"output_types": [np.int64], "output_shapes": [[]]}


def pipeline(name, count, make, *inputs, raises=None):
    """Take `count` elements of `make(tf, Dataset, *inputs)`."""

    def build(tf, *holders):
        iterator = tf.data.make_initializable_iterator(make(tf, tf.data.Dataset, *holders))
        return Steps([iterator.initializer, *[iterator.get_next()] * count])

    return case(name, build, *inputs, raises=raises, grad=False)


def numbers(name, change, count=9):
    """Take all that `change(tf, dataset)` makes of a range, as one batch."""
    return pipeline(name, 1, lambda tf, D: change(tf, D.range(count)).batch(99))


def ragged(tf, D):
    return D.range(1, 6).map(lambda n: {"n": tf.range(n), "s": tf.fill([n % 3], "a")})


def sparse(tf, D):
    return D.range(1, 9).map(lambda n: tf.SparseTensor([[n - 1]], [n], [n]))


def one_shot(tf):
    dataset = tf.data.Dataset.from_tensor_slices(ints(4, 2)).map(lambda x: x * 2).repeat()
    return Steps([tf.data.make_one_shot_iterator(dataset.batch(3)).get_next()] * 3)


def reinitializable(tf):
    iterator = tf.data.Iterator.from_structure(tf.int64)
    first, second = (iterator.make_initializer(tf.data.Dataset.range(n, 9)) for n in (0, 5))
    item = iterator.get_next()
    return Steps([first, item, item, second, item, first, item])


def by_handle(tf):
    source = tf.data.make_one_shot_iterator(tf.data.Dataset.range(5))
    alias = tf.data.Iterator.from_string_handle(source.string_handle(), tf.int64, [])
    return Steps([source.get_next(), alias.get_next(), source.get_next()])


def raw_range(tf):
    return tf.raw_ops.RangeDataset(start=0, stop=5, step=1, **SCALARS)


def old_iterator(tf):
    raw = tf.raw_ops
    handle = raw.Iterator(shared_name="", container="", **SCALARS)
    name = raw.IteratorToStringHandle(resource_handle=handle)
    alias = raw.IteratorFromStringHandle(string_handle=name)
    optional = raw.IteratorGetNextAsOptional(iterator=handle, **SCALARS)
    return Steps(
        [
            raw.MakeIterator(dataset=raw_range(tf), iterator=handle),
            raw.IteratorGetNextSync(iterator=alias, **SCALARS),
            raw.OptionalGetValue(optional=optional, **SCALARS),
        ]
    )


def anonymous(op_type):
    def build(tf):
        made = getattr(tf.raw_ops, op_type)(**SCALARS)
        handle = made[0] if op_type.endswith("V2") else made
        with tf.control_dependencies(
            [tf.raw_ops.MakeIterator(dataset=raw_range(tf), iterator=handle)]
        ):
            return Steps([tf.raw_ops.IteratorGetNext(iterator=handle, **SCALARS)] * 2)

    return case(op_type, build)


def raw(op_type, arguments=lambda tf: {}, shape=(), **constants):
    """Take the start of a range through an op type that no public function builds."""
    form = SCALARS | {"output_shapes": [shape]}

    def build(tf):
        given = constants | arguments(tf)
        dataset = getattr(tf.raw_ops, op_type)(input_dataset=raw_range(tf), **given, **form)
        handle = tf.raw_ops.IteratorV2(shared_name="", container="", **form)
        start = tf.raw_ops.MakeIterator(dataset=dataset, iterator=handle)
        return Steps([start, *[tf.raw_ops.IteratorGetNext(iterator=handle, **form)] * 2])

    return case(op_type, build)


def bucketed(tf, D, **options):
    bucket = tf.data.experimental.bucket_by_sequence_length(tf.size, [3, 6], [2, 2, 2], **options)
    return D.range(1, 6).map(tf.range).apply(bucket)


SEEDED = {"buffer_size": 4, "seed": 1, "seed2": 2}
CASES = [
    pipeline("tensors", 2, lambda tf, D, x: D.from_tensors((x, {"a": "b"})).repeat(2), ints(2, 3)),
    pipeline(
        "slices",
        2,
        lambda tf, D, x, s: D.from_tensor_slices({"x": x, "s": (s, [1, 2])}),
        ints(2, 3),
        strings("a", "b"),
    ),
    pipeline(
        "sliced_batches",
        3,
        lambda tf, D, s: D.from_tensor_slices(s).repeat(2).skip(1).batch(2),
        strings(*"abc"),
    ),
    pipeline("range", 1, lambda tf, D: D.range(9, 0, -2).batch(9)),
    pipeline(
        "zip", 1, lambda tf, D: D.zip({"a": D.range(3), "b": D.range(4, 9).enumerate(2)}).batch(9)
    ),
    pipeline("captures", 2, lambda tf, D, x: D.range(3).map(lambda n: [x + 1, n], 2), ints(2)),
    numbers(
        "take_skip", lambda tf, d: d.skip(2).take(4).concatenate(d.take(-1)).concatenate(d.skip(-1))
    ),
    numbers(
        "repeat_nothing", lambda tf, d: d.take(0).repeat().concatenate(d.repeat(0)).concatenate(d)
    ),
    numbers("shard", lambda tf, d: d.shard(3, 1).prefetch(2)),
    numbers("filter", lambda tf, d: d.filter(lambda n: n % 3 > 0)),
    numbers("flat_map", lambda tf, d: d.flat_map(tf.data.Dataset.range), 5),
    numbers(
        "interleave",
        lambda tf, d: d.interleave(lambda n: tf.data.Dataset.range(9 * n, 10 * n), 3, 2),
        7,
    ),
    numbers(
        "parallel_interleave",
        lambda tf, d: d.interleave(lambda n: tf.data.Dataset.range(n, 5), 4, 1, 2),
    ),
    numbers("shuffle", lambda tf, d: d.shuffle(7, seed=3), 40),
    numbers("reshuffle", lambda tf, d: d.shuffle(20, seed=3).batch(3).repeat(2).unbatch()),
    numbers(
        "same_shuffle", lambda tf, d: d.shuffle(4, 3, reshuffle_each_iteration=False).repeat(2)
    ),
    numbers("cache", lambda tf, d: d.shuffle(9, seed=1).cache().repeat(2)),
    numbers("drop_remainder", lambda tf, d: d.batch(4, drop_remainder=True)),
    numbers("window", lambda tf, d: d.window(3, 2, 2).flat_map(lambda w: w)),
    numbers("spaced_window", lambda tf, d: d.window(2, 4, 1, True).flat_map(lambda w: w.batch(2))),
    numbers("take_while", lambda tf, d: d.apply(tf.data.experimental.take_while(lambda n: n < 4))),
    numbers(
        "scan",
        lambda tf, d: d.apply(tf.data.experimental.scan(np.int64(1), lambda s, n: (s + n, s))),
    ),
    numbers(
        "ignore_errors",
        lambda tf, d: d.map(lambda n: tf.gather([5, 6], n % 3)).apply(
            tf.data.experimental.ignore_errors()
        ),
    ),
    pipeline("counter", 1, lambda tf, D: tf.data.experimental.Counter(3, 2, tf.int32).batch(4)),
    pipeline("padded", 2, lambda tf, D: ragged(tf, D).padded_batch(3, {"n": [None], "s": [4]})),
    pipeline(
        "padding_values",
        2,
        lambda tf, D: ragged(tf, D).padded_batch(
            2, {"n": [-1], "s": [None]}, {"n": np.int64(-1), "s": "_"}, True
        ),
    ),
    pipeline("buckets", 3, bucketed),
    pipeline("full_buckets", 3, lambda tf, D: bucketed(tf, D, pad_to_bucket_boundary=True)),
    pipeline("sparse", 2, sparse),
    pipeline("sparse_batches", 2, lambda tf, D: sparse(tf, D).batch(2)),
    pipeline("sparse_batches_twice", 2, lambda tf, D: sparse(tf, D).batch(2).batch(2)),
    pipeline("sparse_rows", 3, lambda tf, D: sparse(tf, D).batch(2).unbatch()),
    pipeline("past_the_end", 2, lambda tf, D: D.range(1), raises="OutOfRangeError"),
    pipeline(
        "uneven_batch", 1, lambda tf, D: ragged(tf, D).batch(2), raises="InvalidArgumentError"
    ),
    pipeline(
        "short_padding",
        1,
        lambda tf, D: D.range(3).map(tf.range).padded_batch(3, [1]),
        raises="DataLossError",
    ),
    pipeline("empty_batch", 1, lambda tf, D: D.range(3).batch(0), raises="InvalidArgumentError"),
    pipeline(
        "uneven_slices", 1, lambda tf, D: D.from_tensor_slices(([1], [1, 2])), raises="ValueError"
    ),
    pipeline(
        "mixed_types",
        1,
        lambda tf, D: D.range(1).concatenate(D.from_tensors(1.0)),
        raises="TypeError",
    ),
    case("one_shot", one_shot),
    case("reinitializable", reinitializable),
    case("by_handle", by_handle),
    case("old_iterator", old_iterator),
    case(
        "reduce",
        lambda tf: tf.data.Dataset.range(4).reduce(
            np.zeros(1, np.int64), lambda s, n: tf.concat([s, [n]], 0)
        ),
    ),
    case(
        "single",
        lambda tf: tf.data.experimental.get_single_element(tf.data.Dataset.range(3).batch(3)),
    ),
    *map(anonymous, ["AnonymousIterator", "AnonymousIteratorV2", "AnonymousIteratorV3"]),
    raw("ModelDataset"),
    raw("FinalizeDataset"),
    raw("RewriteDataset", rewrite_name="replicate_on_split"),
    raw("ExperimentalIgnoreErrorsDataset"),
    raw("OptionsDataset", serialized_options=""),
    raw("OptimizeDataset", optimizations=["noop_elimination"]),
    raw(
        "OptimizeDatasetV2",
        optimizations_enabled=["noop_elimination"],
        optimizations_disabled=["map_fusion"],
        optimizations_default=["noop_elimination"],
    ),
    raw("MaxIntraOpParallelismDataset", max_intra_op_parallelism=1),
    raw("PrivateThreadPoolDataset", num_threads=1),
    raw(
        "ParallelBatchDataset",
        shape=[None],
        batch_size=3,
        num_parallel_calls=2,
        drop_remainder=False,
    ),
    numbers(
        "unique", lambda tf, d: d.map(lambda n: n * n % 5).apply(tf.data.experimental.unique())
    ),
    numbers(
        "choose_from_datasets",
        lambda tf, d: tf.data.experimental.choose_from_datasets(
            [d.take(2), d.skip(6)], d.map(lambda n: n % 2)
        ),
    ),
    raw("CacheDatasetV2", lambda tf: {"cache": tf.raw_ops.DummyMemoryCache()}, filename=""),
    raw(
        "ShuffleDatasetV3", lambda tf: {"seed_generator": tf.raw_ops.DummySeedGenerator()}, **SEEDED
    ),
    raw(
        "ShuffleAndRepeatDatasetV2",
        lambda tf: {"seed_generator": tf.raw_ops.DummySeedGenerator()},
        count=2,
        **SEEDED,
    ),
]

TESTED_IN = dict.fromkeys(
    [
        *("GeneratorDataset", "ShuffleAndRepeatDataset", "ParallelMapDatasetV2"),
        *("MapAndBatchDataset", "ExperimentalMapAndBatchDataset", "ExperimentalUnbatchDataset"),
        *(
            "ParallelInterleaveDataset",
            "ParallelInterleaveDatasetV3",
            "ParallelInterleaveDatasetV4",
        ),
        *("BatchDataset", "PaddedBatchDataset"),
    ],
    "api/test_data.py",
) | dict.fromkeys(
    [
        *("CSVDataset", "DatasetToTFRecord", "RandomDataset"),
        *("SerializeIterator", "DeserializeIterator"),
        *("StatsAggregatorHandle", "StatsAggregatorSummary", "SetStatsAggregatorDataset"),
        *("LatencyStatsDataset", "BytesProducedStatsDataset"),
    ],
    "api/answers/test_answers.py",
)
