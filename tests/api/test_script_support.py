"""Files, MNIST, unit tests and the other small things that scripts lean on."""

import gzip
import struct

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.api.examples.tutorials.mnist import input_data


def test_a_file_keeps_its_line_ends_and_opens_late(tmp_path):
    path = tmp_path / "note"
    reader = tf.gfile.GFile(path)
    with tf.gfile.GFile(path, "w") as file:
        file.write("é\r\n")
        file.write(b"b")
        assert file.size() == 5
    assert list(reader) == ["é\r\n", "b"]
    assert tf.gfile.GFile(path, "rb").read(2) == "é".encode()
    with pytest.raises(tf.errors.PermissionDeniedError):
        reader.write("x")
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.gfile.GFile(path, "w").read()
    assert tf.gfile.Stat(path).length == 5


def test_copying_and_renaming_replace_nothing_unasked(tmp_path):
    (a := tmp_path / "a").write_text("a")
    (b := tmp_path / "b").write_text("b")
    for move in (tf.gfile.Copy, tf.gfile.Rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            move(a, b)
    assert b.read_text() == "b"
    tf.gfile.Copy(a, b, overwrite=True)
    tf.gfile.Rename(b, tmp_path / "c")
    assert tf.gfile.ListDirectory(tmp_path) == tf.io.gfile.listdir(tmp_path) == ["a", "c"]
    assert tf.gfile.Glob([tmp_path / "c*"]) == [str(tmp_path / "c")]
    tf.gfile.DeleteRecursively(tmp_path)
    with pytest.raises(tf.errors.NotFoundError):
        tf.gfile.Remove(a)
    with pytest.raises(tf.errors.UnimplementedError, match="no file system is known"):
        tf.gfile.Exists("nosuch://bucket/a")


@pytest.fixture
def digits(tmp_path):
    """Seven training images in gzipped files, and two test images in plain ones."""
    for part, count, ending, pack in [("train", 7, ".gz", gzip.compress), ("t10k", 2, "", bytes)]:
        labels = np.arange(count, dtype=np.uint8)
        images = struct.pack(">4I", 2051, count, 2, 2) + labels.repeat(4).tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte{ending}").write_bytes(pack(images))
        stored = struct.pack(">2I", 2049, count) + labels.tobytes()
        (tmp_path / f"{part}-labels-idx1-ubyte{ending}").write_bytes(pack(stored))
    return tmp_path


def test_mnist_batches_run_across_epochs(digits):
    data = input_data.read_data_sets(digits, one_hot=True, validation_size=2, seed=1)
    assert [part.images.shape for part in data] == [(5, 4), (2, 4), (2, 4)]
    images, labels = map(np.concatenate, zip(*map(data.train.next_batch, [3, 3, 4]), strict=True))
    np.testing.assert_allclose(images[:, 0] * 255, labels.argmax(1), rtol=1e-6)
    assert np.sort(labels.argmax(1).reshape(2, 5)).tolist() == [[2, 3, 4, 5, 6]] * 2
    assert data.train.epochs_completed == 1


def test_mnist_as_stored(digits):
    data = input_data.read_data_sets(digits, dtype=tf.uint8, reshape=False, validation_size=0)
    images, labels = data.train.next_batch(2, shuffle=False)
    assert (images.shape, images.dtype, labels.tolist()) == ((2, 2, 2, 1), np.uint8, [0, 1])


@pytest.mark.parametrize("content", [b"", b"<html>" * 9, struct.pack(">4I", 2051, 2**31, 28, 28)])
def test_damaged_mnist_is_named(digits, content):
    (digits / "t10k-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(ValueError, match="t10k-images-idx3-ubyte is damaged"):
        input_data.read_data_sets(digits)


def test_missing_mnist_says_where_to_get_it(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"train-images-idx3-ubyte\.gz.*https://"):
        input_data.read_data_sets(tmp_path)


def test_logging_counts_calls_by_line(caplog):
    for n in range(5):
        tf.logging.log_every_n(tf.logging.ERROR, "every %d", 3, n)
        tf.logging.log_first_n(tf.logging.ERROR, "first %d", 1, n)
    assert caplog.messages == ["every 0", "first 0", "every 3"]


def test_tensor_protos():
    proto = tf.make_tensor_proto([1, 2], tf.int64, [1, 2])
    assert tf.make_ndarray(proto).tolist() == [[1, 2]]
    assert not tf.get_default_graph().get_operations()
    assert tf.is_tensor(tf.Variable(1)) and not tf.is_tensor(proto)
    assert tf.get_static_value(tf.placeholder(tf.int32)) is None
    assert tf.get_static_value(tf.constant(1, shape=[300, 300])).sum() == 90_000


class UnitTest(tf.test.TestCase):
    def test_assertions_evaluate_and_fail(self):
        self.assertAllClose({"a": [tf.ones([2]), 3]}, {"a": [[1, 1 + 1e-7], 3]})
        self.assertAllEqual(tf.range(2), [0, 1])
        self.assertAllInRange(tf.range(3), 0, 2)
        self.assertNotAllClose([1.0], [1.1])
        self.assertNotAllEqual([1, 1], 1)
        with self.assertRaises(AssertionError):
            self.assertAllInRange(tf.range(3), 0, 2, open_upper_bound=True)

    def test_the_cached_session_keeps_its_variables(self):
        v = tf.Variable(1)
        with self.test_session():
            v.initializer.run()
        self.assertEqual(self.evaluate(v), 1)
        with self.session(), self.assertRaisesOpError("uninitialized"):
            v.eval()

    def test_gradient_checks(self):
        x = tf.placeholder(tf.float64, [3])
        with self.session():
            exact, measured = tf.test.compute_gradient(x, [3], x[:2] ** 2, [2], np.arange(3.0))
            self.assertAllClose(exact, [[0, 0], [0, 2], [0, 0]])
            self.assertAllClose(measured, exact)
            self.assertNear(
                tf.test.compute_gradient_error(x, [3], tf.stop_gradient(x), [3]), 1, 1e-6
            )
