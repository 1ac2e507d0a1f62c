"""An update works in place exactly when nobody can still see the variable's memory."""

import sys

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.ops.state import variable_storage
from dfgraph.ops.state.variable_storage import VariableStorage

READERS = {
    "itself": lambda value: value,
    "slice": lambda value: value[1:],
    "view of a view": lambda value: value.T[::2].reshape(-1, 2)[:1],
    "other dtype": lambda value: value.view(np.int32),
    "subclass": lambda value: value.view(np.recarray),
    "broadcast": lambda value: np.broadcast_to(value[0], (5, 2)),
    "windows": lambda value: np.lib.stride_tricks.sliding_window_view(value, 2, 0),
    "buffer": memoryview,
    "dlpack": np.from_dlpack,
}


@pytest.fixture
def storage():
    storage = VariableStorage("v")
    storage.write(np.ones((2, 2), np.float32))
    return storage


def address(storage):
    return storage.read().ctypes.data


@pytest.mark.parametrize("count", [0, 100])
@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_reader_never_sees_a_later_update(storage, reader, count, monkeypatch):
    monkeypatch.setattr(sys, "getrefcount", lambda _: count)
    seen = reader(storage.read())
    before = np.array(seen)
    for _ in range(2):
        storage.writable()[...] += 1
    np.testing.assert_array_equal(seen, before)
    assert storage.read().tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_an_update_is_in_place_once_the_readers_are_gone(storage, reader):
    before = address(storage)
    for _ in range(3):
        reader(storage.read())
        storage.writable()
        assert address(storage) == before


def test_a_reader_is_remembered_when_the_copy_fails(storage, monkeypatch):
    def fail(value):
        raise MemoryError

    seen = storage.read()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(variable_storage, "_copied", fail)
        storage.writable()
    storage.writable()[...] = 7
    assert seen.tolist() == [[1, 1], [1, 1]]


def test_immutable_weights_are_shared_until_they_are_updated(storage):
    storage.write(weights := np.frombuffer(bytes(16), np.float64))
    assert storage.read() is weights
    storage.writable()[...] = 7
    assert (weights.tolist(), storage.read().tolist()) == ([0, 0], [7, 7])


def test_an_array_from_elsewhere_is_not_updated(storage):
    storage.value = given = np.zeros(2)
    storage.writable()[...] = 7
    assert (given.tolist(), storage.read().tolist()) == ([0, 0], [7, 7])


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_training_copies_no_variable(use_resource, is_sparse, monkeypatch):
    table = tf.Variable(tf.ones([50, 4]), use_resource=use_resource)
    used = tf.gather(table, [1, 7]) if is_sparse else table
    train = tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(tf.square(used)))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        monkeypatch.setattr(variable_storage, "_copied", lambda _: pytest.fail("copied"))
        for _ in range(3):
            session.run(train)
        assert session.run(table)[7, 0] < 0.9
