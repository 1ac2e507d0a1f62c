"""What the recorded dataset cases cannot show: Python callbacks, state, errors, other versions."""

import gc
import time
from collections import namedtuple

import numpy as np
import pytest
from dfgraph.data import functions

import dfgraph as tf
from tests.api.reading import drain, elements_of

Dataset = tf.data.Dataset


def test_elements_keep_their_structure():
    Pair = namedtuple("Pair", "a b")
    dataset = Dataset.from_tensor_slices(Pair([[1, 2]], {"z": [0.5], "y": ["s"]})).batch(1, True)
    assert tf.data.get_output_types(dataset) == Pair(tf.int32, {"z": tf.float32, "y": tf.string})
    assert tf.data.get_output_shapes(dataset).a.as_list() == [1, 2]
    assert tf.data.get_output_classes(dataset).a is tf.Tensor
    assert elements_of(dataset.map(lambda pair: pair.b)) == [{"y": [b"s"], "z": [0.5]}]


def test_a_generator_starts_again_for_each_pass():
    def generate(count):
        return ({"n": [1] * n, "s": "x"} for n in range(count))

    types = {"n": tf.float32, "s": tf.string}
    dataset = Dataset.from_generator(generate, types, {"n": [None], "s": []}, args=[2])
    assert dataset._variant_tensor.op.type == "GeneratorDataset"
    assert elements_of(dataset.repeat(2)) == [{"n": [], "s": b"x"}, {"n": [1], "s": b"x"}] * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        elements_of(Dataset.from_generator(lambda: [[1, 2]], tf.int32, [3]))


def test_shuffle_then_repeat_gives_the_order_of_tensorflow_1_15():
    fused = Dataset.range(6).apply(tf.data.experimental.shuffle_and_repeat(4, 2, seed=3))
    assert fused._variant_tensor.op.type == "ShuffleAndRepeatDataset"
    for dataset in (fused, Dataset.range(6).shuffle(4, seed=3).repeat(2)):
        assert elements_of(dataset) == [3, 4, 2, 5, 0, 1, 0, 1, 3, 5, 4, 2]


@pytest.mark.parametrize("reshuffles", [True, False])
def test_unseeded_shuffles_keep_rows_together(reshuffles):
    rows = Dataset.from_tensor_slices((np.arange(50), -np.arange(50)))
    first, second = elements_of(rows.shuffle(50, None, reshuffles).batch(50).repeat(2))
    assert sorted(first[0]) == list(range(50)) != first[0]
    assert first[1] == [-n for n in first[0]]
    assert (first != second) == reshuffles


def test_reading_goes_on_after_an_error():
    numbers = Dataset.from_tensor_slices(["x", "1"]).map(tf.string_to_number)
    item = numbers.repeat(2).take(9).prefetch(1).make_one_shot_iterator().get_next()
    with tf.Session() as session:
        for _ in range(2):
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(item)
            assert session.run(item) == 1


def test_a_timeout_ends_a_search_without_end():
    item = Dataset.range(1).repeat().filter(lambda n: n > 0).make_one_shot_iterator().get_next()
    with tf.Session() as session, pytest.raises(tf.errors.DeadlineExceededError):
        session.run(item, options=tf.RunOptions(timeout_in_ms=20))


def test_an_initializer_takes_feeds_and_variables_as_they_are_then():
    x, scale, values = (
        tf.placeholder(tf.int64, [None]),
        tf.Variable(np.int64(2)),
        np.arange(3, dtype=np.int64),
    )
    dataset = Dataset.from_tensor_slices(x).map(lambda n: n * scale)
    with pytest.raises(ValueError, match="make_initializable_iterator"):
        dataset.make_one_shot_iterator()
    iterator = dataset.make_initializable_iterator()
    with tf.Session() as session:
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(iterator.get_next())
        session.run(scale.initializer)
        session.run(iterator.initializer, {x: values})
        values[:] = 0
        assert drain(session, iterator.get_next()) == [0, 2, 4]


