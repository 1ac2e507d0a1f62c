import numpy as np
import pytest

import dfgraph as tf

VALUES = np.arange(10, dtype=np.float32).reshape(5, 2)


@pytest.mark.parametrize(
    ("partitioner", "shapes"),
    [
        (tf.fixed_size_partitioner(3), [[2, 2], [2, 2], [1, 2]]),
        (tf.fixed_size_partitioner(3, axis=1), [[5, 1], [5, 1]]),
        (tf.variable_axis_size_partitioner(24), [[3, 2], [2, 2]]),
        (tf.min_max_variable_partitioner(2, min_slice_size=8), [[3, 2], [2, 2]]),
    ],
)
def test_the_parts_make_up_the_initial_value(partitioner, shapes):
    w = tf.get_variable("w", initializer=VALUES, partitioner=partitioner)
    assert [part.shape.as_list() for part in w] == shapes
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(session.run(w + 0), VALUES)


def test_parts_are_shared_and_know_their_place():
    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse, partitioner=tf.fixed_size_partitioner(2)):
            w, scalar = tf.get_variable("w", [5, 2]), tf.get_variable("scalar", [])
    assert tf.global_variables() == [*w, scalar]
    with tf.variable_scope("net", reuse=True):
        assert list(tf.get_variable("w")) == list(w)
    last = tf.Variable.from_proto(list(w)[1].to_proto())
    info = last.save_slice_info
    assert (last.name, info.full_name, info.var_offset) == ("net/w/part_1:0", "net/w", [3, 0])


def test_a_partitioned_layer_trains():
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(2)):
        loss = tf.nn.l2_loss(tf.layers.dense(VALUES / 10, 2) - 1)
        step = tf.train.MomentumOptimizer(0.1, 0.5).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        losses = [session.run([loss, step])[0] for _ in range(50)]
    assert losses[-1] < losses[0] / 10


@pytest.mark.parametrize("sequentially", [False, True])
def test_the_slots_of_parts_are_slices_of_one_tensor(sequentially, tmp_path):
    tf.Variable(VALUES, name="w")
    tf.Variable(VALUES + 10, name="w/Adagrad")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        theirs = tf.train.Saver().save(session, tmp_path / "theirs")
    with tf.Graph().as_default():
        w = tf.get_variable("w", [5, 2], partitioner=tf.fixed_size_partitioner(2))
        (optimizer := tf.train.AdagradOptimizer(0.1)).minimize(tf.reduce_sum(w))
        slots = tf.concat([optimizer.get_slot(part, "accumulator") for part in w], 0)
        saver = tf.train.Saver(restore_sequentially=sequentially)
        with tf.Session() as session:
            saver.restore(session, theirs)
            ours = saver.save(session, tmp_path / "ours")
        with tf.Session() as session:
            saver.restore(session, ours)
            np.testing.assert_array_equal(session.run(slots), VALUES + 10)
    assert tf.train.list_variables(ours) == [("w", [5, 2]), ("w/Adagrad", [5, 2])]
