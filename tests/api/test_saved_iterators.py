"""A restored iterator goes on with the elements that an uninterrupted one gives."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.ops.saving.reading import CheckpointReader

Dataset, experimental = tf.data.Dataset, tf.data.experimental


def files():
    names = Dataset.list_files("*.txt")
    lines = names.interleave(lambda x: tf.data.TextLineDataset(x).shuffle(4), 2, 2, 2)
    return lines.repeat().map(tf.strings.to_number, 2).batch(2).prefetch(2)


def failing():
    return Dataset.range(99).shuffle(9).map(lambda x: x + 0 // (x % 4))


def branches():
    shared = Dataset.range(7).shuffle(7).map(tf.negative, 2).repeat().prefetch(1)
    return Dataset.zip((shared, shared.skip(1)))


PIPELINES = {
    "epochs": lambda: Dataset.from_tensor_slices(np.arange(7)).shuffle(5).repeat().batch(3),
    "seeded": lambda: Dataset.range(7).shuffle(5, seed=1).batch(2).repeat(),
    "one order": lambda: Dataset.range(7).shuffle(7, None, False).repeat(),
    "fused": lambda: Dataset.range(7).apply(experimental.shuffle_and_repeat(4)),
    "buffered": lambda: Dataset.range(8).map(tf.square).cache().shuffle(6).repeat().prefetch(3),
    "file cache": lambda: Dataset.range(15).shuffle(9).cache("cache").repeat(),
    "files": files,
    "branches": branches,
    "sampled": lambda: experimental.sample_from_datasets([Dataset.range(n, 99) for n in (0, 50)]),
    "buckets": lambda: (
        Dataset.range(99)
        .shuffle(9)
        .map(lambda n: tf.range(n % 7))
        .apply(experimental.bucket_by_sequence_length(tf.size, [3], [2, 3]))
    ),
    "windows": lambda: Dataset.range(99).window(3).flat_map(lambda x: x.shuffle(3)),
    "scan": lambda: Dataset.range(99).apply(
        experimental.scan(np.int64(0), lambda s, x: (s + x, s))
    ),
    "errors": lambda: failing().batch(2),
    "ignored errors": lambda: failing().apply(experimental.ignore_errors()).batch(2),
    "ended": lambda: Dataset.range(5).shuffle(5),
}


class Program:
    """One start of a program that reads a pipeline."""

    def __init__(self, make):
        with tf.Graph().as_default():
            iterator = tf.data.make_initializable_iterator(make())
            self.element, self.weight = iterator.get_next(), tf.Variable(3.0, name="weight")
            saveable = experimental.make_saveable_from_iterator(iterator)
            tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, saveable)
            self.saver, self.session = tf.train.Saver(), tf.Session()
            self.session.run([iterator.initializer, self.weight.initializer])

    def read(self, count):
        found = []
        for _ in range(count):
            try:
                found.append(np.asarray(self.session.run(self.element)).tolist())
            except (tf.errors.OutOfRangeError, tf.errors.InvalidArgumentError) as error:
                found.append(type(error))
        return found

    def save(self):
        return self.saver.save(self.session, "./model")

    def restored(self):
        self.saver.restore(self.session, "./model")
        return self


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        (tmp_path / f"{number}.txt").write_text("".join(f"{number}{x}\n" for x in range(5)))


@pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)
def test_a_restored_iterator_goes_on_as_the_first_does(make):
    first = Program(make)
    first.read(9)
    first.save()
    expected = first.read(20)
    second = Program(make).restored()
    second.save()  # Before its first read, and so before its replay.
    assert second.restored().read(8) == expected[:8]
    second.save()
    assert first.restored().read(12) == expected[8:]


def test_a_replay_maps_only_the_elements_that_are_still_wanted():
    calls = []

    def make():
        def load(x):
            return tf.py_func(lambda n: calls.append(n) or n, [x], tf.int64, stateful=False)

        return Dataset.range(500).map(load).map(tf.negative).shuffle(10).batch(4)

    first = Program(make)
    first.read(100)
    first.save()
    expected = first.read(1)
    calls.clear()
    assert Program(make).restored().read(1) == expected
    assert len(calls) <= 4 + 4 + 10


def test_a_changed_pipeline_is_refused():
    first = Program(lambda: Dataset.range(99).batch(2))
    first.read(3)
    first.save()
    with pytest.raises(tf.errors.FailedPreconditionError, match="pipeline or its data has changed"):
        Program(lambda: Dataset.range(1, 99).batch(2)).restored().read(1)
    with pytest.raises(tf.errors.NotFoundError, match="another pipeline"):
        Program(lambda: Dataset.range(99).shuffle(2).batch(2)).restored()


def test_a_replay_that_failed_starts_again(tmp_path):
    first = Program(lambda: tf.data.TextLineDataset(["0.txt", "1.txt"]))
    first.read(7)
    first.save()
    (tmp_path / "1.txt").rename("away")
    with pytest.raises(tf.errors.NotFoundError):
        first.restored().read(1)
    (tmp_path / "away").rename("1.txt")
    assert first.read(1) == [b"12"]


def test_a_function_that_reads_a_reference_variable_cannot_be_saved():
    with tf.Graph().as_default(), tf.Session() as session:
        scale = tf.Variable(np.int64(2), name="scale")
        iterator = tf.data.make_initializable_iterator(Dataset.range(9).map(lambda x: x * scale))
        session.run(scale.initializer)
        session.run(iterator.initializer)
        saver = tf.train.Saver([experimental.make_saveable_from_iterator(iterator)])
        with pytest.raises(tf.errors.FailedPreconditionError, match="variable 'scale' is stateful"):
            saver.save(session, "./model")


def test_a_state_from_tensorflow_is_refused_but_its_model_loads(monkeypatch):
    program = Program(lambda: Dataset.range(9))
    program.save()
    types = {"IteratorV2:0-state": tf.variant, "weight": tf.float32}  # As TensorFlow lists them.
    monkeypatch.setattr(CheckpointReader, "get_variable_to_dtype_map", lambda self: types)
    with pytest.raises(tf.errors.UnimplementedError, match="TensorFlow saved this iterator"):
        program.restored()
    assert tf.load("./model").run(["weight:0"])["weight:0"] == 3


def test_the_hook_resumes_an_estimators_input():
    seen = []

    def model_fn(features, mode):
        note = tf.py_func(seen.append, [features], [])
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.zeros([]), train_op=tf.group(note, step))

    estimator = tf.estimator.Estimator(model_fn, "run")
    for _ in range(3):
        hook = tf.contrib.data.CheckpointInputPipelineHook(estimator)
        estimator.train(lambda: Dataset.range(12).shuffle(12).repeat(), [hook], steps=4)
    assert sorted(seen) == list(range(12))
    assert estimator.latest_checkpoint().endswith("model.ckpt-12")