def test_a_fed_handle_picks_the_iterator():
    handle = tf.placeholder(tf.string, [])
    item = tf.data.Iterator.from_string_handle(handle, tf.int64).get_next()
    sources = [Dataset.range(n, 9).make_one_shot_iterator() for n in (0, 5)]
    with tf.Session() as session:
        low, high = session.run([each.string_handle() for each in sources])
        assert [session.run(item, {handle: each}) for each in (low, high, low)] == [0, 5, 1]
        with pytest.raises(tf.errors.InvalidArgumentError, match="handle"):
            session.run(item, {handle: "made up"})


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda d: tf.data.Iterator.from_structure(tf.int32).make_initializer(d), TypeError),
        (lambda d: tf.data.Iterator.from_structure(tf.int64, [2]).make_initializer(d), TypeError),
        (lambda d: d.filter(lambda n: n), ValueError),
        (lambda d: d.flat_map(lambda n: n), TypeError),
        (lambda d: d.padded_batch(2, [None]), ValueError),
        (lambda d: d.unbatch(), ValueError),
        (lambda d: Dataset.zip([d, d]), TypeError),
        (
            lambda d: elements_of(d.window(2).cache("file").flat_map(lambda x: x)),
            tf.errors.UnimplementedError,
        ),
        (list, RuntimeError),
    ],
)
def test_misuse_is_refused(make, error):
    with pytest.raises(error):
        make(Dataset.range(3))


@pytest.mark.parametrize(
    ("op_type", "settings", "expected"),
    [
        ("ParallelMapDatasetV2", [2], [0, -1, -2]),
        ("MapAndBatchDataset", [2, 1, False], [[0, -1], [-2]]),
        ("ExperimentalMapAndBatchDataset", [2, 1, True], [[0, -1]]),
        ("ParallelInterleaveDataset", [2, 1, False, 1, 1], [0, 1, 1, 2, 2, 2]),
        ("ParallelInterleaveDatasetV3", [2, 1, 2], [0, 1, 1, 2, 2, 2]),
        ("ParallelInterleaveDatasetV4", [2, 1, 1, 1, 2], [0, 1, 1, 2, 2, 2]),
    ],
)
def test_other_releases_ops_that_call_a_function(op_type, settings, expected):
    source = Dataset.range(3)
    fn = (lambda n: Dataset.range(n, 3)) if "Interleave" in op_type else tf.negative
    f = functions.traced(fn, source.element_spec, "f")
    spec = source.batch(2).element_spec if "Batch" in op_type else None
    assert elements_of(source.derive(op_type, [], *settings, f=f.function, spec=spec)) == expected


def test_older_ops_that_batch_and_unbatch():
    pairs = Dataset.range(3).derive("BatchDataset", 2, spec=Dataset.range(3).batch(2).element_spec)
    assert elements_of(pairs) == [[0, 1], [2]]
    rows = Dataset.range(1, 3).map(tf.range)
    settings = {"batch_size": 2, "padded_shapes": [[-1]], "padding_values": [np.int64(7)]}
    handle = tf.raw_ops.PaddedBatchDataset(
        input_dataset=rows._variant_tensor, output_shapes=[None], **settings
    )
    batches = Dataset(handle, rows.batch(2).element_spec)
    assert elements_of(batches.derive("ExperimentalUnbatchDataset", spec=rows.element_spec)) == [
        [0, 7],
        [0, 1],
    ]


def test_options_outlast_padding_and_counting():
    source = Dataset.range(3).with_options(options := tf.data.Options())
    assert source.padded_batch(2).enumerate().options() is options


@pytest.mark.parametrize("no", [False, 0, np.False_])
def test_any_false_value_lists_files_in_order(tmp_path, no):
    paths = [tmp_path / name for name in "abcdefghij"]
    for path in paths:
        path.touch()
    assert elements_of(Dataset.list_files(f"{tmp_path}/*", no)) == list(map(bytes, paths))


def test_transformations_that_are_thin_forms_of_methods():
    experimental, source = tf.data.experimental, Dataset.range(3).with_options(tf.data.Options())
    dataset = (
        source.apply(experimental.parallel_interleave(Dataset.range, 2))
        .apply(experimental.map_and_batch(tf.negative, 2, num_parallel_calls=experimental.AUTOTUNE))
        .apply(experimental.unbatch())
        .apply(experimental.enumerate_dataset(5))
    )
    assert elements_of(dataset) == [(5, 0), (6, 0), (7, -1)]


def first_with_attribute(dataset, op_type, attribute, value):
    """Return the first element, once the op has an attribute that only TensorFlow sets."""
    iterator = tf.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    graph_def = element.graph.as_graph_def()
    next(node for node in graph_def.node if node.op == op_type).attr[attribute].b = value
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        session.run(iterator.initializer.name)
        return session.run(element.name)


def test_a_scan_function_ends_the_input_unless_cardinality_is_preserved():
    def step(state, n):
        return state, tf.py_func(lambda n: next(iter([n] if n < 2 else [])), [n], tf.int64)

    dataset = tf.data.Dataset.range(9).apply(tf.data.experimental.scan(0, step)).batch(5)
    assert list(first_with_attribute(dataset, "ScanDataset", "preserve_cardinality", False)) == [
        0,
        1,
    ]
    with pytest.raises(tf.errors.InvalidArgumentError, match="ended the input early"):
        first_with_attribute(dataset, "ScanDataset", "preserve_cardinality", True)


def test_a_shard_that_must_not_be_empty_is_refused():
    dataset = tf.data.Dataset.range(1).shard(2, 0)
    with pytest.raises(tf.errors.UnimplementedError, match="require_non_empty"):
        first_with_attribute(dataset, "ShardDataset", "require_non_empty", True)


def without_two(count):
    """Return the numbers below `count`, with an error in the place of 2."""
    return Dataset.range(count).map(lambda n: n + 0 * (1 // (n - 2)))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: Dataset.from_generator(lambda: [7, [0, 0], "x", 8], tf.int32, []), [7, 8]),
        (lambda: without_two(6).take(3), [0, 1, 3]),
        (lambda: without_two(6).skip(3), [4, 5]),
        (lambda: without_two(6).shard(2, 0), [0, 3, 5]),
        (lambda: without_two(4).repeat(2), [0, 1, 3] * 2),
        (lambda: Dataset.zip((without_two(4), Dataset.range(4))), [(0, 0), (1, 1), (3, 3)]),
        (lambda: without_two(6).window(2).flat_map(lambda w: w.batch(2)), [[0, 1], [3, 4], [5]]),
    ],
)
def test_an_error_takes_the_place_of_one_element(make, expected):
    assert elements_of(make().apply(tf.data.experimental.ignore_errors())) == expected


ENDLESS = {
    "skip": lambda: Dataset.from_tensors(1).repeat().skip(10**12),
    "shard": lambda: Dataset.range(10**15).shard(10**12, 10**11),
    "filter": lambda: Dataset.range(10**15).filter(lambda n: n < 0),
    "shuffle": lambda: Dataset.from_tensor_slices([1, 2]).repeat().shuffle(10**12),
    "batch": lambda: Dataset.from_generator(lambda: range(10**15), tf.int64).batch(10**12),
    "window": lambda: Dataset.range(10**15).window(1, 10**12).skip(1).map(lambda _: 1),
    "flat_map": lambda: Dataset.range(10**15).flat_map(lambda _: Dataset.range(0)),
    "interleave": lambda: Dataset.range(1).interleave(lambda _: Dataset.range(2), 10**12).skip(1),
    "errors": lambda: (
        without_two(3).repeat().skip(10**12).apply(tf.data.experimental.ignore_errors())
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_stage_obeys_the_timeout_and_the_closing_of_its_session(name):
    element, session = ENDLESS[name]().make_one_shot_iterator().get_next(), tf.Session()
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(element, options=tf.RunOptions(timeout_in_ms=30))
    closing = Dataset.from_generator(lambda: [session.close() or 0], tf.int32)
    element = Dataset.zip((closing, ENDLESS[name]())).make_one_shot_iterator().get_next()
    with pytest.raises(tf.errors.CancelledError):
        session.run(element)


def test_timeouts_lose_no_element():
    slow = Dataset.range(12).map(
        lambda n: tf.py_func(lambda n: time.sleep(0.01) or n, [n], tf.int64)
    )
    pairs = Dataset.zip((Dataset.range(12), slow)).skip(2).filter(lambda a, b: a >= 0).batch(10)
    element, session = pairs.make_one_shot_iterator().get_next(), tf.Session()
    for _ in range(2):
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(element, options=tf.RunOptions(timeout_in_ms=25))
    assert drain(session, element) == [(list(range(2, 12)),) * 2]


def test_a_file_cache_appears_only_after_a_whole_pass(tmp_path, monkeypatch):
    monkeypatch.setattr("dfgraph.ops.data.caches._SHARD_BYTES", 16)
    prefix = str(tmp_path / "kept")
    assert elements_of(Dataset.range(9).cache(prefix).take(5)) == [0, 1, 2, 3, 4]
    gc.collect()
    assert not list(tmp_path.glob("kept*"))
    cached = Dataset.range(5).cache(prefix)
    assert elements_of(Dataset.zip((cached, cached)).map(tf.add)) == [0, 2, 4, 6, 8]
    assert elements_of(Dataset.range(1).cache(prefix)) == [0, 1, 2, 3, 4]
    assert len(list(tmp_path.glob("kept.data*"))) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="not the cache of"):
        elements_of(Dataset.from_tensors("text").cache(prefix))


def test_a_missing_database_is_not_created(tmp_path):
    rows = tf.data.experimental.SqlDataset("sqlite", str(tmp_path / "db"), "select 1", tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="no database"):
        elements_of(rows)
    assert not (tmp_path / "db").exists()
